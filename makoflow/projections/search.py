"""The terms by which a process is found: its locations, its numbers and its PIDs."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Column, Connection, Table

from makoflow.processors.records import Event
from makoflow.projections.database import METADATA, Text
from makoflow.projections.projection import Stored
from makoflow.projections.rows import Row, Writer
from makoflow.projections.spelling import id_of

TERMS = Table(
    "terms",
    METADATA,
    Column("tenant", Text, primary_key=True),
    Column("term", Text, primary_key=True),
    Column("process", Text, primary_key=True),
    sqlite_with_rowid=False,
)
_WRITER = Writer(TERMS, "ignore")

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
        rows: set[Row] = set()
        for each in events:
            if each.process.is_listed:
                tenant, process = each.event.tenant, id_of(each.process)
                rows.update([(tenant, found, process) for found in _terms(each)])
        _WRITER.write(connection, rows)


def _terms(stored: Stored) -> list[str]:
    event = stored.event
    texts = {event.location} if event.location else set()
    if event.sequence == 1:
        texts.add(stored.process.reference)
    if event.cause.startswith(CARRIERS):
        texts.add(event.cause.partition(" ")[2])
    _gather(event.body, texts)
    return [*map(term, texts), *map(pid_term, pids_of(event))]


def _gather(fields: dict[str, Any], texts: set[str]) -> None:
    for name in fields.keys() & _FIELDS:
        if isinstance(fields[name], str):
            texts.add(fields[name])
    for name in _HOLDERS:
        if held := fields.get(name):
            for each in held[:_MOST_OF_A_LIST] if isinstance(held, list) else [held]:
                if isinstance(each, dict):
                    _gather(each, texts)
