"""What is wrong with a message, where, and the code that we answer with."""

from msgspec import Struct

SURPLUS = "surplus"
"""A warning: the MIG knows it, but the AHB does not want it here. A receiver must ignore it."""
SPARTE = "sparte"
"""A warning: a finding that holds only if an MP-ID is of the Sparte that its issuer suggests."""
CHECK_DIGIT = "check_digit"
"""A warning: MP-IDs with a wrong check digit are in use."""


class Finding(Struct, frozen=True, omit_defaults=True):
    code: str
    """A number for the CONTRL, `Z..` for the APERAK, or a word for a warning."""
    text: str
    """The cause. It quotes no customer data, which `value` and `quote` may hold."""
    place: str
    """The segment's tag and qualifier, such as `LOC+Z16`."""
    value: str | None = None
    rule: str | None = None
    """The MIG's format, or the AHB's expression with the wording of the condition that failed."""
    name: str | None = None
    """The segment's name in the MIG."""
    quote: str | None = None
    """The segment in EDIFACT notation, unless it is missing."""
    message: str | None = None
    """UNH's reference, or None for a finding in the envelope."""
    identifier: str | None = None
    """UNH's S009, such as `UTILMD:D:11A:UN:S2.2`."""
    vorgang: str | None = None
    segment: int | None = None
    """Counted from UNH as 1. For a missing segment, the one that it should have followed."""
    element: int | None = None
    """Counted from the first after the tag as 1."""
    component: int | None = None

    @property
    def is_syntax(self) -> bool:
        """A syntax error refuses the whole interchange, any other only its Vorgang."""
        return self.code.isdigit()
