"""Who may call, and who is reached."""

from benchmarks.as4_load import mp_ids
from benchmarks.wide.installation import AS4_LF, AT_ONCE, at_once
from tests.api.running import bearer
from tests.samples import LF, NB
from tests.waiting import eventually


def run(bench):
    _tokens(bench)
    _partners(bench)
    if not bench.is_large:
        _keys(bench)
        _one_partner(bench)


def _tokens(bench):
    """The first one makes the gateway fetch the issuer's keys."""
    site, names = bench.site, [bench.inputs.reference() for _ in range(bench.pick(1, 500))]
    tokens = [site.issuer.token("RS256", sub=each) for each in names]
    with bench.row("Calls with an OIDC token", "REST", f"{len(tokens)} tokens, in turn"):
        answers = [site.client.get("/v1/me", headers=bearer(each)) for each in tokens]
    assert [each.json()["caller"]["name"] for each in answers] == [f"oidc:{each}" for each in names]


def _keys(bench):
    headers = bearer(bench.operate("`keys create`", "", "keys", "create", "erp").strip())
    eventually(lambda: bench.site.client.get("/v1/me", headers=headers).is_success)
    assert "erp" in bench.operate("`keys list`", "", "keys", "list")
    bench.operate("`keys revoke`", "", "keys", "revoke", "erp")
    eventually(lambda: bench.site.client.get("/v1/me", headers=headers).status_code == 401)
    assert "key.create" in bench.get("The audit", "", "/v1/audit").text


def _partners(bench):
    """They have no address, and are sent nothing."""
    client, added = bench.site.client, mp_ids(bench.pick(1, 250))
    size = f"{len(added)} more partners"
    with bench.row("`partner set`", "REST", f"{len(added)}, {AT_ONCE} at a time"):
        at_once(
            lambda each: client.patch(f"/v1/partners/{each}", json={"roles": ["LF"]}).raise_for_status(),
            added,
        )
    for shown in (
        bench.operate("Partners", size, "partner", "list"),
        bench.get("Partners", size, "/v1/partners", limit=1000).text,
    ):
        assert all(each in shown for each in (LF, *added))
    with bench.row("`partner reset`", "REST", f"{len(added)}, {AT_ONCE} at a time"):
        at_once(lambda each: client.delete(f"/v1/partners/{each}").raise_for_status(), added)
    assert client.get(f"/v1/partners/{added[-1]}").status_code == 404


def _one_partner(bench):
    (new,) = mp_ids(1)
    assert f"{new} MSB" in bench.operate("`partner set`", "", "partner", "set", new, "--role", "MSB")
    assert "has left" in bench.operate("`partner reset`", "", "partner", "reset", new)
    bench.operate("`partner ping`", "", "partner", "ping", AS4_LF, "--party", NB)
    received = bench.site.as4_inbox.received[AS4_LF]
    before = len(received)
    bench.operate("`partner switch`", "", "partner", "switch", AS4_LF, "--party", NB)
    eventually(lambda: len(received) > before)
