"""Reading and writing the XML documents."""

from codecs import BOM_UTF8
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from msgspec.structs import replace

from makoflow.errors import Refusal, SetupError
from makoflow.formats import InvalidMessage
from makoflow.formats.redispatch import (
    MAX_DOCUMENT_BYTES,
    Document,
    Element,
    Period,
    Profile,
    Reason,
    is_xml,
    read_document,
    read_heading,
    write_document,
)
from makoflow.formats.redispatch.forms import BY_TYPE
from makoflow.fristen import berlin_time
from tests.redispatch.samples import DP, EIV, NB, RESOURCE, acknowledgement, activation, stammdaten, xsd

NOW = datetime(2027, 1, 4, 9, tzinfo=UTC)
JANUARY_5 = Period(berlin_time(date(2027, 1, 5)), berlin_time(date(2027, 1, 6)))
ORDER, STAMMDATEN = activation(), stammdaten("2027-01-31T23:00:00Z")
HEAD = {"sender": NB, "sender_role": "A18", "receiver": DP, "receiver_role": "A39", "created": NOW}
COSTS = Document(
    type="Z05",
    id="K1",
    process_type="A14",
    **HEAD,
    period=JANUARY_5,
    content=[Element("CostTimeSeries", text="7")],
)


def fault(work, *arguments):
    with pytest.raises(InvalidMessage) as raised:
        work(*arguments)
    (finding,) = raised.value.findings
    return f"{finding.code} {finding.text}"


def test_an_order_is_read_into_typed_fields():
    order = read_document(ORDER)
    (series,) = order.series

    assert (order.number, order.sender, order.receiver_role) == ("A96/ACO-1/1", NB, "A27")
    assert (order.period, order.resources) == (JANUARY_5, [RESOURCE])
    assert (series.direction, series.quantities[40], sum(series.quantities)) == ("A02", Decimal("1.500"), 12)


@pytest.mark.parametrize("data", [ORDER, STAMMDATEN, acknowledgement("ACO-1", 2, ("A02", "Z12"))])
def test_what_is_read_is_written_as_the_same_xml(data):
    def canonical(each):
        return etree.canonicalize(etree.fromstring(each), strip_text=True)

    assert canonical(write_document(read_document(data))) == canonical(data)


TEXT = STAMMDATEN.decode()


@pytest.mark.parametrize(
    "data",
    [
        BOM_UTF8 + STAMMDATEN,
        STAMMDATEN.replace(b"\n", b"\r\n") + b"\r\n",
        b'\n <?xml version="1.0"?><!-- <Sender Code="1"/> --><?viewer x?>' + STAMMDATEN,
        f'<?xml version="1.0" encoding="ISO-8859-1"?>{TEXT}'.encode("latin-1"),
        f'<?xml version="1.0" encoding="utf-16"?>{TEXT}'.encode("utf-16"),
        f'<?xml version="1.0" encoding="utf-16"?>{TEXT}'.encode(),
        STAMMDATEN.replace(b"<", b"<s:").replace(b"<s:/", b"</s:").replace(b"xmlns", b"xmlns:s"),
        STAMMDATEN.replace("Mühle &amp;".encode(), "<![CDATA[Mühle &]]><!-- x -->".encode()),
    ],
    ids=["bom", "crlf", "prolog", "latin-1", "utf-16", "saved-again", "prefix", "cdata"],
)
def test_a_file_as_tools_save_it_reads_the_same(data):
    assert is_xml(data)
    assert (read_document(data), read_heading(data)) == (read_document(STAMMDATEN), read_heading(STAMMDATEN))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (b"</ActivationDocument>", b"", "Z12 the XML is not well-formed"),
        (b'"S1"', b'"S\xfc"', "Z12 byte 618 is not UTF-8"),
        (b"UTF-8", b"EBCDIC", "Z12 the declared encoding"),
        (b'"S1"', b'"&name;"', "Z12 the XML is not well-formed: Entity 'name' not defined"),
        (b"ActivationDocument", b"Invoice", "Z12 Invoice is no Redispatch document"),
        (b'"1.1f"', b'"1.1e"', "Z17 DtdBDEWNachrichtenVersion must be 1.1f"),
        (b":5:0", b":4:0", "Z17 the namespace must be"),
        (b'Version v="1"', b'Version v="1000"', "Z12 DocumentVersion must be a number from 1 to 999"),
        (b"ACO-1", b"A" * 36, "Z12 DocumentIdentification must be 1 to 35"),
        (b'<ProcessType v="A41"/>', b"", "Z12 ActivationDocument needs one ProcessType and has 0"),
        (b"08:59:30Z", b"08:59:30", "Z12 CreationDateTime must be a time"),
        (b'"1.500"', b'"1,5"', "Z12 Qty at Pos 41 of the series S1 must be a number"),
        *((b'"1.500"', each, "Z12 Qty at Pos 41") for each in (b'"-5"', b'"0.1234"', b'"1000000"', b'"."')),
        (b"EON------1", b"ANDERE---1", "Z16 ConnectingArea must be one of"),
        (RESOURCE.encode(), b"C" * 17, "Z12 ResourceObject may have 16"),
        (
            b"</Period>",
            b'</Period><Reason><ReasonCode v="A44"/></Reason>',
            "Z16 the ReasonCode of the series",
        ),
        (b"</Interval>", b'<Reason><ReasonCode v="A96"/></Reason></Interval>', "Z16 the ReasonCode of an"),
        (b"</Interval>", b'<Reason><ReasonCode v="A44"/></Reason>' * 3 + b"</Interval>", "Z12 Pos 1 of"),
        (b"<Period>", b"<Period><Extra/>", "Z12 Period may not hold Extra"),
        (b"<Period>", b"<Period>text", "Z12 there is text between elements"),
        (b"<Period>", b"<a>" * 20 + b"</a>" * 20 + b"<Period>", "Z12 a in line 23 lies more than 16"),
        (b'"A96"', b'"A14"', "Z16 DocumentType must be one of A96, A41, A42"),
        (b'"A96"', b'"A41"', "Z16 a response needs OrderIdentification"),
        (b'"MAW"', b'"KWH"', "Z16 MeasureUnit must be one of MAW, P1"),
        (b'Pos v="2"', b'Pos v="1"', "Z16 the series S1 must have each Pos from 1 to 96 once"),
        (b"T23:00Z", b"T22:00Z", "Z18 ActivationTimeInterval must be one day"),
        (
            b'<TimeInterval v="2027-01-04',
            b'<TimeInterval v="2027-01-03',
            "Z18 the TimeInterval of the series",
        ),
        (b'<Interval><Pos v="96"/><Qty v="0"/></Interval>', b"", "Z18 the series S1 has 95 quarter hours"),
    ],
)
def test_a_fault_has_its_code_and_cause_and_the_sender_can_still_be_told(old, new, expected):
    data = ORDER.replace(old, new)

    assert fault(read_document, data).startswith(expected)
    assert (read_heading(data).sender, read_heading(data).receiver) == (NB, EIV)


@pytest.mark.parametrize(
    ("period", "count"),
    [("2027-03-27T23:00Z/2027-03-28T22:00Z", 92), ("2027-10-30T22:00Z/2027-10-31T23:00Z", 100)],
)
def test_a_day_of_a_clock_change_has_its_own_number_of_quarter_hours(period, count):
    assert (
        len(read_document(activation(period=period, quantities=["1"] * count)).series[0].quantities) == count
    )
    assert fault(read_document, activation(period=period)).startswith("Z18")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_dtd_is_refused_and_its_entities_reach_no_heading(tmp_path, encoding):
    (local := tmp_path / "local.txt").write_text("LOCAL")
    dtd = f'<!DOCTYPE Stammdaten [<!ENTITY a "INNER"><!ENTITY b SYSTEM "{local.as_uri()}">]>'
    data = (dtd + TEXT.replace("SD-1", "X&a;&b;")).encode(encoding)

    assert fault(read_document, data) == "Z12 a DTD is not allowed"
    assert (read_heading(data).sender, read_heading(data).id) == (EIV, "X")


@pytest.mark.parametrize(
    ("unit", "given", "written"),
    [("MAW", ".5", "0.5"), ("MAW", "1.50000", "1.500"), ("P1", "30", "30.000"), ("P1", "1E+2", "100.000")],
)
def test_a_quantity_is_written_in_the_form_of_its_unit(unit, given, written):
    order = read_document(activation(quantities=[".5"] * 96))
    series = replace(order.series[0], unit=unit, quantities=[Decimal(given)] * 96)

    assert f'<Qty v="{written}"/>'.encode() in write_document(replace(order, series=[series]))


def test_an_activation_has_one_or_two_series_for_one_resource_and_no_more_than_100_percent():
    order = read_document(ORDER)
    (down,) = order.series
    up = replace(down, id="S2", direction="A01")

    assert len(read_document(write_document(replace(order, series=[down, up]))).series) == 2
    for series, expected in (
        ([], "Z12 there must be one or two"),
        ([down, up, replace(up, id="S3")], "Z12 there must be one or two"),
        ([down, replace(up, resource="C9876543210")], "Z16 all series must be for one"),
        ([replace(down, unit="P1", quantities=[Decimal("100.001")] * 96)], "Z16 Qty at Pos 1"),
        ([replace(down, quantities=[Decimal("0.0004")] * 96)], "Z12 Qty at Pos 1"),
    ):
        assert fault(write_document, replace(order, series=series)).startswith(expected)


def test_the_limits_are_stated():
    many = ORDER.replace(b"<Period>", b"<a/>" * 100_000 + b"<Period>")

    assert fault(read_document, ORDER + b" " * MAX_DOCUMENT_BYTES) == "Z12 the file exceeds 8388608 bytes"
    assert fault(read_document, many) == "Z12 the file has more than 100000 elements"


@settings(max_examples=300)
@given(st.sampled_from([ORDER, STAMMDATEN]), st.integers(0, 1300), st.integers(0, 30), st.binary(max_size=4))
def test_any_damage_gives_a_document_or_a_refusal(data, at, length, insert):
    damaged = data[:at] + insert + data[at + length :]
    try:
        document = read_document(damaged)
        assert read_document(write_document(document)) == document
        assert read_heading(damaged).id == document.id
    except InvalidMessage as error:
        assert error.findings[0].code in ("Z12", "Z16", "Z17", "Z18")  # noqa: PT017


TEXTS = st.text(st.characters(min_codepoint=32, max_codepoint=0x2FFF) | st.sampled_from("<>&\"']\n\t\r"))
ELEMENTS = st.recursive(
    st.builds(Element, st.just("Leaf"), st.dictionaries(st.sampled_from(["v", "Code"]), TEXTS), TEXTS),
    lambda inner: st.builds(Element, st.just("Group"), children=st.lists(inner, min_size=1, max_size=3)),
    max_leaves=5,
)


@given(st.sampled_from(sorted(BY_TYPE)), st.integers(1, 999), st.lists(ELEMENTS, max_size=3), TEXTS)
def test_every_type_survives_writing_and_reading_whatever_its_text(code, version, content, text):
    names = BY_TYPE[code].names
    typed = {
        "period": JANUARY_5,
        "gueltig_ab": NOW,
        "process_type": next(iter(BY_TYPE[code].process_types), None),
        "version": version,
        "order_id": "O",
        "order_version": 3,
    }
    fields = {name: value for name, value in typed.items() if name in names}
    if "order_id" in names:
        reasons = [Reason("Z05", None, 41), Reason("A95", f"[{text}]")]
        fields["series"] = [replace(read_document(ORDER).series[0], reasons=reasons)]
    document = Document(type=code, id="<ä&'>", **HEAD, **fields, content=content)
    data = write_document(document)

    assert read_document(data) == document
    assert (read_heading(data).id, read_heading(data).type) == (document.id, code)


def layout(document):
    root = etree.fromstring(write_document(document))
    return [etree.QName(each).localname for each in root], dict(root.attrib)


def test_untyped_elements_stand_where_the_heading_has_its_place_for_them():
    status = Element("status", children=[Element("value", text="A10")])
    kaskade = Document(type="Z16", id="K1", **HEAD, content=[Element("TimeSeries"), status])
    master = read_document(STAMMDATEN)
    master = replace(master, content=[*master.content, Element("OriginalDokumentID", {"v": "X"})])

    assert layout(kaskade)[0] == [
        "createdDateTime", "mRID", "revisionNumber", "status", "type", "sender_MarketParticipant.mRID",
        "sender_MarketParticipant.marketRole.type", "receiver_MarketParticipant.mRID",
        "receiver_MarketParticipant.marketRole.type", "TimeSeries",
    ]  # fmt: skip
    assert layout(master)[0][-4:] == ["Empfaengerrolle", "OriginalDokumentID", "Gueltig_ab", "SR_Objekt"]


@pytest.mark.parametrize(("code", "version"), [("A14", "1.0f"), ("B15", "1.1b")])
def test_a_schedule_has_the_attributes_that_its_root_needs(code, version):
    attributes = {"DtdVersion": "4", "DtdRelease": "1", "DtdBDEWNachrichtenVersion": version}

    assert layout(replace(COSTS, type=code))[1] == attributes


def test_a_file_may_leave_its_format_version_out():
    assert read_document(ORDER.replace(b' DtdBDEWNachrichtenVersion="1.1f"', b"")) == read_document(ORDER)


def test_the_writer_drops_nothing_silently():
    assert fault(write_document, replace(COSTS, gueltig_ab=NOW)) == "Z16 Kostenblatt has no `gueltig_ab`"
    assert "XML forbids" in fault(write_document, replace(COSTS, content=[Element("a b")]))
    assert "XML forbids" in fault(write_document, replace(COSTS, content=[Element("a", text="\0")]))


@pytest.mark.parametrize("data", [b"<", b"<a/>", b"<!DOCTYPE", ORDER[:380]])
def test_a_file_without_both_parties_has_no_heading(data):
    with pytest.raises(Refusal, match="must name its sender and receiver"):
        read_heading(data)


def test_an_xsd_judges_both_directions_and_gives_order_and_fixed_attributes(tmp_path):
    (tmp_path / "new.xsd").write_text(xsd())
    (tmp_path / "old.xsd").write_text(xsd("1.0c", "xs:string"))
    profile = Profile({"Kostenblatt": ["1.0d", "1.0c"]}, tmp_path)

    data = write_document(COSTS, profile)
    wordy = data.replace(b">7<", b">seven<")

    assert read_document(data, profile) == COSTS
    assert fault(read_document, write_document(COSTS), profile).startswith("Z12 line 2 breaks new.xsd")
    assert "'seven' is not a valid value" in fault(read_document, wordy, profile)
    assert "new.xsd" in fault(write_document, read_document(wordy), profile)
    assert read_document(wordy.replace(b"1.0d", b"1.0c"), profile).content[0].text == "seven"
    assert read_document(ORDER, profile).id == "ACO-1"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "has no .xsd file"),
        ("<xs:schema", "is no usable XSD"),
        (xsd(cost="xs:nothing"), "is no usable XSD"),
        (xsd("1.0c"), r"Kostenblatt 1.0d needs one XSD and has 0 among k.xsd \(1.0c\)"),
        (xsd().replace(">", '><xs:include schemaLocation="file:///none.xsd"/>', 1), "refers to a URL"),
    ],
    ids=["empty", "broken", "incomplete", "other-version", "url"],
)
def test_a_wrong_directory_stops_the_start(tmp_path, text, cause):
    if text:
        (tmp_path / "k.xsd").write_text(text)

    with pytest.raises(SetupError, match=cause):
        Profile(xsd_directory=tmp_path)
