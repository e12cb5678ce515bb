"""What invoices, their Stornos and a REMADV over many of them tell each other."""

from msgspec import Struct

from makoflow.formats.messages import Remadv
from makoflow.formats.messages.remadv import AvisRechnung
from makoflow.process_ids import VORGANG, ProcessId
from makoflow.workflow import Context


def invoice_of(context: Context, number: str, *, is_payer: bool) -> ProcessId:
    return ProcessId(context.party, context.partner, "partner" if is_payer else "own", VORGANG, number)


class Checked(Struct, frozen=True):
    """What speaks against a message. Whether to refuse a partner's is the ERP's decision."""

    faults: list[str]


class Reserve(Struct, frozen=True, kw_only=True):
    """Asks invoices to complete their lines of a REMADV, and to take no other answer meanwhile."""

    pid: int
    rechnungen: list[AvisRechnung]
    avis: str
    """The REMADV's number."""
    reply_to: str
    index: int = 0


class Reserved(Struct, frozen=True, kw_only=True):
    index: int
    process: str
    lines: str = ""
    """As JSON Lines, which a tally joins without reading them."""
    faults: list[str] = []


class Withdrawn(Struct, frozen=True):
    """The REMADV of that number was not sent, or not taken, so it answers nothing."""

    avis: str
    reason: str


class Answered(Struct, frozen=True):
    """One invoice's part of a REMADV, which the process `avis` has sent or received."""

    message: Remadv
    avis: str


class Stornieren(Struct, frozen=True):
    storno: str
    facts: dict[str, str]
    binding: bool = False
    """The payer has accepted the Storno, whatever is wrong with it."""


class Storniert(Struct, frozen=True):
    was_accepted: bool
    faults: list[str]


class StornoFailed(Struct, frozen=True):
    """The payer has not taken it, so the original stands."""

    storno: str
