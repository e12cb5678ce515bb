"""The vocabularies of requests, offers, orders, their answers, and reports of statuses and faults."""

from datetime import UTC, date, datetime
from decimal import Decimal

import msgspec
import pytest

from makoflow.formats import read_interchange
from makoflow.formats.declaration import InvalidMessage
from makoflow.formats.messages.iftsta import IFTSTA, Iftsta
from makoflow.formats.messages.insrpt import INSRPT, Insrpt
from makoflow.formats.messages.ordchg import ORDCHG
from makoflow.formats.messages.orders import ORDERS, Orders
from makoflow.formats.messages.ordrsp import ORDRSP
from makoflow.formats.messages.quotes import QUOTES
from makoflow.formats.messages.reqote import REQOTE
from makoflow.formats.syntax import SEGMENT, notation
from makoflow.processors.sending import render
from makoflow.schemas.derive import avro_schema
from tests.formats.realistic import recounted
from tests.formats.round_trip import lost_and_gained, typed
from tests.formats.test_generated import drafts
from tests.formats.wire import NOW, validator, verdicts
from tests.samples import LF, MALO, MELO, NB, interchange

VOCABULARIES = {each.format: each for each in (ORDERS, ORDRSP, ORDCHG, REQOTE, QUOTES, IFTSTA, INSRPT)}
RELEASES = {"ORDERS": "09B:UN:1.4c", "ORDRSP": "10A:UN:1.4c", "REQOTE": "10A:UN:1.3c"}
RELEASES |= {"QUOTES": "10A:UN:1.3c", "IFTSTA": "18A:UN:2.1", "INSRPT": "10A:UN:1.1a"}
MABIS = {str(pid) for pid in range(21000, 21006)}
SENT_WITH_A_GLN = "17301"
MALO_2, TRANCHE, TRANCHE_2, MSB = "51238696781", "20072281644", "51238696012", "9904446000007"
GLN = "4012345000009"
KONTAKT = {"name": "Service", "kanaele": [{"art": "EM", "adresse": "a@b.de"}]}
DECEMBER, JANUARY, FEBRUARY = (
    datetime(*day, 23, tzinfo=UTC) for day in ((2026, 11, 30), (2026, 12, 31), (2027, 1, 31))
)


def at(qualifier, instant):
    return f"DTM+{qualifier}:{instant:%Y%m%d%H%M}?+00:303'"


def read(format, bgm, head, body, contact=False):
    """Each Vorgang of a valid message, and the message's segments."""
    data = interchange("R1", body, LF, NB, f"{format}:D:{RELEASES[format]}", bgm, head)
    if contact:
        data = recounted(data.replace(b"'NAD+MR", b"'CTA+IC+:Service'COM+a@b.de:EM'NAD+MR"))
    assert [each.text for verdict in verdicts(data) for each in verdict.findings + verdict.warnings] == []
    [message] = read_interchange(data).messages()
    fields = [VOCABULARIES[format][each.pid].read_vorgang(message, each)[0] for each in message.vorgaenge()]
    return fields, lines(message.text)


def lines(text):
    return [notation(each) + "'" for each in text.split(SEGMENT)[2:]]


def written(vocabulary, pid, fields, sender=LF):
    """Validated, and from BGM on. The fields go through JSON, as the ERP's do."""
    fields = msgspec.json.decode(msgspec.json.encode(fields), type=vocabulary.struct)
    return lines(render(validator(), sender, NB, vocabulary[pid], fields, NOW, "DR1")[0])


def lossless(format, bgm, head, body, contact=False):
    """The fields, which must write the same segments in the same order."""
    [fields], before = read(format, bgm, head, body, contact)
    after = written(VOCABULARIES[format], fields.pid, fields)
    assert sorted(after[:4]) == sorted(before[:4])
    assert after[4:] == before[4:]
    return fields


@pytest.mark.parametrize("format", VOCABULARIES)
@pytest.mark.parametrize("full", [False, True], ids=["least", "full"])
def test_every_pid_survives_the_round_trip(format, full):
    vocabulary = VOCABULARIES[format]
    covered = [each for each in drafts(format, full) if each.key not in {*MABIS, SENT_WITH_A_GLN}]
    changes = {(each.key, each.day): lost_and_gained(vocabulary, each) for each in covered}
    assert covered
    assert {key: change for key, change in changes.items() if change != ([], [])} == {}


def test_the_register_of_guarantees_of_origin_orders_with_its_gln():
    fields = typed(ORDERS, [each for each in drafts("ORDERS", True) if each.key == SENT_WITH_A_GLN][-1])
    assert f"NAD+MS+{GLN}::9'" in written(ORDERS, 17301, fields, GLN)


@pytest.mark.parametrize("format", VOCABULARIES)
def test_the_struct_can_be_stored_and_is_empty_by_default(format):
    struct = VOCABULARIES[format].struct
    assert [each["name"] for each in avro_schema(struct)["fields"]] == list(struct.__struct_fields__)
    assert struct().location is None


def test_each_complaint_keeps_its_own_period_and_text():
    order = lossless(
        "ORDERS",
        "Z34",
        "IMD++Z11'RFF+ACW:M1'RFF+Z13:17113'",
        f"NAD+DP'LOC+172+{MALO}'"
        f"LIN+1'PIA+5+1-1?:1.29.0:SRW'PIA+5+1-1?:2.29.0:SRW'{at(163, DECEMBER)}{at(164, JANUARY)}"
        "FTX+Z04+++Lücke'"
        f"LIN+2'PIA+5+1-1?:5.29.0:SRW'{at(163, JANUARY)}{at(164, NOW)}FTX+Z05+++zu hoch'UNS+S'",
        contact=True,
    )
    assert (order.leistung, order.abonnement, order.beginn, order.ende) == ("Z11", None, DECEMBER, JANUARY)
    assert [(each.obis, each.beginn, each.reklamation) for each in order.positionen] == [
        (["1-1:1.29.0", "1-1:2.29.0"], DECEMBER, "Z04"),
        (["1-1:5.29.0"], JANUARY, "Z05"),
    ]


def test_each_tranche_keeps_its_supplier_and_its_share():
    tranche = "LIN+{}+Z16'PIA+5+9991000000143:Z11+:Z85:Z16+:Z47:Z16+:Z85:Z16'IMD++Z64'"
    tranche += "QTY+11:{}:P1'CCI+Z37++ZD1'RFF+Z20:{}'"
    order = lossless(
        "ORDERS",
        "Z92",
        f"{at(203, FEBRUARY)}IMD++Z14+Z06'RFF+Z13:17134'",
        f"NAD+DP'LOC+172+{MALO}'RFF+Z20:{TRANCHE_2}'RFF+Z20:{TRANCHE}'"
        f"NAD+SU+{LF}::293'RFF+Z20:{TRANCHE}'NAD+SU+{MSB}::293'RFF+Z20:{TRANCHE_2}'"
        f"{tranche.format(1, '60.5', TRANCHE)}{tranche.format(2, '39.5', TRANCHE_2)}"
        f"LIN+3+Z19'PIA+5+9991000000151:Z11'RFF+Z19:{MELO}'UNS+S'",
    )
    assert (order.lieferant, order.lieferrichtung, order.tranchen) == (LF, "Z06", [TRANCHE_2, TRANCHE])
    assert [(each.mp_id, each.lokation) for each in order.lieferanten] == [(LF, TRANCHE), (MSB, TRANCHE_2)]
    assert [(each.tranche, each.anteil_prozent, each.zweck_lf) for each in order.positionen] == [
        (TRANCHE, Decimal("60.5"), "Z47"),
        (TRANCHE_2, Decimal("39.5"), "Z47"),
        (None, None, None),
    ]


def test_a_supplier_alone_serves_the_marktlokation():
    fields = {
        "meldepunkt": MELO,
        "marktlokationen": [MALO],
        "termin": FEBRUARY,
        "lieferant": LF,
        "positionen": [{"art": "Z19", "produkt": "9991000000151"}],
    }
    assert f"NAD+SU+{LF}::293'RFF+Z18:{MALO}'LIN+1+Z19'" in "".join(written(ORDERS, 17135, fields))


def test_the_parts_of_a_gateways_texts_stay_apart():
    order = lossless(
        "ORDERS",
        "Z10",
        f"{at(203, FEBRUARY)}RFF+AAG:A1'RFF+Z13:17001'",
        "LIN+1'RFF+Z03:4'LIN+2'FTX+Z29+++a?:1:b?:2:c?:3'FTX+Z30+++d:e:f'FTX+Z31+++7'FTX+Z32+++g'RFF+Z03:2'UNS+S'",
        contact=True,
    )
    assert [(each.angebotsposition, each.endpunkte) for each in order.positionen] == [
        ("4", None),
        ("2", ("a:1", "b:2", "c:3")),
    ]


def test_a_text_at_the_top_makes_the_position_that_carries_it():
    treffpunkt = {
        "strasse": "Weg",
        "hausnummer": "2",
        "ort": "Köln",
        "plz": "50667",
    }
    fields = {
        "meldepunkt": MALO,
        "termin": FEBRUARY,
        "text": "Hund",
        "treffpunkt": treffpunkt,
        "kontakt": KONTAKT,
    }
    assert "".join(written(ORDERS, 17115, fields)).endswith(
        "NAD+Z24++++Weg::2+Köln++50667+DE'LIN+1'FTX+ACB+++Hund'UNS+S'"
    )


def test_a_period_at_the_top_wins_over_the_first_positions():
    positionen = [{"beginn": JANUARY, "ende": JANUARY}]
    fields = {"kategorie": "Z48", "meldepunkt": MALO, "beginn": DECEMBER, "positionen": positionen}
    assert written(ORDERS, 17102, fields)[-4:-1] == ["LIN+1'", at(163, DECEMBER), at(164, JANUARY)]


def test_a_finding_leads_to_the_field_at_the_top():
    assert ORDERS.field_at("DTM+163") == "beginn"
    assert ORDERS.field_at("DTM+7") == "positionen.zeitpunkt"


@pytest.mark.parametrize(
    ("meldepunkt", "marktlokationen", "location"),
    [(MALO, [MALO_2], MALO), (MELO, [MALO_2], MALO_2), (MELO, [], MELO)],
)
def test_the_location_is_the_marktlokation_if_there_is_one(meldepunkt, marktlokationen, location):
    assert Orders(meldepunkt=meldepunkt, marktlokationen=marktlokationen).location == location


def test_the_cost_of_a_sperrung_brings_its_currency():
    answer = lossless(
        "ORDRSP",
        "Z51",
        "RFF+ON:B1'RFF+Z13:19116'AJT+A09+E_0470'",
        "CUX+2:EUR:9'LIN+1'FTX+ABO+++Tiefbau'UNS+S'MOA+Z02:0'MOA+Z03:950.50'",
    )
    assert (answer.bestellung, answer.code, answer.tree) == ("B1", "A09", "E_0470")
    assert (answer.mindestbetrag, answer.hoechstbetrag) == (0, Decimal("950.50"))


def test_a_request_gets_the_empty_position_that_it_needs():
    assert written(REQOTE, 35001, {"meldepunkt": MELO, "termin": FEBRUARY, "kontakt": KONTAKT})[-2:] == [
        "LIN+1'",
        "UNS+S'",
    ]


def test_each_kind_of_configuration_is_number_one_and_a_long_name_is_continued():
    gateway = {"uri_ipv4": "a", "uri_ipv6": "b", "aussteller": "CN=" + "x" * 600, "nutzer": "CN=y"}
    positionen = [
        {"art": "Z67", "produkt": "9991000003056"},
        {
            "art": "Z68",
            "produkt": "9991000003163",
            **gateway,
        },
    ]
    fields = {"meldepunkt": MELO, "termin": FEBRUARY, "positionen": positionen, "kontakt": KONTAKT}
    text = "".join(written(REQOTE, 35003, fields))
    assert "LIN+1+Z67'" in text
    assert "LIN+1+Z68'" in text
    [request], _ = read(
        "REQOTE", "Z57", f"{at(76, FEBRUARY)}RFF+Z13:35003'", text[text.index("NAD+DP") :], contact=True
    )
    assert request.positionen[1].aussteller == gateway["aussteller"]


def test_each_device_keeps_its_features_and_its_price():
    offer = lossless(
        "QUOTES",
        "310",
        f"{at(76, FEBRUARY)}IMD++Z07'RFF+AAV:A1'RFF+Z13:15001'CUX+2:EUR:4'",
        f"NAD+DP'LOC+172+{MELO}'LIN+1++9990001000649:Z01'DTM+94:2020:602'DTM+Z04:2028:602'"
        "CCI+++E13'CAV+MME:::Z04'CAV+ETZ'CAV+ERZ'CCI+++Z28'CAV+DPA'CCI+++E12'CAV+MMR'PRI+CAL:50:::1:H87'"
        "LIN+2++9990001000657:Z01'DTM+Z03:2019:602'GIN+BN+H1'GIN+BN+H2'FTX+ACB+++Satz'CCI+++Z25'CAV+MIW:::50'"
        "PRI+CAL:20.5:::3:H87'RFF+Z09:W1'RFF+Z09:W2'RFF+APF:K1:7:2'"
        f"LIN+3++9990001000665:Z01'IMD++Z09'NAD+VY+{MSB}::293'UNS+S'",
        contact=True,
    )
    meter, converter, refused = offer.positionen
    assert (offer.leistung, offer.text, offer.bindefrist, offer.location) == ("Z07", None, None, MELO)
    assert [len(each.werte) for each in meter.eigenschaften] == [3, 1, 1]
    assert (converter.geraetenummern, converter.preise[0].betrag) == (["W1", "W2"], Decimal("20.5"))
    assert (refused.ablehnung, refused.eigentuemer, refused.preise) == ("Z09", MSB, [])


PRODUCT, ARTICLE = "PIA+5+9991000003056:Z11'", "PIA+Z02+9991000003056-01:Z09'"
OBIS = "PIA+5+1-1?:1.29.0:SRW'PIA+5+1-1?:2.29.0:SRW'"


@pytest.mark.parametrize("products", [PRODUCT + ARTICLE + OBIS, OBIS + ARTICLE + PRODUCT])
def test_an_offer_of_values_tells_its_product_from_its_obis_codes(products):
    [offer], _ = read(
        "QUOTES",
        "Z57",
        f"{at(469, FEBRUARY)}DTM+279:2:803'DTM+273:3:802'RFF+AAV:A1'RFF+Z13:15003'CUX+2:EUR:4'",
        f"NAD+DP'LOC+172+{MALO}'LIN+1+Z67'{products}PRI+CAL:5::Z01:1:H87'UNS+S'",
        contact=True,
    )
    [position] = offer.positionen
    assert offer.bindefrist == (3, "802")
    assert (position.produkt, position.obis) == ("9991000003056", ["1-1:1.29.0", "1-1:2.29.0"])


def test_each_vorgang_of_a_status_report_is_read_by_itself():
    statuses, _ = read(
        "IFTSTA",
        "Z33",
        "",
        "CNI+1'STS+Z43+Z48+A99:E_0595'RFF+Z13:21047'RFF+ACW:V1'GID+1'FTX+ACB+++Grund'"
        "CNI+2'STS+Z43+Z47+A01:E_0595'RFF+Z13:21047'RFF+ACW:V2'",
    )
    assert [
        (each.nummer, each.vorgang, each.status, each.code, each.bezug, each.text) for each in statuses
    ] == [
        ("DR1", 1, "Z48", "A99", "V1", "Grund"),
        ("DR1", 2, "Z47", "A01", "V2", None),
    ]
    assert "CNI+1'" in written(IFTSTA, 21047, statuses[1])


def test_a_further_status_keeps_its_own_contact_and_text():
    status = lossless(
        "IFTSTA",
        "Z49",
        "",
        "CNI+1'STS+Z27+Z30+A01:E_0902'RFF+Z13:21037'RFF+ACW:M1'"
        "STS+Z28+Z32+A02:E_0902'RFF+Z13:21037'RFF+ACW:M2'RFF+ACE:M3'"
        "NAD+PK'CTA+IC+:Jäger'COM+a@b.de:EM'COM+?+49301234:TE'GID+1'FTX+ACB+++Grund'",
    )
    [other] = status.weitere
    assert (status.status_art, status.bezug, status.ansprechpartner, status.text) == ("Z27", "M1", None, None)
    assert (other.status_art, other.bezug, other.ansprechpartner.name, other.text) == (
        "Z28",
        "M2",
        "Jäger",
        "Grund",
    )


def test_each_expected_quantity_keeps_its_period():
    status = lossless(
        "IFTSTA",
        "Z33",
        "",
        "CNI+1'STS+Z25+Z31+A06:E_0456'RFF+Z13:21035'RFF+ACW:L1'"
        f"EFI+:Z01'{at(163, DECEMBER)}{at(164, JANUARY)}QTY+Z20:1200.5:KWH'"
        "EFI+:Z01'DTM+306:202612:610'QTY+Z21:30:KWT'",
    )
    assert [(each.wert, each.ende, each.monat) for each in status.mengen] == [
        (Decimal("1200.5"), JANUARY, None),
        (30, None, date(2026, 12, 1)),
    ]


def test_an_ersteinbau_is_planned_by_the_berlin_day():
    fields = Iftsta(meldepunkt=MELO, status_art="Z19", status="Z17", geplant=FEBRUARY)
    body = "".join(written(IFTSTA, 21029, fields)[4:])
    assert body == f"CNI+1'LOC+172+{MELO}'STS+Z19+Z17'RFF+Z13:21029'DTM+76:20270201:102'"
    [status], _ = read("IFTSTA", "Z09", "", body)
    assert (status.geplant, status.geplanter_tag) == (FEBRUARY, date(2027, 2, 1))


def test_a_planned_time_without_an_offset_is_refused():
    fields = Iftsta(meldepunkt=MELO, status_art="Z19", status="Z17", geplant=FEBRUARY.replace(tzinfo=None))
    with pytest.raises(InvalidMessage, match="geplant needs a UTC offset"):
        written(IFTSTA, 21029, fields)


def test_a_result_keeps_the_fault_and_its_repair_and_days_stay_days():
    place = f"NAD+DP'LOC+172+{MELO}'"
    result = lossless(
        "INSRPT",
        "4",
        "",
        f"DOC+293+DR1'RFF+Z13:23008'RFF+TN:S1'LIN+1'{at(163, DECEMBER)}{at(164, JANUARY)}STS+Z06+Z10+Z75'"
        f"{place}LIN+2'DTM+163:20270101:102'STS+Z06+Z09+Z78'{place}",
    )
    assert (result.meldung, result.status, result.code, result.beginn) == ("S1", "Z10", "Z75", DECEMBER)
    repair = result.positionen[1]
    assert (repair.code, repair.beginn, repair.beginn_tag) == ("Z78", None, date(2027, 1, 1))


def test_a_fault_report_tells_the_senders_contact_from_the_customers():
    report = lossless(
        "INSRPT",
        "4",
        "",
        f"DOC+21+DR1'RFF+Z13:23001'NAD+MS+{LF}::293'CTA+IC+:Service'COM+a@b.de:EM'"
        f"NAD+CC'CTA+IC+:Jäger'COM+?+49301234:TE'LIN+1'STS+Z06+Z12'FTX+ACD+++dunkel'NAD+DP'LOC+172+{MELO}'",
    )
    assert (report.kontakt.name, report.kontakt_kunde.name, report.text) == ("Service", "Jäger", "dunkel")


@pytest.mark.parametrize(
    ("pid", "fields", "statuses"),
    [
        (23003, {"code": "ZB8"}, ["STS+E01++ZB8'"]),
        (23004, {"code": "E15", "status": "Z10", "behebung": FEBRUARY}, ["STS+Z06+Z10'", "STS+E01++E15'"]),
    ],
)
def test_the_code_of_an_answer_to_a_fault_report_has_its_own_segment(pid, fields, statuses):
    answer = written(INSRPT, pid, Insrpt(anfrage="S1", meldepunkt=MELO, **fields))
    assert [each for each in answer if each.startswith("STS")] == statuses
