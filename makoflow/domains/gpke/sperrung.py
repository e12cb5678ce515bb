"""Sperrung and Entsperrung, in Strom and Gas."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, ClassVar

from msgspec.structs import replace

from makoflow.domains.shapes.chart import (
    ACCEPTED,
    ANSWERER,
    CANCELLED,
    INITIATOR,
    REJECTED,
    REQUESTED,
    Frist,
    Move,
    Row,
    Step,
    Verdict,
)
from makoflow.domains.shapes.effects import notify, on
from makoflow.domains.shapes.fristen import answer_frist, day_of, lead
from makoflow.domains.shapes.notices import SENT, notice
from makoflow.domains.shapes.play import Play
from makoflow.domains.shapes.records import Outcome, Owe, Staged
from makoflow.domains.shapes.requests import aside, executed, extended, reply, request
from makoflow.domains.shapes.third_party import Delegates, Delegation
from makoflow.domains.shapes.trees import only
from makoflow.formats.messages import IFTSTA, ORDCHG, ORDERS, ORDRSP, Iftsta, Ordchg, Orders
from makoflow.fristen import berlin_day, end_of_day
from makoflow.process_ids import ProcessId
from makoflow.workflow import START, Waiting

_ASK_MSB, _WITHDRAW, _EXECUTED = "ask-msb", "withdraw", "executed"
_BLOCK, _UNBLOCK = "Z51", "Z52"


def _also_in_gas(frist: Frist) -> Frist:
    """That the Strom Fristen hold in Gas is unconfirmed."""

    def due(play: Play) -> datetime | None:
        return (
            frist.due(play)
            if play.context.sparte == "strom" or play.context.settings.gas_sperrung_as_strom
            else None
        )

    return Frist(frist.text, due)


def _report_due(play: Play) -> datetime:
    """The NB has six Werktage from the ordered day, and one more to report."""
    today = berlin_day(play.context.at)
    ordered = day_of(play.facts.get("termin") or play.facts.get("fruehestens")) or today
    return end_of_day(play.context.calendar.after(max(today, ordered), 7))


def _withdrawable(row: Row, category: str, **more: Any) -> Row:
    """39001 tells the MSB that the supplier has cancelled."""
    step = reply(
        _WITHDRAW,
        INITIATOR,
        ORDCHG[39001],
        row.step(START),
        field="bestellung",
        at=(REQUESTED, ACCEPTED, REJECTED, SENT),
        to=CANCELLED,
        when=lambda given: given.kategorie == category,
        **more,
    )
    return extended(row, row.shape, step, reports=True)


ANFRAGE = _withdrawable(
    request(
        "sperranfrage",
        "NB > MSB",
        *(ORDERS[17116], ORDRSP[19118], ORDRSP[19119]),
        lapse="consent",
        frist=_also_in_gas(answer_frist(ORDERS[17116])),
        lead=lead("termin"),
        stock="assigned",
    ),
    _BLOCK,
    defaults={"kategorie": _BLOCK},
)
INFO = _withdrawable(
    notice("entsperrinfo", "NB > MSB", IFTSTA[21040], stock="assigned"),
    _UNBLOCK,
    defaults={"kategorie": _UNBLOCK, "bestellposition": 1},
    key=lambda given: f"{given.bestellung}-{given.bestellposition}",
)
STATUS = notice("sperrstatus", "NB > LF MSB ÜNB", IFTSTA[21039])


class _AtTheNB(Delegates):
    def hear(self, command: Any) -> None:
        if isinstance(command, Outcome) and command.row == INFO.name:
            self.record(Staged(self.state.detail, {_ASK_MSB: command.process}))
        else:
            super().hear(command)

    def moved(self, move: Move) -> None:
        if self.state.phase == CANCELLED != move.before and (child := self.facts.get(_ASK_MSB)):
            self.decision.tell(
                ProcessId.parse(child), None, Owe(Ordchg(), self.context.process, step=_WITHDRAW)
            )
        super().moved(move)


class _Sperrung(_AtTheNB):
    children: ClassVar[Mapping[str, Delegation]] = {
        _ASK_MSB: Delegation(ANFRAGE, ACCEPTED, "awaiting_msb", (ACCEPTED, REJECTED))
    }
    calls: ClassVar = {_ASK_MSB: Orders}
    addressed = (_ASK_MSB,)
    details: ClassVar = {"awaiting_msb": Waiting("process")}


def _tell_others(play: Play, move: Move) -> None:
    copy = replace(move.message, nummer=None)
    notify(play, "MSB", STATUS, copy)
    if play.context.sparte == "strom":
        notify(play, "ÜNB", STATUS, copy, default=play.context.settings.uenb, optional=True)


def _announce_unblocking(play: Play, move: Move) -> None:
    notify(play, "MSB", INFO, Iftsta(meldepunkt=play.state.location, termin=play.context.at))


def _order(
    name: str, pid: int, trees: str, art: str, results: Mapping[str, tuple[str, str]], **options: Any
) -> Row:
    def report(call: str, to: str, verdict: Verdict) -> Step:
        status, result_trees = results[call]
        return Step(
            name=call,
            by=ANSWERER,
            message=IFTSTA[21039],
            at=(),
            to=to,
            found_by=name,
            verdict=verdict,
            trees=only(result_trees),
            defaults={"status_art": art, "status": status},
            when=lambda given: (given.status_art, given.status) == (art, status),
        )

    ask, cancel = ORDERS[pid], ORDCHG[39000]
    options["effects"] = (*options.get("effects", ()), on(_EXECUTED, ANSWERER, _tell_others))
    row = request(
        name,
        "LF > NB",
        ask,
        ORDRSP[19116],
        ORDRSP[19117],
        frist=_also_in_gas(answer_frist(ask)),
        trees=only(trees),
        stock="assigned",
        **options,
    )
    row = aside(row, cancel, ORDRSP[19128], ORDRSP[19129], at=(REQUESTED, ACCEPTED))
    success, *failures = results
    reports = (
        report(success, _EXECUTED, "yes"),
        *(report(each, "execution_failed", "no") for each in failures),
    )
    return executed(
        row, *reports, frist=_also_in_gas(Frist("end of Werktag 7 after the ordered day", _report_due))
    )


_FIXED_DAY, _EARLIEST_DAY = lead("termin", lambda play, message: "fixed-date"), lead("fruehestens")

ROWS = [
    _order(
        "sperrung",
        17115,
        "E_0470 E_1000",
        "Z37",
        {
            "report-success": ("Z14", "E_0472 E_1003"),
            "report-failure": ("Z13", "E_0472 E_1003"),
            "report-refusal": ("Z32", "E_0501 E_1002"),
        },
        lead=lambda *arguments: _FIXED_DAY(*arguments) or _EARLIEST_DAY(*arguments),
        plays=(None, _Sperrung),
    ),
    _order(
        "entsperrung",
        17117,
        "E_0497 E_1004",
        "Z38",
        {"report-success": ("Z14", "E_0499 E_1005"), "report-failure": ("Z13", "E_0499 E_1005")},
        effects=(on(ACCEPTED, ANSWERER, _announce_unblocking),),
        plays=(None, _AtTheNB),
    ),
    ANFRAGE,
    INFO,
    STATUS,
]
