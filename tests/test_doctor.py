import json
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from makoflow.as4.pki import Pki
from makoflow.formats.rules import packs
from makoflow.processors.directory import Contact
from makoflow.processors.partners import Partners
from makoflow.runtime.cluster import load_installation, prepare
from makoflow.runtime.doctor import certificates, examine, services
from makoflow.runtime.doctor.kafka import security, takeover
from makoflow.streams.broker import Record
from makoflow.streams.embedded.node import free_ports
from makoflow.testing import berlin
from tests.command import makoflow
from tests.processes import as4_tables
from tests.samples import LF, NB, OTHER_LF

PARTY = f'[[party]]\nmp_id = "{NB}"\nroles = ["NB"]\n'
URL = "https://127.0.0.1:8443/as4"
SINCE, DAY = datetime.now(UTC) - timedelta(days=1), timedelta(days=1)


@pytest.fixture
def path(tmp_path):
    packs.installed()
    (path := tmp_path / "makoflow.toml").write_text(PARTY)
    return path


@pytest.fixture
def pki(path):
    pki = Pki(path.parent / "pki", SINCE)
    for mp_id in (NB, LF):
        pki.enrol(mp_id, URL, SINCE)
    path.write_text(as4_tables(pki.directory, 8443, {NB: "NB"}, {LF: URL}))
    return pki


def doctor(path, *options):
    return makoflow("doctor", "--config", path, "--data-dir", path.parent / "data", *options)


def by_check(findings):
    return {each.check: f"{each.status}: {each.text}" for each in findings}


def test_a_fresh_machine_passes_and_is_left_as_it_was(path):
    code, out, _ = doctor(path)

    assert (code, [line.partition(":")[0].split(maxsplit=1) for line in out.splitlines()][:2]) == (
        0,
        [["ok", "configuration"], ["skipped", "kafka"]],
    )
    assert list(path.parent.iterdir()) == [path]


def test_it_goes_on_after_each_failure_and_fetches_no_rules(path, monkeypatch):
    path.write_text(PARTY + '[schemas]\nregistry_url = "https://user:hush/more@127.0.0.1"\n')
    (path.parent / "data").touch()
    monkeypatch.setenv("MAKOFLOW_RULES_DIR", str(path.parent / "rules"))

    code, out, err = doctor(path, "--json")

    failed = {
        each["check"]: each["text"]
        for each in map(json.loads, out.splitlines())
        if each["status"] == "failed"
    }
    assert (code, list(failed)) == (1, ["configuration", "rules", "data directory"])
    assert "run `makoflow rules import`" in failed["rules"]
    assert "hush" not in out + err
    assert not (path.parent / "rules").exists()


def test_servers_that_are_down_are_named_without_their_passwords_despite_a_partners_fault(path):
    (port,) = free_ports(1)
    path.write_text(
        f'{PARTY}[[partner]]\nmp_id = "{LF}"\ntoken = "env:NOT_SET_ANYWHERE"\n'
        f'[schemas]\nregistry_url = "http://user:hush@127.0.0.1:{port}"\n'
        f'[database]\nurl = "postgresql://user:hush@127.0.0.1:{port}/db"\n'
    )

    code, out, err = doctor(path)

    assert code == 1
    for start in ("configuration: config_invalid", "registry: registry_unavailable", "database: database_un"):
        assert f"FAILED   {start}" in out
    assert "hush" not in out + err


def test_an_unknown_role_is_refused(path):
    code, out, err = doctor(path, "--role", "intaek")

    assert (code, out, "intaek is none of" in err) == (2, "", True)


def test_postgresql_is_asked_for_its_clock(path, postgres_url):
    path.write_text(f'{PARTY}[database]\nurl = "{postgres_url}"\n')
    config = load_installation(path).config

    assert services.database(config, lambda: datetime.now(UTC))[0] == "ok"
    status, text = services.database(config, lambda: datetime.now(UTC) + timedelta(seconds=60))
    assert (status, "check NTP" in text) == ("warning", True)


@pytest.mark.parametrize(
    ("now", "start"),
    [
        ("2027-01-04", "ok: the rule pack FV2610 lasts another 87 days"),
        ("2027-03-10", "warning: there is no pack yet for the change on 2027-04-01"),
        ("2027-04-02", "warning: formats changed on 2027-04-01"),
    ],
)
def test_the_next_format_change_is_named(monkeypatch, now, start):
    known = [each for each in packs.installed().entries if str(each.valid_from) <= "2026-10-01"]
    monkeypatch.setattr(packs, "load", lambda _: packs.Rulebook(known))

    assert by_check(services.rules(berlin(f"{now} 10:00")))["format change"].startswith(start)


def test_a_gap_in_the_rules_fails(monkeypatch):
    known = [each for each in packs.installed().entries if each.format != "INVOIC"]
    monkeypatch.setattr(packs, "load", lambda _: packs.Rulebook(known))

    (finding,) = services.rules(berlin("2027-01-04 10:00"))

    assert (finding.status, "no rules for INVOIC" in finding.text) == ("failed", True)


def test_certificates_are_followed_to_their_end(path, pki):
    def after(days):
        found = by_check(certificates.examine(load_installation(path), lambda: SINCE + days * DAY))
        return [found[each].partition(":")[0] for each in ("own certificates", "partners' certificates")]

    assert [after(days) for days in (1, 350, 366)] == [["ok"] * 2, ["warning"] * 2, ["failed"] * 2]
    pki.enrol(NB, URL, SINCE + 340 * DAY)
    assert after(350) == ["ok", "warning"]


def test_a_revoked_certificate_a_stale_crl_and_a_wrong_key_are_named(path, pki):
    installation = load_installation(path)
    (theirs, *_) = installation.directory.entry(NB, LF, SINCE).certificates
    (pki.directory / "ca.crl").write_bytes(pki.ca.crl(SINCE, [theirs.x509.serial_number], lasts=DAY))

    def after(days):
        return by_check(certificates.examine(installation, lambda: SINCE + days * DAY))

    found = after(2)
    assert found["own certificates"].startswith("ok")
    assert found["partners' certificates"].startswith(f"failed: {LF}: the certificate")
    assert "is revoked" in found["partners' certificates"]
    assert "replace its file" in found["CRLs"]
    assert "there is no current CRL" in after(5)["own certificates"]
    (pki.directory / NB / "signing.key").write_bytes((pki.directory / LF / "signing.key").read_bytes())
    assert "signing.key is not the key of signing.crt" in after(2)["certificates"]


@pytest.mark.parametrize(("interval", "status"), [("10000", "warning"), ("1000", "ok"), (None, "skipped")])
def test_a_broker_that_is_slow_to_end_a_dead_workers_transaction_is_named(interval, status):
    settings = {"transaction.abort.timed.out.transaction.cleanup.interval.ms": interval}

    assert takeover(SimpleNamespace(setting=settings.get))[0] == status


def test_a_cluster_is_only_looked_at(path, pki, kafka, bootstrap, prefix):
    path.write_text(
        f'{path.read_text()}[kafka]\nbootstrap = "{bootstrap}"\nprefix = "{prefix}"\npartitions = 1\n'
    )

    def found():
        return by_check(examine(path, path.parent / "data", ["outbox", "kpis"]))

    assert found()["topics"].startswith(f"warning: no installation has the prefix '{prefix}'")
    assert kafka.topics(["config", "inbound", "schemas"]) == {}

    installation = load_installation(path)
    Partners(installation, prepare(installation, kafka), "default").change(OTHER_LF, Contact(transport="as4"))
    in_a_minute = int(datetime.now(UTC).timestamp() + 60) * 1000
    kafka.append(Record("commands", b"", b"from a worker whose clock is ahead"), in_a_minute).result()
    ends = kafka.end_offsets(written := [("config", 0), ("schemas", 0)])
    now = found()

    assert [now[each][:3] for each in ("kafka", "rights of outbox", "schemas")] == ["ok:"] * 3
    assert now["topics"].startswith("warning: the topics of the KPIs do not exist")
    assert now["clock"].startswith("failed: a worker's or a broker's is")
    assert now["partners' certificates"].startswith(f"failed: {OTHER_LF}: it has no valid")
    assert (kafka.end_offsets(written), kafka.topics(["kpi-totals"])) == (ends, {})

    path.write_text(path.read_text().replace("partitions = 1", "partitions = 2"))
    assert found()["topics"].startswith("failed: topics_invalid")


@pytest.mark.parametrize(
    ("settings", "start"),
    [
        ('bootstrap = "127.0.0.1:9092"', "ok"),
        ('bootstrap = "127.0.0.1:9092,kafka.example:9092"', "warning: PLAINTEXT lets the network read"),
        ('bootstrap = "k:1"\nclient.security.protocol = "SSL"', "ok: SSL"),
        (
            'bootstrap = "k:1"\nclient.security.protocol = "SSL"\n'
            "client.enable.ssl.certificate.verification = false",
            "warning: the broker's identity is not verified",
        ),
    ],
)
def test_a_connection_that_is_not_protected_is_named(path, settings, start):
    """The check connects to nothing."""
    path.write_text(f"{PARTY}[kafka]\n{settings}\n")

    assert ": ".join(security(load_installation(path).config.kafka)).startswith(start)
