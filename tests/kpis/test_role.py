"""The role as a real process on real Kafka."""

import random
from contextlib import closing

import psutil
from confluent_kafka import Consumer, TopicPartition

from makoflow.gateway.api_keys import ApiKeys
from makoflow.processors.records import EVENTS
from makoflow.projections.kpis.changelogs import PROGRESS, TOTALS
from makoflow.projections.kpis.figures import Figures
from makoflow.runtime import kpis
from makoflow.runtime.cluster import load_installation, prepare
from makoflow.runtime.host import exclusive
from makoflow.streams.broker import Record, read_topic
from tests.kpis.stories import TENANTS, Author, interleaved, plain, recount, stored
from tests.kpis.test_counting import report
from tests.partner import Inbox
from tests.processes import Site, kill_group
from tests.samples import LF, MALO, NB, anmeldung, interchange
from tests.waiting import eventually


def test_the_figures_equal_a_recount_after_aborts_blobs_kills_and_rebuilds(
    tmp_path, kafka, bootstrap, prefix
):
    with Site(tmp_path, {}, bootstrap=bootstrap, prefix=prefix) as site:
        installation, chance = load_installation(site.config), random.Random(7)
        cluster = prepare(installation, kafka)
        author, figures, pairs = Author(cluster, prefix), Figures(cluster), interleaved(chance, range(3000))

        def write(transactions, size):
            """Each follows an aborted copy of itself."""
            for _ in range(transactions):
                author.write(pairs[:size], commit=False)
                author.write(pairs[:size])
                del pairs[:size]

        def assert_right():
            eventually(lambda: not figures.refresh())
            events = stored(cluster)
            for tenant in TENANTS:
                assert plain(report(cluster, tenant)) == recount(events, tenant), site.log.read_text()

        author.write([pairs.pop(0)])
        write(20, 100)
        author.write([pairs.pop(0) for _ in range(3)], as_blobs=True)
        kafka.append(Record(EVENTS, b"foreign", b"no event")).result()
        backlog = kpis.lag(installation, cluster)
        assert report(cluster)["as_of"] is None
        role = site.start("run", "kpis")
        eventually(lambda: figures.refresh() < backlog)
        write(2, 700)
        kill_group(role)
        write(5, 50)

        role = site.start("run", "kpis")
        assert_right()
        assert [each for each in psutil.Process(role.pid).net_connections() if each.status == "LISTEN"] == []
        role.terminate()
        assert role.wait() == 0

        # Without its disk it goes on from the changelogs, which must lack nothing.
        site.start("run", "kpis", data=tmp_path / "elsewhere")
        write(20, 50)
        assert_right()

        kpis.rebuild(installation, cluster, site.data)
        assert (kpis.lag(installation, cluster) > backlog, report(cluster)["processes"]) == (True, [])
        assert_right()

        # What a worker does that wakes up after it was replaced.
        stale = next(each for each in read_topic(kafka, TOTALS) if each.key != PROGRESS)
        kafka.append(Record(TOTALS, stale.key, stale.value, stale.partition)).result()
        write(1, len(pairs))
        eventually(lambda: "kpis_written_twice" in site.log.read_text())
        assert_right()

        ends = kafka.end_offsets([(EVENTS, number) for number in range(cluster.partitions)])
        last = {number: end for (_, number), end in ends.items()}
        with closing(
            Consumer({"bootstrap.servers": bootstrap, "group.id": f"{prefix}makoflow-kpis"})
        ) as group:
            wanted = [TopicPartition(prefix + EVENTS, each) for each in last]
            eventually(lambda: {each.partition: each.offset for each in group.committed(wanted, 10)} == last)
        assert site.log.read_text().count("kpis_written_twice") == 1


def test_up_is_ready_while_the_role_fails_and_the_api_says_how_fresh_it_is(
    tmp_path, kafka, bootstrap, prefix
):
    parties = f'[[party]]\nmp_id = "{NB}"\nroles = ["NB"]\n'
    parties += '[[party]]\nmp_id = "9900222000005"\nroles = ["NB"]\ntenant = "south"\n'
    with (
        Inbox() as inbox,
        Site(tmp_path, {LF: inbox.url}, bootstrap=bootstrap, prefix=prefix, parties=parties) as site,
    ):

        def get(**options):
            return site.client.get("/v1/kpis", **options).json()

        with exclusive(site.data / "kpis"):
            site.up()
            site.post(interchange("R1", anmeldung(name="Geheim")))
            (process,) = eventually(site.processes)
            site.client.post(f"/v1/workflows/lieferbeginn-nb/{process['id']}/reject", json={"code": "A02"})
            ApiKeys(prepare(load_installation(site.config), kafka)).put("south", "south-key", "south")
            eventually(lambda: '"role": "kpis", "in_seconds": 1, "exit_code": 2' in site.log.read_text())
            assert (site.client.get("/readyz").status_code, get()["as_of"], get()["answers"]) == (
                200,
                None,
                [],
            )

        found = eventually(lambda: (found := get())["age_seconds"] == 0 and found)

        assert found["processes"] == [{"workflow": "lieferbeginn-nb", "status": "rejected", "count": 1}]
        (answers,) = found["answers"]
        assert [answers[name] for name in ("partner", "pid", "by", "count")] == [LF, "55001", "own", 1]
        assert answers["mean_seconds"] <= answers["p95_seconds"] == answers["p50_seconds"]
        assert [word for word in ("Geheim", MALO, "V1") if word in str(found)] == []
        other = get(headers={"Authorization": "Bearer south-key"})
        assert (other["processes"], other["answers"]) == ([], [])
        assert [len(get(params={"partner": each})["answers"]) for each in (LF, NB)] == [1, 0]
        assert [get(params={name: "x"})["code"] for name in ("partner", "pid")] == ["parameter_invalid"] * 2
        described = site.client.get("/openapi.json").json()["components"]["schemas"]
        assert [list(described[name]["properties"]) for name in ("Kpis", "KpiAnswers")] == [
            [*found],
            [*answers],
        ]
