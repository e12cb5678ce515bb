"""Two installations with all roles as threads: the directory's API, and a path switch between them."""

from contextlib import ExitStack
from datetime import datetime
from threading import Event
from types import SimpleNamespace

import httpx
import msgspec
import pytest

from makoflow.as4.pki import load
from makoflow.catalogue import Catalogue
from makoflow.clock import system_clock
from makoflow.config import Config
from makoflow.processors.installation import Installation
from makoflow.processors.outbox.control import path_switch
from makoflow.processors.records import EVIDENCE
from makoflow.runtime import host, roles
from makoflow.runtime.cluster import prepare
from makoflow.streams.broker import read_topic
from makoflow.streams.memory import MemoryBroker
from tests.outbox.as4_partner import enrol, new_pki, tables
from tests.samples import LF, MSB, NB, OTHER_LF, anmeldungen, interchange
from tests.waiting import eventually

OTHER_TENANT, PARTNERS_KEY = {"Authorization": "Bearer other"}, {"Authorization": "Bearer partner-secret"}
ONE, URL = f"/v1/partners/{OTHER_LF}", "https://partner.invalid/in"


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """They start on REST, and have each other's certificates. The NB's installation has a second tenant."""
    directory = tmp_path_factory.mktemp("pair")
    pki, sides, running = new_pki(directory / "pki"), {}, []
    with ExitStack() as stack:
        rest, as4 = (
            {each: stack.enter_context(host.listen("127.0.0.1:0")) for each in (NB, LF)} for _ in "12"
        )
        urls = {each: f"http://127.0.0.1:{listener.getsockname()[1]}" for each, listener in rest.items()}
        endpoints = {each: enrol(pki, each, listener) for each, listener in as4.items()}
        for own, role, other in (NB, "NB", LF), (LF, "LF", NB):
            given = tables(
                pki, own, role, other, url=f"{urls[other]}/v1/interchanges", token="partner-secret"
            )
            given["party"] += [{"mp_id": MSB, "roles": ["MSB"], "tenant": "other"}] * (own == NB)
            config = msgspec.convert(given | {"kafka": {"partitions": 1}}, Config)
            installation = Installation(config, Catalogue.installed())
            arguments = installation, prepare(installation, MemoryBroker(), system_clock), directory / own
            running += [stack.enter_context(roles.worker(name, *arguments)) for name in roles.WORKERS]
            server = stack.enter_context(roles.gateway(*arguments, rest[own]))
            server.keys.put("erp", "key", "default", scope="admin")
            server.keys.put("other", "other", "other", scope="admin")
            server.keys.put("partner", "partner-secret", "default", partner=other)
            running += [server, roles.as4_gateway(*arguments, as4[own])]
            client = httpx.Client(base_url=urls[own], headers={"Authorization": "Bearer key"}, timeout=30)
            sides[own] = SimpleNamespace(
                client=stack.enter_context(client), cluster=arguments[1], endpoint=endpoints[own], pki=pki
            )
        stack.enter_context(roles.running(running, Event()))
        eventually(lambda: all(each.ready for each in running))
        yield sides


@pytest.fixture
def client(pair):
    return pair[NB].client


def route(client, mp_id):
    (found,) = client.get(f"/v1/partners/{mp_id}").json()["directory"]["routes"]
    return found["transport"], found["url"]


def test_a_partner_is_added_and_removed_for_its_tenant_alone(client):
    added = client.patch(ONE, json={"url": f"{URL}?key=secret", "roles": ["LF"]})

    assert added.json()["directory"]["routes"] == [
        {"party": NB, "transport": "rest", "url": URL, "source": "operator", "paused": False}
    ]
    assert [client.request(each, ONE, headers=OTHER_TENANT).status_code for each in ("GET", "DELETE")] == [
        404,
        404,
    ]
    assert [each["mp_id"] for each in client.get("/v1/partners", headers=OTHER_TENANT).json()["items"]] == [
        LF
    ]
    assert "secret" not in client.get("/v1/partners").text
    assert [client.request(each, ONE).status_code for each in ("DELETE", "GET", "DELETE")] == [204, 404, 404]


@pytest.mark.parametrize("method", ["PATCH", "DELETE"])
def test_only_a_tenants_own_key_changes_its_directory(client, method):
    statuses = [
        client.request(method, ONE, headers=each).status_code
        for each in (PARTNERS_KEY, {"Authorization": "Bearer x"})
    ]

    assert statuses == [403, 401]


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (b"{", "body_invalid"),
        (b"[]", "body_invalid"),
        (b'{"token": "x"}', "body_invalid"),
        (b'{"token_env": "HOME"}', "body_invalid"),
        (b'{"url": "http://partner.invalid"}', "body_invalid"),
        (b'{"url": "https://a:b@partner.invalid"}', "body_invalid"),
        (b'{"url": "https://partner.invalid:99999"}', "body_invalid"),
        (b'{"url": "https://partner.invalid/\\u0000"}', "body_invalid"),
        (b'{"url": "https://partner.invalid\\n"}', "body_invalid"),
        (b'{"url": "https://xn--.invalid"}', "body_invalid"),
        (b'{"transport": "smtp"}', "body_invalid"),
        (b'{"roles": ["King"]}', "body_invalid"),
        (b'{"bundle": "no"}', "body_invalid"),
        (b'{"certificates": [""]}', "certificate_invalid"),
        (b'{"certificates": ["-----BEGIN CERTIFICATE-----"]}', "certificate_invalid"),
        pytest.param(b" " * 200_000, "too_large", id="large"),
    ],
)
def test_a_bad_change_is_refused_and_adds_nobody(client, body, code):
    response = client.patch(ONE, content=body)

    assert (response.is_client_error, response.json()["code"]) == (True, code)
    assert client.get(ONE).status_code == 404


@pytest.mark.parametrize("mp_id", ["123", "*", "99003570000030", "٩" * 13, f"{LF}%0A"])
def test_what_is_no_mp_id_is_neither_added_nor_reset(client, mp_id):
    responses = [client.request(each, f"/v1/partners/{mp_id}", json={}) for each in ("PATCH", "DELETE")]

    assert [each.json()["code"] for each in responses] == ["parameter_invalid", "not_found"]


def test_a_certificate_is_shown_with_its_end_and_is_taken_only_for_its_holder(pair, client):
    pki = pair[NB].pki
    enrol(pki, OTHER_LF)
    own, others = ((pki.directory / each / "encryption.crt").read_text() for each in (OTHER_LF, LF))
    assert client.patch(ONE, json={"certificates": [others]}).json()["code"] == "certificate_invalid"

    (shown,) = client.patch(ONE, json={"certificates": [own]}).json()["directory"]["certificates"]
    dropped = client.patch(ONE, json={"drop_certificates": True}).json()["directory"]["certificates"]
    client.delete(ONE)

    until = load(pki.directory / OTHER_LF / "encryption").certificate.not_valid_after_utc
    assert (shown["use"], datetime.fromisoformat(shown["valid_until"]), dropped) == ("encryption", until, [])


def test_a_path_switch_takes_both_installations_from_rest_to_as4(pair):
    nb, lf = pair[NB], pair[LF]

    def acknowledgements(number):
        """The transport of each that the NB has delivered, once it has answered that request too."""
        nb.client.post("/v1/interchanges", content=interchange(f"R{number}", anmeldungen(f"V{number}")))

        def sent():
            kept = (nb.cluster.codec.decode(each.value) for each in read_topic(nb.cluster.broker, EVIDENCE))
            found = [each.transport for each in kept if each.direction == "out" and each.type == "APERAK"]
            return len(found) == number and found

        return eventually(sent)

    assert acknowledgements(1) == ["rest"]

    nb.cluster.broker.append(path_switch(nb.cluster, NB, LF, "request", system_clock())).result()

    eventually(lambda: route(nb.client, LF) == ("as4", lf.endpoint))
    eventually(lambda: route(lf.client, NB) == ("as4", nb.endpoint))
    assert acknowledgements(2) == ["rest", "as4"]
