"""A message that belongs to a stream which may not exist yet opens a process that only passes it on."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from makoflow.domains.mabis.checking import Checker, is_for_checker, month_key
from makoflow.domains.mabis.filing import QUARTER_HOUR, bounds, datenstatus, quarter_hours
from makoflow.domains.mabis.listen import KINDS_OF_LIST, LIST, list_reference
from makoflow.domains.mabis.series import MONTH, identity
from makoflow.domains.mabis.zaehlpunkte import Arrived, ZaehlpunktStream, stream_of
from makoflow.domains.shapes.chart import roles_of
from makoflow.domains.shapes.described import Described
from makoflow.formats import Finding, InvalidMessage
from makoflow.formats.messages import LISTE, MSCONS, ZEITREIHENSTATUS, Liste, Mscons, Zeitreihenstatus
from makoflow.process_ids import ProcessId
from makoflow.routes import Route
from makoflow.workflow import Context, Decision, Workflow, record

DAILY = ("Z39", "Z69")
"""BGM's codes of a daily series."""


class PassedOn(Struct, frozen=True):
    to: str | None = None
    location: str | None = None

    @property
    def status(self) -> str:
        return "passed_on" if self.to else "new"


def _series(pid: int, senders: str, receivers: str) -> Route:
    return Route(
        message=MSCONS[pid],
        when=lambda message: message.kategorie not in DAILY,
        senders=roles_of(senders),
        receivers=roles_of(receivers),
    )


class Arrival(Described, Workflow[PassedOn, Mscons | Zeitreihenstatus | Liste, PassedOn]):
    """Passes on a Summenzeitreihe, a Datenstatus that has overtaken one, or a part of a long list."""

    name = "mabis-eingang"
    roles = ZaehlpunktStream.roles
    sparten = ("strom",)
    initial = PassedOn()
    receives = (
        _series(13003, "NB ÜNB BIKO", "NB ÜNB BIKO BKV LF"),
        _series(13020, "NB ÜNB BIKO", "NB ÜNB BIKO BKV"),
        _series(13023, "NB", "LF"),
        Route(
            message=ZEITREIHENSTATUS[21004], when=is_for_checker, senders=("BIKO",), receivers=("BKV", "NB")
        ),
        *(
            Route(
                message=LISTE[kind.pid],
                when=lambda message: message.liste,
                senders=roles_of(kind.senders),
                receivers=roles_of(kind.receivers),
            )
            for kind in KINDS_OF_LIST.values()
            if kind.has_parts
        ),
    )

    @staticmethod
    def handle(
        state: PassedOn, command: Mscons | Zeitreihenstatus | Liste, context: Context
    ) -> Decision[Any]:
        told: Struct = command
        if isinstance(command, Liste):
            target = ProcessId(context.party, context.partner, "partner", LIST, list_reference(command))
            workflow = KINDS_OF_LIST[command.pid or 0].receiver
        elif isinstance(command, Zeitreihenstatus):
            datenstatus(command)
            target = ProcessId(context.party, context.partner, "partner", MONTH, month_key(command))
            workflow = Checker.name
        elif findings := list(_faults(command)):
            raise InvalidMessage(str(command.pid), findings)
        else:
            target, workflow = stream_of(context, identity(command)[0]), ZaehlpunktStream.name
            told = Arrived(command, context.partner)
        return record(PassedOn(str(target), command.location)).tell(target, workflow, told)

    @staticmethod
    def apply(state: PassedOn, event: PassedOn) -> PassedOn:
        return event

    @staticmethod
    def location(state: PassedOn) -> str | None:
        return state.location


def _faults(series: Mscons) -> Iterator[Finding]:
    """A version is complete: each register has every quarter hour of the month, once and in order."""
    try:
        _, monat, _ = identity(series)
    except ValueError as error:
        yield Finding("Z29", str(error), "LOC+172")
        return
    if not "2000" <= monat < "2900":
        yield Finding("Z35", "the month must be in the years 2000 to 2899", "DTM+492", monat)
        return
    whole = bounds(monat)[0], QUARTER_HOUR.total_seconds(), quarter_hours(monat)
    registers = series.lokationen[0].register
    for each in registers:
        if not (reihe := each.reihe) or (reihe.start, reihe.step_seconds, reihe.count) != whole:
            text = f"the series must have the {whole[2]} quarter hours of {monat}, each once and in order"
            yield Finding("Z35", text, "QTY", each.obis)
    if len({each.obis for each in registers}) < len(registers):
        yield Finding("Z40", "two registers have the same OBIS code", "PIA+5")
