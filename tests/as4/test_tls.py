import os
import socket
import ssl
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from makoflow.as4 import pki, tls
from makoflow.as4.certificates import Certificate
from makoflow.as4.client import Failure
from makoflow.errors import SetupError
from makoflow.runtime.as4 import open_trust
from tests.as4.wire import PAYLOAD, Request, error_of, is_receipt
from tests.as4.world import DAY, NOW, URL, VALID, World, message
from tests.samples import LF, MSB, NB, OTHER_LF

HERE = Path(__file__).parent


def in_a_process(function, directory, configuration):
    """OpenSSL reads its configuration once."""
    code = f"import pathlib, {__name__} as tests; tests.{function.__name__}(pathlib.Path({str(directory)!r}))"
    environment = os.environ | {"OPENSSL_CONF": str(configuration)}
    return subprocess.run(
        [sys.executable, "-c", code], env=environment, cwd=HERE.parents[1], capture_output=True, text=True
    )


def speak(world, version, other):
    """Only that version, and only with a client that has a certificate."""
    anonymous = world.tls()
    if version == "1.3":
        anonymous.maximum_version = ssl.TLSVersion.TLSv1_3
        anonymous.set_ecdh_curve("brainpoolP256r1tls13")
    with world.station(tls=version) as station:
        assert world.send(station.url, message(), PAYLOAD, tls=version).receipt
        with pytest.raises(OSError, match=r"SSL|reset|EOF|closed|pipe"):
            station.post(*Request(world), anonymous)
        with pytest.raises(Failure):
            world.send(station.url, message(), PAYLOAD, tls=other)
    return len(station.records("inbound"))


def speak_1_3(directory):
    world, foreign = World(directory / "pki"), World(directory / "foreign")
    assert speak(world, "1.3", "1.2") == 1

    foreign.holder(LF, "tls").save(world.directory / LF / "tls", foreign.pki.ca)
    with world.station(tls="1.3") as station, pytest.raises(Failure, match="refuses our certificate"):
        world.send(station.url, message(), PAYLOAD, tls="1.3")


def test_tls_1_2_is_mutual(world):
    assert speak(world, "1.2", "1.3") == 1


@pytest.mark.skipif(ssl.OPENSSL_VERSION_INFO < (3, 2), reason="this OpenSSL has no brainpool in TLS 1.3")
def test_tls_1_3_is_mutual_once_openssl_allows_brainpool_signatures(tmp_path):
    result = in_a_process(speak_1_3, tmp_path, HERE / "tls13.cnf")

    assert result.returncode == 0, result.stderr


def test_a_version_that_openssl_cannot_serve_stops_the_start_and_names_the_cure(world, monkeypatch):
    # No OpenSSL takes this group in TLS 1.3, whatever its configuration.
    monkeypatch.setitem(tls._VERSIONS, "1.3", (ssl.TLSVersion.TLSv1_3, "brainpoolP256r1"))

    with pytest.raises(SetupError, match=r"tls_unsupported: .*OPENSSL_CONF"):
        open_trust(world.config(tls="1.3"), world.clock, None)


def test_the_name_asked_for_chooses_among_our_certificates(world):
    world.pki.enrol(MSB, "https://msb.test/as4", NOW - DAY)

    with world.station(NB, MSB) as station:
        # An address is never sent as a name.
        shown = [station.certificate(each) for each in ("MSB.test", "127.0.0.1")]

    assert [Certificate(each).mp_id for each in shown] == [MSB, NB]


def test_a_resumed_session_still_has_its_client(station, world):
    context, session = world.tls(world.holder(OTHER_LF, "tls")), None
    for _ in range(2):
        with closing(station.connect(context)) as connection:
            plain = socket.create_connection(("127.0.0.1", station.port))
            connection.sock = context.wrap_socket(plain, session=session)
            session, (content_type, body) = connection.sock.session, Request(world)
            connection.request("POST", "/as4", body, {"Content-Type": content_type})

            assert f"does not have {LF} as its OU".encode() in connection.getresponse().read()


def test_authorities_may_be_on_a_larger_curve(tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pki, "CURVE", ec.BrainpoolP384R1())
        world = World(tmp_path, ())
    for each in (LF, NB):
        world.pki.enrol(each, URL, VALID[0])

    with world.station() as station:
        assert world.send(station.url, message(), PAYLOAD).receipt


def test_behind_a_proxy_the_signature_still_decides(world):
    with world.station(tls="off") as station:
        assert is_receipt(*station.post(*Request(world)))
        assert error_of(station.post(*Request(world, signer=world.signer(OTHER_LF)))[1]) == "EBMS:0101"
