"""`makoflow pki` and `makoflow partner ping`."""

import re
import socket
import stat

import pytest

from makoflow.as4.certificates import read_certificates
from makoflow.clock import system_clock
from makoflow.runtime import host
from makoflow.runtime.as4 import open_trust
from makoflow.runtime.cluster import load_installation
from tests.as4.stand_in import stand_in
from tests.as4.world import EXPIRED, World, pem
from tests.command import makoflow
from tests.samples import LF, NB

HOLDERS = f"{NB}=https://nb.test:8443/as4", f"{LF}=https://lf.test/as4"


def contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_the_printed_configuration_loads(tmp_path):
    code, out, _ = makoflow("pki", tmp_path / 'Prüf "PKI"', *HOLDERS)
    hints = re.findall("^#   (.*)", out, re.MULTILINE)
    party = f'[[party]]\nmp_id = "{NB}"\nroles = ["NB"]\n{hints[0]}\n'
    (config := tmp_path / "makoflow.toml").write_text(
        f'{out}{party}[[partner]]\nmp_id = "{LF}"\n{hints[4]}\n{hints[5]}'
    )

    installation = load_installation(config)

    assert code == 0
    assert installation.directory.entry(NB, LF, system_clock()).url == "https://lf.test/as4"
    assert list(open_trust(installation.config, system_clock, None).credentials.keyring.identities) == [NB]
    assert {stat.S_IMODE(each.stat().st_mode) for each in tmp_path.rglob("*.key")} == {0o600}


def test_a_second_run_adds_successors_and_changes_nothing(tmp_path):
    makoflow("pki", tmp_path, *HOLDERS)
    before = contents(tmp_path)

    _, out, _ = makoflow("pki", tmp_path, HOLDERS[0])

    after = contents(tmp_path)
    assert before.items() <= after.items()
    assert {each.stem for each in after.keys() - before.keys()} == {"signing-2", "encryption-2", "tls-2"}
    assert read_certificates(tmp_path / "ca.crt")[0].issued(read_certificates(tmp_path / NB / "tls-2.crt")[0])
    assert "encryption.crt" in out
    assert "encryption-2.crt" in out


@pytest.mark.parametrize(("name", "expected"), [("root.crt", 2), ("ca.crl", 2), (f"{NB}/tls.key", 0)])
def test_somebody_elses_file_is_never_overwritten(tmp_path, name, expected):
    (tmp_path / NB).mkdir()
    (tmp_path / name).write_text("real")

    code, *_ = makoflow("pki", tmp_path, *HOLDERS)

    assert (code, (tmp_path / name).read_text()) == (expected, "real")


@pytest.mark.parametrize(
    "holders",
    [
        [],
        [NB],
        ["1=https://a.test"],
        [HOLDERS[0]] * 2,
        *([f"{NB}={url}"] for url in ("http://a.test", "https://", "https://ä.test")),
    ],
    ids=str,
)
def test_bad_arguments_create_nothing(tmp_path, holders):
    code, out, _ = makoflow("pki", tmp_path / "pki", *holders)

    assert (code, out, list(tmp_path.iterdir())) == (2, "", [])


def test_a_file_in_place_of_the_directory_is_named(tmp_path):
    (file := tmp_path / "file").touch()

    code, _, err = makoflow("pki", file, *HOLDERS)

    assert code == 2
    assert err.startswith(f"directory_unusable: cannot make a PKI in {file}")


@pytest.fixture
def ping(world, tmp_path, monkeypatch):
    """As the supplier. It gives the exit code, how many steps were fine, and the last line."""
    monkeypatch.setattr(host, "configure_logging", lambda level: None)

    def run(url):
        (config := tmp_path / "makoflow.toml").write_text(
            f"[as4]\ntrust = {list(map(str, world.trusted))}\ncrls = {list(map(str, world.crls))}\n"
            f"[[party]]\nmp_id = '{LF}'\nroles = ['LF']\nas4 = '{world.directory / LF}'\n"
            f"[[partner]]\nmp_id = '{NB}'\ntransport = 'as4'\nurl = '{url}'\n"
            f"certificates = ['{world.directory / NB / 'encryption.crt'}']\n"
        )
        code, out, _ = makoflow("partner", "ping", NB, "--config", config, "--data-dir", tmp_path / "data")
        return code, out.count("\nok "), out.splitlines()[-1]

    return run


def assert_failed(result, fine, words):
    assert result[:2] == (1, fine)
    assert re.match(f"FAILED  {words}", result[2]), result[2]


def test_a_ping_passes_all_steps_and_delivers_nothing(ping, station):
    assert ping(station.url) == (0, 6, "ok      the signed receipt")
    assert station.stored() == []


def test_a_ping_names_our_own_expired_certificate(ping, station, world):
    world.issue(LF, "signing", validity=EXPIRED).save(world.directory / LF / "signing")

    assert_failed(ping(station.url), 0, "our own certificates: .* no valid signing certificate")


def test_a_ping_names_the_partners_revoked_certificate(ping, station, world):
    world.revoke(world.holder(NB, "encryption"))

    assert_failed(ping(station.url), 1, "the partner's encryption certificate: .* is revoked")


def test_a_ping_names_a_refused_connection(ping):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        result = ping(f"https://127.0.0.1:{closed.getsockname()[1]}/")

    assert_failed(result, 2, "the connection: cannot connect: Connection refused")


def test_a_ping_names_the_handshake_if_the_partner_refuses_our_certificate(ping, station, world, tmp_path):
    foreign = World(tmp_path / "foreign")
    foreign.holder(LF, "tls").save(world.directory / LF / "tls", foreign.pki.ca)

    assert_failed(ping(station.url), 3, "the TLS handshake")


def test_a_ping_names_the_handshake_if_the_server_speaks_no_tls(ping, world):
    with world.station(tls="off") as station:
        assert_failed(ping(station.url.replace("http", "https")), 3, "the TLS handshake")


def test_a_ping_names_the_partners_error(ping, station, world):
    (world.directory / NB / "encryption.crt").write_bytes(pem(world.issue(NB, "encryption")))

    assert_failed(ping(station.url), 4, "the partner's answer: EBMS:0102")


def test_a_ping_names_a_missing_receipt(ping, world):
    with stand_in(lambda *_: (200, {}, b""), world.tls(world.holder(NB, "tls"), server=True)) as partner:
        assert_failed(ping(partner.url), 5, "the signed receipt: EBMS:0301")
