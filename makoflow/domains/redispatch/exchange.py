"""The state, commands and events that the workflows of all XML documents share."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from makoflow.domains.redispatch.settings import RoleCode
from makoflow.formats.redispatch import Content, Document
from makoflow.formats.redispatch.documents import IDENTIFICATION
from makoflow.reports import Acknowledged, Delivered, Refused, Unacknowledged

NEW, SENT, ACKNOWLEDGED, REFUSED, ACK_OVERDUE = "new", "sent", "acknowledged", "refused", "ack_overdue"
RECEIVED, FORWARDED, OVERDUE = "received", "forwarded", "overdue"
ACCEPTED, PARTIAL, REJECTED = "accepted", "partial", "rejected"

Version = Annotated[int, Meta(ge=1, le=999)]
ReasonCode = Literal["A57", "A95", "A96"]
ReasonText = Annotated[str, Meta(max_length=512)]


class Exchange(Struct, frozen=True):
    """One side of one document, through all of its versions."""

    status: str = NEW
    type: str = ""
    version: int = 0
    roles: list[str] = []
    """The sender's and the receiver's."""
    resource: str | None = None
    message: Document | None = None
    """The version in force, where it is still needed: to forward it, to answer it or to judge the answer."""
    file: str | None = None
    """The number of the last one that we sent for this version."""
    due: datetime | None = None
    """Of the response to an order."""
    responses: int = 0
    answered: datetime | None = None
    """When the partner's response in force was created."""
    source: str | None = None
    """The process whose document this one forwards."""
    targets: dict[str, str] = {}
    """The partners to whom it is forwarded, with their roles."""
    covered: list[str] = []
    """The resources of the version that they got last."""
    held: bool = False
    """The version in force goes to nobody until the ERP forwards it."""


class Revision(Content, frozen=True, kw_only=True):
    """The whole document anew, as its next version."""


class Draft(Content, frozen=True, kw_only=True):
    id: Annotated[str, Meta(pattern=IDENTIFICATION)] | None = None
    type: str | None = None
    """Needed where the document has several type codes."""
    sender_role: RoleCode | None = None
    receiver_role: RoleCode | None = None
    """Each is needed unless the configuration gives that party a single one."""


class Forward(Struct, frozen=True):
    role: RoleCode


class ForwardTo(Struct, frozen=True):
    partner: str
    role: RoleCode


class Confirm(Struct, frozen=True):
    version: Version
    """The order's, so that no answer lands on a version that the ERP has not seen."""


class ConfirmPart(Struct, frozen=True):
    version: Version
    quantities: Annotated[dict[str, list[Decimal]], Meta(min_length=1)]
    """By the series' ID. Any other series is confirmed in full."""
    code: ReasonCode = "A96"
    text: ReasonText | None = None


class Reject(Struct, frozen=True):
    version: Version
    code: Literal["A57", "A96"] = "A96"
    text: ReasonText | None = None


class Relay(Struct, frozen=True):
    """From process to process: a document to forward, or the response to one that was forwarded."""

    message: Document
    source: str


class Lapse(Struct, frozen=True):
    pass


class DocumentSent(Struct, frozen=True):
    message: Document
    kept: bool
    late: bool = False
    source: str | None = None


class DocumentReceived(Struct, frozen=True):
    message: Document
    kept: bool
    late: bool = False


class DocumentOutdated(Struct, frozen=True):
    """It came after a higher version, or answers a lower one, and changes nothing."""

    message: Document


class DocumentForwarded(Struct, frozen=True):
    partner: str
    role: str
    process: str


class DocumentHeld(Struct, frozen=True):
    reason: str


class ResponseDue(Struct, frozen=True):
    due: datetime


class ResponseSent(Struct, frozen=True):
    message: Document
    verdict: str
    late: bool


class ResponseReceived(Struct, frozen=True):
    message: Document
    verdict: str
    late: bool


class StatusChanged(Struct, frozen=True):
    status: str


Command = (
    Document | Draft | Revision | ForwardTo | Confirm | ConfirmPart | Reject | Relay | Lapse
    | Delivered | Acknowledged | Refused | Unacknowledged
)  # fmt: skip
Event = (
    DocumentSent | DocumentReceived | DocumentOutdated | DocumentForwarded | ResponseDue | ResponseSent
    | ResponseReceived | StatusChanged | DocumentHeld
)  # fmt: skip


def apply(state: Exchange, event: Event) -> Exchange:
    match event:
        case DocumentSent(message):
            return replace(_anew(state, event), status=SENT, file=message.number, source=event.source)
        case DocumentReceived():
            return _anew(state, event)
        case DocumentForwarded(partner, role):
            # An order stays overdue or answered, whoever else gets it.
            moves = state.status == RECEIVED or (state.status == OVERDUE and not state.due)
            status = FORWARDED if moves else state.status
            targets = {partner: role} if state.held else state.targets | {partner: role}
            covered = state.message.resources if state.message else []
            return replace(state, status=status, targets=targets, covered=covered, held=False)
        case DocumentHeld():
            return replace(state, held=True)
        case ResponseDue(due):
            return replace(state, due=due)
        case ResponseSent(message, verdict):
            return replace(state, status=verdict, file=message.number, responses=message.version)
        case ResponseReceived(message, verdict):
            return replace(state, status=verdict, answered=message.created, responses=message.version)
        case StatusChanged(status):
            return replace(state, status=status)
    return state


def _anew(state: Exchange, event: DocumentSent | DocumentReceived) -> Exchange:
    message = event.message
    return Exchange(
        status=RECEIVED,
        type=message.type,
        version=message.version,
        roles=[message.sender_role, message.receiver_role],
        resource=next(iter(message.resources), None),
        message=message if event.kept else None,
        responses=state.responses,
        targets=state.targets,
        covered=state.covered,
    )
