"""Ids and times as the read model writes them. A batch has the same ones again and again."""

from datetime import UTC, datetime
from functools import lru_cache

from makoflow.fristen import in_berlin
from makoflow.process_ids import ProcessId

_REMEMBERED = 4096

id_of = lru_cache(_REMEMBERED)(ProcessId.__str__)
_in_berlin = lru_cache(_REMEMBERED)(in_berlin)


def shown(instant: datetime) -> datetime:
    """In a named zone, the two half past twos of October's change would be one key."""
    return _in_berlin(instant) if instant.tzinfo is UTC else in_berlin(instant)
