from datetime import date

import makotest
import msgspec
import pytest
from msgspec.structs import replace

from makoflow.domains.gpke.messages import ABLEHNUNG, ANMELDUNG, BESTAETIGUNG, Kunde, Produkt, Produktpaket
from makoflow.formats import InvalidMessage
from makoflow.formats.aperak import ANERKENNUNG, FEHLERMELDUNG
from tests.formats import wire
from tests.formats.variants import BILANZKREIS, DORMANT, MALO, MELOS, NELOS, NO, REQUEST, VARIANTS, YES
from tests.formats.wire import LF, NB, plain, receive, send, verdicts
from tests.samples import interchange
from tests.shared import SHARED, needs_shared

ON = "2027-01-04"
# makotest's own faults: it takes any CAV+ZH9 for the one of condition [67], refuses repeated
# components in NAD and FTX, and never admits the first and second priority, which the AHB demands.
MAKOTEST_FAULTS = {
    "55001 product with a property": "Muss [2061] \u2227 [67]",
    "55001 full name and address": "is not part of the Prüfschablone",
    "APERAK 313 two errors": "is not part of the Prüfschablone",
    "55001 two packages": "admits Z77, Z78, Z79",
}


def read(declaration, edifact):
    return declaration.read(plain(edifact))[0]


def anmeldung(old, new):
    assert old in wire.ANMELDUNG
    return read(ANMELDUNG, wire.ANMELDUNG.replace(old, new, 1))


def ablehnung(code, before="", after=""):
    return read(ABLEHNUNG, f"{before}STS+7++E03+ZW4'STS+E01++{code}:E_0622'{after}RFF+TN:V1'")


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_survives_the_wire_and_json(name):
    declaration, value = VARIANTS[name]
    assert receive(declaration, send(declaration, value)) == (value, "V1" if declaration.is_answer else None)
    assert msgspec.json.decode(msgspec.json.encode(value), type=declaration.struct) == value


@pytest.mark.parametrize("name", VARIANTS)
def test_makotest_accepts_a_variant(name):
    report = makotest.validate_edifact(send(*VARIANTS[name]), ON)
    known = MAKOTEST_FAULTS.get(name)
    assert report.rules_applied
    assert [each.message for each in report.errors if not (known and known in each.message)] == []


def test_an_anmeldung_is_written_and_read_segment_for_segment():
    assert ANMELDUNG.write(REQUEST, "V1") == ("", plain(wire.ANMELDUNG))
    assert read(ANMELDUNG, wire.ANMELDUNG) == REQUEST


def test_the_bilanzkreis_need_not_be_the_first_product():
    other = "SEQ+Z79+1'PIA+5+9991000002008:Z11'CCI+Z66'CAV+ZH9:::9991000002115'"
    assert anmeldung("SEQ+Z79", other + "SEQ+Z79") == VARIANTS["55001 product with a property"][1]


def test_a_customer_s_contact_is_passed_over():
    assert anmeldung("+DE'", "+DE'CTA+IC'COM+?+49221123:TE'") == REQUEST


def test_an_anmeldung_that_forms_a_dormant_malo_has_no_loc_z16():
    data = send(*VARIANTS["55001 form a dormant MaLo"])
    assert b"LOC+Z16" not in data
    assert receive(ANMELDUNG, data)[0].malo == DORMANT


def test_a_partner_s_surplus_field_is_tolerated():
    assert ablehnung("A07", after="FTX+ACB+++zu spät'").text == "zu spät"


def test_the_next_processing_may_be_any_time_of_day():
    no = ablehnung("A06", before="DTM+Z07:202702282300?+00:303'DTM+Z08:202701072330?+00:303'")
    assert (no.pending_beginn, no.next_processing) == (date(2027, 3, 1), date(2027, 1, 8))


@pytest.mark.parametrize(("parts", "text"), [("eins:zwei", "eins zwei"), ("a" * 512 + ":b", "a" * 512 + "b")])
def test_a_text_in_several_parts_is_read_whole(parts, text):
    assert ablehnung("A99", after=f"FTX+ACB+++{parts}+DE'").text == text


def test_a_confirmation_s_resources_and_their_msb_are_passed_over():
    def msb(mp_id):
        return f"CCI+++ZB3'CAV+Z91:{mp_id}::Z39:Z19'"

    melo = MELOS[0].melo
    edifact = (
        "DTM+92:202701312300?+00:303'STS+7++E03+ZW7'STS+E01++A51:E_0623'"
        f"LOC+Z18+E1234567891'LOC+Z16+{MALO}'LOC+Z20+D1234567892'LOC+Z19+C1234567893'LOC+Z17+{melo}'"
        f"RFF+Z13:55002'RFF+TN:V1'RFF+Z60:1'SEQ+ZD7'RFF+Z32:E1234567891'{msb(NB)}SEQ+Z98'{msb(LF)}"
        f"SEQ+ZF1'RFF+Z38:C1234567893'{msb(NB)}SEQ+ZF3'RFF+Z19:{melo}'{msb(LF)}CAV+ZF0:{LF}'"
    )
    assert read(BESTAETIGUNG, edifact) == replace(YES, netzlokationen=[replace(NELOS[0], msb=NB)])


@pytest.mark.parametrize(
    ("old", "new", "code", "place"),
    [
        (MALO, "41373559240", "Z35", "LOC+Z16"),
        (f"LOC+Z16+{MALO}'", "", "Z29", "LOC+Z16"),
        ("ZW4'LOC+Z16", "ZAP'LOC+Z22", "Z29", "LOC+Z16"),
        ("2300?", "0000?", "Z35", "DTM+92"),
        ("E03", "E02", "Z39", "STS+7"),
        ("ZW4", "ZW4+E01", "Z29", "DTM+93"),
        ("STS+7++E03+ZW4", "DTM+93:202701312300?+00:303'STS+7++E03+ZW4+E01", "Z34", "DTM+93"),
        ("BK-Q", "BK-R", "Z35", "CAV+ZV4"),
        ("SEQ+ZH0", "SEQ+Z79+1'PIA+5+9991000002008:Z11'SEQ+ZH0", "Z29", "CCI+Z66"),
        ("SEQ+ZH0", "SEQ+Z79'PIA+5+9991000002008:Z11'CCI+Z66'SEQ+ZH0", "Z29", "SEQ+Z79"),
        ("SEQ+Z01'CCI+++Z15'", "", "Z29", "SEQ+Z01"),
        ("ZG1", "ZF9", "Z29", "CAV"),
    ],
)
def test_a_faulty_anmeldung_gets_its_aperak_code(old, new, code, place):
    """From the rule packs, or else from the declaration."""
    (verdict,) = verdicts(interchange("R1", wire.ANMELDUNG.replace(old, new, 1)))
    if not (findings := verdict.findings):
        with pytest.raises(InvalidMessage) as refusal:
            anmeldung(old, new)
        findings = refusal.value.findings
    assert [(each.code, each.place) for each in findings] == [(code, place)]


SECOND = [Produkt(paket=2, code=BILANZKREIS, wert="11XEXAMPLE-BK--J")]


@pytest.mark.parametrize(
    ("declaration", "value", "cause"),
    [
        (ANMELDUNG, replace(REQUEST, anschrift=replace(REQUEST.anschrift, plz=None)), "DE3251 .* is missing"),
        (ANMELDUNG, replace(REQUEST, malo=""), "malo is missing"),
        (ANMELDUNG, replace(REQUEST, kunde=Kunde(name="Łukasz")), r"kunde.name has the character U\+0141"),
        (ANMELDUNG, replace(REQUEST, ende=date(2027, 7, 1)), "DTM.93 .* is given though"),
        (ANMELDUNG, replace(REQUEST, ruhende_malo=DORMANT), "LOC.Z22 .* is given though"),
        (ANMELDUNG, replace(REQUEST, ergaenzung="ZAP", ruhende_malo=DORMANT), "SEQ.Z01 .* is given"),
        (ANMELDUNG, replace(REQUEST, enfg_grund="ZU5"), "CAV .* is given though"),
        (ANMELDUNG, replace(REQUEST, weitere_enfg_gruende=["ZU5"]), "CAV .* is given though"),
        (ANMELDUNG, replace(REQUEST, bilanzkreis_paket=0), "less than 1"),
        (ANMELDUNG, replace(REQUEST, produkte=SECOND), "SEQ.ZH0 .* too few times"),
        (
            ANMELDUNG,
            replace(REQUEST, produkte=SECOND, pakete=[Produktpaket(), Produktpaket(paket=2)]),
            "CAV .* is missing",
        ),
        (ANMELDUNG, replace(VARIANTS["55001 form a dormant MaLo"][1], malo=MALO), "LOC.Z16 .* is given"),
        (BESTAETIGUNG, replace(YES, messlokationen=[]), "LOC.Z17 .* is missing"),
        (BESTAETIGUNG, replace(VARIANTS["55002 dormant"][1], messlokationen=[]), "LOC.Z17 .* is missing"),
        (BESTAETIGUNG, replace(VARIANTS["55002 dormant"][1], netzlokationen=[]), "LOC.Z18 .* is missing"),
        (BESTAETIGUNG, replace(YES, ergaenzung="ZW6"), "SEQ.Z98 .* is given though"),
        (BESTAETIGUNG, replace(YES, weitere_ruhende_malos=[DORMANT]), "LOC.Z22 .* is given though"),
        (ABLEHNUNG, replace(NO, text="zu spät"), "FTX.ACB .* is given though"),
        (ABLEHNUNG, replace(NO, code="A99", text="x" * 513), "longer than 512"),
        *[
            (ABLEHNUNG, replace(NO, code=code), f"is missing; see the field .*rule: .*{code}")
            for code in ("A05", "A06", "A50", "A99")
        ],
    ],
)
def test_what_a_partner_would_refuse_is_not_written(declaration, value, cause):
    with pytest.raises(InvalidMessage, match=cause):
        send(declaration, value)


def from_makotest(built):
    return makotest.build_interchange(NB, LF, "R2", [built], on=ON)


def test_makotest_s_anmeldung_is_read():
    transaction = makotest.UtilmdTransaction(
        "V1",
        transaktionsgrund="E03",
        transaktionsgrund_ergaenzung="ZW4",
        dates=[("92", "202701312300+00")],
        locations=[("malo", MALO)],
        bilanzkreis="11XBEISPIEL-BK-Q",
    )
    built = makotest.build_utilmd(55001, NB, LF, on=ON, transactions=[transaction])
    received, _ = receive(ANMELDUNG, from_makotest(built))
    assert (received.malo, received.beginn, received.bilanzkreis) == (
        MALO,
        date(2027, 2, 1),
        "11XBEISPIEL-BK-Q",
    )


def answer(pid, code, tree, **options):
    request = send(ANMELDUNG, REQUEST)
    built = makotest.build_answer(request, pid, on=ON, antwort_code=code, antwort_ebd=tree, **options)
    return from_makotest(built)


@pytest.mark.parametrize("code", ["A02", "A07"])
def test_makotest_s_rejection_is_read(code):
    no, request = receive(ABLEHNUNG, answer(55003, code, "E_0622", references=[("TN", "V2")]))
    assert (no.code, no.tree, request) == (code, "E_0622", "V2")


def test_makotest_s_confirmation_is_read_once_its_placeholder_is_an_mp_id():
    data = answer(
        55002, "A51", "E_0623", references=[("TN", "V2")], process_dates=[("92", "202701312300+00")]
    )
    with pytest.raises(InvalidMessage, match="not an MP-ID"):
        receive(BESTAETIGUNG, data)
    yes, request = receive(BESTAETIGUNG, data.replace(b"E_0001", NB.encode()))
    assert (yes.malo, yes.beginn, yes.messlokationen[0].gmsb, request) == (MALO, date(2027, 2, 1), NB, "V2")


def test_makotest_s_aperaks_are_read():
    request = send(ANMELDUNG, REQUEST)
    yes, _ = receive(ANERKENNUNG, from_makotest(makotest.build_aperak_for(request, on=ON)))
    built = makotest.build_aperak_for(request, on=ON, error_code="Z10", error_text="wer's?")
    no, _ = receive(FEHLERMELDUNG, from_makotest(built))
    assert yes.prepared.date() == date(2027, 1, 4)
    assert [(each.code, each.value, each.message) for each in no.errors] == [("Z10", "wer's?", "1")]


@needs_shared
def test_the_public_baselines_are_read():
    def public(declaration, name):
        return receive(declaration, (SHARED / f"corpus/UTILMD/own-fv2610-{name}.edi").read_bytes())

    full, _ = public(ANMELDUNG, "55001-full-name-two-products")
    yes, request = public(BESTAETIGUNG, "55002")
    assert (full.kunde.name, full.kunde.vorname, full.anschrift.hausnummer) == ("Müller", "Erika", "5")
    assert [each.eigenschaft for each in full.produkte] == ["9991000002115"]
    assert (yes.malo, len(yes.messlokationen), request) == (full.malo, 1, "VG0001")
