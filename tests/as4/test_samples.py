"""Two messages that WSS4J has signed and encrypted."""

import asyncio
import json
import re
from base64 import b64decode, b64encode
from types import SimpleNamespace

import pytest

from makoflow.as4 import mime, names
from makoflow.as4.certificates import read_certificates
from makoflow.as4.credentials import Credentials, Sources
from makoflow.as4.trust import Trust
from makoflow.errors import Refusal
from makoflow.testing import berlin
from tests.as4.wire import flipped, opened
from tests.shared import SHARED, needs_shared

pytestmark = needs_shared

SAMPLES = SHARED / "as4" / "samples"


@pytest.fixture(params=["wss4j-kdf-0000", "wss4j-kdf-empty"])
def sample(request):
    secret = bytes.fromhex(json.loads((SAMPLES / "vectors.json").read_text())[request.param]["ecdh_z_hex"])
    (recipient,) = read_certificates(SAMPLES / "recipient-enc.crt")
    keys = {recipient.ski: SimpleNamespace(agree=lambda peer: secret)}
    credentials = Credentials(Sources({}, [SAMPLES / "test-root.crt"]))
    trust = Trust(credentials, None, lambda: berlin("2027-01-04 20:00"))
    envelope, part = ((SAMPLES / f"{request.param}.{end}").read_bytes() for end in ("soap.xml", "part.bin"))

    def open_with(envelope=envelope, part=part):
        request = mime.join(envelope, mime.Part("p1@example.test", part))
        return opened(*request, keys, lambda chain: runner.run(trust.check(chain)))

    with asyncio.Runner() as runner:
        yield SimpleNamespace(envelope=envelope, part=part, open=open_with)


def test_a_sample_decrypts_and_verifies_against_its_root(sample):
    message, payload, _ = sample.open()

    assert payload == (SAMPLES / "payload.edi").read_bytes()
    assert (message.sender, message.receiver) == ("9900000000001", "9900000000002")
    assert message.purpose == names.MARKET


def test_a_flipped_bit_in_the_part_fails(sample):
    for at in range(len(sample.part)):
        with pytest.raises(Refusal, match="EBMS:0102"):
            sample.open(part=flipped(sample.part, at, 1 << at % 8))


@pytest.mark.parametrize("tag", [b"eb:Messaging", b"ds:SignedInfo"])
def test_a_flipped_bit_in_what_is_signed_fails(sample, tag):
    start, end = re.search(b"<%s.*</%s>" % (tag, tag), sample.envelope).span()
    for at in range(start, end, 3):
        with pytest.raises(Refusal):
            sample.open(flipped(sample.envelope, at))


@pytest.mark.parametrize(
    "tag", [b"SignatureValue", b"BinarySecurityToken", b"CipherValue", b"X509SKI", b"PublicKey"]
)
def test_a_flipped_bit_in_a_signature_certificate_or_key_fails(sample, tag):
    text = re.search(b":%s[^>]*>([^<]+)" % tag, sample.envelope)[1]
    value = b64decode(text)
    for at in range(1, len(value), 1 + len(value) // 100):
        with pytest.raises(Refusal):
            sample.open(sample.envelope.replace(text, b64encode(flipped(value, at))))
