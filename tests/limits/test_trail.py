from datetime import timedelta
from functools import partial

from makoflow.streams import loop
from makoflow.streams.trail import Trail
from tests.samples import ANMELDUNG, LF, NB, OTHER_LF


def test_only_the_third_death_on_the_same_work_gives_it_up(tmp_path):
    def die_on(name):
        return Trail(tmp_path).enter(name)

    assert [die_on(name) for name in (b"a", b"b", b"a", b"a", b"b")] == [None] * 5
    assert die_on(b"a").code == "worker_died"


def test_finished_work_is_no_death(tmp_path):
    for _ in range(5):
        trail = Trail(tmp_path)
        assert trail.enter(b"a") is None
        trail.leave()


def test_one_hang_gives_it_up_unless_it_ends_after_all(tmp_path):
    def hang_on(name):
        (trail := Trail(tmp_path)).enter(name)
        trail.hangs()
        return trail

    hang_on(b"slow").leave()
    hang_on(b"endless")

    assert (Trail(tmp_path).enter(b"slow"), Trail(tmp_path).enter(b"endless").code) == (None, "worker_died")


def test_a_deadline_that_has_killed_its_workers_is_a_dead_letter_and_fires_on_its_rerun(
    new_market, monkeypatch, tmp_path
):
    market = new_market({LF: ["LF"]}, config={"family": {"gpke": {"lieferbeginn_lapse": "reject"}}})
    lf = market[LF]
    deadly, other = (lf.start("lieferbeginn-lf", each, ANMELDUNG) for each in (NB, OTHER_LF))
    for _ in range(3):
        Trail(tmp_path).enter(f"{deadly} antwort-final".encode())
    monkeypatch.setattr(loop, "Trail", partial(Trail, tmp_path))
    lf.restart()

    market.advance(timedelta(days=2))

    (letter,) = lf.dead_letters()
    assert (letter.code, letter.subject) == ("worker_died", deadly)
    assert [lf.process(each).status for each in (deadly, other)] == ["requested", "rejected"]
    lf.cluster.broker.append(letter.order("rerun"))
    market.settle()
    assert (lf.process(deadly).status, lf.dead_letters()) == ("rejected", [])
    assert Trail(tmp_path).enter(f"{deadly} antwort-final".encode()) is None
