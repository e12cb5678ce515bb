"""Reading what has happened."""

import json
import zipfile
from io import BytesIO
from itertools import islice

from benchmarks.wide.messages import anmeldungen, answered


def run(bench):
    waiting = bench.once(anmeldungen)
    _lists(bench, len(waiting))
    _one_process(bench, waiting[-1], f"the last of {len(waiting):,} in its interchange")
    _events(bench)
    size = "after all of the above"
    assert "processes" in bench.get("KPIs", size, "/v1/kpis").json()
    assert "makoflow_stored" in bench.get("Metrics", size, "/metrics").text


def _lists(bench, count):
    erp, size = bench.site.erp, f"{count:,} processes"
    with bench.row("Listing processes", "client", size):
        assert len(list(islice(erp.processes(workflow="lieferbeginn-nb"), count))) == count
    shown = bench.process(
        "Listing processes", size, "find", "--workflow", "lieferbeginn-nb", "--limit", count
    )
    assert len(shown.splitlines()) == count
    assert "due" in bench.process("`process due`", f"the first 50 of over {count:,}", "due")


def _one_process(bench, process, size):
    path, malo = f"/v1/processes/{process}", process.rpartition(".")[2]
    assert "received 55001" in bench.process("A process", size, "show", process)
    assert bench.get("A process", size, path).json()["location"] == malo
    (tree,) = bench.get("Its message", size, f"{path}/messages/1").json()["trees"]
    assert malo in json.dumps(tree)
    with zipfile.ZipFile(BytesIO(bench.get("Its evidence", size, f"{path}/evidence").content)) as archive:
        assert malo.encode() in archive.read("messages/001-in.edi")
    bench.process("Its evidence", size, "evidence", process, file := bench.directory / f"{malo}.zip")
    assert zipfile.is_zipfile(file)


def _events(bench):
    site, count = bench.site, bench.pick(1, 4000)
    with bench.row("Events", "client", f"{count:,}"):
        ids = [each.id for each in islice(site.erp.events(), count)]
    assert len(set(ids)) == count
    ids = ids[:1000]
    with (
        bench.row("Events", "webhook", f"{len(ids):,}"),
        answered(site.erp_inbox.received, rb'"id":"([^"]+)"', ids),
    ):
        made = site.client.post(
            "/v1/webhooks", json={"url": site.erp_inbox.url, "after": ""}
        ).raise_for_status()
    site.client.delete(f"/v1/webhooks/{made.json()['id']}").raise_for_status()
