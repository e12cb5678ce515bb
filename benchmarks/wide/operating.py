"""An operator's commands. The installation is small, and then holds all that the other parts have sent."""

import json
from functools import partial

from benchmarks.wide.installation import PATIENCE_SECONDS
from benchmarks.wide.messages import anmeldungen, faults
from tests.samples import LF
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
    assert "Paused" in bench.operate("`outbox pause`", "", "outbox", "pause", LF)
    assert "Resumed" in bench.operate("`outbox resume`", "", "outbox", "resume", LF)
    assert "0 schemas registered" in bench.operate("`schemas register`", "", "schemas", "register")
    assert "ok" in bench.operate("`doctor`", "", "doctor")
    assert "read-model" in bench.operate("`projections list`", "", "projections", "list")


def _letters(bench):
    erp, count = bench.site.erp, bench.once(faults)
    size = f"{count:,}"
    with bench.row("Listing dead letters", "client", size):
        failed_at = {each.id: each.at for each in erp.dead_letters(partner=LF)}
    ids = list(failed_at)
    assert len(ids) == count
    shown = bench.operate("Listing dead letters", size, "dead-letters", "list")
    assert all(each in shown for each in ids)
    shown = bench.operate("A dead letter", f"among {size}", "dead-letters", "show", ids[-1], errors="replace")
    assert "RFF+Z13:55001" in shown
    assert (
        b"RFF+Z13:55001"
        in bench.get("A dead letter", f"among {size}", f"/v1/dead-letters/{ids[-1]}/raw").content
    )

    def await_failures():
        eventually(
            lambda: sum(each.at > failed_at[each.id] for each in erp.dead_letters(partner=LF)) == count
        )

    bench.operate("Running dead letters again", f"{size}, which fail again", "dead-letters", "rerun", *ids)
    await_failures()
    failed_at = {each.id: each.at for each in erp.dead_letters(partner=LF)}
    with bench.row("Running dead letters again", "client", f"{size}, which fail again"):
        erp.order("rerun", ids)
        await_failures()
    with bench.row("Discarding dead letters", "client", size):
        erp.order("discard", ids)
        eventually(partial(_has_letters, erp, 0), PATIENCE_SECONDS)
    eventually(partial(_has_letters, erp, faults(bench)))
    ids = [each.id for each in erp.dead_letters(partner=LF)]
    bench.operate("Discarding dead letters", size, "dead-letters", "discard", *ids)
    eventually(partial(_has_letters, erp, 0), PATIENCE_SECONDS)


def _has_letters(erp, count):
    return sum(1 for _ in erp.dead_letters(partner=LF)) == count


def _verify(bench):
    """Returns the installation's size."""
    erp = bench.site.erp
    size = f"{(events := sum(1 for _ in erp.events())):,} events"
    verdict = json.loads(bench.operate("`verify`", size, "verify", "--json"))
    assert verdict["events"] >= events
    assert not verdict["faults"]
    assert "0 would fail" in bench.operate("`migrate`, a dry run", size, "migrate")
    bench.operate("`projections rebuild read-model`", size, "projections", "rebuild", "read-model")
    assert sum(1 for _ in erp.events()) >= events
    months = erp.get(dict, "mabis")["items"]
    bench.operate("`projections rebuild mabis`", size, "projections", "rebuild", "mabis")
    assert erp.get(dict, "mabis")["items"] == months
    bench.operate("`projections rebuild kpis`", size, "projections", "rebuild", "kpis")
    assert erp.get(dict, "kpis")["processes"]
    return size


def _restart(bench, size):
    site = bench.site
    with bench.row("`up` has stopped", "CLI", size):
        site.process.terminate()
        assert site.process.wait(PATIENCE_SECONDS) == 0
    with bench.row("`up` is ready", "CLI", f"again, with {size}"):
        site.up()
    assert any(site.erp.processes())
