"""INVOIC, REMADV, COMDIS, PRICAT and PARTIN as typed fields, and an invoice's arithmetic."""

import time
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from msgspec.structs import replace

from makoflow.formats import inspect
from makoflow.formats.declaration import InvalidMessage, Stamp
from makoflow.formats.layout import Job
from makoflow.formats.messages.comdis import COMDIS
from makoflow.formats.messages.invoic import INVOIC
from makoflow.formats.messages.invoic_totals import total_faults
from makoflow.formats.messages.partin import PARTIN
from makoflow.formats.messages.pricat import PRICAT
from makoflow.formats.messages.remadv import REMADV
from makoflow.formats.rules import packs
from makoflow.schemas.derive import avro_schema
from tests.formats.billing_wire import NOW, STROM, changes, edited, posted, received, sent
from tests.formats.round_trip import typed
from tests.formats.test_generated import drafts
from tests.shared import SHARED, needs_shared

VOCABULARIES = pytest.mark.parametrize(
    "vocabulary", [INVOIC, REMADV, COMDIS, PRICAT, PARTIN], ids=lambda each: each.format
)
MALO = "41373559241"
YEAR = {"beginn": "2026-01-01T00:00:00+01:00", "ende": "2027-01-01T00:00:00+01:00"}
ADDRESS = {"strasse": "Poststraße", "hausnummer": "3", "plz": "50667", "ort": "Köln"}
KONTAKT = {
    "name": "Marktkommunikation",
    "kanaele": [{"art": "EM", "adresse": "mako@example.org"}, {"art": "TE", "adresse": "+4922112345"}],
}


@VOCABULARIES
@pytest.mark.parametrize("full", [False, True], ids=["least", "full"])
def test_every_pid_survives_reading_and_writing(vocabulary, full):
    assert changes(vocabulary, full) == {}


@VOCABULARIES
def test_the_struct_can_be_stored(vocabulary):
    fields = [each["name"] for each in avro_schema(vocabulary.struct)["fields"]]
    assert fields == list(vocabulary.struct.__struct_fields__)


def position(netto, menge, preis, **more):
    fields = {"artikel": "1-02-0-002", "einheit": "KWH", "steuersatz": 19, **YEAR}
    return fields | {"netto": netto, "menge": menge, "preis": preis} | more


def invoice(**fields):
    """A year's grid use with a Gemeinderabatt, a rebate, a surcharge, two tax rates and two prepayments."""
    rabatt = {"art": "Z01", "prozent": 10, "grundlage": "281.75", "betrag": "28.18"}
    daily = {"einheit": "H87", "zeitmenge": 365, "zeiteinheit": "DAY", "preis_je": "DAY"}
    whole = {
        **YEAR,
        "rechnungstyp": "JVR",
        "dokument": "L1",
        "preise_von": STROM[0],
        "absender": {"name": "Netz GmbH", "ust_id": "DE123456789", **ADDRESS},
        "kontakt": KONTAKT,
        "empfaenger": {"name": "Strom AG", "name2": "Vertrieb", **ADDRESS},
        "lieferstelle": ADDRESS,
        "meldepunkt": MALO,
        "zahlungsziel": "2027-02-01T00:00:00+01:00",
        "positionen": [
            position("281.75", 3500, "0.0805", abschlaege=[rabatt]),
            position("60.00", 1, "0.16438356", **daily),
            position("80", 1000, "0.1", zu_abschlag=-20, abschlaege=[{"art": "Z04", "prozent": 20}]),
            position(
                "10.50",
                100,
                "0.1",
                zu_abschlag="0.5",
                zuschlaege=[{"art": "Z03", "prozent": 5}],
                steuersatz=7,
            ),
        ],
        "rechnungsbetrag": "513.12",
        "vorauszahlungen": [
            {"betrag": 119, "rechnung": "A1", "datum": "2026-04-01T00:00:00+02:00"},
            {"betrag": 238, "rechnung": "A2", "datum": "2026-10-01T00:00:00+02:00"},
        ],
        "gemeinderabatt": "28.18",
        "faellig": "127.94",
        "steuern": [
            steuer("421.75", "80.13", vorausbezahlt=357, vorausbezahlte_steuer=57),
            steuer("10.50", "0.74", steuersatz=7),
        ],
    }
    return posted(INVOIC, **whole | fields)


def steuer(grundlage, betrag, **more):
    return {"steuersatz": 19, "grundlage": grundlage, "betrag": betrag} | more


def test_an_invoice_keeps_each_amount_with_its_own_group():
    given = invoice()
    read = received(INVOIC, data := sent(INVOIC, 31002, given))
    positionen = [replace(each, position=at, artikelart="Z09") for at, each in enumerate(given.positionen, 1)]
    filled = {"pid": 31002, "kategorie": "380", "nummer": "N1", "datum": NOW, "verarbeitet": NOW}
    assert read == replace(given, **filled, duplikat=False, positionen=positionen)
    assert read.location == MALO
    assert b"UNS+S'MOA+77:513.12'MOA+113:119'RFF+AFL:A1'DTM+3:202603312200?+00:303'MOA+113:238'" in data


def test_sums_and_references_may_come_in_any_order():
    data = sent(INVOIC, 31002, invoice())
    moved = edited(edited(data, "MOA+9:127.94'", ""), "UNS+S'", "UNS+S'MOA+9:127.94'")
    moved = edited(edited(moved, "RFF+Z13:31002'", ""), "NAD+MS", "RFF+Z13:31002'NAD+MS")
    assert received(INVOIC, moved) == received(INVOIC, data)


def test_a_time_in_another_zone_is_read_where_the_ahb_allows_it():
    data = edited(sent(INVOIC, 31002, invoice()), "DTM+3:202603312200?+00", "DTM+3:202604010000?+02")
    assert received(INVOIC, data).vorauszahlungen[0].datum == datetime(2026, 3, 31, 22, tzinfo=UTC)


def storno():
    return invoice(
        kategorie="457",
        storniert="R1",
        storniert_datum="2027-01-02T09:00:00Z",
        dokument=None,
        preise_von=None,
        reverse_charge=False,
        positionen=[],
        rechnungsbetrag="-12.50",
        vorauszahlungen=[],
        gemeinderabatt="-1",
        faellig="-11.50",
        steuern=[steuer("-10.50", "-2.00")],
    )


def test_a_storno_names_its_invoice_and_adds_up_without_positions():
    read = received(INVOIC, sent(INVOIC, 31004, storno()))
    assert (read.storniert, read.positionen, read.faellig) == ("R1", [], Decimal("-11.50"))
    assert total_faults(read) == []
    assert total_faults(replace(read, faellig=Decimal("11.50"))) == [
        "the amount due is 11.50, but the gross amount less prepayments and Gemeinderabatt is -11.50"
    ]


def test_a_correct_invoice_has_no_faults():
    assert total_faults(invoice()) == []


@needs_shared
def test_the_valid_invoice_of_the_corpus_has_no_faults():
    read = received(INVOIC, (SHARED / "corpus/INVOIC/own-fv2610-31002.edi").read_bytes())
    assert (read.rechnungsbetrag, total_faults(read)) == (119, [])


@pytest.mark.parametrize(
    ("old", "new", "faults"),
    [
        (
            "QTY+47:3500",
            "QTY+47:3400",
            ["position 1: the net amount is 281.75, but quantity and price give 273.70"],
        ),
        (
            "QTY+136:365",
            "QTY+136:364",
            ["position 2: the net amount is 60.00, but quantity and price give 59.84"],
        ),
        (
            "MOA+131:-20",
            "MOA+131:-25",
            ["position 3: the net amount is 80, but quantity and price give 75.00"],
        ),
        (
            "MOA+131:0.5",
            "MOA+131:1",
            ["position 4: the net amount is 10.50, but quantity and price give 11.00"],
        ),
        ("PCD+3:10", "PCD+3:5", ["position 1: the Gemeinderabatt is 28.18, but 5 % of 281.75 is 14.09"]),
        (
            "MOA+25:281.75",
            "MOA+25:281.8",
            [
                "position 1: the Gemeinderabatt is based on 281.8, "
                "but the position comes to 281.75, or 335.28 with tax"
            ],
        ),
        (
            ":::7+S",
            ":::19+S",
            [
                "the tax base at 19 % (S) is 421.75, but its positions sum to 432.25",
                "the tax base at 7 % (S) is 10.50, but its positions sum to 0.00",
            ],
        ),
        (
            "MOA+161:0.74",
            "MOA+161:0.73",
            [
                "the tax at 7 % (S) is 0.73, but a base of 10.50 gives 0.74",
                "the gross amount is 513.12, but tax bases and taxes sum to 513.11",
            ],
        ),
        (
            "MOA+113:357",
            "MOA+113:119",
            ["the prepaid amount is 357, but its shares by tax rate sum to 119.00"],
        ),
        (
            "MOA+Z01:28.18'MOA+9",
            "MOA+Z01:28'MOA+9",
            [
                "the Gemeinderabatt is 28, but that of the positions sums to 28.18",
                "the amount due is 127.94, "
                "but the gross amount less prepayments and Gemeinderabatt is 128.12",
            ],
        ),
    ],
)
def test_each_disagreement_is_named_with_both_figures(old, new, faults):
    assert total_faults(received(INVOIC, edited(sent(INVOIC, 31002, invoice()), old, new))) == faults


def time_of(amount, unit, per):
    return {"zeitmenge": amount, "zeiteinheit": unit, "preis_je": per}


@pytest.mark.parametrize(
    ("netto", "menge", "preis", "more"),
    [
        ("0.13", 1, "0.125", {}),
        ("-0.13", -1, "0.125", {}),
        ("-50", 1000, "0.05", {"korrekturfaktor": -1}),
        ("187.28", "37.44", "73.03", time_of(25, "DAY", "ANN")),
        ("186.77", "37.44", "73.03", time_of(25, "DAY", "ANN")),
        ("18.57", "3.1", "10.27", time_of(7, "MON", "ANN")),
        ("24", 1, "2", time_of(1, "ANN", "MON")),
        ("80", 1000, "0.1", {"zu_abschlag": 20, "abschlaege": [{"art": "Z04", "prozent": 20}]}),
    ],
    ids=["half up", "half down", "Mehrmenge", "days", "leap year", "months", "year", "unsigned rebate"],
)
def test_a_position_is_right_to_the_cent(netto, menge, preis, more):
    def faults(amount):
        only = position(amount, menge, preis, steuerkategorie="O", **more)
        return total_faults(
            posted(INVOIC, positionen=[only], steuern=[steuer(amount, 0, steuerkategorie="O")])
        )

    assert faults(netto) == []
    assert len(faults(Decimal(netto) - Decimal("0.01"))) == 1


@pytest.mark.parametrize(
    ("tax", "faults"), [(0, []), (19, ["the tax at 19 % (AE) is 19, but a base of 100 gives 0.00"])]
)
def test_reverse_charge_carries_no_tax(tax, faults):
    given = posted(
        INVOIC,
        reverse_charge=True,
        positionen=[position(100, 1000, "0.1", steuerkategorie="AE")],
        steuern=[steuer(100, tax, steuerkategorie="AE", steuersatz="19.00")],
        rechnungsbetrag=100 + tax,
        faellig=100 + tax,
    )
    assert total_faults(given) == faults


@pytest.mark.parametrize("amount", ["sNaN", "Infinity", "1E+999999"])
def test_an_absurd_figure_is_a_fault_and_no_crash(amount):
    assert total_faults(invoice(rechnungsbetrag=amount)) == ["a figure is not a number of up to 35 digits"]


def rechnung(nummer, faellig="119", gezahlt="0", **more):
    return {"nummer": nummer, "datum": "2026-12-01T09:00:00Z", "faellig": faellig, "gezahlt": gezahlt} | more


def test_a_payment_needs_neither_currency_nor_sum():
    given = posted(
        REMADV, rechnungen=[rechnung("R1", "100.50", "100.50"), rechnung("R2", 20, -20, art="389")]
    )
    read = received(REMADV, data := sent(REMADV, 33001, given))
    assert (read.kategorie, read.rechnungen, read.summe) == ("481", given.rechnungen, Decimal("80.50"))
    assert b"CUX+2:EUR:11'DOC+380+R1'" in data


def test_each_reason_stays_with_its_invoice():
    missing = {"code": "A74", "tree": "E_0406", "abschlagsrechnungen": [f"A{each}" for each in range(1, 8)]}
    used = {"code": "A75", "tree": "E_0406", "rechnung": "R0", "abschlagsrechnungen": ["A8"]}
    explained = {"code": "A02", "tree": "E_0407", "text": "Ein langer Grund. " * 40 + "Ende"}
    given = posted(
        REMADV,
        rechnungen=[
            rechnung("R1", gruende=[missing, used]),
            rechnung("R2", comdis="C1", gruende=[explained]),
        ],
    )
    data = sent(REMADV, 33003, given)
    assert received(REMADV, data).rechnungen == given.rechnungen
    assert b"AJT+A74+E_0406'FTX+Z14+++A1:A2:A3:A4:A5'FTX+Z14+++A6:A7'AJT+A75" in data


def test_each_reason_stays_with_its_position():
    plain, explained = {"code": "A20", "tree": "E_0406"}, {"code": "A99", "tree": "E_0406", "text": "Grund"}
    positionen = [{"position": "1", "gruende": [plain, explained]}, {"position": "4", "gruende": [plain]}]
    given = posted(
        REMADV, rechnungen=[rechnung("R1", positionen=positionen), rechnung("R2", positionen=positionen[1:])]
    )
    assert received(REMADV, sent(REMADV, 33004, given)).rechnungen == given.rechnungen


def test_ten_thousand_invoices_take_linear_time():
    guide = packs.installed().in_force("REMADV", NOW.date()).guide()

    def seconds(count):
        gruende = [{"code": "A01", "tree": "E_0406"}]
        given = posted(REMADV, rechnungen=[rechnung(f"R{each}", gruende=gruende) for each in range(count)])
        start = time.process_time()
        text, _ = REMADV[33003].compose(given, Stamp(*STROM, NOW, "N1"), guide)
        read = REMADV.read(text, Job([]))
        elapsed = time.process_time() - start
        assert read.rechnungen == given.rechnungen
        return elapsed

    assert seconds(10_000) < 30 * seconds(1_000)


def test_a_comdis_has_its_first_invoice_at_the_top_and_the_others_in_a_list():
    proof = {
        "art": "Z07",
        "referenz": "I1",
        "nummer": "M1",
        "quittung_referenz": "I2",
        "quittung_nummer": "Q1",
    }
    second = {"rechnung": "R2", "faellig": 5, "code": "A99", "tree": "S_0109", "text": "Die Menge stimmt."}
    given = posted(
        COMDIS,
        kontakt=KONTAKT,
        rechnung="R1",
        faellig=119,
        code="Z61",
        tree="S_0109",
        nachweis=proof,
        weitere=[second],
    )
    read = received(COMDIS, sent(COMDIS, 29001, given))
    assert (read.rechnung, read.nachweis, read.text) == ("R1", given.nachweis, None)
    assert read.dokumente == [replace(each, dokumentart="380") for each in given.dokumente]
    assert [each.rechnung for each in read.dokumente] == ["R1", "R2"]


def test_a_price_sheet_keeps_each_zone_with_its_article():
    zones = [
        {"preis": "12.5", "zoneneinheit": "H87", "von": 0, "bis": 10},
        {"preis": "9.99", "zoneneinheit": "H87", "von": 10},
    ]
    positionen = [
        {"artikel": "9991000000721-01", "preise": zones},
        {"artikel": "9991000000739-01", "preise": [{"preis": 3}]},
    ]
    given = posted(PRICAT, kategorie="Z77", gueltig_ab="2027-04-01T00:00:00+02:00", positionen=positionen)
    read = received(PRICAT, sent(PRICAT, 27002, given))
    assert read.gueltig_ab == datetime(2027, 3, 31, 22, tzinfo=UTC)
    assert [each.position for each in read.positionen] == [1, 2]
    assert [each.preise for each in read.positionen] == [each.preise for each in given.positionen]


def test_a_municipalitys_prices_have_a_list_of_their_own():
    positionen = [{"artikel": f"1-08-1-0531500{each}-01", "preise": [{"preis": "0.0132"}]} for each in (0, 1)]
    given = posted(
        PRICAT,
        kategorie="Z70",
        preise_von=STROM[0],
        gueltig_ab="2028-01-01T00:00:00+01:00",
        individuelle_positionen=positionen,
    )
    read = received(PRICAT, sent(PRICAT, 27003, given))
    assert read.positionen == []
    assert [each.artikel for each in read.individuelle_positionen] == [each["artikel"] for each in positionen]


def test_a_price_sheet_that_is_not_used_has_no_currency():
    given = posted(PRICAT, kategorie="Z77", inaktiv=True, gueltig_ab="2027-04-01T00:00:00+02:00")
    data = sent(PRICAT, 27002, given)
    assert received(PRICAT, data).inaktiv
    assert b"CUX" not in data


def partner(**fields):
    unternehmen = {
        "name": "Strom AG",
        **ADDRESS,
        "bank": {
            "iban": "DE02120300000000202051",
            "inhaber": "Strom AG",
            "bic": "BYLADEM1001",
            "name": "Bank",
        },
        "webseite": "https://example.org",
        "registergericht": "Köln",
        "registernummer": "HRB 1",
        "ust_id": "DE123456789",
        "steuernummer": "215/5700/0001",
        "erreichbarkeit": [{"art": f"Z{day}", "von_bis": "08001600"} for day in range(36, 41)],
        "bilanzkreise": [
            {"bilanzkreis": "11XBEISPIEL-BK-Q", "zweck": "Z48"},
            {"bilanzkreis": "11XBEISPIEL-EE-1", "zweck": "Z49"},
        ],
    }
    ansprechpartner = [
        {"art": f"Z{topic}", "name": "Strom AG", **ADDRESS, "kontakt": KONTAKT | {"name": f"Team {topic}"}}
        for topic in (10, 11, 12, 13, 14, 16, 17, 18, 19, 20, 21)
    ]
    whole = {"version": 2, "vorversion": 1, "gueltig_ab": "2027-02-01T00:00:00+01:00", "inaktiv": False}
    return posted(PARTIN, **whole | {"unternehmen": unternehmen, "ansprechpartner": ansprechpartner} | fields)


def test_a_partner_keeps_each_contact_with_its_topic():
    given = partner()
    read = received(PARTIN, sent(PARTIN, 37000, given))
    assert (read.version, read.vorversion, read.gueltig_ab) == (2, 1, given.gueltig_ab)
    assert read.unternehmen == replace(given.unternehmen, rolle="SU")
    assert read.ansprechpartner == given.ansprechpartner
    assert not read.inaktiv
    assert read.as4_endpunkt is None


def test_the_role_follows_from_the_pid():
    for draft in drafts("PARTIN", True):
        read = typed(PARTIN, draft)
        given = replace(read, unternehmen=replace(read.unternehmen, rolle=None))
        at = datetime.combine(draft.day, NOW.timetz())
        data = sent(PARTIN, read.pid, given, at, (draft.sender, draft.receiver))
        assert received(PARTIN, data).unternehmen == read.unternehmen


def test_a_partner_may_withdraw_its_data():
    given = partner(inaktiv=True, unternehmen=None, ansprechpartner=[])
    data = sent(PARTIN, 37000, given)
    assert b"BGM+10+N1+++11'" in data
    assert received(PARTIN, data).inaktiv is True


@pytest.mark.parametrize(
    ("day", "kontakt", "before"),
    [
        (date(2026, 5, 4), KONTAKT, "NAD+MR"),
        (date(2026, 5, 4), None, "NAD+Z11"),
        (NOW.date(), None, "NAD+Z11"),
    ],
)
def test_an_as4_endpoint_is_accepted_and_read_but_never_written(day, kontakt, before):
    at = datetime.combine(day, NOW.timetz())
    ours = sent(PARTIN, 37000, partner(kontakt=kontakt), at)
    read = received(PARTIN, edited(ours, before, f"COM+https?://as4.example.org/in:AK'{before}"))
    assert read.as4_endpunkt == "https://as4.example.org/in"
    assert sent(PARTIN, 37000, read, at) == ours


def test_any_other_unknown_channel_is_refused():
    data = edited(sent(PARTIN, 37000, partner()), "NAD+Z11", "COM+x:XX'NAD+Z11")
    assert [each.code for each in inspect(data, NOW.date()).findings] == ["12"]


def test_what_the_ahb_demands_is_refused_in_words():
    with pytest.raises(InvalidMessage, match=r"MOA\+9"):
        sent(INVOIC, 31002, invoice(faellig=None))
