"""`[database] url`, and a server that is down."""

import json
import signal
import traceback

import pytest
from sqlalchemy import make_url
from structlog.testing import capture_logs

from makoflow.errors import SetupError
from makoflow.projections import checkpoints
from makoflow.projections.checkpoints import Checkpoints, standings
from makoflow.projections.database import open_database
from makoflow.runtime.cluster import connect, load_installation
from tests import postgres
from tests.api.running import installation
from tests.command import makoflow
from tests.processes import Site
from tests.read_model.rig import Counting
from tests.samples import LF, NB, anmeldungen, interchange
from tests.waiting import eventually


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://makoflow:hush@{address}/postgres", "authentication failed"),
        ("postgres://makoflow@{address}/postgres?password=hush", "authentication failed"),
        ("postgresql://makoflow:{password}@{address}/nothing", '"nothing" does not exist'),
        ("postgresql://makoflow:{password}@{address}/postgres?colour=red", "colour"),
        ("postgresql://makoflow:a@hush@{address}/postgres", "URL is invalid"),
        ("postgresql://127.0.0.1:hush/postgres", "URL is invalid"),
        ("mysql://makoflow:hush@{address}/postgres", "URL is invalid"),
    ],
)
def test_a_wrong_url_is_refused_without_its_password(postgres_server, url, cause):
    address = f"127.0.0.1:{make_url(postgres_server.url).port}"

    with pytest.raises(SetupError, match=cause) as refused:
        open_database(url.format(address=address, password=postgres.PASSWORD))

    shown = "".join(traceback.format_exception(refused.value))
    assert ("hush" in shown, postgres.PASSWORD in shown) == (False, False)


def test_a_database_that_cannot_hold_every_character_is_refused(postgres_server):
    options = "ENCODING LATIN1 LOCALE 'C' TEMPLATE template0"
    postgres.execute(postgres_server.url, f"CREATE DATABASE latin {options}")

    with pytest.raises(SetupError, match="create it with UTF8"):
        open_database(postgres_server.url.removesuffix("postgres") + "latin")


def test_a_worker_that_freezes_in_a_batch_loses_its_partition(postgres_url, monkeypatch):
    monkeypatch.setattr(checkpoints, "FROZEN_SECONDS", 0.2)
    engine = open_database(postgres_url)
    points, frozen = Checkpoints(Counting(), engine, "topic", 1), engine.connect()
    assert points.move(frozen, 0, 0, 5)

    with engine.begin() as connection:
        assert points.move(connection, 0, 0, 7)

    assert points.read() == {0: 7}
    frozen.invalidate()


def test_while_it_is_down_queries_give_503_the_rest_goes_on_and_all_recovers(postgres_server, tmp_path):
    def tables(_):
        return {"party": [{"mp_id": NB, "roles": ["NB"]}], "database": {"url": url}}

    def deliver(number):
        return client.post("/v1/interchanges", content=interchange(number, anmeldungen(number))).status_code

    def listed():
        return [each["reference"] for each in client.get("/v1/processes").json().get("items", [])]

    def refusals():
        paths = ("processes", "events", "locations/1", f"partners/{LF}")
        return {
            (each.status_code, each.json()["code"]) for each in (client.get(f"/v1/{path}") for path in paths)
        }

    with postgres.schema(postgres_server.url) as url, capture_logs() as logs:
        postgres_server.stop()
        with installation(tmp_path, tables) as client:
            assert (deliver("V1"), refusals()) == (202, {(503, "database_unavailable")})
            postgres_server.start()
            eventually(lambda: listed() == ["V1"])

            postgres_server.stop(signal.SIGQUIT)
            assert (deliver("V2"), refusals()) == (202, {(503, "database_unavailable")})
            assert postgres.PASSWORD not in client.get("/v1/processes").text
            postgres_server.start()
            eventually(lambda: listed() == ["V1", "V2"])

            schema = make_url(url).query["options"].partition("=")[2]
            postgres.execute(url, f"DROP SCHEMA {schema} CASCADE; CREATE SCHEMA {schema}")
            eventually(lambda: listed() == ["V1", "V2"])

    assert "database_unavailable" in str(logs)
    assert postgres.PASSWORD not in str(logs)
    assert list(tmp_path.glob("*.sqlite")) == []


def test_the_commands_use_the_configured_url_unless_they_are_given_one(
    postgres_url, tmp_path, bootstrap, prefix
):
    with Site(tmp_path, {}, bootstrap=bootstrap, prefix=prefix) as site:
        site.config.write_text(site.config.read_text() + f'[database]\nurl = "{postgres_url}"\n')
        options = "--config", site.config, "--data-dir", site.data
        with connect(load_installation(site.config), site.data):
            pass

        for command in ("mabis show 2026-12", "projections rebuild read-model", "projections list"):
            assert makoflow(*command.split(), *options)[0] == 0
        code, out, _ = makoflow("projections", "list", "--json", "--database", "nonsense", *options)

    assert standings(open_database(postgres_url)).keys() == {"mabis", "read-model"}
    assert list(tmp_path.rglob("*.sqlite")) == []
    assert code == 1
    assert any("URL is invalid" in str(json.loads(line)["failures"]) for line in out.splitlines())
