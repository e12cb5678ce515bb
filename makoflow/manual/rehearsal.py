"""A row played with made-up messages, to learn what its process knows and what the ERP must add."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from makoflow.domains.answer_codes import trees_of
from makoflow.domains.shapes.chart import Row, Step, roles_of
from makoflow.domains.shapes.drafts import codes_of, draft, of_sparte, trees_for
from makoflow.domains.shapes.play import Play
from makoflow.domains.shapes.records import Progress, Sent, advance
from makoflow.errors import Refusal
from makoflow.formats.vocabulary import OnePid
from makoflow.fristen import Sparte, berlin_day
from makoflow.manual.particulars import CODED, GAS_ONLY, adapted, own_body, pins_for
from makoflow.manual.paths import Path, path_through
from makoflow.manual.samples import Json, Samples, filled, least
from makoflow.manual.specimens import PINNABLE, example_of
from makoflow.workflow import Context

_MACHINERY = ("pid", "nummer", "datum", "tree", "vorgang")
_ENDS = {"ende", "ende_fruehestens"}
"""Either replaces the request's."""
_CODES_TRIED = 12


class Turn(NamedTuple):
    body: Json
    partner: str
    state: Progress
    """Afterwards."""


class Rehearsal:
    def __init__(self, row: Row, context: Context) -> None:
        self._row = row
        self._context = context
        self._day = berlin_day(context.at)
        self._turns: dict[tuple[int, Sparte], Turn] = {}

    def turn(self, step: Step) -> Turn:
        """After the fewest steps that allow this one."""
        path = path_through(self._row, step)
        return self._after(path, "gas" if any(each.message.pid in GAS_ONLY for each in path) else "strom")

    def _after(self, path: Path, either: Sparte) -> Turn:
        """`either` is the Sparte of a side that serves both."""
        if (key := (id(path[-1]), either)) not in self._turns:
            state = self._after(path[:-1], either).state if path[1:] else Progress()
            self._turns[key] = self._play(path[-1], state, either)
        return self._turns[key]

    def _play(self, step: Step, state: Progress, either: Sparte) -> Turn:
        row = self._row
        sparten = [row.sparten[side] or either for side in (step.by, 1 - step.by)]
        labels = step.between or (row.between[step.by], row.between[1 - step.by])
        ours, theirs = (Samples(each, self._day) for each in sparten)
        context = replace(
            self._context,
            party=ours.own_id,
            partner=theirs.mp_id,
            sparte=sparten[0],
            roles=roles_of(labels[0])[:1],
            partner_roles=roles_of(labels[1])[:1],
        )
        play = Play(row, step.by, state, context)
        if step.takes or not isinstance(step.message, OnePid):
            body = message = least(step.body, ours) | own_body(row, step, ours)
            with suppress(Refusal, msgspec.ValidationError):
                message = msgspec.to_builtins(draft(play, step, msgspec.convert(body, step.body)))
        else:
            body, message = _generated(play, step, step.message, ours)
        with suppress(msgspec.ValidationError):
            sent = msgspec.convert(message, step.message.struct)
            event = Sent(step=step.name, message=sent, number="1", phase=step.to, aside=step.aside)
            state = advance(state, event, step.holds)
        return Turn(body, context.partner, state)


def _generated(play: Play, step: Step, message: OnePid[Any], samples: Samples) -> tuple[Json, Json]:
    """The ERP's part and the whole, with the first code for which a valid message is found."""
    codes = list(_codes(play, step))
    trees = Counter(each["code"] for each in codes)
    for coded in codes[:_CODES_TRIED] or [{}]:
        known = _known(play, step, coded)
        pins = {name: known[name] for name in PINNABLE if name in known} | coded | pins_for(play.row, step)
        is_ambiguous = trees[coded.get("code", "")] > 1
        body = {name: value for name, value in coded.items() if name == "code" or is_ambiguous}
        if whole := example_of(message, play.context, pins):
            whole = adapted(step, whole, play.facts, samples)
            spared = {*known, *_MACHINERY, *(_ENDS if _ENDS & known.keys() else ())}
            own = {name: value for name, value in whole.items() if name not in spared}
            return own | body, whole | known
    return body, known


def _codes(play: Play, step: Step) -> Iterator[dict[str, str]]:
    if not (step.verdict or step.message.pid in CODED) or not hasattr(step.body, "tree"):
        return
    try:
        trees = trees_for(play, step)
    except KeyError:
        trees = of_sparte(play, trees_of(step.message.pid or 0))
    for tree in trees:
        codes = sorted(codes_of(tree, step.verdict)) if codes_of(tree, None) else ["A01"]
        yield from ({"code": code, "tree": tree} for code in codes)


def _known(play: Play, step: Step, coded: Json) -> Json:
    """What the process puts into the message of a call that gives only the code."""
    with suppress(Refusal, KeyError):
        return filled(msgspec.to_builtins(draft(play, step, msgspec.convert(coded, step.body))))
    return dict(step.defaults)
