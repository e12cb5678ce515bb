"""Work that kills its worker becomes a dead letter, which can be run again or discarded."""

from datetime import timedelta
from itertools import cycle

import pytest

from makoflow.processors import intake
from makoflow.processors.workflows.step import Stepper
from makoflow.streams import loop
from makoflow.streams.trail import Trail
from tests.samples import ANMELDUNG, LF, NB, OTHER_LF, anmeldungen, bestaetigung, interchange


class Death(BaseException):
    pass


class Reaper:
    """A death leaves the trail's mark as it is."""

    def __init__(self, patch, directory):
        self.is_armed, self._is_dead, self._patch = True, False, patch
        loops, leave = cycle("abc"), Trail.leave

        def trail():
            self._is_dead = False
            (place := directory / next(loops)).mkdir(exist_ok=True)
            return Trail(place)

        patch.setattr(loop, "Trail", trail)
        patch.setattr(Trail, "leave", lambda *arguments: self._is_dead or leave(*arguments))

    def kills(self, owner, name, when=lambda *_: True):
        work = getattr(owner, name)

        def deadly(*arguments):
            self._is_dead = self.is_armed and when(*arguments)
            if self._is_dead:
                raise Death
            return work(*arguments)

        self._patch.setattr(owner, name, deadly)


def deaths(participant, act):
    for count in range(10):
        try:
            act()
        except Death:
            act = participant.restart
        else:
            return count
    raise AssertionError("it dies for ever")


def order(participant, what):
    (letter,) = participant.dead_letters()
    assert letter.code == "worker_died"
    return deaths(participant, lambda: participant.order(letter, what))


@pytest.fixture
def reaper(monkeypatch, tmp_path):
    return Reaper(monkeypatch, tmp_path)


@pytest.fixture
def market(reaper, new_market):
    return new_market({LF: ["LF"]}, config={"family": {"gpke": {"lieferbeginn_lapse": "reject"}}})


def test_a_job(reaper, new_market, monkeypatch):
    nb = new_market({NB: ["NB"]})[NB]
    monkeypatch.setattr(intake, "JOB_VORGAENGE", 1)
    reaper.kills(intake.Intake, "_run_slice")

    assert deaths(nb, lambda: nb.receive(interchange("R1", anmeldungen("A", "B", "C")))) == 3
    assert order(nb, "rerun") == 3
    reaper.is_armed = False

    assert (order(nb, "rerun"), len(nb.processes()), nb.dead_letters()) == (0, 3, [])


@pytest.mark.parametrize(("last", "status"), [("rerun", "rejected"), ("discard", "requested")])
def test_a_deadline(reaper, market, last, status):
    lf = market[LF]
    deadly, other = (lf.start("lieferbeginn-lf", each, ANMELDUNG) for each in (NB, OTHER_LF))
    reaper.kills(
        Stepper,
        "run",
        lambda _, key, __, command: (key.decode(), command.cause) == (deadly, "deadline antwort-final"),
    )

    assert deaths(lf, lambda: market.advance(timedelta(days=2))) == 3
    assert order(lf, "rerun") == 3
    reaper.is_armed = last == "discard"

    assert (order(lf, last), lf.dead_letters()) == (0, [])
    assert [lf.process(each).status for each in (deadly, other)] == [status, "rejected"]


def test_a_command_that_has_waited_for_a_deadline(reaper, market):
    lf = market[LF]
    process = lf.process(lf.start("lieferbeginn-lf", NB, ANMELDUNG))
    reaper.kills(Stepper, "run", lambda _, __, ___, command: bool(command.origin))
    market.advance(process.due + timedelta(seconds=1))
    lf.receive(bestaetigung("R1", process.reference))

    assert deaths(lf, lambda: market.advance(timedelta(minutes=1))) == 3

    assert (order(lf, "discard"), lf.dead_letters(), lf.process(process.id).status) == (0, [], "rejected")


def test_a_correction_under_the_reference_of_a_deadly_job_is_tried(reaper, new_market, monkeypatch):
    nb = (market := new_market({NB: ["NB"]}))[NB]
    monkeypatch.setattr(intake, "JOB_VORGAENGE", 1)
    reaper.kills(intake.Intake, "_run_slice")
    deaths(nb, lambda: nb.receive(interchange("R1", anmeldungen("A", "B", "C"))))
    reaper.is_armed = False
    market.advance(timedelta(minutes=1))

    nb.receive(interchange("R1", anmeldungen("A", "B")))

    assert (len(nb.processes()), len(nb.dead_letters())) == (2, 1)
