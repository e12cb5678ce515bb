"""The vocabularies of UTILMD Strom, UTILMD Gas and UTILTS."""

from datetime import UTC, date, datetime
from decimal import Decimal

import msgspec
import pytest

from makoflow.formats import InvalidMessage, inspect, read_interchange
from makoflow.formats.identifiers import nad_agency
from makoflow.formats.messages.beteiligte import Beteiligter, BetroffeneLokation, Person
from makoflow.formats.messages.stammdaten import Datenmenge, Datenprodukt
from makoflow.formats.messages.utilmd_gas import UTILMD_GAS
from makoflow.formats.messages.utilmd_strom import UTILMD_STROM, LfaAntwort, Lokationsangabe
from makoflow.formats.messages.utilts import UTILTS, Registerwechsel, Zeitraumtext
from makoflow.formats.messages.vorgang import Antwort, Verwendungszeitraum
from makoflow.formats.rules import packs
from makoflow.formats.syntax import ELEMENT, SEGMENT, notation
from makoflow.formats.validation.validator import Validator
from makoflow.processors.sending import render
from makoflow.schemas import Codec
from tests.formats.round_trip import lost_and_gained, typed
from tests.formats.test_generated import drafts
from tests.samples import GAS_LF, GAS_NB, LF, MALO, MELO, MSB, NB, OTHER_LF, interchange
from tests.schemas.test_codec import new_registry

AT = datetime(2027, 1, 4, 9, tzinfo=UTC)
MELO_2, TRANCHE, TRANCHE_2 = MELO[:-1] + "T", "20072281644", "51238696781"
BILANZKREIS = "11XBEISPIEL-BK-Q"
JANUARY, APRIL = "202612312300?+00:303'", "202703312200?+00:303'"
ZEITRAEUME = f"RFF+Z49::1'DTM+Z25:{JANUARY}DTM+Z26:{APRIL}RFF+Z49::2'DTM+Z25:{APRIL}"
ANSCHRIFT = "Muster:Erika::::Z01+Hauptstr.::1+Berlin++10115+DE'"
KINDS = {
    UTILMD_STROM: ("UTILMD:D:11A:UN:S2.2", NB, LF),
    UTILMD_GAS: ("UTILMD:D:11A:UN:G1.2", GAS_NB, GAS_LF),
    UTILTS: ("UTILTS:D:18A:UN:1.1e", NB, LF),
}
each_vocabulary = pytest.mark.parametrize("vocabulary", KINDS, ids=lambda each: each.format)


def without_lists(vocabulary, full):
    return [each for each in drafts(vocabulary.format, full) if f"IDE{ELEMENT}Z01" not in each.text()]


def with_fitting_ids(draft):
    """A draft may call a BDEW number a GLN, whereas we write the agency that an MP-ID shows."""
    twin, glns = draft.copy(), {draft.sender: "4012345000023", draft.receiver: "4012345000009"}
    for line in twin.lines():
        if line.rule.line.tag == "NAD" and (mp_id := line.values.get(1)) in glns:
            agency = line.values[line.rule.slot("3055") - 1]
            if agency != nad_agency(mp_id):
                line.values[1] = glns[mp_id]
                party = {"MS": "sender", "MR": "receiver"}.get(line.values[0])
                twin.__dict__.update({party: glns[mp_id]} if party else {})
    return twin


def written(vocabulary, pid, fields):
    """The Vorgang's segments after IDE. Raises `InvalidMessage` unless they are valid."""
    if isinstance(fields, dict):
        fields = msgspec.convert(fields, vocabulary.struct)
    _, sender, receiver = KINDS[vocabulary]
    text, _ = render(Validator(packs.installed()), sender, receiver, vocabulary[pid], fields, AT, "V1")
    return [notation(each) for each in text.partition(f"{SEGMENT}IDE")[2].split(SEGMENT)[1:]]


def received(vocabulary, bgm, body):
    kind, sender, receiver = KINDS[vocabulary]
    data = interchange("R1", f"IDE+24+V1'{body}", sender, receiver, kind, bgm)
    assert inspect(data, AT.date()).findings == []
    [message] = read_interchange(data).messages()
    [vorgang] = message.vorgaenge()
    return vocabulary[vorgang.pid].read_vorgang(message, vorgang)[0]


def read_and_written(vocabulary, bgm, body):
    """The fields of a valid message, which pass through JSON and yield the same segments in their order."""
    fields = received(vocabulary, bgm, body)
    posted = msgspec.json.decode(msgspec.json.encode(fields))
    assert written(vocabulary, fields.pid, posted) == body.split("'")[:-1]
    return fields


@each_vocabulary
@pytest.mark.parametrize("full", [False, True], ids=["least", "full"])
def test_every_pid_but_the_mabis_lists_is_read_and_written_without_loss(vocabulary, full):
    single = without_lists(vocabulary, full)
    differences = {
        (each.key, each.day): lost_and_gained(vocabulary, with_fitting_ids(each)) for each in single
    }
    assert differences
    assert {case: each for case, each in differences.items() if each != ([], [])} == {}


@each_vocabulary
def test_what_is_read_comes_back_from_storage(vocabulary):
    codec = Codec(new_registry(), [(vocabulary.struct, None)])
    messages = [typed(vocabulary, each) for each in without_lists(vocabulary, full=True)]
    assert [codec.decode(codec.encode(each)) for each in messages] == messages


def test_a_kuendigung_takes_four_fields():
    fields = {"malo": MALO, "ende": "2027-04-01", "grund": "E03", "ergaenzung": "ZW4"}
    assert written(UTILMD_STROM, 55016, fields) == [
        "DTM+93:202703312200?+00:303",
        "STS+7++E03+ZW4",
        f"LOC+Z16+{MALO}",
        "RFF+Z13:55016",
    ]


def test_an_anmeldung_names_its_bilanzkreis_among_other_products():
    fields = read_and_written(
        UTILMD_STROM,
        "E01",
        f"DTM+92:{APRIL}STS+7++E03+ZW4'LOC+Z16+{MALO}'RFF+Z13:55001'"
        "SEQ+Z79+1'PIA+5+9991000002727:Z11'CCI+Z66'CAV+ZV4:::3500'"
        f"SEQ+Z79+1'PIA+5+9991000002082:Z11'CCI+Z66'CAV+ZV4:::{BILANZKREIS}'"
        "SEQ+ZH0+1'CCI+Z65+++Z01'SEQ+Z01'CCI+++Z15'SEQ+Z75'CCI+Z61++ZG1'"
        f"NAD+Z09+++Muster:Erika:::Dr.:Z01'NAD+Z09+++Muster GmbH:::::Z02'NAD+Z04+++{ANSCHRIFT}",
    )
    assert (fields.location, fields.beginn, fields.nummer) == (MALO, date(2027, 4, 1), "V1")
    assert (fields.bilanzkreis, fields.msb) == (BILANZKREIS, None)
    assert fields.personen == [
        Person(art="Z09", name="Muster", vorname="Erika", titel="Dr."),
        Person(art="Z09", name="Muster GmbH", firma=True),
        Person(
            art="Z04",
            name="Muster",
            vorname="Erika",
            strasse="Hauptstr.",
            hausnummer="1",
            plz="10115",
            ort="Berlin",
        ),
    ]


def test_a_name_gets_no_country_and_an_address_no_form_of_name():
    name, address = Person(art="Z09", name="Muster"), Person(art="DP", ort="Köln")
    assert (name.firma, name.land, address.firma, address.land) == (False, None, None, "DE")


def test_a_bestaetigung_keeps_each_msb_with_its_melo():
    def melo(melo_id, msb):
        return f"SEQ+ZF3'RFF+Z19:{melo_id}'CCI+++ZB3'CAV+Z91:{msb}::Z39:Z19'CAV+ZF0:{NB}'"

    fields = read_and_written(
        UTILMD_STROM,
        "E01",
        f"DTM+92:{APRIL}STS+7++E03+ZW7'STS+E01++A51:E_0623'LOC+Z16+{MALO}'LOC+Z17+{MELO}'LOC+Z17+{MELO_2}'"
        f"RFF+Z13:55002'RFF+TN:V0'RFF+Z60:1'SEQ+Z98'CCI+++ZB3'CAV+Z91:{MSB}::Z39:Z19'"
        f"{melo(MELO, MSB)}{melo(MELO_2, NB)}",
    )
    assert (fields.anfrage, fields.code, fields.tree, fields.msb) == ("V0", "A51", "E_0623", MSB)
    assert (fields.melo, fields.weitere_lokationen) == (MELO, [Lokationsangabe(art="Z17", id=MELO_2)])
    pairs = [(each.referenzen[0].wert, each.werte("Z91")[0].kennung) for each in fields.daten[1:]]
    assert pairs == [(MELO, MSB), (MELO_2, NB)]


def test_an_ablehnung_keeps_each_old_supplier_with_its_tranche():
    fields = read_and_written(
        UTILMD_STROM,
        "E01",
        f"STS+7++E03+ZW3'STS+E01++A57:E_0623'STS+Z35++A39:E_0624+ZW5:::{TRANCHE}'"
        f"STS+Z35++A40:E_0624+ZW5:::{TRANCHE_2}'RFF+Z13:55080'RFF+TN:V0'"
        f"NAD+VY+{OTHER_LF}::293'RFF+Z20:{TRANCHE}'NAD+VY+{MSB}::293'RFF+Z20:{TRANCHE_2}'",
    )
    assert (fields.lfa_code, fields.lfa_lokation, fields.marktpartner) == ("A39", TRANCHE, OTHER_LF)
    assert fields.weitere_lfa_codes == [LfaAntwort(code="A40", objekt="ZW5", lokation=TRANCHE_2)]
    assert fields.marktpartner_lokationen == [BetroffeneLokation(art="Z20", id=TRANCHE)]
    assert fields.weitere_marktpartner == [
        Beteiligter(mp_id=MSB, lokationen=[BetroffeneLokation(art="Z20", id=TRANCHE_2)])
    ]
    assert (fields.personen, fields.location) == ([], None)


def test_the_next_processing_may_be_at_any_time_of_its_day():
    body = f"DTM+Z07:{APRIL}DTM+Z08:202701071000?+00:303'STS+7++E03+ZW4'STS+E01++A06:E_0622'"
    fields = received(UTILMD_STROM, "E01", body + "RFF+Z13:55003'RFF+TN:V0'")
    assert (fields.pending_beginn, fields.next_processing) == (date(2027, 4, 1), date(2027, 1, 7))


@pytest.mark.parametrize(
    ("termin", "expected"), [(APRIL, (date(2027, 4, 1), None)), ("1231:106'", (None, "1231"))]
)
def test_a_kuendigungstermin_is_one_day_or_comes_every_year(termin, expected):
    fields = read_and_written(
        UTILMD_STROM,
        "E35",
        f"DTM+157:{APRIL}DTM+Z01:03MT:Z01'DTM+Z10:{termin}STS+7++E03'STS+E01++A06:E_0614'RFF+Z13:55018'RFF+TN:V0'",
    )
    assert (fields.kuendigungstermin, fields.kuendigungstag) == expected


def test_master_data_stay_with_their_zeitraum():
    fields = read_and_written(
        UTILMD_STROM,
        "E03",
        f"STS+7++ZX6+ZW4'LOC+Z16+{MALO}'RFF+Z13:55640'{ZEITRAEUME}"
        "RFF+Z50:1'DTM+752:1231:106'RFF+Z50:2'DTM+752:01010102:104'"
        "SEQ+Z02+1'PIA+5+1-1?:1.9.0:SRW+:Z85:Z16+:Z84:Z16+:Z86:Z16'CCI+++ZE4'CAV+ZD9'"
        "SEQ+Z02+2'PIA+5+1-1?:1.9.0:SRW+:Z85:Z16+:Z85:Z16+:Z85:Z16'CCI+++ZE4'CAV+ZB7'",
    )
    assert fields.zeitraeume == [
        Verwendungszeitraum(id=1, von=date(2027, 1, 1), bis=date(2027, 4, 1)),
        Verwendungszeitraum(id=2, von=date(2027, 4, 1)),
    ]
    assert [(each.bezug, each.ablesung) for each in fields.turnusse] == [("1", "1231"), ("2", "01010102")]
    assert [(each.id, each.merkmale[0].werte[0].code) for each in fields.daten] == [(1, "ZD9"), (2, "ZB7")]
    assert fields.daten[0].produkte == [
        Datenprodukt(code="1-1:1.9.0", typ="SRW", zweck_nb="Z85", zweck_lf="Z84", zweck_uenb="Z86")
    ]


def test_a_merkmal_without_a_name_is_not_merged_into_its_neighbour():
    merkmale = [{"klasse": "Z20", "code": "11YR00000001234X"}, {"werte": [{"code": "E06"}]}]
    with pytest.raises(InvalidMessage, match=r"daten\.merkmale in Z01 has neither klasse nor code"):
        written(UTILMD_STROM, 55238, {"daten": [{"art": "Z01", "merkmale": merkmale}]})


def test_a_gas_bestaetigung_with_two_meters():
    def melo(melo_id):
        return (
            f"SEQ+Z18'RFF+Z19:{melo_id}'CCI+++ZB3'CAV+Z91:{GAS_NB}::Z19'CAV+ZF0:{GAS_NB}'CCI+++Y02'CAV+Y04'"
        )

    def zaehler(melo_id, number):
        return (
            f"SEQ+Z03'RFF+Z19:{melo_id}'CCI+++E13'CAV+BGZ'CAV+:::G4'CAV+Z30:::{number}'CCI+++E12'CAV+MMR'"
            f"SEQ+Z20'RFF+MG:{number}'RFF+Z19:{melo_id}'PIA+5+7-20?:3.0.0:SRW'CCI+++ZE4'CAV+ZD9'"
            "CCI+11++Z33'CAV+:::5:3'"
        )

    fields = read_and_written(
        UTILMD_GAS,
        "E01",
        "DTM+92:202702010500?+00:303'DTM+158:202702010500?+00:303'STS+7++E03'STS+E01++Z43:G_0012'"
        f"STS+E01++Z44:G_0012'LOC+172+{MELO}'LOC+172+{MALO}'LOC+172+{MELO_2}'RFF+Z13:44002'RFF+TN:V0'"
        f"RFF+Z18:{MALO}'DTM+Z20:12:802'DTM+Z21:1231:106'DTM+Z09:2027:602'DTM+Z22:12:802'"
        "SEQ+Z01'QTY+31:20000:KWH'QTY+Y02:55.1234:KWH'CCI+Z19++THE0BFH000000001'CCI+Z21++37Z005053MH0000R'"
        "CCI+++Y01'CAV+Y03'CCI+++ZA6'CCI+++Z15'CCI+++Z88'CAV+Z74:::Z09'CAV+Z73:::Z11'CAV+ZB1:::Z14'"
        "SEQ+Z02'PIA+5+7-0?:33.86.0:SRW'CCI+++ZE4'CAV+ZD9'SEQ+Z07'RFF+Z10:7-0?:33.86.0'CCI+++Z08'CAV+TA'"
        f"SEQ+Z12'QTY+Z16:0:P1'{melo(MELO)}{melo(MELO_2)}{zaehler(MELO, 'Z1')}{zaehler(MELO_2, 'Z2')}"
        "SEQ+Z35'CCI+Z12++E01'CAV+D14::293'CCI+Z99++10400::89'NAD+Z09+++Muster:::::Z01'"
        f"NAD+Z04+++{ANSCHRIFT}NAD+DP++Hinterhaus:2. OG++Weg::2+Köln++50667+DE'"
        f"NAD+Z05+++{ANSCHRIFT}RFF+Z19:{MELO}'RFF+Z19:{MELO_2}'",
    )
    assert (fields.meldepunkt, fields.location, fields.beginn) == (MELO, MALO, date(2027, 2, 1))
    assert (fields.bilanzkreis, fields.msb) == ("THE0BFH000000001", GAS_NB)
    assert (fields.code, fields.weitere_codes) == ("Z43", [Antwort(code="Z44", tree="G_0012")])
    assert fields.daten[0].mengen[1] == Datenmenge(art="Y02", wert=Decimal("55.1234"), einheit="KWH")
    assert [(each.lage, each.melos) for each in fields.personen[2:]] == [
        (("Hinterhaus", "2. OG"), []),
        (None, [MELO, MELO_2]),
    ]


def test_a_formula_keeps_each_factor_with_its_operand():
    fields = read_and_written(
        UTILTS,
        "Z36",
        f"LOC+172+{MALO}'STS+Z23+Z40+1'STS+Z23+Z33+2'RFF+Z13:25001'{ZEITRAEUME}SEQ+Z36'RFF+Z46:2'RFF+Z23:2'"
        f"SEQ+Z37+1'RFF+Z46:2'RFF+Z19:{MELO}'CCI+++Z86'CAV+Z69'CCI+++Z87'CAV+Z71'CCI+++ZB2'CAV+Z28:::1.02'"
        f"SEQ+Z37+1'RFF+Z46:2'RFF+Z19:{MELO_2}'CCI+++Z86'CAV+Z70'CCI+++Z87'CAV+Z72'CCI+++Z16'CAV+Z28:::1.04'"
        "SEQ+Z37+2'RFF+Z46:2'RFF+Z23:1'CCI+++Z86'CAV+Z83'",
    )
    assert fields.location == MALO
    assert [
        (each.melo, each.aus_schritt, each.verlustfaktor_trafo, each.verlustfaktor_leitung)
        for each in fields.operanden
    ] == [(MELO, None, None, Decimal("1.02")), (MELO_2, None, Decimal("1.04"), None), (None, 1, None, None)]


def test_an_answer_to_a_formula_has_a_code_and_a_text_for_each_zeitraum():
    fields = read_and_written(
        UTILTS,
        "Z36",
        "STS+E01++A99:E_0218::1'STS+E01++A99:E_0218::2'FTX+ACB++1+Zu früh'FTX+ACB++2+Zu spät'"
        "RFF+Z13:25010'RFF+TN:V0'",
    )
    assert (fields.code, fields.code_zeitraum, fields.text, fields.text_zeitraum) == ("A99", 1, "Zu früh", 1)
    assert fields.weitere_codes == [Antwort(code="A99", tree="E_0218", zeitraum=2)]
    assert fields.weitere_texte == [Zeitraumtext(zeitraum=2, text="Zu spät")]


def test_a_zaehlzeit_that_is_the_same_every_day():
    fields = read_and_written(
        UTILTS,
        "Z59",
        f"LOC+Z09+HN1'DTM+Z34:{JANUARY}DTM+293:20261130101530?+00:304'RFF+Z13:25005'"
        "SEQ+Z43'DTM+Z33:0000:401'RFF+Z28:NT'SEQ+Z43'DTM+Z33:0600:401'RFF+Z28:HT'",
    )
    assert fields.version == datetime(2026, 11, 30, 10, 15, 30, tzinfo=UTC)
    assert fields.registerwechsel == [
        Registerwechsel(uhrzeit="0000", register="NT"),
        Registerwechsel(uhrzeit="0600", register="HT"),
    ]


def test_the_findings_of_an_empty_anmeldung_lead_to_the_fields_to_fill():
    with pytest.raises(InvalidMessage) as error:
        written(UTILMD_STROM, 55001, {})
    fields = {UTILMD_STROM.field_at(each.place) for each in error.value.findings}
    assert fields == {"beginn", "grund, ergaenzung, ende_grund", "malo, malo_zeitraum", "daten", "personen"}


@pytest.mark.parametrize(
    ("vocabulary", "place", "expected"),
    [
        (UTILMD_STROM, "RFF+TN", "anfrage"),
        (UTILMD_STROM, "STS+E01", "code, tree, code_zeitraum"),
        (UTILMD_STROM, "LOC+Z22", "weitere_lokationen"),
        (UTILMD_STROM, "RFF+Z19", "personen.melos or turnusse or daten.referenzen"),
        (UTILMD_STROM, "RFF+Z37", "daten.referenzen"),
        (UTILMD_STROM, "CCI+++Z15", "daten.merkmale"),
        (UTILMD_STROM, "DTM", "bestaetigt_an, bestaetigtes_ende"),
        (UTILMD_STROM, "DTM+Z25", "zeitraeume.von"),
        (UTILMD_STROM, "DTM+9", None),
        (UTILMD_STROM, "NAD+MS", None),
        (UTILMD_GAS, "LOC+172", "meldepunkt"),
        (UTILMD_GAS, "IMD++Z36", "identifikation"),
        (UTILTS, "CCI+++Z86", "operanden.operator"),
        (UTILTS, "SEQ+Z43", "registerwechsel"),
    ],
)
def test_a_place_names_its_field(vocabulary, place, expected):
    assert vocabulary.field_at(place) == expected
