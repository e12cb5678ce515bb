"""Invoices as an ERP would give them, and a world that names them by number."""

from decimal import Decimal
from functools import partial

import pytest

from makoflow.fristen import in_berlin
from makoflow.manual.samples import KONTAKT
from makoflow.process_ids import ProcessId
from makoflow.testing import berlin
from tests.domains.cast import Cast
from tests.domains.world import MALO, MELO, worlds

_ADDRESS = {"strasse": "Hauptstraße 1", "plz": "10115", "ort": "Berlin", "land": "DE"}
_BY_PID = {
    31001: {"rechnungstyp": "ABS"},
    31002: {"rechnungstyp": "JVR"},
    31003: {"rechnungstyp": "WIM", "dokument": "B-1"},
    31005: {"rechnungstyp": "MMM", "lieferrichtung": "Z07"},
    31006: {"rechnungstyp": "MMM", "lieferrichtung": "Z07"},
    31009: {"rechnungstyp": "KON", "dokument": "B-1"},
    31011: {"rechnungstyp": "Z43", "dokument": "B-1"},
}


def invoice(pid=31002, net=100, zahlungsziel="2027-01-29", sparte="strom", **changes):
    """For November 2026, with 19% tax."""
    net, hour = Decimal(net), "06:00" if sparte == "gas" else "00:00"
    tax, party = net * 19 / 100, {"name": "Muster GmbH", "ust_id": "DE123456789", **_ADDRESS}
    start, end = berlin(f"2026-11-01 {hour}"), berlin(f"2026-12-01 {hour}")
    when = {"ausfuehrungstag": "2026-11-02"} if pid == 31011 else {"beginn": start, "ende": end}
    has_article_id = pid in (31009, 31011) or (pid, sparte) == (31002, "strom")
    position = {
        "artikel": "1-01-1-001" if has_article_id else "9990001000053",
        "menge": 1,
        "einheit": "KWH" if pid in (31005, 31006) else "H87",
        "preis": net,
        "netto": net,
        "steuersatz": 19,
    }
    fields = {
        "pid": pid,
        "absender": party,
        "empfaenger": party if pid == 31006 else party | {"ust_id": None},
        "lieferstelle": _ADDRESS,
        "meldepunkt": MELO if pid == 31003 else MALO,
        "zahlungsziel": berlin(f"{zahlungsziel} 00:00"),
        "positionen": [position | when],
        "steuern": [{"steuersatz": 19, "grundlage": net, "betrag": tax}],
        "rechnungsbetrag": net + tax,
        "faellig": net + tax,
    }
    if pid == 31001:
        when = {"vorlaeufiger_beginn": start, "vorlaeufiges_ende": end}
    elif (pid, sparte) == (31002, "strom"):
        fields |= {"dokument": "LS-1", "preise_von": "9900000000010"}
    return fields | _BY_PID[pid] | when | changes


def storno(of, pid=31002, net=100, **changes):
    fields = invoice(pid, -net, **changes)
    for name in ("positionen", "dokument", "preise_von", "lieferrichtung"):
        fields.pop(name, None)
    cancels = {"storniert": of, "storniert_datum": berlin("2026-12-01 10:00")}
    return fields | cancels | {"pid": 31004, "kategorie": "Z25" if pid == 31006 else "457"}


class Ledger(Cast):
    def id(self, party, number):
        (found,) = [each.id for each in self.all(party) if ProcessId.parse(each.id).reference == number]
        return found

    def bill(self, number, fields=None, biller="NB", payer="LF"):
        self.start(biller, "rechnung-sender", payer, nummer=number, **fields or invoice())

    def do(self, party, number, name, **fields):
        self.erp(party).call(self.id(party, number), name, fields)

    def avis(self, number, lines, pid=33001, payer="LF", biller="NB", **fields):
        lines = [{"nummer": each} if isinstance(each, str) else each for each in lines]
        self.start(payer, "avis-sender", biller, nummer=number, pid=pid, rechnungen=lines, **fields)

    def status(self, number, parties="NB LF"):
        return " ".join(self.erp(each).process(self.id(each, number)).status for each in parties.split())

    def due(self, party, number):
        due = self.erp(party).process(self.id(party, number)).due
        return due and f"{in_berlin(due):%Y-%m-%d %H:%M}"

    def shown(self, party, number, event, field):
        timeline = self.erp(party).timeline(self.id(party, number))
        return [entry.data[field] for entry in timeline if entry.event == event]


COMDIS = {"code": "A99", "text": "Die Rechnung stimmt", "kontakt": KONTAKT}
OTHER = {"code": "A99", "text": "Sonstiges"}


@pytest.fixture
def ledger():
    yield from worlds(partial(Ledger, "NB LF MSB ESA"))


@pytest.fixture
def world(ledger):
    return ledger()


def line(number, paid="119.00"):
    return {"nummer": number, "datum": berlin("2027-01-04 10:00"), "faellig": "119.00", "gezahlt": paid}


def last(world, party, number, event="received"):
    return world.shown(party, number, event, "message")[-1]


def faults(world, party, number):
    return [fault for each in world.shown(party, number, "checked", "faults") for fault in each]
