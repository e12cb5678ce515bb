"""A location's meter values.

Every message's registers are kept as they came. Which value counts is settled by the query, so the order
of arrival cannot matter, not even that of a cancellation and the message that it names.
"""

from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime
from decimal import Decimal

import msgspec
import structlog
from msgspec import Struct
from sqlalchemy import (
    Boolean,
    Column,
    Connection,
    Double,
    Engine,
    Integer,
    LargeBinary,
    Table,
    exists,
    select,
)

from makoflow.errors import Refusal
from makoflow.formats.messages.mscons import Mscons
from makoflow.formats.messages.mscons_parts import MessLokation, MessRegister, values_of
from makoflow.formats.messages.mscons_series import integers, period
from makoflow.fristen import in_berlin
from makoflow.fristen.gas import gas_day_bounds
from makoflow.process_ids import LOCATION
from makoflow.projections.database import METADATA, Text
from makoflow.projections.projection import Stored
from makoflow.projections.rows import Row, Writer

MAX_VALUES = 100_000

_STORNO = 13006
_MESSAGE = ("party", "partner", "sent", "number")

REGISTERS = Table(
    "registers",
    METADATA,
    Column("location", Text, primary_key=True),
    Column("party", Text, primary_key=True),
    Column("sequence", Integer, primary_key=True),
    Column("index", Integer, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("partner", Text, nullable=False),
    Column("sent", Boolean, nullable=False),
    Column("number", Text, nullable=False),
    # Unix times. All of the register's values lie between `first` and `last`.
    Column("version", Double, nullable=False),
    Column("date", Double, nullable=False),
    Column("first", Double, nullable=False),
    Column("last", Double, nullable=False),
    Column("part", LargeBinary, nullable=False),
)
CANCELLED = Table(
    "cancelled_messages",
    METADATA,
    Column("party", Text, primary_key=True),
    Column("partner", Text, primary_key=True),
    Column("sent", Boolean, primary_key=True),
    Column("number", Text, primary_key=True),
)
_REGISTERS, _CANCELLED = Writer(REGISTERS, "replace"), Writer(CANCELLED, "ignore")


class Source(Struct, frozen=True, kw_only=True):
    """The message that a value is from."""

    process: str
    partner: str
    pid: int | None
    nummer: str | None
    datum: datetime
    version: datetime | None


class Value(Struct, frozen=True):
    """A reading begins and ends at its instant."""

    beginn: datetime | None
    ende: datetime | None
    wert: Decimal
    status: str
    source: int
    """An index into its register's `sources`."""


class Identity(Struct, frozen=True, kw_only=True):
    """Values compete only if all of this is equal."""

    party: str
    sent: bool
    obis: str | None
    einheit: str | None
    geraetenummer: str | None
    konfiguration: str | None


class Register(Struct, frozen=True):
    identity: Identity
    sources: list[Source]
    werte: list[Value]


class _Part(Struct, frozen=True):
    """One register of one message. The location's period stands in for a value that has no time."""

    identity: Identity
    source: Source
    register: MessRegister
    beginn: datetime | None
    ende: datetime | None


class Values:
    def apply(self, connection: Connection, events: Sequence[Stored]) -> None:
        registers: list[Row] = []
        cancelled: list[Row] = []
        for each in events:
            if each.event.workflow != LOCATION or each.type != "Values":
                continue
            body = each.event.body
            message = msgspec.convert(body["message"], Mscons, builtin_types=(bytes, date, datetime))
            if message.pid != _STORNO:
                registers += _rows(each, message)
            elif message.bezug:
                cancelled.append((each.process.party, body["partner"], body["sent"], message.bezug))
        _REGISTERS.write(connection, registers)
        _CANCELLED.write(connection, cancelled)


def _rows(stored: Stored, message: Mscons) -> Iterator[Row]:
    parts = (
        _part(stored, message, lokation, register)
        for lokation in message.lokationen
        for register in lokation.register
    )
    for index, part in enumerate(parts):
        try:
            source, times = part.source, _bounds(part)
        except OverflowError:
            # A day at either end of the calendar has no time in UTC. The register stays in the timeline.
            structlog.get_logger().warning("values_left_out", partner=stored.process.partner)
            continue
        yield (
            stored.process.reference,
            stored.process.party,
            stored.event.sequence,
            index,
            stored.event.tenant,
            source.partner,
            part.identity.sent,
            source.nummer or "",
            (source.version or source.datum).timestamp(),
            source.datum.timestamp(),
            min(times),
            max(times),
            msgspec.msgpack.encode(part),
        )


def _part(stored: Stored, message: Mscons, lokation: MessLokation, register: MessRegister) -> _Part:
    body, units = stored.event.body, (each.einheit for each in register.werte)
    identity = Identity(
        party=stored.process.party,
        sent=body["sent"],
        obis=register.obis,
        einheit=register.reihe.unit if register.reihe else next(filter(None, units), None),
        geraetenummer=lokation.geraetenummer,
        konfiguration=lokation.konfiguration,
    )
    source = Source(
        process=body["process"],
        partner=body["partner"],
        pid=message.pid,
        nummer=message.nummer,
        # A message of ours gets its date only when it is written.
        datum=message.datum or stored.event.at,
        version=lokation.version or message.version,
    )
    return _Part(identity, source, register, lokation.beginn, lokation.ende)


def _bounds(part: _Part) -> list[float]:
    """A series is not unpacked for this."""
    reihe = part.register.reihe
    if not reihe or reihe.timing == "none":
        times = [time.timestamp() for start, end, _, _ in _timed(part) for time in (start, end) if time]
        return [*times, part.source.datum.timestamp()]
    seconds = integers(reihe.times) or [each.timestamp() for each in period(reihe)]
    if reihe.timing != "gas_day":
        return [min(seconds), max(seconds)]
    days = (datetime.fromtimestamp(each, UTC).date() for each in (min(seconds), max(seconds)))
    return [time.timestamp() for day in days for time in gas_day_bounds(day)]


def _timed(part: _Part) -> Iterator[tuple[datetime | None, datetime | None, Decimal, str]]:
    for start, end, wert, status in values_of(part.register):
        yield (start, end, wert, status) if start or end else (part.beginn, part.ende, wert, status)


def find_values(
    engine: Engine, tenant: str, location: str, since: datetime | None = None, until: datetime | None = None
) -> list[Register]:
    """The values that touch the time from `since` to before `until`, or a `Refusal` if they are too many."""
    column = REGISTERS.c
    query = (
        select(column.part)
        .where(column.tenant == tenant, column.location == location)
        .where(~exists().where(*(CANCELLED.c[name] == column[name] for name in _MESSAGE)))
        .order_by(column.version.desc(), column.date.desc(), column.number.desc(), column.partner)
        .order_by(column.sequence, column["index"])
    )
    query = query.where(column.last >= since.timestamp()) if since else query
    query = query.where(column.first < until.timestamp()) if until else query
    registers: dict[Identity, Register] = {}
    winners: dict[tuple[Identity, datetime | None, datetime | None], Source] = {}
    count = 0
    with engine.connect() as connection:
        for data in connection.scalars(query):
            part = msgspec.msgpack.decode(data, type=_Part)
            identity, source = part.identity, part.source
            for start, end, wert, status in _timed(part):
                # A value that has no time at all is placed at its message's date.
                first, last = start or end or source.datum, end or start or source.datum
                if (until and first >= until) or (since and first < since and last <= since):
                    continue
                if winners.setdefault((identity, first, last), source) != source:
                    continue
                if (count := count + 1) > MAX_VALUES:
                    text = f"there are more than {MAX_VALUES} values; narrow `from` and `to`"
                    raise Refusal("too_many_values", text)
                register = registers.get(identity) or registers.setdefault(
                    identity, Register(identity, [], [])
                )
                if source not in register.sources[-1:]:
                    register.sources.append(source)
                register.werte.append(
                    Value(_shown(start), _shown(end), wert, status, len(register.sources) - 1)
                )
    for register in registers.values():
        register.werte.sort(key=lambda each: (_seconds(each.beginn), _seconds(each.ende)))
        register.sources[:] = [
            msgspec.structs.replace(each, datum=_shown(each.datum), version=_shown(each.version))
            for each in register.sources
        ]
    return sorted(registers.values(), key=lambda each: msgspec.json.encode(each.identity))


def _seconds(instant: datetime | None) -> float:
    return instant.timestamp() if instant else 0


def _shown(instant: datetime | None) -> datetime | None:
    """A partner's date may lie where Berlin's time cannot be computed."""
    return in_berlin(instant) if instant and 1900 < instant.year < 3000 else instant
