"""The side that gets a list. Its ERP gives its own, and the differences go back with their codes."""

import zlib
from collections import Counter
from collections.abc import Iterator
from typing import Any, ClassVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from makoflow.domains.answer_codes import TREES
from makoflow.domains.mabis.differences import CODES, correction, differences, location_of
from makoflow.domains.mabis.list_sender import AGREED, CORRECTED, REFUSED
from makoflow.domains.mabis.listen import (
    MOST_PARTS,
    PART,
    KindOfList,
    Listed,
    Ordered,
    Parts,
    as_part,
    check_size,
)
from makoflow.domains.shapes.chart import NEW, roles_of
from makoflow.domains.shapes.described import Described
from makoflow.errors import Refusal
from makoflow.formats import Finding, InvalidMessage
from makoflow.formats.messages import LISTE, Liste
from makoflow.formats.messages.listen import Posten
from makoflow.process_ids import VORGANG, ProcessId
from makoflow.routes import Route
from makoflow.workflow import Context, Decision, NotAllowed, Waiting, Workflow, record

COMPARE, REJECT = "compare", "reject"
RECEIVING, RECEIVED = "receiving", "received"


class OwnList(Struct, frozen=True, kw_only=True):
    """What we have for the list's Zählpunkt and month. A field that is left out is not compared."""

    posten: list[Posten] = []
    fremde: list[str] = []
    """Locations that are not ours at all. Any other that only the partner lists is surplus."""
    teil: int = 1
    """Counts the calls that bring a long list. Giving one again replaces it."""
    more: bool = False
    tree: str | None = None
    """Needed only where the partner's role is not configured."""


class Rejection(Struct, frozen=True, kw_only=True):
    code: str
    tree: str | None = None


class ListReceived(Struct, frozen=True):
    message: Liste


class Compared(Struct, frozen=True):
    differences: dict[str, int]
    """How many there are of each cause. With none, nothing is sent."""


class AnswerSent(Struct, frozen=True):
    message: Liste


class Incoming(Struct, frozen=True):
    status: str = NEW
    head: Liste | None = None
    parts: Parts = Parts()
    once: bool = False
    """It answers a single request, and no subscription."""
    theirs: dict[str, bytes] = {}
    """This and the next hold each part compressed, until the list is answered."""
    ours: dict[str, bytes] = {}


def _packed(value: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(value), 1)


def _unpacked(data: bytes, kind: Any) -> Any:
    return msgspec.msgpack.decode(zlib.decompress(data), type=kind)


_Command = Liste | Ordered | OwnList | Rejection
_Event = ListReceived | Ordered | OwnList | Compared | AnswerSent


class ListReceiver(Described, Workflow[Incoming, _Command, _Event]):
    kind: ClassVar[KindOfList]
    sparten = ("strom",)
    initial = Incoming()
    shape = "H"

    @classmethod
    def handle(cls, state: Incoming, command: _Command, context: Context) -> Decision[Any]:
        if isinstance(command, Liste):
            return cls._take(state, command, context)
        if isinstance(command, Ordered):
            decision, state = record(command), replace(state, once=command.once)
            trees = cls._trees(state, context, None)
            if command.mismatch and state.status == RECEIVED and len(trees) == 1:
                refusal = cls._answer(state, code=command.mismatch, tree=trees[0])
                return record(command, AnswerSent(refusal)).send(refusal)
            return decision
        if state.status != RECEIVED:
            raise NotAllowed(COMPARE if isinstance(command, OwnList) else REJECT, state)
        if len(trees := cls._trees(state, context, command.tree)) != 1:
            allowed = dict.fromkeys(tree for pair in cls.kind.trees.values() for tree in pair)
            raise Refusal("tree_needed", f"`tree` must be one of {', '.join(trees or allowed)}")
        if isinstance(command, OwnList):
            return cls._compare(state, command, trees[0], context)
        if command.code not in (whole := sorted(TREES[trees[0]].no - set(CODES[trees[0]].values()))):
            raise Refusal("code_invalid", f"{trees[0]} refuses a whole list with {' '.join(whole)}")
        refusal = cls._answer(state, code=command.code, tree=trees[0])
        return record(AnswerSent(refusal)).send(refusal)

    @classmethod
    def _take(cls, state: Incoming, part: Liste, context: Context) -> Decision[Any]:
        if part.pid != cls.kind.pid:
            raise NotAllowed(str(part.pid), state)
        if state.status not in (NEW, RECEIVING):
            # The part has had its APERAK on arrival, so only a dead letter keeps it in sight.
            text = f"part {part.teil or 1} belongs to a list that is already complete"
            raise InvalidMessage(str(part.pid), [Finding("Z21", text, "UNH")])
        decision = record(ListReceived(part))
        if part.anfrage and state.parts.after(part).are_complete:
            request = ProcessId(context.party, context.partner, "own", VORGANG, part.anfrage)
            decision.tell(request, None, Listed.of(part, context.process))
        return decision

    @classmethod
    def _trees(cls, state: Incoming, context: Context, named: str | None) -> list[str]:
        """A list whose request is unknown here is taken to follow from a subscription."""
        roles = context.partner_roles or cls.kind.trees
        pairs = [pair for role, pair in cls.kind.trees.items() if role in roles]
        if named:
            return [named] if any(named in pair for pair in pairs) else []
        return [pair[not state.once] for pair in pairs]

    @classmethod
    def _answer(cls, state: Incoming, **fields: Any) -> Liste:
        head = state.head or Liste()
        return Liste(
            pid=cls.kind.answer,
            monat=head.monat,
            zaehlpunkt=head.zaehlpunkt,
            version=head.version,
            bezug=head.nummer,
            **fields,
        )

    @classmethod
    def _compare(cls, state: Incoming, call: OwnList, tree: str, context: Context) -> Decision[Any]:
        check_size(max(len(call.posten), len(call.fremde)))
        if not 0 < call.teil <= MOST_PARTS:
            raise Refusal("body_invalid", f"`teil` counts from 1 to {MOST_PARTS}")
        if nameless := [index for index, each in enumerate(call.posten) if not location_of(each)]:
            raise Refusal("body_invalid", f"posten[{nameless[0]}] has neither `malo` nor `tranche`")
        if call.more:
            return record(call)
        if lacking := [str(teil) for teil in range(1, call.teil) if str(teil) not in state.ours]:
            raise Refusal("body_invalid", f"these parts have not been given: {', '.join(lacking)}")
        own = [*(_unpacked(state.ours[str(teil)], OwnList) for teil in range(1, call.teil)), call]
        assert state.head
        assert state.head.monat
        assert cls.kind.answer
        found = [
            each
            for each in differences(
                _entries(state),
                (posten for part in own for posten in part.posten),
                {location for part in own for location in part.fremde},
                state.head.monat,
            )
            if each.cause in CODES[tree]
        ]
        entries = [correction(cls.kind.answer, tree, each) for each in found]
        size = PART if cls.kind.has_parts else len(entries) or 1
        answers = [
            as_part(
                cls._answer(state, posten=entries[start : start + size]),
                context.number(0),
                start // size + 1,
                more=start + size < len(entries),
            )
            for start in range(0, len(entries), size)
        ]
        counts: dict[str, int] = dict(Counter(each.cause for each in found))
        decision = record(call, Compared(counts), *map(AnswerSent, answers))
        for each in answers:
            decision.send(each)
        return decision

    @classmethod
    def apply(cls, state: Incoming, event: _Event) -> Incoming:
        match event:
            case ListReceived(message):
                parts, teil = state.parts.after(message), message.teil or 1
                return replace(
                    state,
                    status=RECEIVED if parts.are_complete else RECEIVING,
                    head=state.head if state.head and teil > 1 else replace(message, posten=[]),
                    parts=parts,
                    theirs=state.theirs | {str(teil): _packed(message.posten)} if cls.kind.answer else {},
                )
            case Ordered():
                return replace(state, once=event.once)
            case OwnList(more=True):
                return replace(state, ours=state.ours | {str(event.teil): _packed(event)})
            case Compared(found):
                return replace(state, status=CORRECTED if found else AGREED, theirs={}, ours={})
            case AnswerSent(message) if message.code:
                return replace(state, status=REFUSED, theirs={}, ours={})
        return state

    @staticmethod
    def location(state: Incoming) -> str | None:
        return state.head.zaehlpunkt if state.head else None

    @classmethod
    def waiting(cls, state: Incoming) -> Waiting | None:
        if state.status == RECEIVING:
            return Waiting("partner", (str(cls.kind.pid),))
        return Waiting("erp", (COMPARE, REJECT)) if state.status == RECEIVED and cls.kind.answer else None


def _entries(state: Incoming) -> Iterator[Posten]:
    for teil in state.parts.seen:
        yield from _unpacked(state.theirs[str(teil)], list[Posten])


def receiver_of(kind: KindOfList) -> type[ListReceiver]:
    moves = {(NEW, RECEIVED): str(kind.pid)}
    if kind.answer:
        moves |= {
            (RECEIVED, AGREED): f"{COMPARE}, with no difference",
            (RECEIVED, CORRECTED): f"{COMPARE} {kind.answer}",
            (RECEIVED, REFUSED): f"{REJECT} {kind.answer}",
        }
    members = {
        "__doc__": "Takes the list" + (", and answers with its differences." if kind.answer else "."),
        "kind": kind,
        "name": kind.receiver,
        "roles": roles_of(kind.receivers),
        "calls": {COMPARE: OwnList, REJECT: Rejection} if kind.answer else {},
        "sends": (LISTE[kind.answer],) if kind.answer else (),
        "receives": (Route(message=LISTE[kind.pid], senders=roles_of(kind.senders)),),
        "moves": moves,
    }
    return type(kind.receiver, (ListReceiver,), members)
