"""An operator's commands. The installation is small, and then holds all that the other parts have sent."""

import json

from benchmarks.wide.installation import AS4_LF
from benchmarks.wide.messages import PATIENCE_SECONDS, anmeldungen, faults
from tests.samples import LF, NB
from tests.waiting import eventually


def run(bench):
    bench.once(anmeldungen)
    _letters(bench)
    size = _verify(bench)
    if bench.is_large:
        _restart(bench, size)
    else:
        _of_one_size(bench)


def _of_one_size(bench):
    secret = bench.operate("`keys create`", "", "keys", "create", "erp").strip()
    headers = {"Authorization": f"Bearer {secret}"}
    eventually(lambda: bench.site.client.get("/v1/me", headers=headers).is_success)
    assert "key.create" in bench.get("The audit", "", "/v1/audit").text
    assert LF in bench.operate("Partners", "", "partner", "list")
    assert LF in bench.get("Partners", "", "/v1/partners").text
    bench.operate("`partner ping`", "", "partner", "ping", AS4_LF, "--party", NB)
    bench.operate("`outbox pause`", "", "outbox", "pause", LF)
    assert "paused" in bench.operate("`outbox list`", "", "outbox", "list").lower()
    bench.site.cli("outbox", "resume", LF).check_returncode()
    assert "ok" in bench.operate("`doctor`", "", "doctor")
    assert "read-model" in bench.operate("`projections list`", "", "projections", "list")


def _letters(bench):
    erp, count = bench.site.erp, bench.once(faults)
    size = f"{count:,}"
    with bench.row("Listing dead letters", "client", size):
        ids = [each.id for each in erp.dead_letters(partner=LF)]
    assert len(ids) == count
    shown = bench.operate("Listing dead letters", size, "dead-letters", "list")
    assert all(each in shown for each in ids)
    with bench.row("Discarding dead letters", "client", size):
        erp.order("discard", ids)
        eventually(lambda: not any(erp.dead_letters(partner=LF)), PATIENCE_SECONDS)


def _verify(bench):
    """Returns the installation's size."""
    erp = bench.site.erp
    size = f"{(events := sum(1 for _ in erp.events())):,} events"
    verdict = json.loads(bench.operate("`verify`", size, "verify", "--json"))
    assert verdict["events"] >= events
    assert not verdict["faults"]
    assert "0 would fail" in bench.operate("`migrate`, a dry run", size, "migrate")
    bench.operate("`projections rebuild`", size, "projections", "rebuild", "read-model")
    assert sum(1 for _ in erp.events()) >= events
    return size


def _restart(bench, size):
    site = bench.site
    with bench.row("`up` has stopped", "CLI", size):
        site.process.terminate()
        assert site.process.wait(PATIENCE_SECONDS) == 0
    with bench.row("`up` is ready", "CLI", f"again, with {size}"):
        site.up()
    assert any(site.erp.processes())
