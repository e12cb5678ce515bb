"""The typed client, the example ERP on it, and `makoflow process`."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx
import pytest
from msgspec.structs import replace

from makoflow.client import ApiError, Client
from makoflow.errors import SetupError, Unavailable
from makoflow.gateway import calls
from makoflow.streams.embedded.node import free_ports
from tests.api.running import detail, installation, new_malo, switch
from tests.command import makoflow
from tests.partner import Inbox
from tests.samples import ANMELDUNG, CONFIRM, LF, NB
from tests.waiting import eventually

EXAMPLE = Path(__file__).parents[2] / "examples" / "erp.py"
TABLES = {"party": [{"mp_id": LF, "roles": ["LF"]}, {"mp_id": NB, "roles": ["NB"]}]}


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    with installation(tmp_path_factory.mktemp("client"), lambda url: TABLES) as http:
        yield http


@pytest.fixture
def client(http):
    with Client(str(http.base_url), "key") as client:
        yield client


@pytest.fixture
def run(http, monkeypatch):
    monkeypatch.setenv("MAKOFLOW_API_KEY", "key")
    monkeypatch.setenv("MAKOFLOW_URL", str(http.base_url))

    def run(*arguments):
        code, out, err = makoflow("process", *arguments)
        assert code == 0, err
        return out

    return run


def test_a_call_is_followed_to_its_outcome_and_a_refusal_has_its_code_and_field(http, client, monkeypatch):
    _, ours, theirs = switch(http)
    with pytest.raises(ApiError) as refusal:
        client.call("lieferbeginn-nb", theirs, "reject", {"code": "X99"})
    monkeypatch.setattr(calls, "OUTCOME_SECONDS", 0)

    result = client.call("lieferbeginn-nb", theirs, "confirm", CONFIRM, key="once")

    assert (refusal.value.status, refusal.value.code, refusal.value.field) == (422, "code_invalid", "code")
    assert (result.id, result.status, result.idempotency_key) == (theirs, "accepted", "once")
    eventually(lambda: client.process(ours).status == "accepted")


def test_lists_and_the_feed_are_read_to_their_end(http, client):
    started = {switch(http)[1] for _ in range(3)}

    assert started <= {each.id for each in client.processes(workflow="lieferbeginn-lf", limit=1)}
    assert started <= {each.subject for each in client.events() if each.type == "makoflow.sent"}


def test_a_gateway_that_is_not_there_is_unavailable():
    with (
        Client(f"http://127.0.0.1:{free_ports(1)[0]}", "key", patience=0) as client,
        pytest.raises(Unavailable),
    ):
        client.start("lieferbeginn-lf", NB, ANMELDUNG)


def test_an_open_outcome_names_the_key_with_which_to_repeat_the_call():
    with (
        Inbox(lambda data: 503) as gateway,
        Client(gateway.url, "key", patience=0) as client,
        pytest.raises(Unavailable, match=r"repeat it only with the idempotency key [0-9a-f]{32}$"),
    ):
        client.resend("a", 1)


def test_a_token_that_lapses_after_a_202_does_not_make_the_call_look_refused(monkeypatch):
    def answer(request):
        if request.method == "POST":
            return httpx.Response(202, headers={"Location": "/v1/outcomes?key=k"})
        problem = {"title": "", "status": 401, "code": "unauthorized", "detail": "expired", "field": None}
        return httpx.Response(401, json=problem)

    monkeypatch.setattr("makoflow.client._RETRY_SECONDS", 0)
    with (
        Client("http://gateway.test", "key", transport=httpx.MockTransport(answer)) as client,
        pytest.raises(Unavailable, match=r"expired; it may still take effect.* key k$"),
    ):
        client.resend("a", 1, key="k")


def test_a_repeat_on_the_command_line_has_the_first_outcome(http, run):
    _, _, theirs = switch(http)

    first, second = (
        run("call", theirs, "reject", "--code", "A02", "--idempotency-key", "again") for _ in range(2)
    )

    assert first == second == f"{theirs} is rejected\n"


def test_a_key_is_neither_handed_to_a_proxy_on_loopback_nor_quoted(monkeypatch):
    with Inbox() as gateway, Inbox() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/inbox"))
        monkeypatch.setenv("no_proxy", "")
        with Client(gateway.url, "secret\n", patience=0) as client:
            client.send_interchange(b"UNB")
        with pytest.raises(SetupError, match="key_invalid") as error:
            Client(gateway.url, "secret\nline")

    assert (gateway.authorization, proxy.received) == ("Bearer secret", [])
    assert "secret" not in str(error.value)


def test_the_example_erp_confirms_what_it_knows_and_rejects_the_rest(tmp_path):
    with installation(tmp_path, lambda url: TABLES) as http, Client(str(http.base_url), "key") as client:
        command, environment = (
            [sys.executable, EXAMPLE, str(http.base_url)],
            os.environ | {"MAKOFLOW_API_KEY": "key"},
        )
        with subprocess.Popen(command, cwd=tmp_path, env=environment) as erp:
            try:
                known = client.start("lieferbeginn-lf", NB, replace(ANMELDUNG, malo="41373559241")).id
                unknown = client.start("lieferbeginn-lf", NB, replace(ANMELDUNG, malo=new_malo())).id
                detail(http, unknown)
                eventually(
                    lambda: (
                        [client.process(each).status for each in (known, unknown)] == ["accepted", "rejected"]
                    )
                )
            finally:
                erp.kill()

    assert (tmp_path / "erp.cursor").read_text()


def test_a_clerk_finds_reads_and_answers_a_switch_on_the_command_line(http, run, tmp_path):
    malo, _, theirs = switch(http)
    detail(http, theirs, "consulted", "delivered")

    found = [
        json.loads(line) for line in run("find", malo, "--workflow", "lieferbeginn-nb", "--json").splitlines()
    ]
    shown = run("show", theirs)
    tried = run("call", theirs, "reject", "--code", "A02", "--dry-run")

    assert [each["id"] for each in found] == [theirs]
    assert f"{theirs}  lieferbeginn-nb  received  {malo}  due 2027-01-05 11:00" in run(
        "due", "--waiting", "erp"
    )
    assert "It waits for a call of ours: confirm or reject.\nFrist: 11:00 on Werktag 1 after receipt" in shown
    assert tried.startswith(f"{theirs} would be rejected\nUNA")
    assert json.loads(run("call", theirs, "reject", "--code", "A02", "--json"))["status"] == "rejected"
    assert json.loads(run("message", theirs, "1", "--json"))["name"] == "55001"
    run("evidence", theirs, tmp_path / "dispute.zip")
    assert "messages/001-in.edi" in zipfile.ZipFile(tmp_path / "dispute.zip").namelist()


def test_a_reason_cannot_steer_the_terminal(http, run):
    _, _, theirs = switch(http)

    assert run("close", theirs, "--reason", "by phone\x1b[2J") == f"{theirs} is closed_by_hand\n"

    detail(http, theirs, "closed")
    assert "closed  by phone\\x1b[2J  by key:test" in run("show", theirs)
