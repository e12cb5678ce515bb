"""The Allokationsliste per MaLo, which is BDEW's."""

from datetime import date
from decimal import Decimal

from makoflow.formats import inspect
from makoflow.process_ids import ProcessId
from makoflow.testing import Market, berlin
from tests.gabi_gas.wire import NB
from tests.gabi_gas.wire import TK as LF

MALOS = "41373559241", "51238696781"


def liste(malo, version, **part):
    werte = [{"wert": day, "status": "79", "leistungstag": date(2026, 10, day)} for day in range(1, 32)]
    register = [{"obis": "7-9:9.98.0", "obis_art": "Z02", "werte": werte}]
    lokation = {"meldepunkt": malo, "bilanzierungsmonat": "2026-10-01", "register": register}
    return {"version": version, "lokationen": [lokation], **part}


def test_the_list_comes_in_parts_or_is_refused():
    market = Market({LF: ["LF"], NB: ["NB"]}, now=berlin("2026-11-16 10:00"), roles_known=True)
    asked = market[LF].start("allokationsliste-lf", NB, {"monat": "2026-10-01", "abonnement": "Z01"})
    (answering,) = market[NB].processes(status="received")

    for teil, (malo, art) in enumerate(zip(MALOS, "CF", strict=True), 1):
        body = liste(malo, "2026-11-16T09:00:00Z", liste="L1", teil=teil, teil_art=art)
        market[NB].call(answering.id, "confirm", body)

    parts = [each for each in market.inbox[LF] if b"RFF+Z13:13013" in each]
    number = market[LF].process(asked).reference
    for malo, data in zip(MALOS, parts, strict=True):
        for segment in ("BGM+Z24+", f"RFF+AGI:{number}'", "DTM+492:202610:610'"):
            assert segment.encode() in data
        assert data.count(b"QTY+79:") == 31
        assert [(each.location, each.total) for each in inspect(data).series] == [(malo, Decimal(496))]
        (stored,) = market[LF].timeline(str(ProcessId.of_location(LF, malo)))
        assert stored.data["message"]["pid"] == 13013
    assert [market[LF].process(asked).status, market[NB].process(answering.id).status] == ["accepted"] * 2

    refused = market[LF].start("allokationsliste-lf", NB, {"monat": "2026-09-01", "abonnement": "Z01"})
    (answering,) = market[NB].processes(status="received")
    market[NB].call(answering.id, "reject", {"code": "Z34"})
    assert market[LF].process(refused).status == "rejected"
    assert market[LF].dead_letters() == market[NB].dead_letters() == []
    market.close()
