"""Series and sums over HTTP, from a month that real messages have filled."""

import json
from contextlib import contextmanager
from decimal import Decimal
from threading import Event

import httpx
import pytest

from makoflow.errors import Unavailable
from makoflow.gateway import mabis
from makoflow.runtime import host, roles
from tests.api.running import bearer, installation
from tests.billing.test_commands import PROFILE_ZP, A, B, World
from tests.domains.balancing import ZP
from tests.samples import LF, NB

MONTH = "/v1/mabis/2026-12"


@contextmanager
def gateway(world, directory):
    """Alone, so the sums move only when a command of the world moves them."""
    erp = world.erp("NB")
    with (
        host.listen("127.0.0.1:0") as listener,
        roles.gateway(erp.installation, erp.cluster, directory, listener) as server,
        roles.running([server], Event()),
        httpx.Client(
            base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", headers=bearer("key")
        ) as client,
    ):
        server.keys.put("reader", "key", "default", scope="read")
        client.params = {"party": world.ids["NB"]}
        yield client


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """One version is filed. Since then its profile has changed. B has two gaps."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        world = World(tmp_path_factory.mktemp("mabis"), monkeypatch)
        world.measure(A, "2026-12-01 00:00", ["1.25"] * 2976)
        world.measure(B, "2026-12-01 00:00", ["2"] * 96)
        world.measure(B, "2026-12-03 00:00", ["2"] * 96)
        world.lines("NB", "file", "2026-12", PROFILE_ZP)
        world.erp("NB").import_profiles(
            b"beginn;H0\n01.12.2026 00:15;57\n01.12.2026 00:30;57\n", world.ids["NB"]
        )
        world.lines("NB", "show", "2026-12")
        yield world
        world.market.close()


@pytest.fixture(scope="module")
def client(world):
    with gateway(world, world.directory) as client:
        yield client


def test_a_month_is_what_the_command_shows(client, world):
    shown = json.loads(world.lines("NB", "show", "2026-12", "--json")[0])

    body = client.get(MONTH).json()

    assert {name: body[name] for name in shown} == shown
    assert [(each["name"], each["kwh"]) for each in body["series"]] == [(ZP, None), (PROFILE_ZP, "297.800")]
    assert body["progress"] == {"state": "current", "lag": 0}


def test_the_series_of_a_month_come_in_pages(client):
    first = client.get(MONTH, params={"limit": 1}).json()
    second = client.get(MONTH, params={"limit": 1, "after": first["next"]}).json()

    assert [each["name"] for each in first["series"] + second["series"]] == [ZP, PROFILE_ZP]
    assert second["next"] is None


def test_the_months_are_those_of_parties_with_values_or_versions(client, world):
    months = httpx.get(client.base_url.join("/v1/mabis"), headers=client.headers).json()["items"]

    assert {each["month"] for each in months} == {"2026-12"}
    assert {world.names[each["party"]] for each in months} == {"NB", "BIKO", "BKV"}


def test_a_series_has_its_values_now_and_as_they_were_filed(client):
    now, filed = (
        client.get(f"{MONTH}/values", params={"series": PROFILE_ZP, **more}).json()
        for more in ({}, {"version": 1})
    )

    assert (now["beginn"], now["ende"]) == ("2026-12-01T00:00:00+01:00", "2027-01-01T00:00:00+01:00")
    assert (now["kwh"][:4], filed["kwh"][:4]) == (["0.100", "0.200", "0.200", "0.100"], ["0.100"] * 4)
    assert (len(filed["kwh"]), sum(map(Decimal, filed["kwh"]))) == (2976, Decimal("297.6"))


def test_a_series_has_no_values_in_its_gaps_and_lists_its_gaps_in_pages(client):
    first = client.get(f"{MONTH}/gaps", params={"series": ZP, "limit": 1}).json()
    second = client.get(f"{MONTH}/gaps", params={"series": ZP, "limit": 1, "after": first["next"]}).json()

    values = client.get(f"{MONTH}/values", params={"series": ZP}).json()["kwh"]
    assert [each is None for each in values[95:193]] == [False, *[True] * 96, False]
    assert [(each["malo"], each["beginn"], each["ende"]) for each in first["items"] + second["items"]] == [
        (B, "2026-12-02T00:00:00+01:00", "2026-12-03T00:00:00+01:00"),
        (B, "2026-12-04T00:00:00+01:00", "2027-01-01T00:00:00+01:00"),
    ]
    assert second["next"] is None


@pytest.mark.parametrize(
    ("path", "parameters", "status", "code"),
    [
        ("/v1/mabis/2026-13", {}, 400, "parameter_invalid"),
        (MONTH, {"after": "-1"}, 400, "parameter_invalid"),
        (f"{MONTH}/values", {}, 400, "parameter_invalid"),
        (f"{MONTH}/gaps", {"series": "SLS/?/?/NB"}, 404, "series_unknown"),
        ("/v1/mabis/2899-12/values", {"series": "x"}, 404, "series_unknown"),
        (f"{MONTH}/values", {"series": PROFILE_ZP, "version": 2}, 404, "version_unknown"),
    ],
)
def test_a_bad_request_is_named(client, path, parameters, status, code):
    response = client.get(path, params=parameters)

    assert (response.status_code, response.json()["code"]) == (status, code)


def test_sums_that_are_behind_are_returned_and_say_so(client, world):
    world.measure(B, "2027-01-01 00:00", ["2"] * 96)

    body = client.get(MONTH).json()

    assert (body["progress"]["state"], body["progress"]["lag"] > 0, len(body["series"])) == (
        "behind",
        True,
        2,
    )


@pytest.mark.parametrize("hangs", [False, True])
def test_the_sums_are_returned_while_kafka_is_away(client, world, monkeypatch, hangs):
    def away(names):
        answered.wait(30 * hangs)
        raise Unavailable("kafka_unavailable", "it is away")

    answered = Event()
    monkeypatch.setattr(mabis, "_KAFKA_SECONDS", 0.05)
    monkeypatch.setattr(world.erp("NB").cluster.broker, "topics", away)

    body = client.get(MONTH).json()
    answered.set()

    assert (body["progress"], len(body["series"])) == ({"state": "unknown", "lag": None}, 2)


def test_a_tenant_gets_only_its_parties_and_hears_that_nothing_is_summed_yet(tmp_path):
    parties = [{"mp_id": NB, "roles": ["NB"]}, {"mp_id": LF, "roles": ["LF"], "tenant": "other"}]
    with installation(tmp_path, lambda url: {"party": parties}) as client:
        month, months = client.get(MONTH).json(), client.get("/v1/mabis").json()
        values = client.get(f"{MONTH}/values", params={"series": ZP})
        foreign = client.get(MONTH, params={"party": LF}).json()
        (tmp_path / "mabis.sqlite").write_bytes(b"no database" * 100)
        damaged = client.get(MONTH)

    assert (month["party"], month["series"], months["items"]) == (NB, [], [])
    assert month["progress"]["state"] == months["progress"]["state"] == "not-started"
    assert (values.status_code, values.json()["code"]) == (503, "not_ready")
    assert (foreign["code"], foreign["field"]) == ("party_unknown", "party")
    assert (damaged.status_code, damaged.json()["code"]) == (503, "database_unavailable")
