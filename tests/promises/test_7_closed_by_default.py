import re
import socket
from contextlib import closing

import psutil
import pytest

from makoflow.cli.options import HTTP_ADDR
from makoflow.errors import MakoflowError
from makoflow.streams.embedded.password import login
from makoflow.streams.kafka import KafkaBroker
from tests.partner import Inbox
from tests.processes import Site, is_alive
from tests.samples import LF, MALO, NB, OTHER_LF, anmeldung, interchange
from tests.waiting import eventually

OTHER_NB = "9900222000005"
PARTIES = f"""
[[party]]
mp_id = "{NB}"
roles = ["NB"]
tenant = "north"

[[party]]
mp_id = "{OTHER_NB}"
roles = ["NB"]
tenant = "south"
"""


def bearer(secret):
    return {"Authorization": f"Bearer {secret.strip()}"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """`up` with nothing but parties and a partner: no key is given, and Kafka is its own.

    Its directory exists already and has an umlaut, and its locale is not installed.
    """
    with (
        Inbox() as inbox,
        Site(tmp_path_factory.mktemp("up"), {LF: inbox.url}, parties=PARTIES, key="") as site,
    ):
        site.data = site.directory / "Daten Süd"
        site.data.mkdir(0o755)
        site.environment["LC_TIME"] = "xx_XX.UTF-8"
        site.up()
        site.client.headers.update(bearer(re.search(r"once: (\S+)", site.log.read_text())[1]))
        site.post(
            interchange("R1", anmeldung("V1", name="Geheim") + anmeldung("V2", "41373559240", "Geheim"))
        )
        site.post(interchange("LONG", anmeldung("V9", name="Geheim" * 20)))
        eventually(lambda: site.processes() and len(inbox.received) == 3)
        yield site


@pytest.mark.parametrize("has_login", [False, True])
def test_the_embedded_kafka_lets_in_nobody_without_its_password(site, has_login):
    directory = site.data / "kafka"
    address = (directory / "bootstrap").read_text()
    client = login(directory) | {"sasl.password": "guessed"} if has_login else {}

    with closing(KafkaBroker(address, "", login(directory))) as broker:
        assert broker.size() == 1
    with (
        closing(KafkaBroker(address, "", client)) as broker,
        pytest.raises(MakoflowError, match="kafka_login_failed" if has_login else "kafka_unavailable"),
    ):
        broker.size(10 if has_login else 1)


def test_everything_listens_on_loopback_alone_and_the_data_is_private(site):
    up = psutil.Process(site.process.pid)
    sockets = [each for process in (up, *site.children()) for each in process.net_connections()]

    assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    assert HTTP_ADDR.startswith("127.0.0.1:")
    assert [
        path.name for path in site.data.iterdir() if path.stat().st_mode & 0o077 and path.stat().st_size
    ] == []


@pytest.mark.parametrize("authorization", ["", "Bearer", "Bearer wrong", "Basic Zmlyc3Q="])
def test_no_route_of_the_api_is_anonymous(site, authorization):
    paths = site.client.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths if path.startswith("/v1") for method in paths[path]]

    statuses = [
        site.client.request(*route, headers={"Authorization": authorization}).status_code for route in routes
    ]

    assert statuses == [401] * max(len(routes), 6)


def test_a_key_sees_only_its_tenant_until_it_is_revoked(site):
    south, (process,) = (
        bearer(site.cli("keys", "create", "south", "--tenant", "south").stdout),
        site.processes(),
    )
    eventually(lambda: site.client.get("/v1/processes", headers=south).is_success)

    assert site.client.get("/v1/processes", headers=south).json() == {"items": [], "next": None}
    assert site.client.get(f"/v1/processes/{process['id']}", headers=south).status_code == 404
    call = site.client.post(
        f"/v1/workflows/lieferbeginn-nb/{process['id']}/reject", json={"code": "A02"}, headers=south
    )
    upload = site.client.post("/v1/interchanges", content=interchange("R2", anmeldung("V3")), headers=south)
    assert (call.json()["code"], upload.json()["code"]) == ("process_unknown", "receiver_unknown")
    assert "south south write -" in site.cli("keys", "list").stdout
    site.cli("keys", "revoke", "south")
    eventually(lambda: site.client.get("/v1/processes", headers=south).status_code == 401)


def test_a_partners_key_only_delivers_that_partners_interchanges(site):
    key = bearer(site.cli("keys", "create", "lf", "--tenant", "south", "--partner", LF).stdout)

    def upload(sender):
        data = interchange("R3", anmeldung("V4"), sender, OTHER_NB)
        return site.client.post("/v1/interchanges", content=data, headers=key).status_code

    eventually(lambda: upload(LF) == 202)
    assert (upload(OTHER_LF), site.client.get("/v1/processes", headers=key).status_code) == (403, 403)


def test_logs_and_metrics_hold_no_customer_data_and_kafka_no_key(site):
    site.processes(location=MALO)
    text = site.log.read_text() + site.client.get("/metrics").text
    secret = site.client.headers["Authorization"].split()[1].encode()

    assert "dead_letter" in text
    assert 'makoflow_stored_total{kind="interchange"}' in text
    assert [word for word in ("Geheim", "Hauptstra", MALO) if word in text] == []
    assert secret not in b"".join(path.read_bytes() for path in site.data.glob("kafka/data/config-0/*.log"))


def test_a_cluster_that_does_not_answer_is_an_error_and_nothing_stands_in_for_it(tmp_path):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        with Site(tmp_path, {}, bootstrap=f"127.0.0.1:{not_listening.getsockname()[1]}") as site:
            assert site.start("up").wait() == 1

    assert "cannot reach Kafka at 127.0.0.1" in site.log.read_text()
    assert [path.name for path in site.data.iterdir() if path.name != "lock"] == []


def test_no_child_outlives_a_killed_up(site):
    children = eventually(lambda: len(found := site.children()) == 7 and found)

    site.process.kill()

    eventually(lambda: not any(map(is_alive, children)))
    assert "no `makoflow up` runs" in site.cli("keys", "list").stderr
