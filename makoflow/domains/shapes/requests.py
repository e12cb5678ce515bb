"""Shape A, a request and its answer, and A+, in which a yes is followed by a report."""

from collections.abc import Iterator, Sequence
from typing import Any, TypedDict, Unpack

from msgspec.structs import replace

from makoflow.domains.answer_codes import trees_of
from makoflow.domains.shapes.chart import (
    ACCEPTED,
    ANSWERER,
    CANCELLED,
    FAILED,
    INITIATOR,
    NEW,
    OWED,
    REJECTED,
    REQUESTED,
    Frist,
    Policy,
    Row,
    Side,
    Step,
    Trees,
    Verdict,
    Wait,
)
from makoflow.domains.shapes.drafts import codes_of
from makoflow.domains.shapes.fristen import answer_frist
from makoflow.formats import Declaration
from makoflow.formats.vocabulary import OnePid
from makoflow.fristen import Sparte
from makoflow.workflow import START

Message = Declaration[Any]
Messages = Message | Sequence[Message] | None

CONFIRM, REJECT, CANCEL, IMPOSE = "confirm", "reject", "cancel", "impose"

# The field in which a message of the first type quotes one of the second. None is any other.
_QUOTING = {
    ("UTILMD", "UTILMD"): "anfrage",
    ("UTILTS", "UTILTS"): "anfrage",
    ("UTILTS", None): "reklamation",
    ("ORDRSP", "ORDCHG"): "bezug",
    ("ORDERS", "QUOTES"): "angebot",
    ("ORDERS", "ORDERS"): "bezug",
    ("QUOTES", None): "anfrage",
    ("INSRPT", None): "anfrage",
    ("IFTSTA", "REQOTE"): "anfrage",
    ("IFTSTA", "QUOTES"): "angebot",
    ("IFTSTA", "ORDERS"): "bestellung",
    ("IFTSTA", None): "bezug",
    ("COMDIS", None): "rechnung",
}


class Options(TypedDict, total=False):
    """The fields of `Row` that any shape passes on."""

    lead: Any
    stock: Any
    effects: Any
    plays: Any
    keeps: tuple[str, ...]
    reports: bool
    sparten: Any


def row(
    name: str, shape: str, between: str, steps: Sequence[Step], waits: dict[str, Wait], **options: Any
) -> Row:
    """`between` is written as "LFN > NB". A UTILMD among the steps fixes the Sparte."""
    initiator, answerer = (each.strip() for each in between.split(">"))
    formats = {step.message.format for step in steps}
    sparte: Sparte | None = None
    if len(formats & {"UTILMD Strom", "UTILMD Gas"}) == 1:
        sparte = "gas" if "UTILMD Gas" in formats else "strom"
    options = {"sparten": (sparte, sparte), **options}
    return Row(
        name=name, shape=shape, between=(initiator, answerer), steps=tuple(steps), waits=waits, **options
    )


def opening(message: Message, to: str = REQUESTED, **more: Any) -> Step:
    return Step(name=START, by=INITIATOR, message=message, at=(NEW, OWED), to=to, **more)


def reply(name: str, by: Side, message: Message, to_step: Step, **more: Any) -> Step:
    """A step that quotes an earlier one, and by default follows it at once."""
    kinds = message.type, to_step.message.type
    field = _QUOTING.get(kinds) or _QUOTING.get((kinds[0], None)) or "bestellung"
    quotes = (more.pop("field", field), to_step.name) if isinstance(message, OnePid) else None
    more = {"at": (to_step.to,) if to_step.to else (), "quotes": quotes, **more}
    return Step(name=name, by=by, message=message, **more)


def answers(
    asked: Step,
    yes: Messages,
    no: Messages,
    *,
    to: tuple[str | None, str | None] = (ACCEPTED, REJECTED),
    names: tuple[str, str] = (CONFIRM, REJECT),
    **more: Any,
) -> Iterator[Step]:
    """One PID may serve as both, and its code then decides."""
    verdicts: tuple[Verdict, Verdict] = "yes", "no"
    for given, phase, name, verdict in zip((yes, no), to, names, verdicts, strict=True):
        for message in (given,) if isinstance(given, Declaration) else given or ():
            trees = trees_of(message.pid or 0)
            if yes is no and not any(codes_of(tree, verdict) for tree in trees):
                continue
            step = reply(name, INITIATOR if asked.by else ANSWERER, message, asked, to=phase, **more)
            step = replace(step, verdict=verdict if trees else None)
            if message.type == "MSCONS" and phase:
                # Data may come in parts, and be corrected.
                step = replace(step, at=(*step.at, phase))
            yield step


def request(
    name: str,
    between: str,
    ask: Message,
    yes: Messages,
    no: Messages,
    *,
    lapse: Policy = "escalate",
    imposed_as: str | None = None,
    frist: Frist | None = None,
    trees: Trees | None = None,
    when: Any = None,
    **options: Unpack[Options],
) -> Row:
    """With the policy "impose", the request goes out again under the category `imposed_as`."""
    asked = opening(ask, when=when)
    wait = Wait(ANSWERER, frist or answer_frist(ask), lapse, {"consent": ACCEPTED, "fail": FAILED}.get(lapse))
    steps = [asked, *answers(asked, yes, no, trees=trees)]
    if lapse == "impose":
        steps[0] = replace(asked, holds=("*",), when=lambda message: message.kategorie != imposed_as)
        imposing = reply(
            IMPOSE,
            INITIATOR,
            ask,
            asked,
            to=ACCEPTED,
            # It overrides a no that came too late.
            early=(REJECTED,),
            when=lambda message: message.kategorie == imposed_as,
            defaults={"kategorie": imposed_as},
            resumes=True,
            after_frist=True,
        )
        steps, wait = [*steps, imposing], replace(wait, sends=IMPOSE)
    return row(name, "A", between, steps, {REQUESTED: wait}, **options)


def extended(
    base: Row, shape: str, *steps: Step, waits: dict[str, Wait] | None = None, **changes: Any
) -> Row:
    waits = {**base.waits, **(waits or {})}
    return replace(base, shape=shape, steps=(*base.steps, *steps), waits=waits, **changes)


def adjusted(base: Row, name: str, **changes: Any) -> Row:
    """With the steps of that name changed."""
    steps = tuple(replace(step, **changes) if step.name == name else step for step in base.steps)
    return replace(base, steps=steps)


def aside(
    base: Row,
    ask: Message,
    yes: Message,
    no: Message,
    *,
    name: str = CANCEL,
    of: str = START,
    at: tuple[str, ...] = (REQUESTED,),
    to: str = CANCELLED,
    too_late: dict[str, str] | None = None,
    trees: Trees | None = None,
    defaults: dict[str, str] | None = None,
    **more: Any,
) -> Row:
    """Lets the initiator take back the step `of`. A no leaves the process as it was."""
    defaults = defaults or {}
    asked = reply(name, INITIATOR, ask, base.step(of), at=at, aside="opens", defaults=defaults, **more)
    names = f"{CONFIRM}-{name}", f"{REJECT}-{name}"
    confirmed, rejected = answers(
        asked, yes, no, to=(to, None), names=names, aside="closes", trees=trees, defaults=defaults
    )
    return extended(
        base, base.shape, asked, replace(confirmed, at=at), replace(rejected, too_late=too_late or {})
    )


def executed(base: Row, *reports: Step, frist: Frist | None, after: str = ACCEPTED) -> Row:
    """Shape A+. Without a `frist`, a report may come but is not waited for."""
    before = tuple(step.at[0] for step in base.steps if step.to == after)
    steps = (replace(step, at=(after, *step.at), early=before) for step in reports)
    return extended(base, f"{base.shape}+", *steps, waits={after: Wait(ANSWERER, frist)} if frist else {})
