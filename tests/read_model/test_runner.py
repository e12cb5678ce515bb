import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event

import pytest
from structlog.testing import capture_logs

from makoflow.errors import SetupError
from makoflow.gateway.submissions import Submissions
from makoflow.process_ids import ProcessId
from makoflow.projections import runner
from makoflow.projections.checkpoints import Checkpoints, standings
from makoflow.projections.database import open_database
from makoflow.projections.processes import ProcessQueries
from makoflow.projections.read_model import ReadModel
from makoflow.projections.runner import Runner
from makoflow.runtime.cluster import connect, load_installation
from makoflow.runtime.projections import event_ends, load
from makoflow.runtime.roles import running
from makoflow.streams.broker import Record
from makoflow.workflow import Waiting
from tests.processes import Site
from tests.read_model.rig import Counting, counted, twelve, work
from tests.samples import LF, MALO, NB, anmeldung, interchange
from tests.test_docs import ROOT, blocks
from tests.waiting import eventually


def test_a_zombie_adds_nothing_twice(new_market, engine, monkeypatch):
    nb = new_market({NB: ["NB"]})[NB]
    nb.roles.pop("projections").close()
    zombie = Runner(ReadModel(), nb.cluster, engine)
    work(zombie)
    zombie.member.close()
    monkeypatch.setattr(zombie.member, "poll", lambda: None)
    nb.receive(interchange("R1", anmeldung()))

    work(Runner(ReadModel(), nb.cluster, engine))
    work(zombie)

    queries = ProcessQueries(engine, "default")
    (process,) = queries.find().items
    assert [entry.sequence for entry in queries.get(process.id)[1]] == [1, 2, 3]


def test_of_two_that_move_a_checkpoint_at_once_the_second_waits_and_loses(open_engine):
    first, second = (Checkpoints(Counting(), open_engine(), "topic", 1) for _ in range(2))

    def move():
        with open_engine().begin() as connection:
            return second.move(connection, 0, 0, 2**41)

    with ThreadPoolExecutor() as threads, open_engine().begin() as connection:
        assert first.move(connection, 0, 0, 2**40)
        loser = threads.submit(move)
        assert wait([loser], 0.2).done == set()

    assert (loser.result(), second.read()) == (False, {0: 2**40})


def test_two_runners_that_start_at_once_share_the_partitions_and_count_each_event_once(
    new_market, open_engine
):
    nb, engines = new_market({NB: ["NB"]})[NB], [open_engine(), open_engine()]
    with ThreadPoolExecutor() as threads:
        runners = list(threads.map(lambda engine: Runner(Counting(), nb.cluster, engine), engines))

    with running(runners, Event()):
        eventually(lambda: [len(each.member.owned) for each in runners] == [1, 1])
        numbers = twelve(nb)
        eventually(
            lambda: (
                len(counted(engines[0])) >= 12
                and not standings(engines[0])["counting"].lag(*event_ends(nb.cluster))
            )
        )

    assert counted(engines[1]) == numbers


def test_rows_from_another_clusters_topic_are_replaced(new_market, engine):
    for number in ("OLD", "NEW"):
        nb = new_market({NB: ["NB"]})[NB]
        nb.roles.pop("projections").close()
        nb.receive(interchange("R1", anmeldung(number)))
        work(Runner(ReadModel(), nb.cluster, engine))

    assert [process.reference for process in ProcessQueries(engine, "default").find().items] == ["NEW"]


def test_a_foreign_record_in_events_stops_nothing(new_market):
    nb = new_market({NB: ["NB"]})[NB]
    for partition in (0, 1):
        nb.cluster.broker.append(Record("events", b"key", b"rubbish", partition)).result()

    nb.receive(interchange("R1", anmeldung()))

    assert [process.reference for process in nb.processes()] == ["V1"]


def test_each_database_gets_all_partitions(new_market, engine):
    nb = new_market({NB: ["NB"]})[NB]
    nb.roles["second"] = Runner(ReadModel(), nb.cluster, engine)

    nb.receive(interchange("R1", "".join(anmeldung(f"V{n}") for n in range(12))))

    assert (len(nb.processes()), len(ProcessQueries(engine, "default").find().items)) == (12, 12)


def test_a_damaged_database_says_what_to_do(tmp_path):
    (tmp_path / "db").write_bytes(b"rubbish" * 1000)

    with pytest.raises(SetupError, match="delete it and it is rebuilt"):
        open_database(tmp_path / "db")


def test_a_locations_stream_is_not_listed_but_has_its_timeline(new_market):
    nb = new_market({NB: ["NB"]})[NB]

    nb.receive(interchange("R1", anmeldung()))

    assert [process.workflow for process in nb.processes()] == ["lieferbeginn-nb"]
    assert nb.timeline(str(ProcessId.of_location(NB, MALO)))[0].event == "announce"


def test_a_process_says_what_it_waits_for_and_is_found_by_that(new_market):
    nb, engine = new_market({NB: ["NB"]})[NB], open_database(None)
    nb.roles["second"] = Runner(ReadModel(), nb.cluster, engine)
    find = ProcessQueries(engine, "default").find

    nb.receive(interchange("R1", anmeldung()))

    (process,) = find(waiting="erp", workflow="lieferbeginn-nb").items
    assert process.waiting == Waiting(
        "erp", ["confirm", "reject"], False, "11:00 on Werktag 1 after receipt", "GPKE Teil 2, Lieferbeginn"
    )
    assert find(waiting="partner").items == find(workflow="lieferbeginn-lf").items == []
    nb.call(process.id, "reject", {"code": "A02"})
    assert (nb.process(process.id).waiting, find(waiting="erp").items) == (None, [])


def test_a_message_in_a_timeline_has_only_the_fields_that_are_filled(new_market):
    nb = new_market({NB: ["NB"]})[NB]

    nb.receive(interchange("R1", anmeldung()))

    message = nb.timeline(nb.processes()[0].id)[0].data["message"]
    assert (message["malo"], "ende" in message) == (MALO, False)
    assert [value for value in (*message.values(), *message["kunde"].values()) if value in (None, [])] == []


def test_a_failing_projection_says_so_skips_nothing_and_stops_nothing_else(new_market, engine, monkeypatch):
    monkeypatch.setattr(runner, "RETRY_SECONDS", 0.2)
    nb, projection = new_market({NB: ["NB"]})[NB], Counting()
    numbers, projection.broken = twelve(nb), ["V05"]

    with capture_logs() as logs:
        nb.roles["counting"] = Runner(projection, nb.cluster, engine)
        work(nb.roles["counting"])

    (failure,) = standings(engine)["counting"].failures.values()
    assert failure.startswith("KeyError at ")
    assert (logs[0]["event"], "Muster" in str(logs), "Muster" in failure) == (
        "projection_failed",
        False,
        True,
    )
    assert 0 < len(counted(engine)) < 12 == len(nb.processes())
    projection.broken = ()
    eventually(lambda: work(nb.roles["counting"]) or counted(engine) == numbers)
    assert standings(engine)["counting"].failures == {}


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"name": "other"}, "a table counts that is not other's"),
        ({"events": ["Recieved"]}, "no event's type"),
    ],
)
def test_a_projection_cannot_take_anothers_table_or_an_unknown_event(new_market, members, cause):
    nb = new_market({NB: ["NB"]})[NB]
    numbers, engine = twelve(nb), nb.project(Counting())

    with pytest.raises(SetupError, match=cause):
        Runner(type("Other", (Counting,), members)(), nb.cluster, engine)

    assert counted(engine) == numbers


def test_an_idle_runner_notices_a_rebuild(new_market, engine):
    nb = new_market({NB: ["NB"]})[NB]
    nb.roles["counting"] = Runner(Counting(), nb.cluster, engine)
    numbers = twelve(nb)

    runner.checkpoints_of(Counting(), nb.cluster, engine).rebuild()

    assert counted(engine) == []
    eventually(lambda: work(nb.roles["counting"]) or counted(engine) == numbers)


@pytest.mark.parametrize(
    ("name", "cause"), [("nowhere:Nothing", "cannot load"), ("pathlib:Path", "must derive from Projection")]
)
def test_what_is_no_projection_is_refused(name, cause):
    with pytest.raises(SetupError, match=cause):
        load(name)


def test_the_examples_of_the_docs_read_kafka(tmp_path, bootstrap, prefix, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = ROOT / "docs/projections.md"
    (tmp_path / "traffic.py").write_text(blocks(page, "python")[0])
    with (
        Site(tmp_path, {}, bootstrap=bootstrap, prefix=prefix) as site,
        connect(installation := load_installation(site.config), site.data) as cluster,
    ):
        submissions = Submissions(installation, cluster, "default")
        cluster.broker.append(submissions.stamped(submissions.interchange(interchange("R1", anmeldung()))))
        for command in ("run intake", "run workflows", "projections run traffic:Traffic"):
            site.start(*command.split())
        eventually(lambda: (site.data / "traffic.sqlite").exists())
        engine = open_database(site.data / "traffic.sqlite")

        def lag():
            listed = map(json.loads, site.cli("projections", "list", "--json").stdout.splitlines())
            return {each["name"]: each["lag"] for each in listed}

        eventually(lambda: (found := lag())["read-model"] and found.get("traffic") == 0)
        with engine.connect() as connection:
            assert connection.exec_driver_sql("SELECT * FROM sent").all() == [(LF, "APERAK 312")]
    plain = subprocess.check_output(
        [sys.executable, "-c", blocks(page, "py")[-1], bootstrap, prefix], text=True
    )

    assert f"{NB}.{LF}.partner.vorgang.V1 1 Received received" in plain.splitlines()


def test_one_connection_does_all_writes_even_after_two_were_open(tmp_path):
    engine, used = open_database(tmp_path / "a.sqlite"), set()
    with engine.connect(), engine.connect():
        pass

    for _ in range(2):
        with engine.begin() as connection:
            used.add(connection.connection.dbapi_connection)

    assert len(used) == 1
    engine.dispose()
