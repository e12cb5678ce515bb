"""`makoflow demo --serve`: a market with a past, some trouble, and a new switch every few seconds."""

from contextlib import suppress
from datetime import datetime, time, timedelta
from itertools import count
from time import sleep

from makoflow.client import ApiError
from makoflow.clock import ShiftedClock, system_clock
from makoflow.demo import balancing, bodies, stories
from makoflow.demo.erp import eventually
from makoflow.demo.market import Market, Plan, open_market
from makoflow.demo.parties import DOWN_LF, NB, NEW_LF, OLD_MSB
from makoflow.formats.identifiers import check_digit
from makoflow.fristen import Calendar, berlin_day, berlin_time
from makoflow.runtime.cluster import require_rules

_PACE_SECONDS = 4
_LEFT_TO_THE_CLERK = 8
_NOTICE = timedelta(days=21)
_PAST_ENDS = timedelta(minutes=1)
"""So long ago. The month that it settles must be over by then."""


def _malo(number: int) -> str:
    base = str(5_200_000_000 + number * 7919)
    return base + check_digit(base)


def keep_running(plan: Plan) -> None:
    now = system_clock()
    require_rules(lambda: now)
    print("Playing the last few weeks of a grid operator ...", flush=True)
    month = (berlin_day(now - _PAST_ENDS).replace(day=1) - timedelta(days=1)).replace(day=1)
    with open_market(ShiftedClock(berlin_time(month - _NOTICE, time(9))), plan) as market:
        balancing.prepare(market, month)
        supplied_since = stories.move_in(market)
        _waive_follow_ups(market)
        stories.change_meter(market, berlin_time(Calendar().before(berlin_day(now), 3), time(14)))
        _waive_follow_ups(market)
        _make_trouble(market, now)
        balancing.settle(market, month)
        market.clock.set(system_clock())
        stories.switch(market)
        stories.disputed_invoice(market, supplied_since)
        print(f"The console is at {market.grid.url}/console/")
        print(f"Sign in with {market.grid.key}\nCtrl-C ends the market and deletes its data.", flush=True)
        for number in count(10):
            _live(market, number)
            sleep(_PACE_SECONDS)


def _anmeldung(market: Market, number: int) -> dict[str, object]:
    return bodies.anmeldung(_malo(number), stories.in_werktage(market, stories.SWITCH_NOTICE))


def _waive_follow_ups(market: Market) -> None:
    """The grid operator's ERP has no master data to send."""
    client = market[NB].client
    for process in list(client.processes(waiting="erp")):
        if not (process.waiting and "waive" in process.waiting.expects):
            continue
        with suppress(ApiError):  # the clerk was quicker
            client.call(process.workflow, process.id, "waive", {"text": "not part of the demo"})


def _make_trouble(market: Market, now: datetime) -> None:
    """Two unanswered Anmeldungen, one from a supplier that is down, and a file that was cut off."""
    for number in (1, 2):
        stories.register(market, NEW_LF, _malo(number))
    market.clock.set(now - timedelta(hours=1))
    for number, size in (3, None), (4, 300):
        tried = market[NEW_LF].client.start(
            "lieferbeginn-lf", NB.mp_id, _anmeldung(market, number), dry_run=True
        )
        data = "".join(tried.messages or ()).replace(NEW_LF.mp_id, DOWN_LF.mp_id).encode("latin-1")
        market[NB].client.send_interchange(data[:size])
    (stuck,) = eventually(
        lambda: list(market[NB].client.processes(partner=DOWN_LF.mp_id, waiting="erp")), "no Anmeldung came"
    )
    market[NB].client.call(stuck.workflow, stuck.id, "reject", {"code": "A02"})
    eventually(lambda: any(each.waiting > 2 for each in market[NB].client.queues()), "nothing was queued")
    market.clock.set(now - _PAST_ENDS)


def _live(market: Market, number: int) -> None:
    """The grid operator's ERP answers the latest, once enough have been left for the clerk."""
    market[NEW_LF].start("lieferbeginn-lf", NB, _anmeldung(market, number))
    _waive_follow_ups(market)
    client = market[NB].client
    unanswered = client.processes(workflow="lieferbeginn-nb", waiting="erp", overdue=False, order="recent")
    for process in list(unanswered)[:-_LEFT_TO_THE_CLERK]:
        melo = f"DE00056266802{int(process.location or 0):020}"
        name, body = (
            ("confirm", bodies.bestaetigung(OLD_MSB, melo)) if number % 6 else ("reject", {"code": "A02"})
        )
        with suppress(ApiError):  # the clerk was quicker
            client.call(process.workflow, process.id, name, body)
