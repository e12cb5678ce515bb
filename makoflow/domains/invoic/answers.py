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
from makoflow.workflow import START

INSIST, INSISTED, DISPUTED, SETTLED = "insist", "insisted", "disputed", "settled"
PAYMENT, _PLAIN, _OF_THE_HEAD, _OF_POSITIONS = range(33001, 33005)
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


def wrong_amount(play: Play, pid: int | None, line: AvisRechnung) -> str | None:
    """An invoice is paid in full or not at all."""
    due = _paid(play, pid)
    is_wrong = pid == PAYMENT and line.gezahlt is not None and line.gezahlt != due
    return f"it pays {line.gezahlt}, but {due} is due" if is_wrong else None


def _paid(play: Play, pid: int | None) -> Decimal:
    due = Decimal(play.facts["faellig"] if pid == PAYMENT else 0)
    return -due if play.facts["kategorie"] in _SELF_BILLED else due


def completed(play: Play, pid: int, given: AvisRechnung) -> AvisRechnung:
    """The invoice's line in a REMADV. Raises a `Refusal` if what the ERP gave does not fit the invoice."""
    facts, due, paid = play.facts, Decimal(play.facts["faellig"]), _paid(play, pid)
    for name, stated, known in (("faellig", given.faellig, due), ("gezahlt", given.gezahlt, paid)):
        if stated is not None and (not stated.is_finite() or stated != known):
            raise Refusal("body_invalid", f"`{name}` is {stated}, but must be {known}")

    def coded(reasons: list[AvisGrund]) -> list[AvisGrund]:
        return [replace(each, tree=tree_of(each.code, each.tree, _trees(play), "no")) for each in reasons]

    line = AvisRechnung(
        art=facts["kategorie"],
        nummer=play.state.numbers[START],
        datum=datetime.fromisoformat(facts["datum"]),
        faellig=due,
        gezahlt=paid,
        comdis=None if pid == PAYMENT else play.state.numbers.get(INSIST),
        gruende=coded(given.gruende),
        positionen=[replace(each, gruende=coded(each.gruende)) for each in given.positionen],
    )
    if pid != (fitting := _pid_for(play, line)):
        raise Refusal("body_invalid", f"with these reasons, or none, the answer is a {fitting}")
    return line


def _trees(play: Play) -> Sequence[str]:
    trees = trees_of_invoice(play, SECOND if play.state.phase == INSISTED else FIRST)
    return of_sparte(play, trees or [*dict.fromkeys([*trees_of(_PLAIN), *trees_of(_OF_THE_HEAD)])])


def _pid_for(play: Play, line: AvisRechnung) -> int:
    """Strom's newer trees tell the head and the sums from the positions."""
    if line.gruende and line.positionen:
        raise Refusal("body_invalid", "a REMADV refuses either the head and sums, or positions")
    if not line.gruende:
        return _OF_POSITIONS if line.positionen else PAYMENT
    tree = tree_of(line.gruende[0].code, line.gruende[0].tree, _trees(play), "no")
    return _OF_THE_HEAD if tree in trees_of(_OF_THE_HEAD) else _PLAIN


def _refusing(given: Abweisung) -> AvisRechnung:
    if not given.gruende:
        raise Refusal("code_invalid", "`gruende` needs at least one code")
    reasons: dict[str | None, list[AvisGrund]] = {}
    for fields in map(asdict, given.gruende):
        reasons.setdefault(fields.pop("position") or None, []).append(AvisGrund(**fields))
    positions = [AvisPosition(position=at, gruende=each) for at, each in reasons.items() if at]
    return AvisRechnung(nummer="", gruende=reasons.get(None, []), positionen=positions)


def pid_of(play: Play, given: Abweisung) -> int:
    return _pid_for(play, _refusing(given))


def zahlung(play: Play, given: object) -> Remadv:
    return Remadv(rechnungen=[completed(play, PAYMENT, AvisRechnung(nummer=""))])


def abweisung(play: Play, given: Abweisung) -> Remadv:
    return Remadv(rechnungen=[completed(play, pid_of(play, given), _refusing(given))])


def widerspruch(play: Play, given: Comdis) -> Comdis:
    if given.weitere:
        raise Refusal(
            "body_invalid", "`weitere` must be empty: each invoice is insisted on by its own process"
        )
    return replace(given, dokumentart="380", faellig=Decimal(play.facts["faellig"]))
