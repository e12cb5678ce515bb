"""What is wrong with the configuration or the machine is named before anything starts."""

import socket
import subprocess
import sys
from contextlib import suppress
from datetime import date

import psutil
import pytest
from structlog.testing import capture_logs

from makoflow.config import load_config
from makoflow.errors import SetupError
from makoflow.formats.rules import packs
from makoflow.formats.rules.model import Edition
from makoflow.runtime import host, roles
from makoflow.runtime.children import Children
from makoflow.runtime.cluster import load_installation, require_rules
from makoflow.streams.kafka import KafkaBroker
from tests.processes import makoflow

PARTY = '[[party]]\nmp_id = "9900259000002"\nroles = ["NB"]\n'
PARTNER = '[[partner]]\nmp_id = "9900357000003"\ntransport = "rest"\nurl = "http://127.0.0.1:9000/inbox"\n'


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "makoflow.toml").write_text(PARTY + PARTNER)
    return path


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "missing required field `party`"),
        (PARTY + "[kafak]\n", "unknown field `kafak`"),
        (PARTY + 'tennant = "a"\n', "unknown field `tennant` - at `$.party[0]`"),
        (
            PARTY.replace('"9900259000002"', "9900259000002"),
            "Expected `str`, got `int` - at `$.party[0].mp_id`",
        ),
        (PARTY.replace("0002", "02"), "is not 13 digits"),
        (PARTY.replace("NB", "VNB"), "'VNB' - at `$.party[0].roles[0]`"),
        (PARTY * 2, "party 9900259000002 is listed twice"),
        (PARTY + PARTNER.replace("http://", ""), "must be http:// or https://"),
        (PARTY + PARTNER.replace("9000", "90000"), "valid port"),
        (PARTY + PARTNER.replace("rest", "as4"), "which needs [as4]"),
        (PARTY + PARTNER + 'token = "env:NOT_SET_ANYWHERE"\n', "NOT_SET_ANYWHERE is not set"),
        (PARTY + '[kafka]\nbootstrap = "k:1"\nclient.acks = 0\n', "client.acks is no TLS or SASL setting"),
        (
            PARTY + '[family.gpke]\nlieferbeginn_lapse = "ignore"\n',
            "[family.gpke]: Invalid enum value 'ignore'",
        ),
        (
            PARTY + '[kafka]\nbootstrap = "k:1"\nclient.ssl.ca.location = "ca.pem"\n',
            "need client.security.protocol",
        ),
        (PARTY + '[kafka]\nbootstrap = "k:1"\nclient.ssl.ca.pem = ""\n', "client.ssl.ca.pem is empty"),
        (PARTY + '[schemas]\nregistry_url = "https://registry.example/a "\n', "the URL has a space"),
        (PARTY + PARTNER.replace("//", "//a:b@") + 'token = "t"\n', "either a token or a user in the URL"),
        (PARTY + '[family.gpke]\nlapse = "reject"\n', "[family.gpke]: unknown field `lapse`"),
        (PARTY + "[family.gpkr]\n", "[family.gpkr]: no such family"),
        (PARTY + "roles =\n", "at line 4"),
    ],
)
def test_a_wrong_configuration_is_named(path, text, cause):
    path.write_text(text)

    with pytest.raises(SetupError) as error:
        load_installation(path)

    assert cause in error.value.text


def test_a_file_from_windows_reads_like_a_clean_one_or_names_its_encoding(path):
    text = f"# Süd\n{PARTY}[fristen]\none_off_days = [2027-01-05]\n".replace("\n", "\r\n")
    path.write_bytes(text.encode("utf-8-sig"))
    assert load_config(path).fristen.one_off_days == [date(2027, 1, 5)]

    for encoding in ("utf-16", "cp1252"):
        path.write_bytes(text.encode(encoding))
        with pytest.raises(SetupError, match="save it as UTF-8"):
            load_config(path)


def test_a_misspelt_client_property_is_named():
    with pytest.raises(SetupError, match=r"sasl\.usrname"):
        KafkaBroker("127.0.0.1:1", client={"sasl.usrname": "x"})


def refusal(path, *arguments):
    packs.installed()  # else their fetch adds a line
    result = makoflow(*arguments, "--config", path, "--data-dir", path.parent / "data")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1), result.stderr
    assert not (path.parent / "data" / "kafka").exists()
    return result.stderr


@pytest.mark.parametrize("command", [["up"], ["run", "intake"]])
def test_a_gap_in_the_rules_is_named(path, monkeypatch, command):
    kept = [entry for entry in packs.installed().entries if entry.format != "INVOIC"]
    editions = [
        Edition(guide=each.guide(), ahb="", source="xml", valid_from=each.valid_from) for each in kept
    ]
    packs.store(path.parent / "rules", editions)
    monkeypatch.setenv("MAKOFLOW_RULES_DIR", str(path.parent / "rules"))

    assert "there are no rules for INVOIC" in refusal(path, *command)


def test_only_the_first_start_announces_that_it_fetches_the_rules(tmp_path, monkeypatch, capsys):
    packs.installed()
    with capture_logs() as logs:
        require_rules()
        monkeypatch.setenv("MAKOFLOW_RULES_DIR", str(tmp_path))
        require_rules()

    assert ([each["event"] for each in logs], capsys.readouterr().err) == (["fetching_rules"], "")


def test_a_port_in_use_is_named(path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"

        assert f"cannot listen on {address}: Address already in use" in refusal(
            path, "up", "--http-addr", address
        )


def test_a_data_directory_in_use_is_named(path):
    with host.exclusive(path.parent / "data"):
        assert "another makoflow is using" in refusal(path, "up", "--http-addr", "127.0.0.1:0")


def test_a_missing_file_a_bare_port_and_a_missing_broker_are_named(path):
    assert "cannot read" in refusal(path.with_name("other.toml"), "up")
    assert "must be HOST:PORT" in refusal(path, "up", "--http-addr", ":8080")
    assert "[kafka] bootstrap is not set" in refusal(path, "run", "intake")


def test_a_key_that_no_header_can_carry_is_named(path, monkeypatch):
    monkeypatch.setenv("MAKOFLOW_API_KEY", "schlüssel")

    assert "MAKOFLOW_API_KEY must be ASCII" in refusal(path, "up")


def test_a_command_that_only_looks_creates_no_installation(path, kafka, bootstrap, prefix):
    unset_secret = PARTNER + 'token = "env:NOT_SET_ANYWHERE"\n'
    path.write_text(f'{PARTY}{unset_secret}[kafka]\nbootstrap = "{bootstrap}"\nprefix = "{prefix}"\n')

    assert "installation_missing" in refusal(path, "dead-letters", "list")
    assert kafka.topics(["config", "inbound"]) == {}


def test_workers_that_wait_for_a_kafka_that_fails_end_without_having_begun(path):
    data, before = path.parent / "data", set(psutil.Process().children())

    with suppress(SetupError), Children(path, data, None).held_back():
        workers = set(psutil.Process().children()) - before
        raise SetupError("kafka_start_failed", "")

    assert [each.is_running() for each in workers] == [False] * len(roles.WORKERS)
    assert not data.exists()


def loaded_by(module):
    code = f"import sys, {module}; print(*sys.modules)"
    return subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_a_worker_loads_no_library_of_another_role():
    assert {"sqlalchemy", "fastapi", "aiohttp", "faust"}.isdisjoint(loaded_by("makoflow.runtime.serve"))


def test_the_client_loads_no_validator():
    loaded = loaded_by("makoflow.client")

    assert "makoflow.formats.declaration" in loaded
    assert "makoflow.formats.validation.validator" not in loaded
