"""The terms by which a process is found: its locations, its numbers and its PIDs."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Column, Connection, Table

from makoflow.processors.records import Event
from makoflow.projections.database import METADATA, Text, ignoring
from makoflow.projections.projection import Stored

TERMS = Table(
    "terms",
    METADATA,
    Column("tenant", Text, primary_key=True),
    Column("term", Text, primary_key=True),
    Column("process", Text, primary_key=True),
    sqlite_with_rowid=False,
)

_FIELDS = frozenset(("malo", "melo", "tranche", "zaehlpunkt", "meldepunkt", "nummer", "number"))
_HOLDERS = ("message", "messlokationen", "lokationen")
_MOST_OF_A_LIST = 100
# PostgreSQL bounds the size of an index entry.
_TERM_LENGTH = 128
CARRIERS = ("interchange ", "document ", "delivery ")
"""How the cause of an event starts if it goes on with the reference of what came or went."""


def term(text: str) -> str:
    """People type and paste these with spaces, and in either case."""
    printable = text if text.isprintable() else "".join(filter(str.isprintable, text))
    return printable.replace(" ", "").upper()[:_TERM_LENGTH]


def pid_term(pid: str) -> str:
    return f"pid {pid}"


def is_pid(name: str) -> bool:
    return len(name) == 5 and name.isdigit()


def pids_of(event: Event) -> list[str]:
    return [name for name in (event.received, *event.sent) if name and is_pid(name)]


class Terms:
    def apply(self, connection: Connection, events: Sequence[Stored]) -> None:
        rows = {
            (each.event.tenant, found, str(each.process))
            for each in events
            if each.process.is_listed
            for found in _terms(each)
        }
        if rows:
            names = TERMS.columns.keys()
            connection.execute(
                ignoring(connection, TERMS), [dict(zip(names, row, strict=True)) for row in rows]
            )


def _terms(stored: Stored) -> Iterator[str]:
    event = stored.event
    yield from map(pid_term, pids_of(event))
    if event.sequence == 1:
        yield term(stored.process.reference)
    if event.location:
        yield term(event.location)
    if event.cause.startswith(CARRIERS):
        yield term(event.cause.partition(" ")[2])
    yield from _within(event.body)


def _within(fields: dict[str, Any]) -> Iterator[str]:
    yield from (term(fields[name]) for name in fields.keys() & _FIELDS if isinstance(fields[name], str))
    for held in map(fields.get, _HOLDERS):
        for each in held[:_MOST_OF_A_LIST] if isinstance(held, list) else [held]:
            if isinstance(each, dict):
                yield from _within(each)
