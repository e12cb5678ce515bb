import pytest

from makoflow.errors import SetupError
from makoflow.process_ids import ProcessId
from makoflow.projections.database import open_database
from makoflow.projections.processes import ProcessQueries
from makoflow.projections.read_model import ReadModel
from makoflow.projections.runner import Runner
from makoflow.streams.broker import Record
from makoflow.workflow import Waiting
from tests.samples import MALO, NB, anmeldung, interchange


def work(runner):
    while runner.step():
        pass


def test_a_zombie_adds_nothing_twice(new_market, tmp_path, monkeypatch):
    nb, engine = new_market({NB: ["NB"]})[NB], open_database(tmp_path / "db")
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


def test_rows_from_another_clusters_topic_are_replaced(new_market, tmp_path):
    engine = open_database(tmp_path / "db")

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


def test_each_database_gets_all_partitions(new_market, tmp_path):
    nb, engine = new_market({NB: ["NB"]})[NB], open_database(tmp_path / "db")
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
    assert process.waiting == Waiting("erp", ["confirm", "reject"])
    assert find(waiting="partner").items == find(workflow="lieferbeginn-lf").items == []
    nb.call(process.id, "reject", {"code": "A02"})
    assert (nb.process(process.id).waiting, find(waiting="erp").items) == (None, [])


def test_a_message_in_a_timeline_has_only_the_fields_that_are_filled(new_market):
    nb = new_market({NB: ["NB"]})[NB]

    nb.receive(interchange("R1", anmeldung()))

    message = nb.timeline(nb.processes()[0].id)[0].data["message"]
    assert (message["malo"], "ende" in message) == (MALO, False)
    assert [value for value in (*message.values(), *message["kunde"].values()) if value in (None, [])] == []
