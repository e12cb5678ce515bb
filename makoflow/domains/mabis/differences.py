"""The differences between a partner's list and our own, with their codes. The cost is linear in both."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import date
from itertools import zip_longest
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from makoflow.domains.mabis.beschreibung import plain, zeitreihentyp
from makoflow.formats.messages.listen import Listendaten, Listenmenge, Posten, as_far_as
from makoflow.formats.messages.stammdaten import Datenprodukt, Merkmal, Merkmalswert, Verweis
from makoflow.fristen.calendar import add_months

Cause = Literal["missing", "foreign", "surplus", "wrong"]

COMPARED = (
    "energie", "jahresprognose", "regelzone", "bilanzkreis", "bilanzierungsgebiet", "zeitreihentyp", "profil",
    "profil_version", "lieferrichtung", "lieferant", "aggregation", "prognosegrundlage", "obis",
)  # fmt: skip
"""Besides the dates. Each counts where both entries have it."""

_ONCE: dict[Cause, str] = {"missing": "A04", "foreign": "A05", "surplus": "A06", "wrong": "A07"}
_SUBSCRIBED: dict[Cause, str] = {"missing": "A03", "foreign": "A04", "surplus": "A05", "wrong": "A06"}
CODES: dict[str, dict[Cause, str]] = {
    **dict.fromkeys(("E_0047", "E_0014", "E_0017", "E_0097"), _ONCE),
    **dict.fromkeys(("E_0004", "E_0052", "E_0096"), _SUBSCRIBED),
    "E_0049": _SUBSCRIBED | {"wrong": "A07"},
    # A DZÜ's list cannot be said to lack a MaLo.
    "E_0070": {"foreign": "A02", "surplus": "A02", "wrong": "A03"},
}


class Difference(Struct, frozen=True):
    cause: Cause
    theirs: Posten | None
    ours: Posten | None


def location_of(posten: Posten) -> str | None:
    return posten.tranche or posten.malo


def differences(
    theirs: Iterable[Posten], ours: Iterable[Posten], foreign: Collection[str], monat: date
) -> Iterator[Difference]:
    """`foreign` are the locations that are not ours at all. Dates count only within the month."""
    end = add_months(monat, 1)

    def span(posten: Posten) -> tuple[date, date]:
        return max(posten.beginn or monat, monat), min(posten.ende or end, end)

    def is_wrong(their: Posten, our: Posten) -> bool:
        if their.beginn and our.beginn and span(their) != span(our):
            return True
        pairs = ((getattr(their, name), getattr(our, name)) for name in COMPARED)
        return any(a != b and a is not None and b is not None for a, b in pairs)

    sides: dict[str | None, tuple[list[Posten], list[Posten]]] = defaultdict(lambda: ([], []))
    for side, entries in enumerate((theirs, ours)):
        for each in entries:
            sides[location_of(each)][side].append(each)
    for location, (listed, own) in sides.items():
        by_start = defaultdict(list)
        for each in reversed(own):
            by_start[span(each)[0]].append(each)
        # Entries that begin on the same day belong together, and the others in the order of their days.
        pairs = [
            (each, by_start[span(each)[0]].pop() if by_start[span(each)[0]] else None) for each in listed
        ]
        unpaired = sorted((their for their, our in pairs if not our), key=span)
        left = sorted((each for rest in by_start.values() for each in rest), key=span)
        for their, our in (*(pair for pair in pairs if pair[1]), *zip_longest(unpaired, left)):
            if not their:
                yield Difference("missing", None, our)
            elif not our:
                yield Difference("foreign" if location in foreign else "surplus", their, None)
            elif is_wrong(their, our):
                yield Difference("wrong", their, our)


def correction(pid: int, tree: str, difference: Difference) -> Posten:
    """The entry of the answer with that PID."""
    theirs, ours = difference.theirs, difference.ours
    given = {
        name: value
        for name in Posten.__struct_fields__
        if (value := getattr(ours, name, None)) not in (None, [])
    }
    if ours and ours.beginn:
        given["ende"] = ours.ende
    expected = replace(theirs or Posten(), **given)
    named = Posten(malo=expected.malo, tranche=expected.tranche)
    if pid == 55196:
        # It repeats the ÜNB's data, and gives the NB's beside them.
        entry = theirs or named
        if difference.cause != "surplus":
            entry = replace(
                entry,
                erwarteter_beginn=expected.beginn,
                erwartetes_ende=expected.ende,
                daten=[*entry.daten, *_as_expected(expected)],
            )
    elif pid == 55224:
        entry = replace(expected, grund=None, mengen=[], daten=[]) if ours else named
    else:
        entry = expected
    coded = {"code": CODES[tree][difference.cause], "tree": tree, "bezug": theirs and theirs.nummer}
    return as_far_as(pid, replace(entry, nummer=None, **coded))


def _as_expected(posten: Posten) -> Iterator[Listendaten]:
    amounts = (("31", posten.jahresprognose), ("Z07", posten.energie))
    yield Listendaten(
        art="Z29",
        referenzen=[Verweis(art="Z18", wert=posten.malo)],
        mengen=[Listenmenge(art=art, wert=wert, einheit="KWH") for art, wert in amounts if wert is not None],
        merkmale=[
            *plain("Z18", posten.regelzone),
            *plain("Z19", None if posten.tranche else posten.bilanzkreis),
            *plain("Z20", posten.bilanzierungsgebiet),
            *zeitreihentyp(posten.zeitreihentyp),
            *plain("6", posten.aggregation),
        ],
    )
    if posten.obis:
        yield Listendaten(
            art="Z32" if posten.tranche else "Z30", produkte=[Datenprodukt(code=posten.obis, typ="SRW")]
        )
    if posten.tranche and posten.bilanzkreis:
        yield Listendaten(art="Z31", merkmale=list(plain("Z19", posten.bilanzkreis)))
    if posten.profil:
        profil = Merkmal(klasse="Z02", code="E01", werte=[Merkmalswert(code=posten.profil)])
        yield Listendaten(art="Z33", merkmale=[profil])
