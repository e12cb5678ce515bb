"""How one field's value stands on the wire. A field names its form in `Annotated`.

The checks belong to the form and not to the type, so a rule that tightens later never makes a
stored event unreadable.
"""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import lru_cache
from typing import Annotated, Any
from unicodedata import normalize

from makoflow.formats import identifiers
from makoflow.formats.syntax import COMPONENT, ELEMENT, NOT_UNOC, SEGMENT, VALUE
from makoflow.fristen.calendar import berlin_day, berlin_time
from makoflow.fristen.gas import GAS_DAY_START

_UNQUOTABLE = re.compile(f"{NOT_UNOC.pattern}|(?<=[\xc2-\xc5])[\xa0-\xbf]")
_REST_OF_ELEMENT = f"[^{SEGMENT}{ELEMENT}]*+"


def quotable(text: str, length: int = 512) -> str:
    """A partner's text as an acknowledgement can carry it: nothing outside UNOC, or that looks like UTF-8."""
    return _UNQUOTABLE.sub("?", text[:length])


class BadValue(ValueError):
    """`code` is the APERAK's: Z35 wrong format, Z39 code not allowed."""

    def __init__(self, text: str, code: str = "Z35") -> None:
        super().__init__(text)
        self.code = code


class Form:
    takes = f"{VALUE}*+"
    """The pattern of what is read. Where it does not match, the field is not on the wire."""

    def read(self, text: str) -> Any:
        raise NotImplementedError

    def write(self, value: Any) -> str:
        raise NotImplementedError


class Text(Form):
    def __init__(self, max_length: int) -> None:
        self._max_length = max_length

    def read(self, text: str) -> str:
        if len(text) > self._max_length:
            raise BadValue(f"is longer than {self._max_length} characters")
        return text

    def write(self, value: str) -> str:
        if NOT_UNOC.search(value):
            value = normalize("NFC", value)
            if bad := NOT_UNOC.search(value):
                raise BadValue(f"has the character U+{ord(bad[0]):04X}, which ISO 8859-1 (UNOC) lacks")
        return self.read(value)


class FreeText(Text):
    """An FTX text. A partner may continue it over five components; we write one."""

    takes = _REST_OF_ELEMENT

    def read(self, text: str) -> str:
        parts = text.split(COMPONENT, 5)
        if len(parts) > 5:
            raise BadValue("has more than 5 parts")
        # A full part was cut wherever it ended, so the next one follows without a space.
        *start, last = [Text.read(self, part) for part in parts if part] or [""]
        return "".join([part if len(part) == self._max_length else part + " " for part in start]) + last


class Parts(Form):
    """An element's components as a tuple, where each has a meaning of its own."""

    takes = _REST_OF_ELEMENT

    def __init__(self, max_length: int) -> None:
        self._part = Text(max_length)

    def read(self, text: str) -> tuple[str, ...]:
        return tuple(map(self._part.read, text.split(COMPONENT)))

    def write(self, value: tuple[str, ...]) -> str:
        return COMPONENT.join(map(self._part.write, value)).rstrip(COMPONENT)


class WithCode(Form):
    """A value and the code in the next component, such as a date's format. Neither stands alone."""

    def __init__(self, form: Form, code: str) -> None:
        self._form = form
        self._code = COMPONENT + code
        self.takes = f"{form.takes}(?={self._code}(?!{VALUE}))"

    def read(self, text: str) -> Any:
        return self._form.read(text)

    def write(self, value: Any) -> str:
        return self._form.write(value) + self._code


class Checked(Form):
    def __init__(self, holds: Callable[[str], object], expected: str) -> None:
        self._holds = holds
        self._expected = expected

    def read(self, text: str) -> str:
        if not self._holds(text):
            raise BadValue(f"is not {self._expected}")
        return text

    def write(self, value: str) -> str:
        return self.read(value)


class Codes(Form):
    """Maps each code to the field's value: `Codes(Z15=True, Z18=False)`."""

    def __init__(self, **values: object) -> None:
        self._values = values
        self._codes = {value: code for code, value in values.items()}

    def read(self, text: str) -> object:
        if text not in self._values:
            raise BadValue(f"must be one of {', '.join(self._values)}", "Z39")
        return self._values[text]

    def write(self, value: object) -> str:
        if value not in self._codes:
            raise BadValue(f"must be one of {', '.join(map(str, self._codes))}", "Z39")
        return self._codes[value]


class Qualifier(Codes):
    """A template that starts with such a field leaves segments with any other code to other templates."""

    def __init__(self, *codes: str) -> None:
        super().__init__(**{code: code for code in codes})
        self.takes = f"(?:{'|'.join(codes)})(?!{VALUE})"


class Number(Form):
    def __init__(self, kind: type[int] | type[Decimal], minimum: int | None = None) -> None:
        self._kind = kind
        self._minimum = minimum
        if kind is int:
            self._pattern = re.compile("[0-9]{1,10}")
            self._problem = "is not a whole number of up to 10 digits without a sign"
        else:
            self._pattern = re.compile("-?[0-9]{1,35}([.,][0-9]{1,35})?")
            self._problem = "is not a number with up to 35 digits on either side of the decimal mark"

    def read(self, text: str) -> int | Decimal:
        if not self._pattern.fullmatch(text):
            raise BadValue(self._problem)
        value = self._kind(text.replace(",", "."))
        if self._minimum is not None and value < self._minimum:
            raise BadValue(f"is less than {self._minimum}")
        return value

    def write(self, value: int | Decimal) -> str:
        number = Decimal(value)
        # Before formatting, which would spell out every zero of 1E+999999999.
        if abs(number.adjusted()) > 35:
            raise BadValue(self._problem)
        text = f"{number:f}"
        self.read(text)
        return text


class Instant(Form):
    """Format 303, which the market always writes in UTC."""

    def read(self, text: str) -> datetime:
        try:
            if re.fullmatch(r"[12][0-9]{11}\+00", text):
                return datetime.fromisoformat(f"{text[:8]}T{text[8:]}")
        except ValueError:
            pass
        raise BadValue("is not a time in format 303 (CCYYMMDDHHMM+00)")

    def write(self, value: datetime) -> str:
        if value.tzinfo is None or not 1000 < value.year < 3000:
            raise BadValue("needs a UTC offset and a year from 1001 to 2999")
        utc = value.astimezone(UTC)
        return f"{utc.year * 10000 + utc.month * 100 + utc.day}{utc.hour * 100 + utc.minute:04}+00"


INSTANT = Instant()


def to_the_minute(instant: datetime) -> datetime:
    """As format 303 leaves it."""
    return instant.replace(second=0, microsecond=0)


class Formatted(Form):
    """A date or time in another format than 303, by `strftime` codes. A time is in UTC."""

    def __init__(self, kind: type[date], codes: str, expected: str) -> None:
        self._is_time = kind is datetime
        self._codes = codes
        self._problem = f"is not {expected}"

    def read(self, text: str) -> date:
        try:
            value = datetime.strptime(text, self._codes).replace(tzinfo=UTC)
        except ValueError:
            raise BadValue(self._problem) from None
        return value if self._is_time else value.date()

    def write(self, value: date) -> str:
        if isinstance(value, datetime):
            INSTANT.write(value)
            value = value.astimezone(UTC)
        return value.strftime(self._codes)


class Day(Form):
    """A date, sent as the instant at which that day begins in Berlin.

    With `exact=False`, any instant of the day is read as that day.
    """

    def __init__(self, begins: time, *, exact: bool = True) -> None:
        self._begins = begins
        self._exact = exact

    def read(self, text: str) -> date:
        return _read_day(text, self._begins if self._exact else None)

    def write(self, value: date) -> str:
        return _write_day(value, self._begins)


@lru_cache(maxsize=1024)
def _read_day(text: str, begins: time | None) -> date:
    instant = INSTANT.read(text)
    day = _in_range(berlin_day(instant))
    if begins is not None and berlin_time(day, begins) != instant:
        raise BadValue(f"is not {begins:%H:%M} Berlin time")
    return day


@lru_cache(maxsize=1024)
def _write_day(day: date, begins: time) -> str:
    return INSTANT.write(berlin_time(_in_range(day), begins))


def _in_range(day: date) -> date:
    if not 1900 < day.year < 3000:
        raise BadValue("needs a year from 1901 to 2999")
    return day


StromDay = Annotated[date, Day(time.min)]
GasDay = Annotated[date, Day(GAS_DAY_START)]
STROM_DAY = Day(time.min, exact=False)
GAS_DAY = Day(GAS_DAY_START, exact=False)
AnyStromDay = Annotated[date, STROM_DAY]
"""For vocabularies, which leave it to the AHB whether the time of day matters."""
AnyGasDay = Annotated[date, GAS_DAY]
MaloId = Annotated[str, Checked(identifiers.is_malo, "a MaLo-ID of 11 digits with its check digit")]
MeloId = Annotated[str, Checked(identifiers.is_melo, "a MeLo-ID of 33 characters")]
ResourceId = Annotated[str, Checked(identifiers.is_resource, "an ID of 11 characters with its check digit")]
MpId = Annotated[str, Checked(identifiers.is_mp_id, "an MP-ID of 13 digits")]
Eic = Annotated[str, Checked(identifiers.is_eic, "an EIC with its check character")]
Text35 = Annotated[str, Text(35)]
Text70 = Annotated[str, Text(70)]
FtxText = Annotated[str, FreeText(512)]
