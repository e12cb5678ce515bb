"""`/v1/mabis`: a party's Summenzeitreihen, as far as the role `mabis` has summed them."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from decimal import Decimal
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

import msgspec
from fastapi import Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from msgspec import Struct
from sqlalchemy import Connection, Engine, select, union

from makoflow.errors import Refusal, SetupError, Unavailable
from makoflow.gateway.access import caller
from makoflow.gateway.replies import as_json
from makoflow.gateway.routes import Limit, MpId, Routes
from makoflow.processors.installation import Installation
from makoflow.projections.checkpoints import Standing, standings
from makoflow.projections.database import usable
from makoflow.projections.mabis.months import month_at, month_named, start_of
from makoflow.projections.mabis.tables import FACTS, MEMBERS, PARTS, REFUSED, STRAYS, SUMS

if TYPE_CHECKING:
    from makoflow.projections.mabis.ledger import Ledger

MAX_LEFT_OUT = 1000
_KAFKA_SECONDS = 1

Ends = tuple[str, dict[int, int]]
"""The id of the topic `events`, and where each of its partitions ends."""
MonthName = Annotated[str, Path(pattern="^2[0-8][0-9]{2}-(0[1-9]|1[0-2])$", examples=["2026-12"])]
SeriesName = Annotated[str, Query(max_length=200, description="Its `name` in the month.")]
After = Annotated[str, Query(pattern="^[0-9]{0,9}$")]


class Billing(NamedTuple):
    database: Callable[[], AbstractContextManager[Engine]]
    ends: Callable[[], Ends]


class Progress(Struct):
    """How far the role `mabis` has come."""

    state: Literal["current", "behind", "failing", "not-started", "unknown"]
    lag: int | None
    """Offsets of `events` that are not yet in the sums. Null if Kafka does not say."""


class PartyMonth(Struct):
    party: str
    month: str


class Months(Struct):
    progress: Progress
    items: list[PartyMonth]


class SeriesVersion(Struct):
    version: str
    status: str
    check: str | None
    kwh: Decimal


class SeriesSummary(Struct):
    name: str
    art: str | None
    partner: str | None
    malos: int | None
    """Null if it is not summed here."""
    kwh: Decimal | None
    """Null if it is not summed here, or has gaps."""
    versions: list[SeriesVersion]


class LeftOut(Struct):
    location: str
    cause: str


class MonthSums(Struct):
    progress: Progress
    party: str
    month: str
    series: list[SeriesSummary] = []
    next: str | None = None
    left_out: list[LeftOut] = []
    """The first 1,000 inputs that enter no sum."""
    left_out_total: int = 0


class SeriesValues(Struct):
    progress: Progress
    beginn: datetime
    ende: datetime
    kwh: list[Decimal | None]
    """Null for each quarter hour in which a MaLo lacks its value."""


class SeriesGap(Struct):
    malo: str
    beginn: datetime
    ende: datetime
    cause: str


class GapPage(Struct):
    progress: Progress
    items: list[SeriesGap]
    next: str | None


class MabisRoutes:
    """The database is opened for each request, so the gateway starts and runs whatever state that is in."""

    def __init__(self, installation: Installation, billing: Billing) -> None:
        self._installation = installation
        self._billing = billing
        # Requests wait here, and not in the threads that the other routes need.
        self._reading = asyncio.Semaphore(2)

    def install(self, routes: Routes) -> None:
        routes.add("GET /v1/mabis", "read", self.find_months, returns=Months)
        routes.add("GET /v1/mabis/{month}", "read", self.get_month, returns=MonthSums)
        routes.add("GET /v1/mabis/{month}/values", "read", self.get_series_values, returns=SeriesValues)
        routes.add("GET /v1/mabis/{month}/gaps", "read", self.find_gaps, returns=GapPage)

    async def find_months(self, request: Request) -> Response:
        """Each month for which one of the tenant's parties has values or versions, the latest first."""
        parties = self._own(request)

        def answer(progress: Progress, connection: Connection | None) -> Months:
            found = [(month, each) for each in parties if connection for month in _months(connection, each)]
            return Months(progress, [PartyMonth(each, month) for month, each in sorted(found, reverse=True)])

        return await self._read(answer)

    async def get_month(
        self, request: Request, month: MonthName, party: MpId = None, after: After = "", limit: Limit = 100
    ) -> Response:
        """Each series with its total and its versions, and the values that enter no sum."""
        owner, start = self._party(request, party), int(after or 0)

        def answer(progress: Progress, connection: Connection | None) -> MonthSums:
            if not connection:
                return MonthSums(progress, owner, month)
            ledger, end = _ledger(connection, owner, month), start + limit
            series = msgspec.convert([*map(ledger.summary, ledger.series[start:end])], list[SeriesSummary])
            left_out = ledger.settlement.left_out()
            shown = [LeftOut(*each) for each in islice(left_out, MAX_LEFT_OUT)]
            following, total = (
                str(end) if ledger.series[end:] else None,
                len(shown) + sum(1 for _ in left_out),
            )
            return MonthSums(progress, owner, month, series, following, shown, total)

        return await self._read(answer)

    async def get_series_values(
        self,
        request: Request,
        month: MonthName,
        series: SeriesName,
        party: MpId = None,
        version: Annotated[str, Query(description="A version's number from 1, its time, or `now`.")] = "now",
    ) -> Response:
        """A series by quarter hour."""
        owner = self._party(request, party)

        def answer(progress: Progress, connection: Connection | None) -> SeriesValues:
            ledger = _ledger(connection, owner, month)
            named = ledger.named(series)
            values: Sequence[Decimal | None]
            if version == "now":
                values = ledger.settlement.run(ledger.selection(named)).known
            else:
                values = ledger.values(named, version)
            return SeriesValues(
                progress, start_of(ledger.month.first), start_of(ledger.month.end), list(values)
            )

        return await self._read(answer)

    async def find_gaps(
        self,
        request: Request,
        month: MonthName,
        series: SeriesName,
        party: MpId = None,
        after: After = "",
        limit: Limit = 100,
    ) -> Response:
        """Each MaLo and interval that a series lacks now."""
        owner, start = self._party(request, party), int(after or 0)

        def answer(progress: Progress, connection: Connection | None) -> GapPage:
            ledger = _ledger(connection, owner, month)
            gaps = ledger.settlement.gaps(ledger.selection(ledger.named(series)))
            found = [
                SeriesGap(each.location, start_of(each.first), start_of(each.end), each.cause)
                for each in islice(gaps, start, start + limit + 1)
            ]
            return GapPage(progress, found[:limit], str(start + limit) if found[limit:] else None)

        return await self._read(answer)

    def _own(self, request: Request) -> list[str]:
        return list(self._installation.parties_of(caller(request).tenant))

    def _party(self, request: Request, given: str | None) -> str:
        own = self._own(request)
        if len(meant := [each for each in own if given in (None, each)]) != 1:
            raise Refusal("party_unknown", f"`party` must name one of {', '.join(own)}")
        return meant[0]

    async def _read(self, answer: Callable[[Progress, Connection | None], Struct]) -> Response:
        """`answer` gets no connection until the role `mabis` has made its tables."""

        def read(ends: Ends | None) -> Response:
            try:
                with self._billing.database() as engine, usable(engine), engine.connect() as connection:
                    standing = standings(engine).get("mabis")
                    standing = standing if standing and standing.offsets else None
                    return as_json(answer(_progress(standing, ends), connection if standing else None))
            except SetupError as error:
                text = "the billing database cannot be read; `makoflow projections list` names the cause"
                raise Unavailable("database_unavailable", text) from error

        try:
            ends = await asyncio.wait_for(asyncio.to_thread(self._billing.ends), _KAFKA_SECONDS)
        except Unavailable, TimeoutError:
            ends = None
        async with self._reading:
            return await run_in_threadpool(read, ends)


def _progress(standing: Standing | None, ends: Ends | None) -> Progress:
    if not standing:
        return Progress("not-started", ends and sum(ends[1].values()))
    lag = ends and standing.lag(*ends)
    if standing.failures:
        return Progress("failing", lag)
    return Progress("unknown" if lag is None else "behind" if lag else "current", lag)


def _ledger(connection: Connection | None, party: str, month: str) -> Ledger:
    # It takes NumPy, which a gateway need not load until somebody asks.
    from makoflow.projections.mabis.ledger import Ledger

    if not connection:
        raise Unavailable("not_ready", "the role `mabis` has not started, so there are no sums yet")
    return Ledger(connection, party, month_named(month))


def _months(connection: Connection, party: str) -> set[str]:
    named = union(*(select(each.c.month).filter_by(party=party) for each in (SUMS, FACTS, STRAYS, REFUSED)))
    profiles = select(MEMBERS.c.profile).filter_by(party=party)
    starts = connection.scalars(select(PARTS.c.first).distinct().where(PARTS.c.stream.in_(profiles))).all()
    return {*connection.scalars(named), *(month_at(each).name for each in starts)} - {""}
