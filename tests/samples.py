"""Parties and messages for the tests. The wire bytes are written out, independent of our writer."""

import re
from datetime import date
from zlib import crc32

import makotest

from makoflow.domains.gpke.answers import Confirm
from makoflow.domains.gpke.messages import Anmeldung, Anschrift, Kunde, Messlokation, Msb
from makoflow.formats.identifiers import check_digit

LF, NB, OTHER_LF, MSB = "9900357000003", "9900259000002", "9900111000009", "9900123000005"
GAS_LF, GAS_NB = "9800044300007", "9800505300009"
MALO, MELO = "41373559241", "DE00056266802AO6G56M11SN51G21M24S"

ANMELDUNG = Anmeldung(
    malo=MALO,
    beginn=date(2027, 2, 1),
    bilanzkreis="11XBEISPIEL-BK-Q",
    haushaltskunde=True,
    kunde=Kunde(name="Muster"),
    anschrift=Anschrift(name="Muster", strasse="Hauptstraße 1", plz="10115", ort="Berlin"),
)
CONFIRM = Confirm(messlokationen=[Messlokation(melo=MELO, msb=Msb(mp_id=MSB), gmsb=MSB)])


def interchange(reference, body, sender=LF, receiver=NB, kind="UTILMD:D:11A:UN:S2.2", bgm="E01", head=""):
    message = (
        f"UNH+1+{kind}'BGM+{bgm}+D{reference}'DTM+137:202701040900?+00:303'{head}"
        f"NAD+MS+{sender}::{_issuer(sender)[1]}'NAD+MR+{receiver}::{_issuer(receiver)[1]}'{body}"
    )
    return _enveloped(reference, message, sender, receiver)


def _issuer(mp_id):
    return ("502", "332") if mp_id.startswith("98") else ("500", "293")


def _parties(sender, receiver):
    return f"{sender}:{_issuer(sender)[0]}+{receiver}:{_issuer(receiver)[0]}"


def _enveloped(reference, message, sender, receiver):
    segments = message.count("'") - message.count("?'") + 1
    unb = f"UNB+UNOC:3+{_parties(sender, receiver)}+270104:0900+{reference}'"
    return f"{unb}{message}UNT+{segments}+1'UNZ+1+{reference}'".encode("latin-1")


def anmeldung(number="V1", malo=MALO, name="Muster", pid=55001):
    return (
        f"IDE+24+{number}'DTM+92:202701312300?+00:303'STS+7++E03+ZW4'LOC+Z16+{malo}'RFF+Z13:{pid}'"
        "SEQ+Z79+1'PIA+5+9991000002082:Z11'CCI+Z66'CAV+ZV4:::11XBEISPIEL-BK-Q'SEQ+ZH0+1'CCI+Z65+++Z01'"
        "SEQ+Z01'CCI+++Z15'SEQ+Z75'CCI+Z61++ZG1'"
        f"NAD+Z09+++{name}:::::Z01'NAD+Z04+++{name}:::::Z01+Hauptstraße 1+Berlin++10115+DE'"
    )


def anmeldungen(*numbers):
    """Each for a MaLo of its own, so that none has to wait for another's answer."""
    bases = (f"5{crc32(number.encode()) % 10**9:09}" for number in numbers)
    return "".join(map(anmeldung, numbers, (base + check_digit(base) for base in bases), strict=False))


def bestaetigung(reference, request, number="A1", malo=MALO):
    body = (
        f"IDE+24+{number}'DTM+92:202701312300?+00:303'STS+7++E03+ZW6'STS+E01++A51:E_0623'"
        f"LOC+Z16+{malo}'RFF+Z13:55002'RFF+TN:{request}'RFF+Z60:1'"
    )
    return interchange(reference, body, NB, LF)


def contrl(reference, quoted, sender, receiver, verdict):
    message = f"UNH+1+CONTRL:D:3:UN:2.0b'UCI+{quoted}+{_parties(receiver, sender)}+{verdict}'"
    return _enveloped(reference, message, sender, receiver)


def positive_aperak(reference, number, sender, receiver):
    head = f"RFF+ACE:X'DTM+171:202701040900?+00:303'RFF+AGO:{number}'RFF+TN:{number}'"
    return interchange(reference, "", sender, receiver, "APERAK:D:07B:UN:2.2", "312", head)


def negative_aperak(reference, number, sender, receiver, vorgang=None):
    body = f"ERC+Z10'FTX+ABO+++{MALO}'RFF+ACW:1'RFF+AGO:{number}'RFF+TN:{vorgang or number}'"
    head = "RFF+ACE:X'DTM+171:202701040900?+00:303'"
    return interchange(reference, body, sender, receiver, "APERAK:D:07B:UN:2.2", "313", head)


def summary(data):
    """What a partner sees in an interchange of ours, such as `("313 Z33", "A1")` or `("55002", "V1")`."""
    text = data.decode("latin-1")
    if uci := re.search(r"'UCI\+([^+]+)\+[^+]+\+[^+]+\+(\d)", text):
        error = re.search(r"\+4\+(\d+)\+UN|'UCS\+\d+\+(\d+)|'UCD\+(\d+)", text)
        return " ".join(["CONTRL", uci[2], *filter(None, error.groups() if error else ())]), uci[1]
    kind = re.search(r"RFF\+Z13:(\d+)", text.partition("FTX")[0] if "APERAK" in text else text)
    kind = kind[1] if kind else " ".join(re.findall(r"'(?:BGM|ERC)\+(\w+)", text))
    number = re.search(r"RFF\+TN:((?:\?.|[^'])+)", text) or re.search(r"IDE\+24\+([^']+)", text)
    return kind, number and number[1]


# makotest ignores the conditions on these three elements, which UCS and UCD take the place of, and admits
# no second component where an element repeats, as in FTX+Z02.
_MAKOTEST_FAULTS = re.compile("-(UCM-0085|UCM-0013|UCS-0085)-MISSING|-FTX-4440-NOT-PERMITTED")


def makotest_errors(data):
    errors = makotest.validate_edifact(data, "2027-01-04").errors
    has_cause = b"'UCS+" in data or b"'FTX+Z02" in data
    return [
        each.message for each in errors if not (has_cause and _MAKOTEST_FAULTS.search(each.rule_id or ""))
    ]


def seen(market, receiver):
    return [summary(data) for data in market.inbox[receiver]]


def events(participant, process):
    return [entry.event for entry in participant.timeline(process)]


def switches(participant):
    """Without the processes that follow from them."""
    return [each for each in participant.processes() if each.workflow.startswith("lieferbeginn-")]


def delivered(inbox):
    """What a partner has after its duplicate check, which fails if a reference came with two contents."""
    by_reference = {}
    for data in list(inbox.received):
        reference = re.search(rb"UNZ\+1\+(\w+)'", data)[1]
        assert by_reference.setdefault(reference, data) == data
    return sorted(summary(each) for data in by_reference.values() for each in _unbundled(data))


def _unbundled(data):
    head, *vorgaenge = data.split(b"'IDE+24+")
    return [head + b"'IDE+24+" + each for each in vorgaenge] or [data]
