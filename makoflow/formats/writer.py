"""Plain text to bytes, and the envelope around it."""

from collections.abc import Sequence
from datetime import UTC, datetime

from makoflow.formats.identifiers import nad_agency, unb_qualifier
from makoflow.formats.syntax import COMPONENT, ELEMENT, SEGMENT, Header, segment, segments
from makoflow.formats.values import INSTANT
from makoflow.fristen.format_versions import DIRECTORIES

_TO_SERVICE_CHARACTERS = bytes.maketrans((COMPONENT + ELEMENT + SEGMENT).encode(), b":+'")


def write_interchange(header: Header, messages: Sequence[str]) -> bytes:
    """Each message is plain text from its UNH on; UNT is added here."""
    prepared = header.prepared.astimezone(UTC)
    parts = [
        segment(
            "UNB",
            ("UNOC", "3"),
            (header.sender, unb_qualifier(header.sender)),
            (header.receiver, unb_qualifier(header.receiver)),
            (f"{prepared:%y%m%d}", f"{prepared:%H%M}"),
            header.reference,
            *[""] * 5,
            "1" if header.test else "",
        )
    ]
    for message in messages:
        reference = segments(message[:32])[0][1][0]
        parts += message, segment("UNT", str(message.count(SEGMENT) + 1), reference)
    parts.append(segment("UNZ", str(len(messages)), header.reference))
    data = "".join(parts).encode("latin-1")
    for character in (b"?", b":", b"+", b"'"):
        data = data.replace(character, b"?" + character)
    return f"UNA:+{header.decimal_mark}? ".encode() + data.translate(_TO_SERVICE_CHARACTERS) + b"'"


def message_start(kind: str, release: str, category: str, document: str, at: datetime) -> str:
    """UNH, BGM and the message date of an interchange's only message."""
    return (
        segment("UNH", "1", (kind, "D", DIRECTORIES[kind], "UN", release))
        + segment("BGM", category, document)
        + segment("DTM", ("137", INSTANT.write(at), "303"))
    )


def parties(sender: str, receiver: str) -> str:
    return "".join(
        segment("NAD", qualifier, (mp_id, "", nad_agency(mp_id)))
        for qualifier, mp_id in (("MS", sender), ("MR", receiver))
    )
