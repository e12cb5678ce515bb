"""The payer's REMADV and the biller's COMDIS for one invoice, from the ERP's calls."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal

from msgspec import Struct
from msgspec.structs import asdict, replace

from makoflow.domains.answer_codes import trees_of
from makoflow.domains.invoic.trees import FIRST, SECOND, trees_of_invoice
from makoflow.domains.shapes.drafts import of_sparte, tree_of
from makoflow.domains.shapes.play import Play
from makoflow.errors import Refusal
from makoflow.formats.messages import Comdis, Remadv
from makoflow.formats.messages.remadv import AvisGrund, AvisPosition, AvisRechnung

INSIST, INSISTED = "insist", "insisted"
_SELF_BILLED = ("389", "Z25")


class Grund(Struct, frozen=True, kw_only=True):
    code: str
    tree: str | None = None
    text: str | None = None
    position: str | None = None
    """The invoice's position that is at fault, if it is not the head or a sum."""
    rechnung: str | None = None
    bestellung: str | None = None
    abschlagsrechnungen: list[str] = []
    fehlende_positionen: list[str] = []


class Abweisung(Struct, frozen=True, kw_only=True):
    gruende: list[Grund]


def payable(play: Play) -> Decimal:
    """An invoice is paid in full or not at all."""
    due = Decimal(play.facts["faellig"])
    return -due if play.facts["kategorie"] in _SELF_BILLED else due


def _line(play: Play, paid: Decimal) -> AvisRechnung:
    facts = play.facts
    return AvisRechnung(
        art=facts["kategorie"],
        nummer=play.state.numbers["start"],
        datum=datetime.fromisoformat(facts["datum"]),
        faellig=Decimal(facts["faellig"]),
        gezahlt=paid,
    )


def zahlung(play: Play, given: object) -> Remadv:
    return Remadv(rechnungen=[_line(play, payable(play))])


def _trees(play: Play) -> Sequence[str]:
    trees = trees_of_invoice(play, SECOND if play.state.phase == INSISTED else FIRST)
    return of_sparte(play, trees or [*trees_of(33002), *trees_of(33003)])


def pid_of(play: Play, given: Abweisung) -> int:
    """Strom's newer trees tell the head and the sums (33003) from the positions (33004)."""
    if not given.gruende:
        raise Refusal("code_invalid", "`gruende` needs at least one code")
    if len({each.position is None for each in given.gruende}) > 1:
        raise Refusal("body_invalid", "a REMADV refuses either the head and sums, or positions")
    first = given.gruende[0]
    if first.position:
        return 33004
    return 33003 if tree_of(first.code, first.tree, _trees(play), "no") in trees_of(33003) else 33002


def abweisung(play: Play, given: Abweisung) -> Remadv:
    trees = _trees(play)
    reasons: dict[str | None, list[AvisGrund]] = {}
    for each in given.gruende:
        fields = asdict(each) | {"tree": tree_of(each.code, each.tree, trees, "no")}
        reasons.setdefault(fields.pop("position"), []).append(AvisGrund(**fields))
    line = replace(
        _line(play, Decimal(0)),
        comdis=play.state.numbers.get(INSIST),
        gruende=reasons.pop(None, []),
        positionen=[AvisPosition(position=at, gruende=each) for at, each in reasons.items() if at],
    )
    return Remadv(rechnungen=[line])


def widerspruch(play: Play, given: Comdis) -> Comdis:
    if given.weitere:
        raise Refusal(
            "body_invalid", "`weitere` must be empty: each invoice is insisted on by its own process"
        )
    return replace(given, dokumentart="380", faellig=Decimal(play.facts["faellig"]))
