"""Roles of two releases side by side, whose record types differ."""

# ruff: noqa: F811 (the fixtures are imported)

from types import new_class
from typing import ClassVar

import pytest
from msgspec import Struct, defstruct

from makoflow.errors import Outdated, Refusal
from makoflow.runtime import schemas
from makoflow.runtime.versions import verify
from makoflow.workflow import Family, Workflow, record
from tests.processors.test_versions import faults, market, nb  # noqa: F401
from tests.sample_family import (
    SAMPLE,
    Ask,
    Asking,
    Heard,
    Talk,
)
from tests.samples import LF


def test_a_call_that_is_repeated_after_its_struct_has_gained_a_field_is_still_a_repeat(nb):
    process = nb.start("asking", LF, Ask("P"), key="once")
    fields = [("place", str), ("seconds", int, 3600), ("tone", str, "polite")]
    wider = defstruct("Ask", fields, module=Ask.__module__, frozen=True)
    workflow = new_class("Wider", (Workflow[Talk, wider, Heard],))
    for name in ("name", "roles", "initial", "handle", "apply"):
        setattr(workflow, name, vars(Asking)[name])
    workflow.calls = {"start": wider}
    nb.restart([Family(name="sample", workflows=[workflow])])

    target, call = nb.submit("asking", "start", None, {"partner": LF, "place": "P"}, "once")

    assert (target, nb.outcome(call).status) == (process, "open")
    with pytest.raises(Refusal, match="idempotency_conflict"):
        nb.start("asking", LF, {"place": "P", "tone": "curt"}, key="once")


class Shout(Struct, frozen=True):
    text: str


class Shouting(Workflow[Talk, Shout, Shout]):
    name, roles, initial = "shouting", ("NB",), Talk()
    calls: ClassVar = {"start": Shout}
    handle = staticmethod(lambda state, command, context: record(command))
    apply = staticmethod(lambda state, event: Talk("shouted"))


@pytest.mark.parametrize("old_role", ["intake", "workflows", "projections"])
def test_an_old_role_stops_at_a_record_of_a_newer_type_and_the_new_one_takes_it_up(market, nb, old_role):
    newer = [SAMPLE, Family(name="newer", workflows=[Shouting])]
    nb.restart(newer)
    nb.paused = {old_role}
    nb.submit("shouting", "start", None, {"partner": LF, "text": "P"}, "key")
    market.settle()
    nb.paused = {"intake", "workflows", "projections"} - {old_role}

    with pytest.raises(Outdated, match=r"upgrade_needed.*Shout.*upgrade this makoflow"):
        nb.restart([SAMPLE])
    nb.paused = set()
    nb.restart(newer)

    assert ([each.status for each in nb.processes()], nb.dead_letters()) == (["shouted"], [])


def test_a_family_that_came_last_can_be_retired(market, nb, monkeypatch):
    monkeypatch.setattr(schemas, "_compatible_history", lambda *_: None)
    before = nb.installation
    nb.restart([SAMPLE, Family(name="newer", workflows=[Shouting])])
    process = nb.start("shouting", LF, {"text": "P"})
    assert verify(before.catalogue, nb.cluster).faults == {process: "the workflow shouting is not installed"}

    schemas.register(before, nb.cluster.broker, ["tests"])
    nb.restart([SAMPLE])

    assert ([each.status for each in nb.processes()], faults(nb)) == (["shouted"], {})
