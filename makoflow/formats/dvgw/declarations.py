"""The PIDs as declared messages, and their writing."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice

from msgspec.structs import replace

from makoflow.formats.declaration import Declaration, InvalidMessage, Stamp
from makoflow.formats.dvgw.cases import ALOCAT, ARTEN, CASES, DIRECTORY, NOMINT, NOMRES, PARTIES
from makoflow.formats.dvgw.checks import MOST_VALUES, Line, faults
from makoflow.formats.dvgw.fields import Dvgw, GasPosition
from makoflow.formats.dvgw.quantities import bounds, by_key, periods
from makoflow.formats.dvgw.reading import read
from makoflow.formats.findings import Finding
from makoflow.formats.identifiers import is_mp_id, nad_agency
from makoflow.formats.reader import Message, Vorgang
from makoflow.formats.rules.model import Guide
from makoflow.formats.syntax import COMPONENT, ELEMENT, SEGMENT, EdifactError, segment
from makoflow.formats.values import BadValue
from makoflow.formats.writer import unh

_DVGW = "332"
_QUALIFIERS = {art: code for code, art in ARTEN.items()}
_FIELDS = {
    "RFF+ANX": "clearingnummer",
    "RFF+AGO": "original",
    "DTM+9": "original_datum",
    "DTM+Z01": "gastag, letzter_gastag",
    "LIN": "positionen",
    "IMD": "positionen.label",
    "LOC": "positionen.punkt",
    "QTY": "positionen.mengen",
    "STS": "positionen.zeitreihentyp",
    **{f"NAD+{code}": f"positionen.{name}" for code, name in PARTIES.items()},
}


class DvgwPid(Declaration[Dvgw]):
    def __init__(self, pid: int) -> None:
        self.case = CASES[pid]
        self.struct = Dvgw
        self.pid = pid
        self.name = str(pid)
        self.format = self.type = self.case.format.name
        self.found_by = None
        self.is_answer = False
        self.has_parts = self.case.format is NOMRES

    @property
    def carrier(self) -> str:
        return self.case.format.carrier

    def parts(self, message: Dvgw) -> list[Dvgw]:
        return list(by_key(message).values())

    def read_vorgang(self, message: Message, vorgang: Vorgang) -> tuple[Dvgw, None]:
        typed, findings = read(vorgang.text)
        if typed is None:
            raise InvalidMessage(self.name, findings)
        return typed, None

    def field_at(self, place: str) -> str | None:
        return _FIELDS.get(place) or _FIELDS.get(place[:3])

    def completed(self, message: Dvgw, number: str, at: datetime) -> Dvgw:
        """With what the machinery adds, as its receiver will read it. Raises `InvalidMessage`."""
        return self._completed(message, number, at)[0]

    def _completed(self, message: Dvgw, number: str, at: datetime) -> tuple[Dvgw, list[Line]]:
        message = replace(
            message,
            pid=self.pid,
            kategorie=message.kategorie or self.case.category,
            nummer=number,
            datum=_to_the_minute(message.datum or at),
            letzter_gastag=None if message.letzter_gastag == message.gastag else message.letzter_gastag,
            original_datum=message.original_datum and _to_the_minute(message.original_datum),
            release=message.release or self.case.format.release,
            positionen=list(map(self._with_defaults, message.positionen)),
        )
        lines = []
        for index, position in enumerate(message.positionen, 1):
            try:
                lines.append(Line(index, position, list(islice(periods(message, position), MOST_VALUES + 1))))
            except BadValue as error:
                raise InvalidMessage(
                    self.name, [Finding(error.code, f"position {index} {error}", "QTY")]
                ) from None
        if findings := faults(message, lines):
            raise InvalidMessage(self.name, findings)
        return message, lines

    def _with_defaults(self, position: GasPosition) -> GasPosition:
        has_point = self.case.format in (NOMINT, NOMRES)
        return replace(
            position,
            punkt_art=position.punkt_art or ("Z19" if has_point else None),
            label=position.label or ("16G" if self.case.format is NOMRES else None),
            zeitreihentyp=position.zeitreihentyp or self.case.zeitreihentyp,
        )

    def compose(self, message: Dvgw, stamp: Stamp, guide: Guide) -> tuple[str, str]:
        """Every field is written, so that the validator refuses one which the PID does not have."""
        message, lines = self._completed(message, stamp.number, stamp.at)
        try:
            body = [*_head(message, stamp), *(each for line in lines for each in self._position(line))]
        except EdifactError as error:
            raise InvalidMessage(self.name, [Finding("Z35", error.text, "")]) from None
        return "".join([*body, segment("UNS", "S")]), ""

    def _position(self, line: Line) -> Iterator[str]:
        position = line.position
        yield segment(
            "LIN", str(line.number), "", ("", "Z01", "", _DVGW) if self.case.format is ALOCAT else ""
        )
        if position.label:
            yield segment("IMD", "", "05G", (position.label, "", _DVGW))
        place = segment(
            "LOC", position.punkt_art or "Z99", (position.punkt, "", _DVGW) if position.punkt else ""
        )
        status = segment("STS", (position.zeitreihentyp, "", _DVGW)) if position.zeitreihentyp else ""
        for each in line.periods:
            # Without `normalize`, 0E-999999 would be spelled out.
            quantity = COMPONENT.join([_QUALIFIERS[each.art], f"{each.wert.normalize():f}", each.einheit])
            yield f"{place}{_period('2', each.beginn, each.ende)}{SEGMENT}QTY{ELEMENT}{quantity}{status}"
        yield from (
            _party(code, party) for code, name in PARTIES.items() if (party := getattr(position, name))
        )


def _head(message: Dvgw, stamp: Stamp) -> Iterator[str]:
    yield unh((message.case.format.carrier, "D", DIRECTORY, "UN", message.release))
    yield segment("BGM", (message.kategorie or "", "", _DVGW), stamp.number)
    yield segment("DTM", ("Z05", "0", "805"))
    yield segment("DTM", ("137", f"{message.datum:%Y%m%d%H%M}", "203"))
    yield _period("Z01", *bounds(message.gastag, message.letzter_gastag))
    yield segment("RFF", ("Z13", str(message.pid)))
    if message.clearingnummer:
        yield segment("RFF", ("ANX", message.clearingnummer))
    if message.original:
        yield segment("RFF", ("AGO", message.original))
    if message.original_datum:
        yield segment("DTM", ("9", f"{message.original_datum:%Y%m%d%H%M}", "203"))
    yield _party("MS", stamp.sender) + _party("MR", stamp.receiver)


def _party(qualifier: str, party: str) -> str:
    return segment("NAD", qualifier, (party, "", nad_agency(party) if is_mp_id(party) else _DVGW))


@lru_cache(maxsize=4096)
def _period(qualifier: str, beginn: datetime, ende: datetime) -> str:
    return segment("DTM", (qualifier, f"{beginn:%Y%m%d%H%M}{ende:%Y%m%d%H%M}", "719"))


def _to_the_minute(instant: datetime) -> datetime:
    return instant.astimezone(UTC).replace(second=0, microsecond=0)


DVGW = {pid: DvgwPid(pid) for pid in CASES}
