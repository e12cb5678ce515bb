"""Staging outbound messages, APERAKs among them."""

from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

from makoflow.formats import Declaration, Finding
from makoflow.formats.aperak import ANERKENNUNG, FEHLERMELDUNG, Anerkennung, Fehler, Fehlermeldung
from makoflow.formats.syntax import NOT_UNOC
from makoflow.fristen import FormatVersion, berlin_day, format_version
from makoflow.processors.records import OUTBOX, Origin, Outgoing
from makoflow.streams.task import Task

_MAX_ERRORS = 99
# APERAK AHB: only these codes name the place of the error.
_CODES_WITH_PLACE = ("Z21", "Z29", "Z35", "Z38", "Z39", "Z40", "Z41")


@lru_cache(maxsize=8)
def version_at(instant: datetime) -> FormatVersion:
    return format_version(berlin_day(instant))


def stage(
    task: Task,
    party: str,
    partner: str,
    declaration: Declaration[Any],
    message: Any,
    *,
    number: str | None = None,
    request: str | None = None,
    process: str | None = None,
    traceparent: str | None = None,
) -> None:
    """Raises `InvalidMessage` if the message cannot be sent."""
    head, body = declaration.write(message, number or "", request)
    release = version_at(task.now).releases[declaration.format]
    outgoing = Outgoing(
        declaration.name,
        declaration.type,
        release,
        declaration.category,
        number,
        head,
        body,
        process,
        traceparent,
    )
    task.send(OUTBOX, f"{party}.{partner}".encode(), task.cluster.codec.encode(outgoing))


def acknowledge(
    task: Task, party: str, partner: str, origin: Origin, process: str | None, traceparent: str | None
) -> list[str]:
    """Stages a positive APERAK where one is owed, and returns the names of what it staged."""
    if origin.aperak != "always":
        return []
    message = Anerkennung(
        interchange=origin.interchange,
        prepared=origin.prepared,
        document=origin.document,
        vorgang=origin.vorgang,
    )
    stage(task, party, partner, ANERKENNUNG, message, process=process, traceparent=traceparent)
    return [ANERKENNUNG.name]


def refuse(task: Task, party: str, partner: str, origin: Origin, findings: Sequence[Finding]) -> None:
    """Stages a negative APERAK where one is owed."""
    if origin.aperak == "never":
        return
    errors = [
        Fehler(
            code=finding.code,
            value=finding.value and _quotable(finding.value),
            message=origin.message,
            document=origin.document,
            vorgang=origin.vorgang,
            text=_quotable(finding.text),
            place=_quotable(finding.place) if finding.code in _CODES_WITH_PLACE else None,
        )
        for finding in findings[:_MAX_ERRORS]
    ]
    message = Fehlermeldung(interchange=origin.interchange, prepared=origin.prepared, errors=errors)
    stage(task, party, partner, FEHLERMELDUNG, message)


def _quotable(text: str) -> str:
    return NOT_UNOC.sub("?", text[:512])
