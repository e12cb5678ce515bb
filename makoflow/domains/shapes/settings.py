"""What every family of rows can be told in `[family.NAME]`."""

from typing import Annotated

from msgspec import Meta, Struct

Werktage = Annotated[int, Meta(ge=0, le=365)]


class Settings(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    reminder_werktage: Werktage = 10
    """When a process whose Frist is unknown shows as overdue."""
