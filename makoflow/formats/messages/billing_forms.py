"""Wire forms of the formats that serve Strom and Gas alike: billing, partners and meter values."""

from datetime import UTC, date, datetime
from typing import Annotated

from makoflow.formats.syntax import COMPONENT
from makoflow.formats.values import BadValue, Form, Formatted, FreeText, Instant, Text, WithCode


class ZonedInstant(Instant):
    """Format 303 in any zone, since the AHB does not demand UTC everywhere. We write UTC."""

    def read(self, text: str) -> datetime:
        try:
            if len(text) == 15 and text[12] in "+-":
                return datetime.fromisoformat(f"{text[:8]}T{text[8:]}").astimezone(UTC)
        except ValueError, OverflowError:
            pass
        raise BadValue("is not a time in format 303 (CCYYMMDDHHMM+00)")


class Marker(Form):
    """A code that is there or not. False is written like None."""

    def __init__(self, code: str) -> None:
        self._code = code

    def read(self, text: str) -> bool:
        return text == self._code

    def write(self, value: bool) -> str:
        return self._code if value else ""


class ContinuedText(FreeText):
    """An FTX text that we too may continue over five components."""

    def __init__(self) -> None:
        super().__init__(512)

    def write(self, value: str) -> str:
        text = Text(5 * 512).write(value)
        return COMPONENT.join(text[start : start + 512] for start in range(0, len(text), 512))


_SECOND = Formatted(datetime, "%Y%m%d%H%M%S+00", "a time in UTC (CCYYMMDDHHMMSS+00)")
Versionsangabe = Annotated[datetime, _SECOND]
"""How RFF+AUU quotes the version of a time series."""

# These write their format code themselves, so a segment that allows two formats has a template for each.
Zeitpunkt = Annotated[datetime, WithCode(ZonedInstant(), "303")]
Sekunde = Annotated[datetime, WithCode(_SECOND, "304")]
Tag = Annotated[date, WithCode(Formatted(date, "%Y%m%d", "a date"), "102")]
Monat = Annotated[date, WithCode(Formatted(date, "%Y%m", "a month"), "610")]
"""A month, given by its first day."""
Langtext = Annotated[str, ContinuedText()]
NichtVerfuegbar = Annotated[bool, Marker("11")]
"""BGM's status 11."""
