from makoflow.streams.trail import Trail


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


def test_a_hang_among_short_parts_is_that_of_the_whole(tmp_path):
    (trail := Trail(tmp_path)).enter(b"whole")
    outer = trail.mark()
    trail.enter(b"part")
    trail.hangs()
    trail.leave(outer)

    assert Trail(tmp_path).enter(b"whole").code == "worker_died"


def test_an_order_that_forgives_nothing_leaves_nothing(tmp_path):
    (trail := Trail(tmp_path)).enter(b"order")
    trail.forgive(b"key")

    assert not (tmp_path / "deaths.json").exists()
