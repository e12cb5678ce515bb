"""Devices, faults, and what else can be ordered from an MSB."""

import re
from datetime import datetime, timedelta
from typing import Any

from makoflow.domains.shapes.chart import ACCEPTED, ANSWERER, INITIATOR, REJECTED, REQUESTED, Frist, Row, Step
from makoflow.domains.shapes.fristen import answer_frist, lead, werktage
from makoflow.domains.shapes.notices import SENT, notice
from makoflow.domains.shapes.offers import ORDER, ORDERED, offer
from makoflow.domains.shapes.play import Play
from makoflow.domains.shapes.requests import REJECT, adjusted, aside, executed, extended, reply, request
from makoflow.domains.shapes.trees import by_fact, by_receiver, by_sender, only
from makoflow.formats.messages import IFTSTA, INSRPT, MSCONS, ORDCHG, ORDERS, ORDRSP, QUOTES, REQOTE
from makoflow.fristen import berlin_day, end_of_day
from makoflow.fristen.calendar import add_months
from makoflow.workflow import START

_STROM: Any = {"sparten": ("strom", "strom")}
_DELIVERING, _ENDED, _CONFIRMED, _RESOLVED = "delivering", "ended", "confirmed", "resolved"


def _geraetewechsel() -> Row:
    ask = ORDERS[17009]
    row = request(
        "geraetewechsel",
        "MSBN > MSBA",
        *(ask, ORDRSP[19015], ORDRSP[19016]),
        lapse="consent",
        frist=answer_frist(ask, day="termin"),
        lead=lead("termin"),
        stock="known",
    )
    removed = Step(
        name="report-removal",
        by=INITIATOR,
        message=IFTSTA[21036],
        at=(ACCEPTED, REJECTED),
        early=(REQUESTED,),
        to="removed",
        found_by="ausbau",
    )
    return extended(adjusted(row, REJECT, trees=only("S_0066 G_0060")), "A+", removed)


def _equipment(play: Play) -> str | None:
    """No message names it. So the MSB keeps the shortest Frist, and the reporter waits the longest."""
    return "gas" if play.context.sparte == "gas" or play.side == INITIATOR else None


def _stoerung() -> Row:
    ask = INSRPT[23001]
    row = request(
        "stoerung",
        "LF NB MSB > MSB",
        ask,
        INSRPT[23004],
        INSRPT[23003],
        frist=answer_frist(ask, _equipment),
        stock="known",
    )
    longest, shortest = werktage(7), werktage(2)
    frist = Frist(
        "end of Werktag 2 to 7 after the answer",
        lambda play: (longest if _equipment(play) else shortest).due(play),
    )
    result = reply("report", ANSWERER, INSRPT[23008], row.step(START), field="meldung", at=(), to=_RESOLVED)
    return executed(adjusted(row, "confirm", to=_CONFIRMED), result, frist=frist, after=_CONFIRMED)


def _stoerungsinfo(name: str, between: str, fault: int, result: int, **options: Any) -> list[Row]:
    """Others who are affected hear of the fault and of its end, or only of the end."""
    row = notice(name, between, INSRPT[fault], **options)
    ending = reply(
        "report", INITIATOR, INSRPT[result], row.step(START), field="meldung", at=(SENT,), to=_RESOLVED
    )
    return [extended(row, "B", ending), notice(f"{name}-ergebnis", between, INSRPT[result], **options)]


def _offer_ends(play: Play) -> datetime | None:
    if not (given := re.findall("[0-9]+", play.facts.get("bindefrist", ""))):
        return None
    count, today = min(int(given[0]), 1200), berlin_day(play.context.at)
    return end_of_day(
        add_months(today, count)
        if given[1] == "802"
        else today + timedelta(count * (7 if given[1] == "803" else 1))
    )


def _esa() -> Row:
    yes, no = ORDRSP[19011], ORDRSP[19012]
    row = offer(
        "esa",
        "ESA > MSB",
        *(REQOTE[35003], QUOTES[15003], IFTSTA[21033], ORDERS[17007], yes, no),
        ask_trees=only("E_0252"),
        order_trees=only("E_0256"),
        valid_for=Frist("the offer's own period", _offer_ends),
        **_STROM,
    )
    running = ACCEPTED, _DELIVERING

    def by_the_msb(name: str, message: Any, to: str, **more: Any) -> Step:
        return reply(name, ANSWERER, message, row.step(ORDER), at=running, early=(ORDERED,), to=to, **more)

    row = extended(
        row,
        "D",
        by_the_msb("deliver", MSCONS[13027], _ENDED, only_if=lambda facts: facts.get("abonnement") == "Z03"),
        by_the_msb(
            "deliver", MSCONS[13027], _DELIVERING, only_if=lambda facts: facts.get("abonnement") != "Z03"
        ),
        # The last values, and corrections, follow the end.
        reply("deliver", ANSWERER, MSCONS[13027], row.step(ORDER), at=(_ENDED,)),
        by_the_msb("end", IFTSTA[21042], _ENDED),
    )
    row = aside(row, ORDCHG[39002], ORDRSP[19013], ORDRSP[19014], of=ORDER, at=(ORDERED, ACCEPTED))
    return aside(
        row,
        ORDERS[17008],
        yes,
        no,
        name="unsubscribe",
        of=ORDER,
        at=running,
        to=_ENDED,
        trees=only("E_0254"),
        defaults={"abonnement": "Z02"},
    )


def _technik(row: Row) -> Row:
    """Only a failure is reported: by 21025 to a supplier, and by 21027 to the NB."""
    reports = (
        Step(
            name="report-failure",
            by=ANSWERER,
            message=IFTSTA[pid],
            at=(),
            to="execution_failed",
            found_by="technik",
            verdict="no",
            between=("MSB", to),
        )
        for pid, to in ((21025, "LF"), (21027, "NB"))
    )
    return executed(row, *reports, frist=None)


_TECHNIK = ORDERS[17011], ORDRSP[19005], ORDRSP[19006]
_TECHNIK_TREES = by_fact(
    "kategorie", Z12=by_receiver(NB="E_0249", LF="E_0250"), Z93=by_receiver(NB="E_0279", LF="E_0283")
)
_ERSTEINBAU = IFTSTA[21029]

ROWS = [
    _geraetewechsel(),
    offer(
        "geraeteuebernahme",
        "MSBN > MSBA",
        *(REQOTE[35001], QUOTES[15001], None, ORDERS[17001], ORDRSP[19001], ORDRSP[19002]),
        valid_for=werktage(3),
        stock="known",
    ),
    _stoerung(),
    *_stoerungsinfo("stoerungsinfo", "MSB > NB LF ÜNB", 23011, 23012, **_STROM),
    *_stoerungsinfo("stoerungsinfo-gas", "MSB > NB MSB", 23005, 23009),
    _esa(),
    offer(
        "rechnungsabwicklung-anfrage",
        "LF > MSB",
        *(REQOTE[35002], QUOTES[15002], IFTSTA[21033], ORDERS[17005], None, IFTSTA[21032]),
        ask_trees=only("E_0207"),
        order_trees=only("E_0208"),
        **_STROM,
    ),
    request(
        "rechnungsabwicklung",
        "MSB > LF",
        QUOTES[15002],
        ORDERS[17005],
        IFTSTA[21032],
        trees=only("E_0205"),
        when=lambda given: not given.anfrage,
        **_STROM,
    ),
    request(
        "rechnungsabwicklung-ende",
        "MSB LF > LF MSB",
        ORDERS[17006],
        ORDRSP[19009],
        ORDRSP[19010],
        trees=by_sender(LF="E_0206", MSB="E_0209"),
        **_STROM,
    ),
    _technik(
        offer(
            "technikaenderung-angebot",
            "NB LF > MSB",
            *(REQOTE[35005], QUOTES[15005], IFTSTA[21033], *_TECHNIK),
            ask_trees=by_receiver(NB="E_0278", LF="E_0281"),
            order_trees=_TECHNIK_TREES,
            **_STROM,
        ),
    ),
    _technik(
        request(
            "technikaenderung",
            "NB LF > MSB",
            *_TECHNIK,
            trees=_TECHNIK_TREES,
            when=lambda given: not given.angebot,
            lead=lead("termin"),
            **_STROM,
        ),
    ),
    # The gMSB orders no change, but hears when a competitive MSB's own installation has failed.
    notice("technikaenderung-gescheitert", "MSB > NB MSB", IFTSTA[21027], **_STROM),
    notice("technikaenderung-gescheitert-lf", "MSB > LF", IFTSTA[21025], **_STROM),
    request(
        "ersteinbau-ims",
        "gMSB > wMSB",
        _ERSTEINBAU,
        IFTSTA[21030],
        IFTSTA[21031],
        lead=lead("geplant geplanter_tag"),
        **_STROM,
    ),
    notice(
        "ersteinbau-ims-info",
        "gMSB > LF NB",
        _ERSTEINBAU,
        lead=lead("geplant geplanter_tag", lambda play, given: "to-lf"),
        **_STROM,
    ),
]
