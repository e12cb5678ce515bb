"""What we pack can be opened, and so can each form that the profile leaves to a partner."""

import gzip
import re
from base64 import b64decode, b64encode
from concurrent.futures import ThreadPoolExecutor
from email import message_from_bytes

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from makoflow.as4 import mime, names, soap
from makoflow.as4.faults import Code, Fault
from makoflow.as4.keys import CURVE
from makoflow.as4.messages import inflate, pack
from makoflow.as4.signals import Signal, write_error
from tests.as4.wire import PART, PAYLOAD, Request, find, opened
from tests.as4.world import NOW, World, der, message
from tests.samples import LF, NB

ANY_TEXT = st.text(st.characters() | st.sampled_from("<>&\"']\0\ud800"), min_size=1)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    return World(tmp_path_factory.mktemp("pki"))


@pytest.fixture(scope="module")
def keys(world):
    return world.trust(NB).credentials.keyring.identities[NB].decryption


@pytest.fixture(scope="module")
def packer(world):
    signer, recipient = world.signer(), world.recipient()
    return lambda sent, payload, *more: pack(sent, payload, signer, recipient, *more)


@given(payload=st.binary(max_size=3000), reference=st.sampled_from(["x509-ski", "token-reference"]))
def test_any_payload_arrives_with_either_recipient_form(packer, keys, payload, reference):
    packed = packer(sent := message(), payload, reference)

    assert opened(packed.content_type, packed.body, keys)[:2] == (sent, payload)
    assert (b"X509SKI" in packed.envelope) == (reference == "x509-ski")


@given(text=ANY_TEXT)
def test_any_property_stays_one_text(packer, keys, text):
    packed = packer(message(properties={"BDEWDocumentNo": text}), PAYLOAD)
    (element,) = find(etree.fromstring(packed.envelope), "//eb:Property[@name='BDEWDocumentNo']")

    assert (len(element), element.text) == (0, "".join(each if each.isprintable() else " " for each in text))
    assert opened(packed.content_type, packed.body, keys)[1] == PAYLOAD


@given(text=ANY_TEXT, code=st.sampled_from(Code), is_signed=st.booleans())
def test_an_error_with_any_words_can_be_read(world, text, code, is_signed):
    body = write_error("<\"a'&]]>@b", Fault(code, text), NOW, world.signer() if is_signed else None)

    assert Signal(names.SOAP_XML, body).error()[0] == code
    assert find(etree.fromstring(body), "//@refToMessageInError") == ["<\"a'&]]>@b"]


def test_a_resend_has_the_same_id_gzip_bytes_and_digests_under_a_new_key(packer, keys):
    sent = message()
    first, second = packer(sent, PAYLOAD), packer(sent, PAYLOAD)

    assert (first.compressed, first.digests) == (second.compressed, second.digests)
    assert first.compressed[4:8] == bytes(4), "gzip's time"
    assert gzip.decompress(first.compressed) == PAYLOAD
    assert opened(second.content_type, second.body, keys)[0].id == sent.id
    assert len({re.search(b"PublicKey>([^<]+)", each.envelope)[1] for each in (first, second)}) == 2


def test_the_standard_library_finds_both_parts(packer):
    packed = packer(message(), PAYLOAD)
    parsed = message_from_bytes(f"Content-Type: {packed.content_type}\r\n\r\n".encode() + packed.body)
    envelope, part = parsed.get_payload()

    assert envelope.get_payload(decode=True) == packed.envelope
    assert part["Content-ID"] == f"<{PART}>"
    assert len(part.get_payload(decode=True)) == 12 + len(packed.compressed) + 16


def der_encoded(request, world):
    point = b64decode(re.search(b"PublicKey>([^<]+)", request.envelope)[1])
    key = ec.EllipticCurvePublicKey.from_encoded_point(CURVE, point)
    text = b64encode(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).decode()
    element = f'<DEREncodedKeyValue xmlns="{names.DS11}">{text}</DEREncodedKeyValue>'
    return request.sub("<ds:KeyValue>.*</ds:KeyValue>", element)


def one_certificate(request, world):
    token = b64encode(der(world.holder(LF, "signing"))).decode()
    return request.sub('X509PKIPathv1" wsu:Id="token">[^<]+', f'X509v3" wsu:Id="token">{token}')


def envelope_last(request, world):
    start = b"\r\n--b\r\nContent-ID: "
    body = b"%s<%s>\r\n\r\n%s" % (start, PART.encode(), request.part.data)
    body += b"%s<soap>\r\n\r\n%s\r\n--b--" % (start, request.envelope)
    return 'Multipart/Related; boundary=b; start="<soap>"', body


FORMS = {
    "DEREncodedKeyValue": der_encoded,
    "X509v3": one_certificate,
    "envelope last": envelope_last,
    "wrapped base64": lambda r, _: r.sub('wsu:Id="token">.{64}', "\\g<0>&#13;\n"),
    "comment in a text": lambda r, _: r.sub("@test", "<!-- not signed -->@test"),
    "escaped cid": lambda r, _: r.sub('href="cid:payload@', 'href="cid:payload%40').resigned(),
    "indented": lambda r, _: r.sub("<eb:PartyInfo>", "\n  <eb:PartyInfo>\n").resigned(),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_another_form_means_the_same(world, keys, form):
    request = Request(world)

    assert opened(*form(request, world), keys)[:2] == (request.message, PAYLOAD)


def test_the_default_namespace_can_be_listed_as_inclusive():
    def canonical():
        root = soap.parse(b'<e xmlns="urn:e" xmlns:p="urn:p"><p:a><c/></p:a></e>')
        return soap.canonical(root[0], ["#default"])

    # Each thread's parser starts without any names.
    with ThreadPoolExecutor() as pool:
        assert pool.submit(canonical).result() == b'<p:a xmlns="urn:e" xmlns:p="urn:p"><c></c></p:a>'


@given(data=st.binary() | st.sampled_from([b"\r\n", b"\r\n--", b"\r\n\r\n--\r\n"]))
def test_a_part_keeps_its_bytes(data):
    envelope, part = mime.split(*mime.join(b"<a/>", mime.Part("p", data)))

    assert (bytes(envelope), part.id, bytes(part.data)) == (b"<a/>", "p", data)


def test_the_limit_counts_all_members_of_a_gzip_file():
    compressed = gzip.compress(b"abc") + gzip.compress(b"de")

    assert (inflate(compressed, 5), inflate(compressed, 4)) == (b"abcde", None)
