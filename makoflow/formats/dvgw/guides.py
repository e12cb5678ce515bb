"""The layouts as rules for the validator, which so checks and names their segments like any others.

In a line's notation, `A|B` lists codes and `{Name an..35}` stands for a free value. What ends in `?` may be
left out.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import count

from makoflow.formats.dvgw.cases import (
    ALOCAT,
    ARTEN,
    CASES,
    DIRECTORY,
    LABELS,
    NOMINT,
    NOMRES,
    PARTIES,
    SSQNOT,
    Case,
    Format,
)
from makoflow.formats.rules.directory import identifiers
from makoflow.formats.rules.model import Element, Guide, Segment, Usage, UseCase

MOST_POSITIONS = 9999
_MOST_PERIODS = 9999
_PARTY = "{ID an..35}::332|9|293"
_POINTS = "Z19|172|Z17+{Punkt an..35}::332|9"
_PERIOD = "{Zeitraum an..35}:719"
_NAMES = {
    "ZEU": "Bilanzkreis", "ZES": "Bilanzkreis der Gegenseite", "ZSH": "Netzkonto", "ZSO": "Netzbetreiber",
    "ZET": "Vorgelagerter Netzbetreiber", "ZSZ": "Nachgelagerter Netzbetreiber",
    "VHP": "Virtueller Handelspunkt", "KW1": "kWh/h", "KW2": "kWh/d", "KWH": "kWh",
    "A1G": "SLP", "A2G": "RLM", "16G": "gematcht", "17G": "eigene Nominierung",
    "18G": "Nominierung der Gegenseite",
    **{code: art.title() for code, art in ARTEN.items()},
}  # fmt: skip


class DvgwGuide(Guide, array_like=True, eq=False):
    @property
    def identifier(self) -> tuple[str, ...]:
        """Without a release, since any is read."""
        return (*self.root.elements[1].codes, "D", DIRECTORY, "UN", "")


class DvgwCase(UseCase, array_like=True, eq=False):
    """It knows its layout, which UNH does not name."""

    format: Format


@cache
def guide_of(format: Format) -> DvgwGuide:
    root = _layout(format)
    cases: dict[str, UseCase] = {
        str(pid): DvgwCase(case.name, dict(_usages(root, case)), format)
        for pid, case in CASES.items()
        if case.format is format
    }
    return DvgwGuide(root, None, cases, {}, {})


def _layout(format: Format) -> Segment:
    numbers = count(1)

    def line(
        order: int, notation: str, name: str, *below: Segment, required: bool = True, repeats: int = 1
    ) -> Segment:
        """Lines of the same `order` may come in any."""
        tag, group = notation[:3], "SG" if below and order else ""
        elements = list(_elements(tag, notation[4:]))
        return Segment(0, tag, name, order, required, repeats, elements, group, group and name, list(below))

    typ = "{Zeitreihentyp an..3}" if format is ALOCAT else "A1G|A2G"
    has_points = format in (NOMINT, NOMRES)
    # Under one LOC, a single STS may follow several quantities.
    status = [] if has_points else [line(1, f"STS+{typ}::332", "Zeitreihentyp", required=False)]
    quantity = line(1, f"QTY+{'|'.join(ARTEN)}:{{Menge n..35}}:KW1|KW2|KWH", "Menge", *status, repeats=2)
    period = line(1, f"DTM+2:{_PERIOD}", "Zeitraum", quantity, repeats=_MOST_PERIODS)
    position = [
        *[line(1, f"IMD++05G+{'|'.join(LABELS)}::332", "Art der Menge")] * (format is NOMRES),
        line(2, f"LOC+{_POINTS if has_points else 'Z99'}", "Ort", period, repeats=_MOST_PERIODS),
        *(line(3, f"NAD+{code}+{_PARTY}", _NAMES[code], required=False) for code in PARTIES),
    ]
    lin = "LIN+{Nummer an..6}" + "++:Z01::332" * (format is ALOCAT)
    categories = "|".join(dict.fromkeys(each.category for each in CASES.values() if each.format is format))
    original = line(1, "DTM+9:{Zeitpunkt an..35}:203", "Zeitpunkt der ursprünglichen Nominierung")
    root = line(
        0,
        f"UNH+{{Referenz an..14}}+{format.carrier}:D:{DIRECTORY}:UN:{{Version an..6}}",
        "Nachrichtenkopf",
        line(1, f"BGM+{categories}::332+{{Nummer an..35}}+9?", "Beginn der Nachricht"),
        line(2, "DTM+Z05:0:805", "Zeitzone UTC"),
        line(2, "DTM+137:{Zeitpunkt an..35}:203", "Nachrichtendatum"),
        line(2, f"DTM+Z01:{_PERIOD}", "Abrechnungszeitraum" if format is SSQNOT else "Gastag"),
        line(3, "RFF+Z13:{PID n5}", "Prüfidentifikator"),
        line(3, "RFF+ANX:{Nummer an..35}", "Clearingnummer", required=False),
        line(3, "RFF+AGO:{Nummer an..35}", "Ursprüngliche Nominierung", original, required=False),
        line(4, f"NAD+MS+{_PARTY}", "Absender"),
        line(4, f"NAD+MR+{_PARTY}", "Empfänger"),
        line(5, lin, "Position", *position, repeats=MOST_POSITIONS),
        line(6, "UNS+S", "Ende der Positionen"),
    )
    for each in root.walk():
        each.number = next(numbers)
    return root


def _elements(tag: str, notation: str) -> Iterator[Element]:
    ids = identifiers(tag)
    for position, element in enumerate(notation.split("+"), 1):
        values = element.split(":")
        for component, value in enumerate(values, 1):
            status = "N" if not value else "O" if value.endswith("?") else "M"
            name, format, codes = "Code", "an..17", value.rstrip("?").split("|") if value else []
            if value.startswith("{"):
                (name, format), codes = value[1:-1].split(), []
            yield Element(
                ids[position, component][:4],
                name,
                position,
                component if values[1:] else 0,
                format,
                status,
                "M" if values[1:] else status,
                {code: _NAMES.get(code, "") for code in codes},
            )


def _usages(root: Segment, case: Case) -> Iterator[tuple[int, Usage]]:
    format = case.format
    narrowed: Mapping[str, Iterable[str]] = {
        "1001": [case.category],
        "6063": format.qualifiers,
        "6411": format.units,
        **({"9015": [case.zeitreihentyp]} if case.zeitreihentyp else {}),
    }
    for line in root.walk():
        qualifier = next(iter(line.elements[0].codes), "")
        if (qualifier == "ANX" and not case.is_clearing) or (qualifier == "AGO" and format is not NOMINT):
            continue
        elements = {
            index: [
                (code, "X" if each.required else "Kann") for code in narrowed.get(each.id, each.codes or [""])
            ]
            for index, each in enumerate(line.elements)
            if not each.unused
        }
        is_due = line.required or qualifier in ("ANX", *case.parties)
        yield line.number, Usage(["Muss" if is_due else "Kann"], elements)
