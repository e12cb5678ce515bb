import shutil

import msgspec

from makoflow.processors.records import Stream
from makoflow.runtime.cluster import connect, load_installation
from makoflow.streams.broker import read_topic
from tests.samples import CONFIRM, anmeldung, delivered, interchange
from tests.waiting import eventually


def test_with_every_disk_deleted_everything_returns(site, inbox):
    def confirm(process, key):
        path = f"/v1/workflows/lieferbeginn-nb/{process['id']}/confirm"
        return site.client.post(
            path, json=msgspec.to_builtins(CONFIRM), headers={"Idempotency-Key": key}
        ).json()

    def everything():
        return [(process, site.timeline(process)) for process in site.processes()]

    up, data = site.up(), interchange("R1", anmeldung("V1") + anmeldung("V2") + anmeldung("V3"))
    site.post(data)
    eventually(lambda: [each["sequence"] for each in site.processes()] == [2, 2, 2])
    inbox.respond = lambda data: 503
    outcome = confirm(site.processes()[0], "K1")
    eventually(lambda: len(inbox.received) > 3 and site.processes(status="accepted"))
    before = everything()
    up.terminate()
    assert up.wait() == 0

    shutil.rmtree(site.data)
    del site.environment["MAKOFLOW_API_KEY"]
    site.up()

    eventually(lambda: everything() == before)
    assert site.post(data).status_code == 202
    assert confirm(before[0][0], "K1") == outcome
    assert confirm(before[1][0], "K2")["status"] == "accepted"
    inbox.respond = lambda data: 204
    eventually(lambda: [each["sequence"] for each in site.processes()] == [4, 4, 2])
    assert delivered(inbox) == [("312", "V1"), ("312", "V2"), ("312", "V3"), ("55002", "V1"), ("55002", "V2")]
    folded, stored = fold_and_state(site)
    assert (folded, len(stored)) == (stored, 3)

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
