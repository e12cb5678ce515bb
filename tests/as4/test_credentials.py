"""Our own files: as people save them, while they are replaced, and with the keys elsewhere."""

import logging
import re
from base64 import b64decode, b64encode

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from structlog.testing import capture_logs

from makoflow.as4 import soap
from makoflow.as4.certificates import USES, Certificate, from_file
from makoflow.as4.client import Failure
from makoflow.as4.keys import ECDSA
from makoflow.as4.signature import Signature
from makoflow.errors import SetupError
from makoflow.runtime.as4 import open_trust
from tests.as4.wire import PAYLOAD, Request, error_of, is_receipt
from tests.as4.world import DAY, NOW, URL, World, der, message, pem
from tests.samples import LF, MSB, NB

PASSWORD = "correct horse"
MODULE = f"{__name__}:Module"
SAVED = {
    "der": lambda data: b64decode(re.search(b"-\n([^-]+)", data)[1]),
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "utf-16": lambda data: data.decode().encode("utf-16"),
    "text before": lambda data: "Bag Attributes\n  subject=Müller - Netz\n".encode("cp1252") + data,
    "no last line end": lambda data: data.strip(),
    "issuer first": lambda data: b"".join(re.findall(b"(?s)-----BEGIN.*?-----END.*?\n", data)[::-1]),
}


class Module:
    """Stands in for a hardware module. A `.key` file holds only a label."""

    keys = None

    def __init__(self, path, password):
        self._label = path.read_text()
        if password != PASSWORD:
            raise RuntimeError(f"the PIN {password} is wrong")

    def _key(self):
        if self._label not in self.keys:
            raise RuntimeError(f"no session with the PIN {PASSWORD}")
        return self.keys[self._label]

    def sign(self, data):
        return self._key().sign(data, ECDSA)

    def agree(self, peer):
        return self._key().exchange(ec.ECDH(), peer)


@pytest.fixture
def module(world, monkeypatch):
    monkeypatch.setattr(Module, "keys", {use: world.holder(NB, use).key for use in ("signing", "encryption")})
    for use in Module.keys:
        (world.directory / NB / f"{use}.key").write_text(use)
    return Module.keys


def protect(world):
    for use in USES:
        key = world.holder(NB, use).key
        cipher = serialization.BestAvailableEncryption(PASSWORD.encode())
        data = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, cipher)
        (world.directory / NB / f"{use}.key").write_bytes(data)


def signer_in(envelope):
    return Signature(soap.Envelope(envelope)).chain[0]


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_certificates_and_lists_work_as_people_save_them(world, saved):
    for path in world.directory.rglob("*.cr[tl]"):
        path.write_bytes(saved(path.read_bytes()))

    with world.station() as station:
        proof = world.send(station.url, message(), PAYLOAD)

    assert Signature(soap.Envelope(proof.receipt)).chain[1:] == (der(world.pki.ca),)


def test_a_key_in_a_certificates_file_is_passed_over(world):
    data = (world.directory / NB / "tls.key").read_bytes() + pem(holder := world.holder(NB, "tls"))

    assert [each.der for each in from_file(data)] == [der(holder)]


def test_successors_take_over_while_we_serve_and_the_old_key_still_decrypts(station, world, at_once):
    assert station.certificate() == der(world.holder(NB, "tls"))

    world.pki.enrol(NB, URL, NOW - DAY)

    assert station.certificate() == der(world.holder(NB, "tls-2"))
    for stem in ("encryption", "encryption-2"):
        _, receipt = station.post(*Request(world, recipient=Certificate(der(world.holder(NB, stem)))))
        assert signer_in(receipt) == der(world.holder(NB, "signing-2"))
    assert len(station.records("inbound")) == 2


def test_a_successor_waits_for_its_first_day(station, world, at_once):
    trust = world.trust(LF)
    world.pki.enrol(LF, URL, NOW + DAY)

    proof = world.send(station.url, message(), PAYLOAD, trust=trust)

    assert signer_in(proof.envelope) == der(world.holder(LF, "signing"))
    assert trust.credentials.keyring.identities[LF].current("tls", NOW + 2 * DAY).der == der(
        world.holder(LF, "tls-2")
    )


def test_a_root_comes_and_goes_while_we_serve(station, world, at_once, tmp_path):
    new = World(tmp_path / "new")
    request, tls = Request(world, signer=new.signer()), world.tls(new.holder(LF, "tls"), new.pki.ca)
    before = world.trusted[0].read_bytes()
    assert error_of(station.post(*request)[1]) == "EBMS:0101"

    world.trusted[0].write_bytes(before + pem(new.pki.root))
    world.crls[0].write_bytes(b"".join(each.read_bytes() for each in (world.crls[0], *new.crls)))
    assert is_receipt(*station.post(*request, tls))
    assert is_receipt(*station.post(*Request(world)))

    world.trusted[0].write_bytes(before)
    assert error_of(station.post(*request)[1]) == "EBMS:0101"


def test_a_half_copied_file_leaves_the_previous_ones_in_force(world, at_once):
    trust = world.trust(LF)
    files = [*world.trusted, *world.crls, *(world.directory / LF).iterdir()]
    with world.station() as station:
        for path in files:
            whole, before = path.read_bytes(), trust.credentials.keyring
            path.write_bytes(whole[:-60])
            with capture_logs() as lines:
                assert trust.credentials.keyring is before
                assert world.send(station.url, message(), PAYLOAD, trust=trust).receipt
            assert path.name in lines[0]["cause"]
            path.write_bytes(whole)
            assert trust.credentials.keyring is not before


def test_a_tls_file_that_is_half_copied_before_its_first_use_does_no_harm(world, at_once):
    world.pki.enrol(MSB, "https://msb.test/as4", NOW - 40 * DAY)
    with world.station(NB, MSB) as station:
        expected = der(world.holder(MSB, "tls"))
        (world.directory / MSB / "tls.key").write_bytes(b"-----BEGIN")

        assert station.certificate("msb.test") == expected


FAULTS = {
    "no certificate": ("signing.crt", None, "has no signing.crt"),
    "no key": ("signing.key", None, "cannot load .*signing.key: No such file"),
    "no tls key": ("tls.key", None, "tls.key must be the key of tls.crt"),
    "another signing key": ("signing.key", f"{LF}/signing.key", "is not the key of signing.crt"),
    "another encryption key": ("encryption.key", f"{NB}/tls.key", "is not the key of encryption.crt"),
    "another tls key": ("tls.key", f"{LF}/tls.key", "tls.key must be the key of tls.crt"),
    "another's certificate": ("tls.crt", f"{LF}/tls.crt", f"does not have {NB} as its OU"),
    "uses mixed up": ("encryption.crt", f"{NB}/signing.crt", "is not for encryption"),
    "a key as certificate": ("signing.crt", f"{NB}/signing.key", "holds no certificate"),
    "a certificate as key": ("signing.key", f"{NB}/signing.crt", "is no private key"),
    "no root": ("../root.crt", "ca.crt", "names no root"),
}


@pytest.mark.parametrize(("name", "source", "words"), FAULTS.values(), ids=FAULTS)
def test_a_wrong_file_stops_the_start_and_is_named(world, name, source, words):
    (path := world.directory / NB / name).unlink()
    if source:
        path.write_bytes((world.directory / source).read_bytes())

    with pytest.raises(SetupError, match=words):
        world.trust(NB)


def test_keys_under_a_password_need_that_password(world):
    protect(world)

    for password, words in ((None, "is encrypted, but no"), ("other", "has another password")):
        with pytest.raises(SetupError, match=words):
            world.trust(NB, password=password)
    with world.station(key_password=PASSWORD) as station:
        assert is_receipt(*station.post(*Request(world)))


def test_a_module_signs_and_decrypts_and_its_failure_stores_nothing(world, module):
    with world.station(key_loader=MODULE, key_password=PASSWORD) as station, capture_logs() as lines:
        assert world.send(station.url, message(), PAYLOAD).receipt
        before = station.stored()
        for use in ("signing", "encryption"):
            del module[use]
            with pytest.raises(Failure, match=r"EBMS:0004 .*send it again"):
                world.send(station.url, message(), PAYLOAD)

    assert station.stored() == before
    assert {each["cause"] for each in lines if each["event"] == "as4_failed"} == {"RuntimeError"}
    assert PASSWORD not in str(lines)


@pytest.mark.parametrize(
    ("loader", "words"),
    [
        (MODULE, "cannot load .*signing.key: RuntimeError$"),
        (f"{__name__}:PASSWORD", "cannot load .*signing.key: TypeError$"),
        (f"{__name__}:missing", "must be module:function"),
        ("no such thing", "must be module:function"),
    ],
)
def test_a_loader_that_fails_stops_the_start_without_its_words(world, module, loader, words):
    with pytest.raises(SetupError, match=words):
        open_trust(world.config(key_loader=loader, key_password="wrong"), world.clock, None)


def test_key_material_reaches_no_log_topic_or_partner(world, at_once, caplog):
    caplog.set_level(logging.DEBUG)
    secrets = [PASSWORD.encode(), b"PRIVATE KEY"]
    for use in USES:
        number = world.holder(NB, use).key.private_numbers().private_value
        secrets += number.to_bytes(32), b"%x" % number, b"%d" % number, b64encode(number.to_bytes(32))
    protect(world)
    secrets += [
        line for path in world.directory.glob(f"{NB}/*.key") for line in path.read_bytes().split()[3:5]
    ]
    certificate = world.directory / NB / "signing.crt"

    with capture_logs() as lines, world.station(key_password=PASSWORD) as station:
        good, bad = Request(world), Request(world).with_part(b"x" * 40)
        answers = [station.post(*good), station.post(*bad)]
        certificate.write_bytes(certificate.with_suffix(".key").read_bytes())
        answers.append(station.post(*good))

    assert {"as4_refused", "certificates_not_reloaded"} <= {each["event"] for each in lines}
    records = station.records(*{name for name, _ in station.broker.logs})
    seen = [f"{lines}{caplog.text}{records}".encode(), *(body for _, body in answers)]
    seen += [each.value or b"" for each in records]
    assert [each for each in secrets if each in b"".join(seen)] == []
