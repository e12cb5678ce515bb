"""What the real listener refuses, with which error, and that none of it is stored."""

import gzip
import socket
from base64 import b64encode
from contextlib import closing

import pytest
from lxml import etree

from makoflow.as4 import names
from makoflow.as4.certificates import Certificate
from makoflow.as4.encryption import encrypt
from makoflow.as4.mime import Part
from makoflow.as4.pki import certify, named
from makoflow.gateway import as4
from tests.as4.wire import PART, PAYLOAD, Request, error_of, find, flipped, is_receipt
from tests.as4.world import EXPIRED, FUTURE, VALID, World, der, message, signer_of
from tests.samples import LF, MSB, NB, OTHER_LF, anmeldung, interchange

LIMIT = 2**20
MESSAGING = "<eb:Messaging .*</eb:Messaging>"
LAUGHS = '<!ENTITY a0 "ha">' + "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(10))


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("pki"))
    world.foreign = World(tmp_path_factory.mktemp("foreign"))
    world.revoked = {use: world.issue(LF, use) for use in ("signing", "tls")}
    world.revoked_ca = certify(world.pki.root, named("Revoked.CA"), VALID, ["key_cert_sign", "crl_sign"])
    world.revoke(*world.revoked.values(), world.revoked_ca)
    return world


@pytest.fixture(scope="module")
def station(world):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(as4, "MAX_INTERCHANGE_BYTES", LIMIT)
        with world.station() as running:
            yield running


def refusal(station, request, tls=None):
    before = station.stored()
    status, body = station.post(*request, tls)
    assert station.stored() == before
    return status, error_of(body).removeprefix("EBMS:")


def hidden(original, forged):
    """The signed element moves to where only its id finds it."""
    return f'<x:Hidden xmlns:x="urn:x">{original}</x:Hidden>{forged}'


def forged(match, id="other"):
    return match[0].replace("@test", "@forged").replace('wsu:Id="messaging"', f'wsu:Id="{id}"')


def with_dtd(request, declarations, old="<eb:ConversationId/?>(</eb:ConversationId>)?", new="<a>&a10;</a>"):
    return request.sub("<S:Envelope", f"<!DOCTYPE a [{declarations}]><S:Envelope").sub(old, new)


def without_reference(request, uri):
    return request.sub(f'<ds:Reference URI="{uri}">.*?</ds:Reference>', "").resigned()


ENCRYPTION = "xenc:EncryptedKey", "xenc:EncryptedData"
OFF_THE_CURVE = b64encode(b"\x04" + b"\x01" * 64).decode()
CHANGES = {
    "no security header": ("0103", lambda r: r.without("wsse:Security")),
    "unsigned": ("0103", lambda r: r.without("ds:Signature")),
    "unencrypted": ("0103", lambda r: r.without(*ENCRYPTION).with_part(r.plain.data)),
    "something else encrypted": ("0103", lambda r: r.sub('CipherReference URI="cid:', r"\g<0>x")),
    "sha-1": ("0103", lambda r: r.sub("ecdsa-sha256", "ecdsa-sha1").resigned()),
    "cbc": ("0103", lambda r: r.sub("aes128-gcm", "aes128-cbc")),
    "second transform": ("0103", lambda r: r.sub("</ds:Transforms>", r"<ds:Transform/>\g<0>").resigned()),
    "altered header": ("0101", lambda r: r.sub("@test", "@tost")),
    "altered body": ("0101", lambda r: r.sub("</S:Body>", "<a/></S:Body>")),
    "altered signed info": ("0101", lambda r: r.sub("<ds:DigestValue>", r"\g<0> ")),
    "zero signature": ("0101", lambda r: r.sub("(<ds:SignatureValue>)[^<]+", rf"\1{'A' * 86}==")),
    "messaging unsigned": ("0101", lambda r: without_reference(r, "#messaging")),
    "body unsigned": ("0101", lambda r: without_reference(r, "#body")),
    "payload unsigned": ("0101", lambda r: without_reference(r, f"cid:{PART}")),
    "token is no certificate": ("0101", lambda r: r.sub('(wsu:Id="token">)[^<]+', r"\1MAIwAA==")),
    "token is an empty path": ("0101", lambda r: r.sub('(wsu:Id="token">)[^<]+', r"\1MAA=")),
    "altered ciphertext": ("0102", lambda r: r.with_part(flipped(r.part.data, 20))),
    "empty ciphertext": ("0102", lambda r: r.with_part(b"")),
    "ephemeral key off the curve": ("0102", lambda r: r.sub("(?<=PublicKey>)[^<]+", OFF_THE_CURVE)),
    "wrapped: a second messaging": ("0009", lambda r: r.sub(MESSAGING, lambda m: forged(m) + m[0])),
    "wrapped: messaging hidden": ("0009", lambda r: r.sub(MESSAGING, lambda m: hidden(m[0], forged(m)))),
    "wrapped: under the same id": (
        "0009",
        lambda r: r.sub(MESSAGING, lambda m: hidden(m[0], forged(m, "messaging"))),
    ),
    "wrapped: only a hidden messaging": ("0009", lambda r: r.sub(MESSAGING, lambda m: hidden(m[0], ""))),
    "wrapped: body hidden": (
        "0101",
        lambda r: r.sub("</S:Header>(<S:Body.*</S:Body>)", hidden(r"\1", "</S:Header><S:Body/>")),
    ),
    "wrapped: a second body": ("0009", lambda r: r.sub("</S:Envelope>", r"<S:Body/>\g<0>")),
    "wrapped: a second signature": ("0009", lambda r: r.sub("<ds:Signature>.*</ds:Signature>", r"\g<0>" * 2)),
    "wrapped: a second signed info": ("0009", lambda r: r.sub("</ds:Signature>", r"<ds:SignedInfo/>\g<0>")),
    "two user messages": ("0009", lambda r: r.sub("</eb:Messaging>", r"<eb:UserMessage/>\g<0>").resigned()),
    "dtd": ("0009", lambda r: r.sub("<S:Envelope", "<!DOCTYPE a><S:Envelope")),
    "entity bomb in text": ("0009", lambda r: with_dtd(r, LAUGHS)),
    "entity bomb in an attribute": ("0009", lambda r: with_dtd(r, LAUGHS, new='<a b="&a10;"/>')),
    "deep nesting": ("0009", lambda r: r.sub("</S:Body>", "<a>" * 5000 + "</a>" * 5000 + "</S:Body>")),
    "soap 1.1": ("0009", lambda r: r.sub(names.SOAP, "http://schemas.xmlsoap.org/soap/envelope/")),
    "no time": ("0009", lambda r: r.sub("<eb:Timestamp>", r"\g<0>x").resigned()),
    "overlong id": ("0009", lambda r: r.sub("@test", "x" * 300).resigned()),
    "party is no mp-id": ("0001", lambda r: r.sub(f">{LF}<", ">someone<").resigned()),
    "unknown header is a must": ("0002", lambda r: r.sub("</S:Header>", r'<a S:mustUnderstand="1"/>\g<0>')),
    "payload in the body": ("0002", lambda r: r.sub("</S:Body>", "<a/></S:Body>").resigned()),
    "unknown service": ("0010", lambda r: r.sub("services/MP", "services/XX").resigned()),
    "unknown agreement": ("0010", lambda r: r.sub("/agreement", "/other").resigned()),
    "unknown own party": ("0010", lambda r: r.sub(f">{NB}<", f">{MSB}<").resigned()),
    "part missing": ("0011", lambda r: r.with_part(None)),
    "part under another name": ("0011", lambda r: r.with_part(r.part.data, "other")),
}


@pytest.mark.parametrize(("code", "change"), CHANGES.values(), ids=CHANGES)
def test_a_wrong_message_gets_its_error(station, world, code, change):
    assert refusal(station, change(Request(world))) == (400, code)


def test_the_message_that_all_of_these_start_from_is_taken(station, world):
    assert is_receipt(*station.post(*Request(world)))
    assert is_receipt(*station.post(*Request(world).resigned()))


def leaf(issuer, name, usages=("digital_signature",)):
    return signer_of(certify(issuer, name, VALID, usages), issuer)


SIGNERS = {
    "expired": lambda w: signer_of(w.issue(LF, "signing", validity=EXPIRED)),
    "not yet valid": lambda w: signer_of(w.issue(LF, "signing", validity=FUTURE)),
    "revoked": lambda w: signer_of(w.revoked["signing"]),
    "of a revoked sub-ca": lambda w: leaf(w.revoked_ca, named("a.EMT.MAK", LF)),
    "foreign, under our root's name": lambda w: w.foreign.signer(),
    "foreign, with its root": lambda w: signer_of(
        w.foreign.holder(LF, "signing"), w.foreign.pki.ca, w.foreign.pki.root
    ),
    "self-signed": lambda w: signer_of(certify(None, named("a.EMT.MAK", LF), VALID, ["digital_signature"])),
    "issued by another member": lambda w: leaf(w.holder(OTHER_LF, "signing"), named("a.EMT.MAK", LF)),
    "for encryption": lambda w: signer_of(w.holder(LF, "encryption")),
    "for tls": lambda w: signer_of(w.holder(LF, "tls")),
    "of a meter gateway": lambda w: leaf(w.pki.ca, named("a.SMGW", LF)),
    "of another than eb:From": lambda w: w.signer(OTHER_LF),
}


@pytest.mark.parametrize("signer", SIGNERS.values(), ids=SIGNERS)
def test_a_signing_certificate_that_proves_nothing_fails_authentication(station, world, signer):
    assert refusal(station, Request(world, signer=signer(world))) == (400, "0101")


def test_a_tls_client_that_is_revoked_or_is_not_the_sender_fails_authentication(station, world):
    for client in (world.revoked["tls"], world.holder(OTHER_LF, "tls")):
        assert refusal(station, Request(world), world.tls(client)) == (400, "0101")


def test_a_tls_client_without_a_good_certificate_fails_the_handshake(station, world):
    before, foreign = station.stored(), world.foreign
    for tls in (
        world.tls(),
        world.tls(foreign.holder(LF, "tls"), foreign.pki.ca),
        world.tls(world.issue(LF, "tls", validity=EXPIRED)),
    ):
        with pytest.raises(OSError, match=r"SSL|reset|EOF"):
            station.post(*Request(world), tls)
    assert station.stored() == before


PAYLOADS = {
    "another unb sender": ((400, "0003"), {"payload": interchange("R1", anmeldung(), sender=OTHER_LF)}),
    "another unb receiver": ((400, "0003"), {"payload": interchange("R1", anmeldung(), receiver=MSB)}),
    "no interchange": ((400, "0011"), {"payload": b"hello"}),
    "empty": ((400, "0011"), {"payload": b""}),
    "broken xml": ((400, "0011"), {"payload": b"<?xml version='1.0'?><a"}),
    "none": ((400, "0011"), {"payload": None}),
    "on a path switch": ((400, "0011"), {"sent": message(purpose=names.REQUEST_SWITCH)}),
    "not compressed": ((400, "0303"), {"compressed": PAYLOAD}),
    "no bytes": ((400, "0303"), {"compressed": b""}),
    "cut off": ((400, "0303"), {"compressed": gzip.compress(PAYLOAD)[:-4]}),
    "bomb": ((413, "0303"), {"compressed": gzip.compress(PAYLOAD + bytes(16 * LIMIT))}),
    "bomb in several members": ((413, "0303"), {"compressed": gzip.compress(bytes(LIMIT // 4)) * 8}),
}


@pytest.mark.parametrize(("expected", "options"), PAYLOADS.values(), ids=PAYLOADS)
def test_a_wrong_payload_gets_its_error(station, world, expected, options):
    assert refusal(station, Request(world, **options)) == expected


def test_a_payload_that_a_stranger_has_replaced_and_encrypted_anew_fails_authentication(station, world):
    other = Part(PART, gzip.compress(interchange("R2", anmeldung())))
    header, part = encrypt(other, world.recipient(), "x509-ski")
    request = Request(world).sub("<xenc:EncryptedKey.*</xenc:EncryptedData>", header).with_part(part.data)

    assert refusal(station, request) == (400, "0101")


def test_a_payload_for_another_certificate_fails_decryption(station, world):
    request = Request(world, recipient=Certificate(der(world.issue(NB, "encryption"))))

    assert refusal(station, request) == (400, "0102")


def test_an_external_entity_or_dtd_is_never_fetched(station, world, tmp_path):
    (secret := tmp_path / "secret").write_text("not for partners")
    with socket.create_server(("127.0.0.1", 0)) as bait:
        url = f"http://127.0.0.1:{bait.getsockname()[1]}/"
        entities = f'<!ENTITY a10 SYSTEM "{secret.as_uri()}"><!ENTITY % b SYSTEM "{url}">%b;'
        _, body = station.post(*with_dtd(Request(world), entities, "@test", "&a10;"))
        bait.setblocking(False)
        with pytest.raises(BlockingIOError):
            bait.accept()

    assert error_of(body) == "EBMS:0009"
    assert b"not for partners" not in body


def test_broken_mime_gets_its_error(station, world):
    content_type, body = Request(world)
    boundary = body[: body.index(b"\r\n")]
    for request, code in (
        (("text/plain", body), "0007"),
        (("multipart/related", body), "0007"),
        ((b"multipart/related; boundary=\xff\xc3\xa4", body), "0007"),
        (('multipart/related; boundary="other"', body), "0007"),
        ((content_type, body[:-60]), "0007"),
        ((content_type, b""), "0007"),
        ((content_type, body.replace(b": binary", b": base64")), "0007"),
        ((content_type, body[:-4] + b"\r\n\r\nthird\r\n" + boundary + b"--"), "0011"),
    ):
        assert refusal(station, request) == (400, code)


def test_an_oversized_envelope_or_chunked_body_is_refused(station, world):
    padded = Request(world).sub("<S:Header>", "<S:Header>" + " " * 2**17)
    chunks = iter([bytes(LIMIT), bytes(LIMIT), b"x"])

    assert refusal(station, padded) == (413, "0009")
    assert refusal(station, (names.SOAP_XML, chunks)) == (413, "0004")


def test_a_body_that_is_announced_as_oversized_is_refused_before_it_is_sent(station):
    with closing(station.connect()) as connection:
        connection.request("POST", "/as4", headers={"Content-Length": str(2**40)})
        response = connection.getresponse()

        assert (response.status, error_of(response.read())) == (413, "EBMS:0004")


def test_an_error_names_the_message_and_is_signed_only_for_a_proven_sender(station, world):
    def answer(request):
        root = etree.fromstring(station.post(*request)[1])
        return find(root, "//eb:RefToMessageId/text()"), len(find(root, "//ds:Signature"))

    proven = Request(world, message(id="a@b"), b"hello")
    unproven = Request(world, message(id="a@b"), signer=world.foreign.signer())

    assert (answer(proven), answer(unproven)) == ((["a@b"], 1), (["a@b"], 0))


@pytest.mark.parametrize(("setting", "is_taken"), [("accept", True), ("refuse", False)])
def test_a_sender_outside_the_directory_is_treated_as_configured(world, setting, is_taken):
    payload, tls = interchange("R1", anmeldung(), sender=OTHER_LF), world.tls(world.holder(OTHER_LF, "tls"))
    request = Request(world, message(OTHER_LF), payload, signer=world.signer(OTHER_LF))
    with world.station(unknown_senders=setting) as station:
        if is_taken:
            assert is_receipt(*station.post(*request, tls))
        else:
            assert refusal(station, request, tls) == (400, "0010")
        assert is_receipt(*station.post(*Request(world)))


def test_a_message_to_one_own_party_cannot_carry_an_interchange_for_another(world):
    with world.station(NB, OTHER_LF) as station:
        request = Request(world, payload=interchange("R1", anmeldung(), receiver=OTHER_LF))

        assert refusal(station, request) == (400, "0003")
