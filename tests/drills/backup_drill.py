"""Backup, wipe and restore, with real processes and the real commands."""

# ruff: noqa: F811 (the fixtures are imported)
import json
import os
import shutil
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import count
from random import Random
from threading import Event
from unittest.mock import patch

import httpx
import msgspec
import pytest

from makoflow.errors import SetupError
from makoflow.processors.outbox.control import Control
from makoflow.projections.kpis import changelogs
from makoflow.runtime.acls import rights
from makoflow.runtime.backup import restoring
from makoflow.runtime.cluster import connect, load_installation
from makoflow.streams import backup_file
from makoflow.streams.backup_file import Entry
from makoflow.streams.broker import Record, Topic, read_topic
from makoflow.streams.kafka import KafkaBroker
from makoflow.streams.kafka.copying import load
from makoflow.streams.topics import KEPT, ensure_topics, stored_layout
from tests.api.receiver import Receiver
from tests.backup.places import ODD, old, place, rewritten  # noqa: F401
from tests.domains.samples import melo_number
from tests.loopback import serving
from tests.partner import Inbox
from tests.processes import Site, kill_group
from tests.samples import (
    CONFIRM,
    LF,
    MELO,
    NB,
    OTHER_LF,
    anmeldungen,
    delivered,
    interchange,
)
from tests.schemas.conftest import server  # noqa: F401
from tests.secured import SecuredKafka
from tests.waiting import eventually

pytestmark = pytest.mark.timeout(900)

PARTIES = '[network]\nallow = ["127.0.0.1"]\n[api]\nwebhook_http_hosts = ["127.0.0.1"]\n'
PARTIES += f'[[party]]\nmp_id = "{NB}"\nroles = ["NB"]\n'
MOVABLE_CLOCK = """
import datetime, pathlib, makoflow.clock

later, real = pathlib.Path(__file__).with_name("later"), makoflow.clock.system_clock
makoflow.clock.system_clock = lambda: real() + datetime.timedelta(days=10 * later.exists())
"""


@contextmanager
def webhook():
    receiver = Receiver(lambda _: 204, None)
    with serving(receiver.server):
        yield receiver


def succeeds(site, *command):
    result = site.cli(*command)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def stop(process):
    process.terminate()
    assert process.wait() == 0


def get(site, path, **options):
    return site.client.get(path, **options).raise_for_status()


def feed(site, after=""):
    found = []
    while (page := get(site, "/v1/events", params={"after": after, "limit": 1000}).json())["items"]:
        found, after = found + [each["id"] for each in page["items"]], page["next"]
    return found, after


def kpi_of_switches(site):
    figures = get(site, "/v1/kpis").json()["processes"]
    return {each["status"]: each["count"] for each in figures if each["workflow"] == "lieferbeginn-nb"}


class Load:
    """Two suppliers register, and the ERP confirms every other Vorgang. Both note what was acknowledged."""

    def __init__(self, site):
        self.site, self.stopped = site, Event()
        self.offered, self.acknowledged, self.calls = {}, set(), {}

    def register(self):
        for number in count():
            sender, name = (LF, OTHER_LF)[number % 2], f"V{number}"
            self.offered[name] = interchange(f"R{number}", anmeldungen(name), sender)
            with suppress(httpx.TransportError):
                if self.site.post(self.offered[name]).status_code == 202:
                    self.acknowledged.add(name)
            if self.stopped.wait(0.05):
                return

    def answer(self):
        while not self.stopped.wait(0.2):
            with suppress(httpx.HTTPError):
                for process in self.site.processes(status="received"):
                    if int(process["reference"][1:]) % 4 < 2 and process["id"] not in self.calls:
                        self.calls[process["id"]] = None
                        self.calls[process["id"]] = self.confirm(process["id"]).status_code

    def confirm(self, process):
        melo = melo_number(int(process.rpartition(".V")[2])).encode()
        body = json.loads(msgspec.json.encode(CONFIRM).replace(MELO.encode(), melo))
        path = f"/v1/workflows/lieferbeginn-nb/{process}/confirm"
        return self.site.client.post(path, json=body, headers={"Idempotency-Key": process})

    @contextmanager
    def running(self):
        with ThreadPoolExecutor() as pool:
            futures = [pool.submit(self.register), pool.submit(self.answer)]
            try:
                yield
            finally:
                self.stopped.set()
        for each in futures:
            each.result()


def test_under_load_nothing_is_lost_or_doubled_and_all_goes_on(tmp_path):
    with (
        Inbox() as steady,
        Inbox() as flaky,
        Inbox() as msb,
        webhook() as erp,
        Site(tmp_path, {LF: steady.url, OTHER_LF: flaky.url}, parties=PARTIES) as site,
    ):
        (tmp_path / "sitecustomize.py").write_text(MOVABLE_CLOCK)
        site.environment["PYTHONPATH"] = os.pathsep.join([str(tmp_path), *sys.path])
        up, load, file = site.up(), Load(site), tmp_path / "backup"
        site.client.post("/v1/webhooks", json={"url": erp.url, "after": ""}).raise_for_status()
        succeeds(site, "partner", "set", "9900123000005", "--url", msb.url)
        # Line breaks between the segments make it a blob without making it more Vorgänge.
        large = interchange("LARGE", anmeldungen("V1000002")).replace(
            b"'UNZ", b"'" + b"\r\n" * 400_000 + b"UNZ"
        )
        site.post(large).raise_for_status()
        site.post(interchange("BAD", anmeldungen("X"))[:-30]).raise_for_status()
        with load.running():
            eventually(lambda: len(flaky.received) > 30, 180)
            flaky.respond, before_outage = (lambda data: 503), len(load.offered)
            eventually(lambda: len(load.offered) > before_outage + 200, 180)
            seen, cursor = feed(site)
            kept = {
                path: get(site, path).json() for path in ("/v1/dead-letters", "/v1/partners/9900123000005")
            }
            assert "directory_in_use" in site.cli("backup", file).stderr
            stop(up)
        attempted, attempts = flaky.received[-1], len(flaky.received)
        assert kept["/v1/dead-letters"]["items"]

        assert "webhooks' secrets" in succeeds(site, "backup", file)
        assert "cluster_not_empty" in site.cli("restore", file).stderr
        shutil.rmtree(site.data)
        assert "makoflow outbox resume" in succeeds(site, "restore", file)
        del site.environment["MAKOFLOW_API_KEY"]
        flaky.respond, sent = (lambda data: 204), len(steady.received)
        site.up()

        # What was acknowledged is there without being repeated, and a repeat changes nothing.
        eventually(lambda: {each["reference"] for each in site.switches()} >= load.acknowledged, 180)
        answered = {process for process, status in load.calls.items() if status in (200, 202)}
        eventually(lambda: {each["id"] for each in site.processes(status="accepted")} >= answered, 180)
        for data in [*load.offered.values(), large]:
            site.post(data).raise_for_status()
        eventually(lambda: len(site.switches()) == len(load.offered) + 1, 180)
        assert {load.confirm(process).status_code for process in load.calls} <= {200, 202}
        actions = {each["action"] for each in get(site, "/v1/audit").json()["items"]}
        assert actions >= {"backup.restore", "outbox.pause", "partner.change"}
        (process,) = [each for each in site.switches() if each["reference"] == "V1000002"]
        assert get(site, f"/v1/processes/{process['id']}/messages/1/raw").content == large
        number = next(each["sequence"] for each in site.timeline(process) if each["event"] == "delivered")
        assert get(site, f"/v1/processes/{process['id']}/messages/{number}/raw").content in steady.received
        assert (len(steady.received), len(flaky.received)) == (sent, attempts)

        succeeds(site, "outbox", "resume")
        eventually(lambda: {path: get(site, path).json() for path in kept} == kept)
        expected = [("312", each) for each in [*load.offered, "V1000002"]]
        expected += [("55002", process.rpartition(".")[2]) for process in load.calls]

        def answers():
            return sorted(
                each for each in delivered(steady) + delivered(flaky) if each[0] in ("312", "55002")
            )

        eventually(lambda: len(answers()) >= len(expected), 180)
        assert attempted in flaky.received[attempts:]
        waiting = {each["id"] for each in site.processes(status="received")}
        assert len(waiting) > 50
        (tmp_path / "later").touch()
        eventually(lambda: {each["id"] for each in site.processes(status="overdue")} >= waiting, 180)

        statuses = {"accepted": len(load.calls), "overdue": len(waiting)}
        assert Counter(each["status"] for each in site.switches()) == statuses
        eventually(lambda: kpi_of_switches(site) == statuses, 180)
        eventually(lambda: sorted(seen + feed(site, cursor)[0]) == sorted(feed(site)[0]))
        eventually(lambda: sorted(erp.ids) == sorted(feed(site)[0]), 180)
        assert answers() == sorted(expected)
        print(len(load.offered), "Vorgänge;", succeeds(site, "verify"))


def test_disks_that_are_ahead_of_the_backup_start_over(tmp_path, bootstrap, prefix, kafka):
    """The workers are killed and the gateway goes on. RocksDB, the read model and the KPI topics survive."""
    with Inbox() as inbox, Site(tmp_path, {LF: inbox.url}, bootstrap=bootstrap, prefix=prefix) as site:
        file, roles = tmp_path / "backup", ("intake", "workflows", "outbox", "projections", "kpis")

        def post(*names):
            for name in names:
                site.post(interchange(name, anmeldungen(name))).raise_for_status()

        def have(*names):
            eventually(lambda: sorted(each["reference"] for each in site.switches()) == sorted(names), 180)
            eventually(lambda: kpi_of_switches(site) == {"received": len(names)}, 180)

        site.await_ready(gateway := site.start("run", "gateway"))
        workers = [site.start("run", role) for role in roles]
        post("A", "B")
        have("A", "B")
        refused = site.cli("backup", file)
        assert (refused.returncode, "intake, workflows, outbox" in refused.stderr) == (2, True)
        post("C")
        for each in workers:
            kill_group(each)
        post("D")
        succeeds(site, "backup", file)
        workers = [site.start("run", role) for role in roles]
        post("LOST1", "LOST2", "LOST3")
        have("A", "B", "C", "D", "LOST1", "LOST2", "LOST3")
        for each in [gateway, *workers]:
            stop(each)
        names = [each for each in kafka.admin.list_topics(timeout=10).topics if each.startswith(prefix)]
        for future in kafka.admin.delete_topics([each for each in names if ".kpi-" not in each]).values():
            future.result()
        eventually(
            lambda: (
                not kafka.topics([each.removeprefix(prefix) for each in names]).keys()
                - changelogs.TOPICS.keys()
            )
        )

        succeeds(site, "restore", file)
        site.up()

        have("A", "B", "C", "D")
        post("A", "LOST1")
        have("A", "B", "C", "D", "LOST1")
        succeeds(site, "verify")


def test_a_restore_that_is_killed_again_and_again_ends_with_every_record_once(tmp_path, bootstrap, prefix):
    total, chance, file = 600_000, Random(1), tmp_path / "backup"
    with Site(tmp_path, {}, bootstrap=bootstrap, prefix=prefix) as site:
        with connect(load_installation(site.config), site.data) as cluster:
            entries = (Entry(n % 2, 1 + n, b"%d" % n, chance.randbytes(200), None) for n in range(total))
            load(cluster.broker, [("evidence", entries)])
        succeeds(site, "backup", file)
        site.config.write_text(site.config.read_text().replace(prefix, f"{prefix}new."))
        command = [sys.executable, "-m", "makoflow", "restore", file, "--config", site.config]
        with closing(KafkaBroker(bootstrap, f"{prefix}new.")) as broker:

            def present():
                if not broker.topics(["evidence"]):
                    return 0
                return sum(broker.end_offsets([("evidence", 0), ("evidence", 1)]).values())

            for ending in signal.SIGKILL, signal.SIGTERM, signal.SIGKILL:
                before, process = present(), subprocess.Popen(command)
                eventually(lambda before=before: present() > before, 180)
                process.send_signal(ending)
                assert process.wait() != 0
                assert present() < total
            refused = site.cli("run", "workflows")
            assert (refused.returncode, "restore_unfinished" in refused.stderr) == (2, True)

            succeeds(site, "restore", file)

            assert all(
                each.offset * 2 + each.partition == int(each.key) for each in read_topic(broker, "evidence")
            )
            assert present() == total


def test_the_admins_rights_suffice_on_a_cluster_that_refuses_old_timestamps(tmp_path):
    kafka = SecuredKafka(tmp_path / "kafka")
    kafka.properties["log.message.timestamp.before.max.ms"] = 3_600_000
    with kafka, Site(tmp_path, {}, bootstrap=kafka.address, prefix="old.") as site:
        kafka.add_roles("old.")
        kafka.add_user("admin", rights("admin", "new."))
        client = "".join(f'{key} = "{value}"\n' for key, value in kafka.client("admin").items())
        site.config.write_text(f"{site.config.read_text()}[kafka.client]\n{client}")
        succeeds(site, "schemas", "register")
        succeeds(site, "backup", file := tmp_path / "backup")
        aged = rewritten(file, tmp_path / "aged", lambda _, topics: topics.update(evidence=ODD))
        site.config.write_text(site.config.read_text().replace('"old."', '"new."'))

        succeeds(site, "restore", aged)

        with closing(KafkaBroker(kafka.bootstrap, "new.")) as broker:
            assert broker.offset_at(("evidence", 1), ODD[1].timestamp_ms) == 1
        assert kafka.denials() == []


class Cut(Exception):
    pass


def cut(*_):
    raise Cut


def test_a_restore_that_was_cut_short_keeps_roles_out_and_is_finished_by_the_next(old, place, monkeypatch):
    monkeypatch.setattr(backup_file, "BLOCK_BYTES", 1)
    small_blocks = rewritten(old.path, place.directory / "copy", lambda *_: None)

    def some(broker, blocks):
        """It ends amid the records of `state`."""
        blocks = list(blocks)
        load(broker, blocks[: [topic for topic, _ in blocks].index("state") + 3])
        raise Cut

    with patch.object(restoring, "load", some), pytest.raises(Cut):
        place.restore(small_blocks)
    assert place.entries("events") != []
    with pytest.raises(SetupError, match="restore_unfinished"):
        ensure_topics(place.broker, {}, 2, "topic")
    with pytest.raises(SetupError, match="restore_unfinished"):
        place.back_up()
    with pytest.raises(SetupError, match="cluster_not_empty: the restore of another backup"):
        place.restore(old.path)
    with patch.object(Control, "pauses", cut), pytest.raises(Cut):
        place.restore(small_blocks)
    place.restore(small_blocks)

    for topic in ("inbound", "events", "state", "outbox-state", "evidence", "blobs", "schemas"):
        assert place.entries(topic) == old.place.entries(topic)
    assert stored_layout(place.broker) == stored_layout(old.place.broker)
    with pytest.raises(SetupError, match="cluster_not_empty"):
        place.restore(small_blocks)


def test_a_second_restore_and_a_strangers_record_are_noticed(old, place):
    def meddle(topic):
        if topic == "inbound":
            with pytest.raises(SetupError, match="restore_running"):
                place.restore(old.path)
            place.broker.append(Record("blobs", b"stranger", b"", number)).result()
            raise Cut

    number = int(old.blob.header("blob").split(b":")[2])
    with pytest.raises(Cut):
        place.restore(old.path, meddle)

    with pytest.raises(SetupError, match="restore_disturbed: something else has written to blobs"):
        place.restore(old.path)


def test_an_older_backup_with_a_registry_goes_into_topics_that_an_operator_has_made(old, place, server):
    def older(manifest, topics):
        manifest.layout["schema_ids"] = "registry"
        del topics["commands-urgent"], manifest.positions["workflows"]["commands-urgent"]
        for rank, entry in enumerate(topics["schemas"], 1):
            entry.key = b"%d" % rank
        schemas.update({each.value.decode(): int(each.key) for each in topics["schemas"]})

    schemas, place.tables["schemas"] = {}, {"registry_url": server.url}
    path = rewritten(old.path, place.directory / "older", older)
    server.ids['{"type": "record", "name": "Theirs", "fields": []}'] = 1
    with pytest.raises(SetupError, match="registry_mismatch"):
        place.restore(path)
    assert place.topics() == []
    server.ids.clear()
    place.broker.create({"events": Topic(2, KEPT)})

    place.restore(path)

    assert server.ids == schemas
    assert place.broker.committed("workflows")["commands-urgent", 1] == 0
    assert place.entries("events") == old.place.entries("events")
