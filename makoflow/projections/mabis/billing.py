"""The projection. A MaLo's values and assignments share a stream, so a partition needs no other."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any

from sqlalchemy import Connection, Table, bindparam, insert, select, update

from makoflow.formats.identifiers import is_malo
from makoflow.fristen import berlin_time
from makoflow.process_ids import LOCATION
from makoflow.projections.database import storable
from makoflow.projections.mabis import facts
from makoflow.projections.mabis.blanks import Period, blanks
from makoflow.projections.mabis.inputs import cancellations, parts_of, present_members
from makoflow.projections.mabis.members import PROFILE, Member, members_of, profile_stream
from makoflow.projections.mabis.months import EARLIEST, LATEST, SECONDS, YEAR, by_month, month_at
from makoflow.projections.mabis.parts import (
    Part,
    Unusable,
    direction_of,
    register_of,
    runs,
    scale_of,
    uncancelled,
)
from makoflow.projections.mabis.sums import Changes
from makoflow.projections.mabis.tables import CANCELLED, MEMBERS, METADATA, PARTS, RANKS, REFUSED
from makoflow.projections.projection import Projection, Stored

_STORNO, _PROFILE, _LOAD_CURVE = 13006, 13010, 13025
_LOAD_CURVES = (13018, _LOAD_CURVE)
_NOT_FOR_BILLING = 13027
"""Werte nach Typ 2."""
_Origin = tuple[float, float, str, str]
"""A part's version and date or else its date and receipt, its number and its partner."""


class Billing(Projection):
    name = "mabis"
    tables = METADATA.sorted_tables
    events = ("Values", "Assignments", "ProfileRecorded", *facts.EVENTS)
    linger_seconds = 0.05

    def apply(self, connection: Connection, partition: int, events: Sequence[Stored]) -> None:
        batch = _Batch(connection, partition)
        for each in events:
            batch.take(each)
        batch.store()
        facts.keep(connection, events)


class _Batch:
    def __init__(self, connection: Connection, partition: int) -> None:
        self._connection, self._partition = connection, partition
        self._before = connection.scalar(select(RANKS.c.rank).where(RANKS.c.partition == partition))
        self._rank: int = self._before or 0
        self._rows: defaultdict[Table, list[dict[str, Any]]] = defaultdict(list)
        self._parts: defaultdict[str, list[Part]] = defaultdict(list)
        self._members: defaultdict[str, list[tuple[int, list[Member]]]] = defaultdict(list)
        self._cancelled: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)

    def take(self, stored: Stored) -> None:
        """Filed digests hold ranks, so which events get one must never change."""
        process, body = stored.process, stored.event.body
        if stored.event.workflow == LOCATION and is_malo(process.reference):
            self._rank += 1
            stream = f"{process.party}.{process.reference}"
            if stored.type == "Assignments":
                self._members[stream].append((self._rank, members_of(process.party, body)))
            elif not body["sent"] and body["message"]["pid"] != _NOT_FOR_BILLING:
                self._take_values(stream, body["partner"], body["message"], stored.event.at)
        elif stored.type == "ProfileRecorded" and body["pid"] == _PROFILE:
            self._rank += 1
            owner = process.party if process.issuer == "own" else process.partner
            stream = profile_stream(process.party, owner, body["profil"])
            self._take_profile(stream, owner, body, stored.event.at)

    def _take_profile(self, stream: str, owner: str, body: dict[str, Any], at: datetime) -> None:
        version = datetime.fromisoformat(body["version"])
        start = berlin_time(body["gueltig_ab"]) if body["gueltig_ab"] else version
        origin = version.timestamp(), 0, body["version"], owner
        parts, causes = self._sift(stream, PROFILE, body["register"], origin, (start, None), at)
        self._keep(parts)
        for cause in causes:
            self._leave_out(stream, body["version"], cause, start, None)

    def _take_values(self, stream: str, partner: str, message: dict[str, Any], at: datetime) -> None:
        # As the tables will hold them, since a batch compares its own numbers with stored ones.
        number, cancelled = (storable(message[name] or "") for name in ("nummer", "bezug"))
        date = message["datum"] or at
        if message["pid"] == _STORNO and cancelled:
            self._cancelled[stream].add((partner, cancelled))
            row = {"partner": partner, "number": cancelled}
            self._rows[CANCELLED].append(self._input(stream, self._rank) | row)
        for lokation in message["lokationen"]:
            version, whole = lokation["version"] or message["version"], (lokation["beginn"], lokation["ende"])
            # A date has only minutes, so within one the receipt decides.
            first, second = (version, date) if version else (date, at)
            origin = first.timestamp(), second.timestamp(), number, partner
            for kind, registers in _by_direction(message["pid"], lokation["register"]).items():
                parts, causes = self._sift(stream, kind, registers, origin, whole, at)
                # An amount of energy under a load curve's OBIS code is no attempt to correct that.
                parts = [each for each in parts if not each.is_blank or message["pid"] in _LOAD_CURVES]
                if parts:
                    self._parts[stream] += parts
                    self._keep(parts)
                for cause in causes:
                    self._leave_out(stream, number, cause, lokation["beginn"] or date, lokation["ende"])

    def _sift(
        self, stream: str, kind: int, registers: list[Any], origin: _Origin, whole: Period, at: datetime
    ) -> tuple[list[Part], list[str]]:
        """The parts that can count with blanks for any others, and why those cannot."""

        def parts(found: Iterable[tuple[int, int, bytes]]) -> list[Part]:
            here = stream, self._partition, self._rank, kind
            return [Part(*here, first, end, *origin, data) for first, end, data in found]

        usable, unusable, causes = [], [], []
        for register in registers:
            try:
                usable += parts(runs(register, kind))
            except Unusable as cause:
                unusable.append(register)
                causes.append(f"{register['obis']}: {cause}" if register["obis"] else str(cause))
        if fault := _fault(usable, kind):
            usable, unusable, causes = [], registers, [*causes, fault]
        return usable + (parts(blanks(unusable, usable, whole, at)) if unusable else []), causes

    def _input(self, stream: str, rank: int) -> dict[str, Any]:
        return {"stream": stream, "partition": self._partition, "since": rank}

    def _keep(self, parts: list[Part]) -> None:
        self._rows[PARTS] += [each._asdict() for each in parts]

    def _leave_out(self, stream: str, number: str, cause: str, start: datetime, end: datetime | None) -> None:
        first = min(max(int(start.timestamp()) // SECONDS, EARLIEST), LATEST - YEAR)
        last = min(max(int((end or start).timestamp()) // SECONDS, first + 1), first + YEAR)
        for month, _, _ in by_month(first, last):
            self._refuse(stream, month.name, number, f"it is left out ({cause})")

    def _refuse(self, stream: str, month: str, number: str, cause: str) -> None:
        party, _, location = stream.partition(".")
        row = {"party": party, "month": month, "location": location, "number": number, "cause": cause}
        self._rows[REFUSED].append(row)

    def store(self) -> None:
        connection, streams = self._connection, {*self._parts, *self._members, *self._cancelled}
        if streams:
            self._sum_up(streams)
        for table, rows in self._rows.items():
            if rows:
                connection.execute(insert(table), rows)
        if self._before is None:
            connection.execute(insert(RANKS).values(partition=self._partition, rank=self._rank))
        else:
            connection.execute(
                update(RANKS).where(RANKS.c.partition == self._partition).values(rank=self._rank)
            )

    def _sum_up(self, streams: set[str]) -> None:
        connection, changes = self._connection, Changes()
        before, cancelled = present_members(connection, streams), cancellations(connection, streams)
        after = self._move_members(before)
        by_span = defaultdict(list)
        for stream in streams:
            if span := self._span(stream, before[stream], after[stream]):
                by_span[span].append(stream)
        for span, alike in by_span.items():
            stored = parts_of(connection, alike, *span)
            for stream in alike:
                old, new = stored[stream], self._parts[stream]
                if old:
                    changes.count(-1, stream, before[stream], uncancelled(old, cancelled[stream]), *span)
                if parts := uncancelled(old + new, cancelled[stream] | self._cancelled[stream]):
                    changes.count(1, stream, after[stream], parts, *span)
                    self._note_stale(parts)
        changes.store(connection, self._partition)

    def _move_members(self, before: dict[str, list[Member]]) -> dict[str, list[Member]]:
        after, ended = defaultdict(list, before), []
        for stream, steps in self._members.items():
            rows: list[dict[str, Any]] = []
            for rank, members in steps:
                if members == after[stream]:
                    continue
                if after[stream] and not rows:
                    ended.append({"name": stream, "until": rank})
                for row in rows:
                    row["until"] = rank
                common = self._input(stream, rank) | {"party": stream.partition(".")[0], "until": None}
                self._rows[MEMBERS] += (rows := [common | each._asdict() for each in members])
                after[stream] = members
        if ended:
            present = (MEMBERS.c.stream == bindparam("name")) & MEMBERS.c.until.is_(None)
            self._connection.execute(update(MEMBERS).where(present), ended)
        return after

    def _span(self, stream: str, before: list[Member], after: list[Member]) -> tuple[int, int] | None:
        """The quarter hours in which the MaLo's share may have changed."""
        if stream in self._cancelled or (after and not before):
            return EARLIEST, LATEST
        spans = [(each.first, each.end) for each in self._parts[stream]]
        if before != after:
            spans += _differences(before, after)
        return (min(spans)[0], max(end for _, end in spans)) if spans else None

    def _note_stale(self, parts: list[Part]) -> None:
        for new in parts if len(parts) > 1 else ():
            is_new = new.since > (self._before or 0) and not new.is_blank
            if is_new and any(_supersedes(each, new) for each in parts):
                cause = "it is stale, and counts only where no later message has a value"
                self._refuse(new.stream, month_at(new.first).name, new.number, cause)


def _by_direction(pid: int, registers: list[dict[str, Any]]) -> dict[int, list[dict[str, Any]]]:
    found = defaultdict(list)
    for each in registers:
        if kind := (direction_of if pid == _LOAD_CURVE else register_of)(each["obis"]):
            found[kind].append(each)
    return found


def _fault(parts: list[Part], kind: int) -> str | None:
    """What is wrong with one message's parts as a whole."""
    if any(new.first < old.end for old, new in pairwise(sorted(parts, key=lambda each: each.first))):
        return "two registers of one direction overlap"
    if kind == PROFILE and (scale := scale_of(parts)).is_wrong:
        return f"it {scale}, and not to 1,000,000"
    return None


def _supersedes(old: Part, new: Part) -> bool:
    overlaps = old.register == new.register and old.first < new.end and new.first < old.end
    return overlaps and old.since < new.since and old.rank > new.rank


def _differences(before: list[Member], after: list[Member]) -> list[tuple[int, int]]:
    """A switch only shortens the old member, whose years before that need not be read."""
    bounds = sorted({bound for each in (*before, *after) for bound in each[:2]})

    def groups(members: list[Member], quarter: int) -> list[str]:
        return [each.group for each in members if each.first <= quarter < each.end]

    return [span for span in pairwise(bounds) if groups(before, span[0]) != groups(after, span[0])]
