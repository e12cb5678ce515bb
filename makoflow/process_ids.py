"""A process's id, which is also its Kafka key: `party.partner.issuer.kind.reference`.

An answer quotes the request's reference, so its process follows from the message with no lookup.
The id needs no quoting in a URL: any other character of the reference is `~` and its code.
"""

import re
from typing import Literal, NamedTuple

Issuer = Literal["own", "partner"]
VORGANG, INTERCHANGE = "vorgang", "interchange"

_UNSAFE = re.compile("[^0-9A-Za-z_-]")
_ID = re.compile(
    r"([0-9]{13})\.([0-9]{13})\.(own|partner)\.(\w{1,64})\.((?:[\w-]|~[0-9A-F]{2}){1,512})", re.ASCII
)


class ProcessId(NamedTuple):
    party: str
    partner: str
    issuer: Issuer
    kind: str
    reference: str

    def __str__(self) -> str:
        reference = _UNSAFE.sub(lambda match: f"~{match[0].encode('latin-1').hex().upper()}", self.reference)
        return f"{self.party}.{self.partner}.{self.issuer}.{self.kind}.{reference}"

    @property
    def key(self) -> bytes:
        return str(self).encode()

    @classmethod
    def parse(cls, text: str) -> "ProcessId":
        if not (match := _ID.fullmatch(text)):
            raise ValueError(f"{text[:150]!r} is no process id; a reference has 1 to 512 characters")
        party, partner, issuer, kind, reference = match.groups()
        if "~" in reference:
            reference = re.sub("~(..)", lambda code: chr(int(code[1], 16)), reference)
        return cls(party, partner, "own" if issuer == "own" else "partner", kind, reference)
