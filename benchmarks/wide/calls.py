"""What the ERP asks for and does."""

import json

from benchmarks.wide.messages import anmeldungen, answered
from makoflow.manual.samples import MALO, MELO
from tests.api.pasting import WORKFLOWS
from tests.domains import bodies
from tests.samples import CONFIRM

_OUTLINE = "31010"


def run(bench):
    _description(bench)
    _starts(bench)
    _answers(bench)


def _description(bench):
    """Nothing has asked for an example before."""
    narrowed = bench.pick({"workflow": "kuendigung-lfn"}, {})
    paths = bench.get("`/openapi.json`, the first time", "all workflows", "/openapi.json", **narrowed).json()[
        "paths"
    ]
    assert "/v1/workflows/kuendigung-lfn/start" in paths
    assert len(paths) > bench.pick(1, len(WORKFLOWS))
    listed = bench.get("The catalogue", "all", bench.pick("/v1/workflows/kuendigung-lfa", "/v1/workflows"))
    assert "55016" in listed.text


def _starts(bench):
    """Each row of each family, from its example."""
    site, starts = bench.site, []
    for name in bench.pick(["kuendigung-lfn"], WORKFLOWS):
        for message in site.erp.get(dict, "workflows", name)["messages"].get("start", ()):
            if message["pid"] and message["pid"] != _OUTLINE:
                row, (malo,) = WORKFLOWS[name].row, bench.inputs.malos(1)
                step = next(each for each in row.steps if each.opens and each.message.name == message["pid"])
                text = json.dumps(message["example"]).replace(MALO, malo).replace(MELO, MELO[:-11] + malo)
                parties = dict(zip(("party", "partner"), bodies.parties(row, [step]), strict=True))
                starts.append((f"/v1/workflows/{name}/start", json.loads(text) | parties))
    with bench.row("Starting processes", "REST", f"{len(starts)} kinds of all families, in turn"):
        results = [site.client.post(path, json=body) for path, body in starts]
    assert all(each.status_code == 200 for each in results), [each.text for each in results if each.is_error]


def _answers(bench):
    site, waiting = bench.site, bench.once(anmeldungen)
    some = waiting[: bench.pick(1, 50)]
    size, numbers = f"{len(some)}, in turn", [each.rpartition(".")[2] for each in some]
    with bench.row("Dry runs", "client", size):
        tried = [site.erp.call("lieferbeginn-nb", each, "confirm", CONFIRM, dry_run=True) for each in some]
    assert all("RFF+Z13:55002" in each.messages[0] for each in tried)
    if not bench.is_large:
        shown = bench.process("Dry runs", "", "call", some[0], "reject", "--code", "A02", "--dry-run")
        assert "RFF+Z13:55003" in shown
    with (
        bench.row("Confirming, until the partner has it", "client", size),
        answered(site.inbox.received, rb"Z13:55002'RFF\+TN:(\w+)", numbers),
    ):
        for each in some:
            site.erp.call("lieferbeginn-nb", each, "confirm", CONFIRM)
