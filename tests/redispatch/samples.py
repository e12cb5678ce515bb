"""Redispatch files, written out by hand so that they owe nothing to the writer."""

from makoflow.formats.redispatch import Acknowledgement, is_xml, read_document

NB, DP, EIV, LF = "9900259000002", "9979425000005", "9903003000003", "9900357000003"
RESOURCE, OTHER_RESOURCE = "C1234567890", "C9876543210"
DAY = "2027-01-04T23:00Z/2027-01-05T23:00Z"
PERIOD = {"start": "2027-01-05T00:00:00+01:00", "end": "2027-01-06T00:00:00+01:00"}
CALLED = ["0"] * 40 + ["1.500"] * 8 + ["0"] * 48


def activation(
    id="ACO-1",
    version=1,
    *,
    type="A96",
    sender=(NB, "A18"),
    receiver=(EIV, "A27"),
    period=DAY,
    quantities=CALLED,
    order=None,
    resource=RESOURCE,
    created="2027-01-04T08:59:30Z",
):
    intervals = "".join(
        f'      <Interval><Pos v="{n}"/><Qty v="{each}"/></Interval>\n'
        for n, each in enumerate(quantities, 1)
    )
    quoted = order and '<OrderIdentification v="{}"/><OrderIdentificationVersion v="{}"/>'.format(*order)
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<ActivationDocument xmlns="urn:entsoe.eu:wgedi:errp:activationdocument:5:0" DtdBDEWNachrichtenVersion="1.1f">
  <DocumentIdentification v="{id}"/>
  <DocumentVersion v="{version}"/>
  <DocumentType v="{type}"/>
  <ProcessType v="A41"/>
  <SenderIdentification v="{sender[0]}" codingScheme="NDE"/>
  <SenderRole v="{sender[1]}"/>
  <ReceiverIdentification v="{receiver[0]}" codingScheme="NDE"/>
  <ReceiverRole v="{receiver[1]}"/>
  <CreationDateTime v="{created}"/>
  <ActivationTimeInterval v="{period}"/>{quoted or ""}
  <ActivationTimeSeries>
    <AllocationIdentification v="S1"/>
    <ResourceProvider v="{EIV}" codingScheme="NDE"/>
    <BusinessType v="A46"/>
    <AcquiringArea v="10YCB-GERMANY--8" codingScheme="A01"/>
    <ConnectingArea v="10YDE-EON------1" codingScheme="A01"/>
    <MeasureUnit v="MAW"/>
    <Direction v="A02"/>
    <Status v="A10"/>
    <ResourceObject v="{resource}" codingScheme="NDE"/>
    <Period>
      <TimeInterval v="{period}"/>
      <Resolution v="PT15M"/>
{intervals}    </Period>
  </ActivationTimeSeries>
</ActivationDocument>
""".encode()


def response(order, version=1, id="ACR-1", **options):
    parties = {"sender": (EIV, "A27"), "receiver": (NB, "A18")}
    return activation(id, type="A41", order=(order, version), **parties | options)


def stammdaten(gueltig_ab, id="SD-1", *, type="Z02", sender=(EIV, "A27"), receiver=(DP, "A39")):
    return f"""<Stammdaten xmlns="urn:kwep_stammdaten:1:0" DtdBDEWNachrichtenVersion="1.4b">
  <DocumentIdentification>{id}</DocumentIdentification>
  <DocumentType>{type}</DocumentType>
  <Erstellungszeitpunkt>2027-01-04T08:59:30Z</Erstellungszeitpunkt>
  <Sender Codierung="NDE" Code="{sender[0]}"/>
  <Senderrolle>{sender[1]}</Senderrolle>
  <Empfaenger Codierung="NDE" Code="{receiver[0]}"/>
  <Empfaengerrolle>{receiver[1]}</Empfaengerrolle>
  <Gueltig_ab>{gueltig_ab}</Gueltig_ab>
  <SR_Objekt Codierung="NDE" Code="{RESOURCE}"><Klarname>Mühle &amp; Söhne</Klarname></SR_Objekt>
</Stammdaten>""".encode()


def acknowledgement(id, version=1, codes=("A01",), *, own="ACK-1", type="A96", sender=EIV, receiver=NB):
    reasons = "".join(f'<Reason><ReasonCode v="{code}"/></Reason>' for code in codes)
    return f"""<AcknowledgementDocument DtdVersion="5" DtdRelease="1" DtdBDEWNachrichtenVersion="1.0g">
  <DocumentIdentification v="{own}"/><DocumentDateTime v="2027-01-04T09:00:10Z"/>
  <SenderIdentification v="{sender}" codingScheme="NDE"/><SenderRole v="A27"/>
  <ReceiverIdentification v="{receiver}" codingScheme="NDE"/><ReceiverRole v="A18"/>
  <ReceivingDocumentIdentification v="{id}"/><ReceivingDocumentVersion v="{version}"/>
  <ReceivingDocumentType v="{type}"/>{reasons}
</AcknowledgementDocument>""".encode()


def order(quantities=CALLED, resource=RESOURCE, **more):
    """The ERP's body."""
    series = {
        "id": "S1",
        "resource": resource,
        "business_type": "A46",
        "connecting_area": "10YDE-EON------1",
        "direction": "A02",
        "quantities": quantities,
    }
    return {"period": PERIOD, "series": [series], **more}


def documents(inbox):
    found = [read_document(each) for each in inbox if is_xml(each)]
    return [each for each in found if not isinstance(each, Acknowledgement)]


def acknowledgements(inbox):
    return [read_document(each) for each in inbox if b"<AcknowledgementDocument" in each[:100]]


def codes(inbox):
    return [" ".join(reason.code for reason in each.reasons) for each in acknowledgements(inbox)]


def xsd(version="1.0d", cost="xs:decimal"):
    """A Kostenblatt of our own, whose period stands before its parties."""
    names = (
        "DocumentIdentification DocumentVersion DocumentType ProcessType TimePeriodCovered "
        "SenderIdentification SenderRole ReceiverIdentification ReceiverRole DocumentDateTime"
    )
    return f"""<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema">
  <xs:element name="Kostenblatt"><xs:complexType>
    <xs:sequence>
      {"".join(f'<xs:element name="{name}"/>' for name in names.split())}
      <xs:element name="CostTimeSeries" type="{cost}"/>
    </xs:sequence>
    <xs:attribute name="DtdVersion" use="required" fixed="4"/>
    <xs:attribute name="DtdBDEWNachrichtenVersion" fixed="{version}"/>
  </xs:complexType></xs:element>
</xs:schema>"""
