"""A process's id, which is also its Kafka key: `party.partner.issuer.kind.reference`.

An answer quotes the request's reference, so its process follows from the message with no lookup.
The id needs no quoting in a URL: any other character of the reference is `~` and its code.
"""

import re
from functools import lru_cache
from hashlib import blake2b
from typing import Literal, NamedTuple

Issuer = Literal["own", "partner"]
VORGANG, INTERCHANGE = "vorgang", "interchange"
LOCATION, PARTNER, TALLY = "location", "partner", "tally"
"""Streams of these kinds keep a register or a count, and are not listed as processes."""

_UNSAFE = re.compile("[^0-9A-Za-z_-]")
_ID = re.compile(
    r"([0-9]{13})\.([0-9]{13})\.(own|partner)\.(\w{1,64})\.([\w-]{1,512}|(?:[\w-]|~[0-9A-F]{2}){1,512})",
    re.ASCII,
)
_PARTIES_BYTES = 28
_OWN_NUMBER = re.compile("[0-9A-F]{20}M([0-9A-F]{11})")


def own_number(partner: str, *cause: object) -> str:
    """A reference of ours. It derives from its cause, so a retry makes the same one.

    It ends in the partner's MP-ID, so that an answer from anybody else still finds the process's timeline.
    """
    return f"{blake2b(repr(cause).encode(), digest_size=10).hexdigest().upper()}M{_hexadecimal(partner)}"


@lru_cache(maxsize=4096)
def _hexadecimal(mp_id: str) -> str:
    return f"{int(mp_id):011X}"


def document_kind(type: str) -> str:
    """The kind of an XML document's process. An ID is unique only among those of one type."""
    return f"xml_{type}"


def is_of_document(key: bytes) -> bool:
    return key.startswith((b"own.xml_", b"partner.xml_"), _PARTIES_BYTES)


def issued_to(number: str) -> str | None:
    """The partner, if `number` is one of `own_number`."""
    match = _OWN_NUMBER.fullmatch(number)
    return f"{int(match[1], 16):013}"[:13] if match else None


def _escaped(character: re.Match[str]) -> str:
    return f"~{character[0].encode('latin-1').hex().upper()}"


class ProcessId(NamedTuple):
    party: str
    partner: str
    issuer: Issuer
    kind: str
    reference: str

    def __str__(self) -> str:
        party, partner, issuer, kind, reference = self
        return f"{party}.{partner}.{issuer}.{kind}.{_UNSAFE.sub(_escaped, reference)}"

    @property
    def is_listed(self) -> bool:
        return self.kind not in (LOCATION, PARTNER, TALLY)

    @property
    def key(self) -> bytes:
        return str(self).encode()

    @classmethod
    def of_location(cls, party: str, location: str) -> ProcessId:
        return cls(party, party, "own", LOCATION, location)

    @classmethod
    def parse(cls, text: str) -> ProcessId:
        if not (match := _ID.fullmatch(text)):
            raise ValueError(f"{text[:150]!r} is no process id; a reference has 1 to 512 characters")
        party, partner, issuer, kind, reference = match.groups()
        if "~" in reference:
            reference = re.sub("~(..)", lambda code: chr(int(code[1], 16)), reference)
        return tuple.__new__(cls, (party, partner, issuer, kind, reference))


def partner_in(key: bytes) -> str:
    """Of a process's key, or of `receiver.sender.reference`. Any other gives thirteen zeros."""
    return found.decode() if len(found := key[14:27]) == 13 and found.isdigit() else "0" * 13
