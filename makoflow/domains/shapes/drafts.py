"""From the ERP's fields to the whole message: fills in what the process knows, and checks the code."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, cast

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from makoflow.domains.answer_codes import TREES, trees_of
from makoflow.domains.shapes.chart import Step, Verdict
from makoflow.errors import Refusal
from makoflow.formats.completion import Slot, slots
from makoflow.formats.findings import SURPLUS
from makoflow.formats.messages.mscons import Mscons, packed
from makoflow.formats.vocabulary import OnePid

if TYPE_CHECKING:
    from makoflow.domains.shapes.play import Play

_LOCATION = ("kategorie", "malo", "melo", "tranche", "zaehlpunkt", "meldepunkt")
_REPEATED = {
    "UTILMD": (
        *_LOCATION, "grund", "ergaenzung", "ende_grund", "beginn", "ende", "geplanter_beginn",
        "ende_fruehestens", "aenderung_zum", "bilanzierungsbeginn", "bilanzierungsende", "geraeteausbau",
    ),
    "ORDRSP": (*_LOCATION, "termin", "verschoben_auf", "abonnement"),
    "QUOTES": (*_LOCATION, "termin", "fruehestens"),
}  # fmt: skip
_FIXABLE = ("kategorie", "grund", "ergaenzung", "status_art", "status", "code")
_GAS_TREES = ("G_", "E_1", "E_2", "E_3")
_PLAIN_YES = "E15"


def draft(play: Play, step: Step, given: Any) -> Any:
    """Raises a `Refusal` for a code that the rules do not allow."""
    message = step.builds(play, given) if step.builds else given
    if not isinstance(declaration := step.message, OnePid):
        return message
    if message.nummer not in (None, number := play.next_number):
        raise Refusal("body_invalid", "`nummer` can be chosen only when a process is started")
    allowed = slots(declaration.vocabulary, play.context.rules.guide(declaration.format), declaration.name)
    values = {
        name: value for name, value in _known(play, step, allowed) if getattr(message, name) in (None, [])
    }
    if getattr(message, "ende", None) or getattr(message, "ende_fruehestens", None):
        # Either of the two replaces the request's.
        values = {name: value for name, value in values.items() if name not in ("ende", "ende_fruehestens")}
    known = msgspec.convert(values, declaration.struct, strict=False)
    filled = {name: getattr(known, name) for name in values} | {"pid": declaration.pid, "nummer": number}
    if step.quotes:
        filled[step.quotes[0]] = play.state.numbers[step.quotes[1]]
    message = replace(packed(message) if isinstance(message, Mscons) else message, **filled)
    if hasattr(message, "tree"):
        message = _coded(play, step, message)
    doubtful = {name for name in values if name in allowed and not allowed[name].always}
    return _without_surplus(play, declaration, message, doubtful) if doubtful else message


def _known(play: Play, step: Step, allowed: Mapping[str, Slot]) -> Iterator[tuple[str, Any]]:
    """Later ones win."""
    for name in _FIXABLE:
        if (slot := allowed.get(name)) and slot.always and len(slot.codes) == 1:
            yield name, min(slot.codes)
    facts = play.state.facts
    for name in _REPEATED.get(step.message.type, _LOCATION) if step.repeats is None else step.repeats:
        if name in facts and (slot := allowed.get(name)) and (not slot.codes or facts[name] in slot.codes):
            yield name, facts[name]
    if "code_zeitraum" in allowed and step.verdict:
        yield "code_zeitraum", 1
    if "bezug_vorgang" in allowed:
        yield "bezug_vorgang", facts.get("vorgang", "1")
    if play.state.held and (step.resumes or step.opens):
        held = msgspec.json.decode(play.state.held)
        yield from ((name, value) for name, value in held.items() if name != "datum" or step.opens)
    yield from step.defaults.items()


def _without_surplus(play: Play, declaration: OnePid[Any], message: Any, doubtful: set[str]) -> Any:
    """Whether an answer repeats a field may depend on its code."""
    faults = play.context.rules.faults(play.context.party, play.context.partner, message)
    places = " ".join(declaration.field_at(each.place) or "" for each in faults if each.code == SURPLUS)
    return replace(message, **dict.fromkeys(doubtful.intersection(re.findall(r"\w+", places))))


def verdict_of(message: Any) -> Verdict | None:
    """No if any of its codes says so. None if one is unknown, or it has none."""
    verdicts = {_cluster(each.tree, each.code) for each in (message, *getattr(message, "weitere_codes", ()))}
    return None if None in verdicts else "no" if "no" in verdicts else "yes"


def _cluster(tree: str | None, code: str | None) -> Verdict | None:
    if not (codes := TREES.get(tree or "")):
        return None
    return "no" if code in codes.no else "yes" if code in codes.yes or code in codes.other else None


def trees_for(play: Play, step: Step) -> Sequence[str]:
    if not (allowed := trees_of(step.message.pid or 0)):
        return ()
    return of_sparte(play, step.trees(play) if step.trees else allowed)


def of_sparte(play: Play, trees: Sequence[str]) -> Sequence[str]:
    is_gas = play.context.sparte == "gas"
    return [tree for tree in trees if tree.startswith(_GAS_TREES) == is_gas] or trees


@cache
def codes_of(tree: str, verdict: Verdict | None) -> frozenset[str]:
    if not (codes := TREES.get(tree)):
        return frozenset()
    return frozenset(
        code for code in codes.yes | codes.no | codes.other if verdict in (None, _cluster(tree, code))
    )


def tree_of(code: str | None, tree: str | None, trees: Sequence[str], verdict: Verdict | None) -> str:
    """The tree to send with `code`. Where several have it and the ERP names none, that is a `Refusal`."""
    fitting = [
        each
        for each in trees
        if tree in (None, each) and (each not in TREES or code in codes_of(each, verdict))
    ]
    if not code or not fitting:
        listed = "; ".join(f"{each}: {' '.join(sorted(codes_of(each, verdict))) or 'none'}" for each in trees)
        problem = f"the code {code[:10]} is not allowed here" if code else "`code` is needed"
        raise Refusal("code_invalid", f"{problem} ({listed})")
    if len(fitting) > 1:
        raise Refusal("tree_needed", f"`tree` must say which of {', '.join(fitting)} the code {code} is from")
    return fitting[0]


def _coded(play: Play, step: Step, message: Any) -> Struct:
    further = getattr(message, "weitere_codes", ())
    if not (trees := trees_for(play, step)) or not (step.verdict or message.code):
        return cast(Struct, message)
    code = message.code
    if code is None:
        codes = frozenset().union(
            *(codes_of(tree, step.verdict) for tree in trees if message.tree in (None, tree))
        )
        code = _PLAIN_YES if _PLAIN_YES in codes else min(codes) if len(codes) == 1 else None
    # A no needs only one such code among several.
    each_must = None if further and step.verdict == "no" else step.verdict
    changes = {"code": code, "tree": tree_of(code, message.tree, trees, each_must)}
    if further:
        changes["weitere_codes"] = [
            replace(each, tree=tree_of(each.code, each.tree, trees, each_must)) for each in further
        ]
    done: Struct = replace(message, **changes)
    if further and step.verdict not in (None, verdict_of(done)):
        raise Refusal("code_invalid", f"none of the codes says {step.verdict}")
    return done
