"""Nothing is delivered but what the partner has signed for, and nothing is sent to anybody else."""

import re

import pytest

from makoflow.as4 import mime, names
from makoflow.as4.certificates import Certificate
from makoflow.as4.client import Failure
from makoflow.as4.faults import Code, Fault
from makoflow.as4.messages import Incoming
from makoflow.as4.signals import write_error, write_receipt
from tests.as4.stand_in import stand_in
from tests.as4.wire import PAYLOAD, resigned
from tests.as4.world import DAY, EXPIRED, NOW, World, der, message, signer_of
from tests.samples import NB, OTHER_LF

SOAP = {"Content-Type": names.SOAP_XML}


def receipt(world, *request, signer=None):
    incoming = Incoming(*request)
    return write_receipt(incoming.message.id, incoming.signature(), NOW, signer or world.signer(NB))


def exchange(world, respond):
    with stand_in(respond, world.tls(world.holder(NB, "tls"), server=True)) as partner:
        return world.send(partner.url, message(), PAYLOAD)


def failure(call, *arguments, **options):
    with pytest.raises(Failure) as raised:
        call(*arguments, **options)
    return raised.value


@pytest.mark.parametrize(
    "packing",
    [lambda data: (names.SOAP_XML, data), lambda data: mime.join(data, None)],
    ids=["bare", "multipart"],
)
def test_a_signed_receipt_is_the_proof(world, packing):
    def respond(*request):
        content_type, body = packing(receipt(world, *request))
        return 200, {"Content-Type": content_type}, body

    proof = exchange(world, respond)

    assert proof.at == NOW
    assert b"NonRepudiationInformation" in proof.receipt


PROOF = b"<ebbp:MessagePartNRInformation>.*?</ebbp:MessagePartNRInformation>"
# The pattern, its replacement, whether the partner signs the result, and our words for it.
RECEIPTS = {
    "empty": (b".*", b"", False, "0301: HTTP 200 without a receipt"),
    "a web page": (b".*", b"<html>OK</html>", False, "0301: HTTP 200 without a receipt"),
    "endless": (b"$", b" " * 2**20, False, "0301: HTTP 200 without a receipt"),
    "a dtd": (b"<S:Envelope", b"<!DOCTYPE a><S:Envelope", False, "DTD"),
    "a signal without a receipt": (b"<eb:Receipt>.*</eb:Receipt>", b"", True, "eb:Receipt is missing"),
    "unsigned": (b"<wsse:Security .*</wsse:Security>", b"", False, "0302: the message is not signed"),
    "backdated": (b"<eb:Timestamp>2", b"<eb:Timestamp>1", False, "0302: a signed element was altered"),
    "for another id": (b"@test", b"@other", True, "0302: the receipt is for another message"),
    "a digest missing": (PROOF, b"", True, "does not quote the digests"),
    "a wrong digest": (b'(URI="cid:.*?DigestValue>)....', rb"\1AAAA", True, "does not quote the digests"),
}


@pytest.mark.parametrize(("pattern", "replacement", "is_signed", "words"), RECEIPTS.values(), ids=RECEIPTS)
def test_http_200_with_a_wrong_receipt_is_no_delivery(world, pattern, replacement, is_signed, words):
    def respond(*request):
        body = re.sub(pattern, replacement, receipt(world, *request), count=1)
        return 200, SOAP, resigned(body, world.signer(NB)) if is_signed else body

    failed = failure(exchange, world, respond)

    assert failed.step == "receipt"
    assert words in failed.text


def test_a_receipt_from_the_wrong_signer_is_no_delivery(world, tmp_path):
    world.revoke(revoked := world.issue(NB, "signing"))
    for signer, words in (
        (world.signer(OTHER_LF), f"does not have {NB} as its OU"),
        (World(tmp_path / "foreign").signer(NB), "does not chain"),
        (signer_of(revoked), "is revoked"),
        (signer_of(world.holder(NB, "tls")), "is not for signing"),
    ):
        failed = failure(exchange, world, lambda *r, by=signer: (200, SOAP, receipt(world, *r, signer=by)))

        assert failed.step == "receipt"
        assert words in failed.text


@pytest.mark.parametrize("status", [200, 400, 500])
def test_the_partners_error_is_passed_on_under_any_status(world, status):
    body = write_error(None, Fault(Code.FailedDecryption, "wrong key"), NOW, None)

    failed = failure(exchange, world, lambda *_: (status, SOAP, body))

    assert (failed.step, failed.status, failed.ebms) == ("answer", status, "EBMS:0102")
    assert failed.text == "EBMS:0102 FailedDecryption wrong key"


def test_a_partner_that_hangs_up_has_not_answered(world):
    assert failure(exchange, world, lambda *_: None).step == "answer"


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_not_followed(world, status):
    with stand_in(lambda *request: (200, SOAP, receipt(world, *request))) as elsewhere:
        failed = failure(exchange, world, lambda *_: (status, {"Location": elsewhere.url}, b""))

    assert (failed.text, elsewhere.requests) == (f"HTTP {status}", [])


def test_a_server_with_the_wrong_certificate_is_sent_nothing(world, tmp_path):
    foreign = World(tmp_path / "foreign")
    world.revoke(revoked := world.issue(NB, "tls"))
    for chain, words in (
        ([foreign.holder(NB, "tls"), foreign.pki.ca], "is not trusted"),
        ([world.issue(NB, "tls", validity=EXPIRED)], "expired"),
        ([revoked], "is revoked"),
        ([world.issue(NB, "tls", url="https://other.test/as4")], "does not name 127.0.0.1"),
    ):
        with stand_in(lambda *_: None, world.tls(*chain, server=True)) as partner:
            failed = failure(world.send, partner.url, message(), PAYLOAD)

        assert (failed.step, partner.requests) == ("tls", [])
        assert words in failed.text


def test_the_newest_encryption_certificate_that_can_be_trusted_is_used(station, world):
    world.revoke(revoked := world.issue(NB, "encryption", validity=(NOW - DAY, NOW + DAY)))
    holders = revoked, world.issue(NB, "encryption", validity=EXPIRED), world.holder(OTHER_LF, "encryption")
    useless = [Certificate(der(each)) for each in holders]

    assert failure(world.send, station.url, message(), PAYLOAD, certificates=useless).step == "certificate"
    assert world.send(station.url, message(), PAYLOAD, certificates=[*useless, world.recipient()]).receipt
