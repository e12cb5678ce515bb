"""Which messages may share an interchange, and writing it."""

import re
from base64 import b32encode
from collections.abc import Hashable, Sequence
from datetime import datetime

from makoflow.formats import Header, write_interchange
from makoflow.formats.rules.packs import Rulebook
from makoflow.formats.syntax import COMPONENT, ELEMENT, SEGMENT
from makoflow.process_ids import issued_to, own_number
from makoflow.processors.deliveries import Outgoing, Sealed
from makoflow.processors.outbox.packages import limited_codes
from makoflow.processors.records import digest

MAX_MEMBERS = 100

# A UNH that goes on after its identifier belongs to a list in several parts, and travels alone.
_UNH = re.compile(f"{SEGMENT}UNH{ELEMENT}1{ELEMENT}([A-Z]+){COMPONENT}[^{SEGMENT}{ELEMENT}]*({ELEMENT}?)")
_FIRST_REFERENCE = f"{SEGMENT}UNH{ELEMENT}1"
_IDE, _VORGANG = f"{SEGMENT}IDE{ELEMENT}", f"{SEGMENT}IDE{ELEMENT}24{ELEMENT}"
_BY_MESSAGE = ("INVOIC", "MSCONS")
"""An interchange may hold several of these. A UTILMD stands alone, but may hold several Vorgänge."""
_UNA_BYTES = 9


def kind(message: Outgoing, rulebook: Rulebook) -> Hashable | None:
    """Messages of one kind may be bundled. They have the same PID, and Vorgänge the same head too."""
    (member,), text = message.members, message.text
    if not (unh := _UNH.match(text)) or unh[2] or not member.number:
        return None
    if unh[1] in _BY_MESSAGE:
        return member.name, unh[0], message.application
    # Only by a number of our own making does an APERAK find one Vorgang among several.
    if unh[1] == "UTILMD" and issued_to(member.number) and text.count(_IDE) == 1 and _VORGANG in text:
        limited = limited_codes(rulebook, unh[0].rpartition(COMPONENT)[2], member.name)
        if not (limited and limited.search(text)):
            return member.name, text[: text.index(_IDE)].replace(member.number, "")
    return None


def seal(
    party: str, partner: str, position: bytes, messages: Sequence[Outgoing], now: datetime
) -> tuple[Sealed, str | None]:
    """Also the document number of a message that was made of several.

    `position` comes again only after a restore. The partner may then have other members under the reference
    that it gave before, and would drop these as a repeat, so the time goes into it too.
    """
    first, texts, document = messages[0], [each.text for each in messages], None
    reference = b32encode(digest(position + f"{now}{first.text}".encode())[:10])[:14].decode()
    type = unh[1] if (unh := _UNH.match(first.text)) else ""
    if messages[1:] and type == "UTILMD":
        document = own_number(partner, party, reference)
        head = first.text[: first.text.index(_IDE)].replace(first.members[0].number or "", document)
        texts = [head + "".join([text[text.index(_IDE) :] for text in texts])]
    elif messages[1:]:
        start = _FIRST_REFERENCE[:-1]
        texts = [f"{start}{n}{text.removeprefix(_FIRST_REFERENCE)}" for n, text in enumerate(texts, 1)]
    header = Header(
        sender=party, receiver=partner, reference=reference, prepared=now, application=first.application
    )
    data = write_interchange(header, texts)
    sealed = Sealed(
        members=[each.members[0] for each in messages],
        reference=reference,
        at=now,
        # UNA only repeats the defaults, and makotest refuses it before several messages.
        data=data[_UNA_BYTES:] if texts[1:] else data,
        type=type,
        application=first.application,
    )
    return sealed, document
