import shutil

import msgspec

from makoflow.processors.records import Stream
from makoflow.runtime.cluster import connect, load_installation
from makoflow.streams.broker import read_topic
from tests.samples import CONFIRM, anmeldungen, delivered, interchange
from tests.waiting import eventually

FOLLOW_UPS = 3
"""What an NB owes after each confirmation."""


def test_with_every_disk_deleted_everything_returns(site, inbox):
    def confirm(process, key):
        path = f"/v1/workflows/lieferbeginn-nb/{process['id']}/confirm"
        return site.client.post(
            path, json=msgspec.to_builtins(CONFIRM), headers={"Idempotency-Key": key}
        ).json()

    def everything():
        return [(process, site.timeline(process)) for process in site.processes()]

    up, data = site.up(), interchange("R1", anmeldungen("V1", "V2", "V3"))
    site.post(data)
    eventually(lambda: [each["sequence"] for each in site.processes()] == [3, 3, 3])
    inbox.respond = lambda data: 503
    outcome = confirm(site.processes()[0], "K1")
    eventually(lambda: len(inbox.received) > 3 and site.processes(status="accepted"))
    eventually(lambda: len(site.processes(status="owed")) == FOLLOW_UPS)
    eventually(lambda: [each["sequence"] for each in site.switches()] == [5, 3, 3])
    before, (first, second, _) = everything(), site.switches()
    up.terminate()
    assert up.wait() == 0

    shutil.rmtree(site.data)
    del site.environment["MAKOFLOW_API_KEY"]
    site.up()

    eventually(lambda: everything() == before)
    assert site.post(data).status_code == 202
    assert confirm(first, "K1") == outcome
    assert confirm(second, "K2")["status"] == "accepted"
    inbox.respond = lambda data: 204
    eventually(lambda: [each["sequence"] for each in site.switches()] == [6, 6, 3])
    assert delivered(inbox) == [("312", "V1"), ("312", "V2"), ("312", "V3"), ("55002", "V1"), ("55002", "V2")]
    eventually(lambda: len(site.processes(status="owed")) == 2 * FOLLOW_UPS)
    folded, stored = fold_and_state(site)
    assert folded == stored
    assert stored.keys() > {each["id"].encode() for each in site.processes()}

    site.config.write_text(site.config.read_text().replace("partitions = 2", "partitions = 3"))
    refused = site.cli("run", "workflows")
    assert (refused.returncode, "has 2 partitions instead of 3" in refused.stderr) == (2, True)


def fold_and_state(site):
    installation, folded = load_installation(site.config), {}
    with connect(installation, site.data) as cluster:
        for record in read_topic(cluster.broker, "events"):
            event = cluster.codec.decode(record.value)
            workflow = installation.catalogue.workflows[event.workflow]
            sequence, state = folded.get(record.key, (0, workflow.initial))
            folded[record.key] = sequence + 1, workflow.fold(state, event.body)
        rows = {
            each.key: each.value and cluster.codec.decode(each.value)
            for each in read_topic(cluster.broker, "state")
        }
    return folded, {key: (row.sequence, row.body) for key, row in rows.items() if isinstance(row, Stream)}
