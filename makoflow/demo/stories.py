"""What the parties' ERPs do. Each story returns the processes that it took, with their timelines."""

from datetime import date, datetime, time, timedelta

from makoflow.demo import bodies
from makoflow.demo.bodies import MALO
from makoflow.demo.erp import Json
from makoflow.demo.market import Market
from makoflow.demo.parties import NB, NEW_LF, NEW_MSB, OLD_LF, OLD_MSB, Party
from makoflow.fristen import berlin_day, berlin_time
from makoflow.fristen.calendar import Calendar

_CALENDAR = Calendar()
_MORNING = time(9)
# In Werktage, each with some to spare over the rules' least.
_MSB_NOTICE, SWITCH_NOTICE, _TIME_TO_PAY = 16, 3, 12


def _change_day(now: datetime) -> date:
    return _CALENDAR.before(berlin_day(now), 1)


def first_instant(now: datetime) -> datetime:
    """In time for a meter change on the last Werktag."""
    return berlin_time(_CALENDAR.before(_change_day(now), _MSB_NOTICE), _MORNING)


def in_werktage(market: Market, werktage: int) -> date:
    return _CALENDAR.after(berlin_day(market.clock()), werktage)


def register(market: Market, supplier: Party, malo: str, **more: str) -> Json:
    """The Anmeldung as the NB has it."""
    market[supplier].start(
        "lieferbeginn-lf", NB, bodies.anmeldung(malo, in_werktage(market, SWITCH_NOTICE), **more)
    )
    market[supplier].wait("lieferbeginn-lf", "requested", location=malo)
    return market[NB].wait("lieferbeginn-nb", "received", location=malo)


def switched(market: Market, supplier: Party, malo: str, status: str) -> list[Json]:
    return [
        market[supplier].wait("lieferbeginn-lf", status, location=malo),
        market[NB].wait("lieferbeginn-nb", status, location=malo, partner=supplier.mp_id),
    ]


def move_in(market: Market) -> date:
    """Gives the household its first supplier, from the day that is returned."""
    beginn = in_werktage(market, SWITCH_NOTICE)
    market[NB].call(register(market, OLD_LF, MALO), "confirm", bodies.bestaetigung(OLD_MSB))
    switched(market, OLD_LF, MALO, "accepted")
    return beginn


def switch(market: Market) -> list[Json]:
    # The NB's yes goes out only once the old supplier has agreed.
    market[NB].call(register(market, NEW_LF, MALO), "confirm", bodies.bestaetigung(NEW_MSB))
    market[OLD_LF].call(
        market[OLD_LF].wait("beendigung-zuordnung-lfa", "received"), "confirm", {"code": "A36"}
    )
    return [
        *switched(market, NEW_LF, MALO, "accepted"),
        market[NB].wait("beendigung-zuordnung-nb", "accepted"),
        market[OLD_LF].wait("beendigung-zuordnung-lfa", "accepted"),
        market[OLD_LF].wait("zuordnung-beendet-receiver", "received"),
    ]


def rejected_switch(market: Market) -> list[Json]:
    malo = "51238696781"
    market[NB].call(register(market, NEW_LF, malo), "reject", {"code": "A02"})
    return switched(market, NEW_LF, malo, "rejected")


def lapsed_frist(market: Market) -> list[Json]:
    malo, melo = "51481308448", "DE0005626680200000000000000000002"
    process = register(market, NEW_LF, malo)
    market.clock.set(datetime.fromisoformat(process["due"]) + timedelta(minutes=5))
    switched(market, NEW_LF, malo, "overdue")
    market[NB].call(process, "confirm", bodies.bestaetigung(OLD_MSB, melo))
    return switched(market, NEW_LF, malo, "accepted")


def change_meter(market: Market, now: datetime) -> list[Json]:
    """Leaves the clock at `now`."""
    nb, new, old, day = market[NB], market[NEW_MSB], market[OLD_MSB], _change_day(now)
    new.start("beginn-msb-msbn", NB, bodies.msb_anmeldung(day))
    nb.call(nb.wait("beginn-msb-nb", "received"), "confirm", bodies.msb_bestaetigung(NEW_MSB))
    beginn = new.wait("beginn-msb-msbn", "provisional")
    new.start("geraetewechsel-msbn", OLD_MSB, bodies.geraetewechsel(day))
    old.call(old.wait("geraetewechsel-msba", "received"), "confirm", {"code": "ZB4"})
    agreed = [new.wait("geraetewechsel-msbn", "accepted"), old.wait("geraetewechsel-msba", "accepted")]
    nb.wait("beginn-msb-nb", "provisional")

    market.clock.set(berlin_time(day, _MORNING))
    new.call(beginn, "report-success", {"termin": bodies.midnight(day)})
    nb.call(nb.wait("beginn-msb-nb", "reported"), "assign")
    assigned = [new.wait("beginn-msb-msbn", "assigned"), nb.wait("beginn-msb-nb", "assigned")]
    market.clock.set(now)
    return [*assigned, *agreed]


def disputed_invoice(market: Market, beginn: date) -> list[Json]:
    """For the time since `beginn`."""
    nb, payer, now = market[NB], market[OLD_LF], market.clock()
    invoice = bodies.rechnung(beginn, berlin_day(now), now, in_werktage(market, _TIME_TO_PAY))
    nb.start("rechnung-sender", OLD_LF, invoice)
    payer.call(payer.wait("rechnung-receiver", "received"), "reject", {"gruende": [{"code": "A01"}]})
    nb.call(nb.wait("rechnung-sender", "disputed"), "insist", bodies.widerspruch(beginn))
    payer.call(payer.wait("rechnung-receiver", "reopened"), "confirm")
    return [nb.wait("rechnung-sender", "accepted"), payer.wait("rechnung-receiver", "accepted")]
