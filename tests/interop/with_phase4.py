"""`makoflow up` as a Netzbetreiber, and phase4 as its Lieferant. `make interop` runs this file.

The peer has no TLS, so that is left to other tests.
"""

import json
from contextlib import ExitStack
from pathlib import Path
from random import Random

import pytest

from makoflow.as4 import names
from makoflow.processors.deliveries import Sealed, queue_key
from makoflow.processors.records import EVIDENCE, OUTBOX
from makoflow.runtime.cluster import connect, load_installation
from makoflow.streams.broker import Record, read_topic
from makoflow.streams.embedded.node import free_ports
from tests.formats import profiles
from tests.interop import phase4
from tests.interop.relay import altered, losing_the_answer, relayed, twice
from tests.processes import Site, as4_tables, makoflow
from tests.samples import LF, NB, OTHER_LF, anmeldungen, interchange, summary
from tests.waiting import eventually


class Link:
    def __init__(self, directory, stack):
        self._file, pki, (port,) = directory / "payload", directory / "pki", free_ports(1)
        makoflow("pki", pki, *(f"{each}=https://localhost/as4" for each in (NB, LF))).check_returncode()
        self.peer = phase4.Phase4(pki, LF, NB)
        url, _ = stack.enter_context(self.peer.serving(directory / "inbox"))
        self.outward = stack.enter_context(relayed(url))
        self.inward = stack.enter_context(relayed(f"http://127.0.0.1:{port}/as4"))
        tables = as4_tables(pki, port, {NB: "NB"}, {LF: self.outward.url}, tls="off")
        self.site = stack.enter_context(Site(directory, {}, parties=tables))
        self.site.up()
        self.cluster = stack.enter_context(connect(load_installation(self.site.config), self.site.data))

    def from_phase4(self, kind, payload=None):
        if payload is None:
            return self.peer.send(self.inward.url, kind)
        self._file.write_bytes(payload)
        return self.peer.send(self.inward.url, kind, self._file)

    def at_phase4(self, wanted):
        """The messages with such a payload."""
        received = list(self.peer.received)
        return [each for each in received if each["file"] and wanted(Path(each["file"]).read_bytes())]

    def aperaks(self, number):
        return self.at_phase4(lambda data: b"+APERAK:" in data and summary(data) == ("312", number))

    def switches_at_phase4(self, purpose):
        return [each for each in list(self.peer.received) if (each["service"], each["action"]) == purpose]

    def evidence(self, message_id):
        resolve, decode = self.cluster.blobs.resolve, self.cluster.codec.decode
        kept = (decode(resolve(each).value) for each in read_topic(self.cluster.broker, EVIDENCE))
        return [each for each in kept if each.message_id == message_id]

    def deliveries(self, number):
        """How often the Anmeldung's process has recorded one."""
        processes = [each for each in self.site.switches() if each["id"].endswith(f".{number}")]
        return sum(entry["event"] == "delivered" for each in processes for entry in self.site.timeline(each))

    def cli(self, *command):
        result = self.site.cli(*command)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout


@pytest.fixture(scope="module")
def link(tmp_path_factory):
    if problem := phase4.missing_tools():
        pytest.exit(problem, returncode=1)
    phase4.build()
    with ExitStack() as stack:
        yield Link(tmp_path_factory.mktemp("interop"), stack)


def anmeldung(number, sender=LF):
    return interchange(f"R{number}", anmeldungen(number), sender)


def assert_receipted(verdict):
    assert (verdict["result"], verdict["errors"], verdict["receipt_signed"]) == ("SUCCESS", [], True)


@pytest.mark.parametrize(
    ("form", "mark"), [("token-reference", b"#X509SubjectKeyIdentifier"), ("x509-ski", b"X509SKI>")]
)
def test_an_anmeldung_gets_our_receipt_and_our_aperak_gets_phase4s(link, form, mark):
    link.cli("partner", "set", LF, "--key-reference", form)
    number = form.partition("-")[0]
    verdict = link.from_phase4("message", data := anmeldung(number))
    assert_receipted(verdict)
    assert [each.data for each in link.evidence(verdict["message_id"])] == [data]

    (aperak,) = eventually(lambda: link.aperaks(number))
    assert (aperak["from"], aperak["to"], aperak["service"], aperak["action"]) == (NB, LF, *names.MARKET)
    assert aperak["properties"]["BDEWDocumentType"] == "APERAK"
    assert eventually(lambda: link.deliveries(number)) == 1
    request, answer = link.outward.exchanges[-1]
    assert mark in request
    (evidence,) = link.evidence(aperak["message_id"])
    assert (evidence.data, evidence.receipt) == (Path(aperak["file"]).read_bytes(), answer.content)


def test_phase4_answers_our_test_service(link):
    assert link.cli("partner", "ping", LF).splitlines()[-1].split() == ["ok", "the", "signed", "receipt"]
    assert eventually(lambda: link.at_phase4(lambda data: data == b"test"))[-1]["service"] == names.TEST[0]


def test_we_answer_phase4s_test_service_and_keep_nothing(link):
    assert_receipted(verdict := link.from_phase4("test"))
    assert link.evidence(verdict["message_id"]) == []


def test_we_confirm_phase4s_path_switch(link):
    assert_receipted(link.from_phase4("request-switch"))
    (confirmation,) = eventually(lambda: link.switches_at_phase4(names.CONFIRM_SWITCH))
    eventually(lambda: link.evidence(confirmation["message_id"]))


def test_phase4_takes_our_path_switch_and_its_confirmation_moves_us_to_as4(link):
    def transport():
        return json.loads(link.cli("partner", "list", LF, "--json"))["routes"][0]["transport"]

    link.cli("partner", "switch", LF)
    (request,) = eventually(lambda: link.switches_at_phase4(names.REQUEST_SWITCH))
    eventually(lambda: link.evidence(request["message_id"]))
    # Only now, because a switch goes to the certificate's URL, which is https and not the peer's.
    link.cli("partner", "set", LF, "--transport", "rest")
    try:
        assert transport() == "rest"
        assert_receipted(link.from_phase4("confirm-switch"))
        assert transport() == "as4"
    finally:
        link.cli("partner", "set", LF, "--transport", "as4")


def test_phase4s_duplicate_gets_a_receipt_and_no_second_aperak(link):
    link.inward.mishaps.append(twice)
    assert_receipted(link.from_phase4("message", anmeldung("twice")))
    assert [answer.status_code for _, answer in link.inward.exchanges[-2:]] == [200, 200]
    # It has the same key, so its refusal comes after anything that the duplicate could have caused.
    assert_receipted(link.from_phase4("message", interchange("Rtwice", anmeldungen("other"))))
    eventually(lambda: link.at_phase4(lambda data: b"UCI+Rtwice+" in data))
    assert eventually(lambda: link.deliveries("twice")) == 1
    assert len(link.aperaks("twice")) == 1


def test_our_duplicate_is_refused_so_the_same_interchange_goes_under_a_new_id(link):
    link.outward.mishaps.append(losing_the_answer)
    assert_receipted(link.from_phase4("message", anmeldung("lost")))
    assert eventually(lambda: link.deliveries("lost")) == 1
    assert b'errorCode="EBMS:0004"' in link.outward.exchanges[-2][1].content
    first, second = link.aperaks("lost")
    assert Path(first["file"]).read_bytes() == Path(second["file"]).read_bytes()
    assert [len(link.evidence(each["message_id"])) for each in (first, second)] == [0, 1]


def test_phase4_understands_our_errors(link):
    foreign = link.from_phase4("message", anmeldung("foreign", OTHER_LF))
    link.inward.mishaps.append(altered)
    damaged = link.from_phase4("message", anmeldung("damaged"))
    for verdict, code in (foreign, "EBMS:0003"), (damaged, "EBMS:0102"):
        assert (verdict["result"], verdict["errors"]) == ("AS4_ERROR_MESSAGE_RECEIVED", [code])
        assert link.evidence(verdict["message_id"]) == []


def test_we_understand_phase4s_error(link):
    link.outward.mishaps.append(altered)
    result = link.site.cli("partner", "ping", LF)
    assert result.returncode == 1
    assert "FAILED  the partner's answer: EBMS:0102" in result.stdout


def test_several_megabytes_pass_both_ways(link):
    chance = Random(1)
    months = ([f"{chance.random() * 40:.3f}" for _ in range(2976)] for _ in range(40))
    messages = [profiles.profile(profiles.register(each), reference=f"M{n}") for n, each in enumerate(months)]
    data = profiles.interchange(*messages, reference="LARGE")
    assert len(data) > 8e6

    assert_receipted(verdict := link.from_phase4("message", data))
    assert [each.data == data for each in link.evidence(verdict["message_id"])] == [True]

    # The peer reads no EDIFACT, so the same bytes will do.
    cluster = link.cluster
    sealed = Sealed(members=[], reference="LARGE", at=cluster.clock(), data=data, type="MSCONS")
    record = Record(OUTBOX, queue_key(NB, LF), cluster.codec.encode(sealed))
    cluster.broker.append(cluster.blobs.spill(record)).result()
    (arrived,) = eventually(lambda: link.at_phase4(lambda payload: payload == data))
    eventually(lambda: link.evidence(arrived["message_id"]))
