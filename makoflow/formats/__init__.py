"""EDIFACT: reading, validating, writing, and declaring a message once for both directions."""

from importlib import import_module
from typing import TYPE_CHECKING

from makoflow.formats.declaration import Declaration, InvalidMessage
from makoflow.formats.findings import Finding
from makoflow.formats.layout import Group
from makoflow.formats.reader import (
    Interchange,
    Message,
    Vorgang,
    open_interchange,
    read_header,
    read_interchange,
)
from makoflow.formats.series import Series, read_series
from makoflow.formats.syntax import EdifactError, Header, segment, segments
from makoflow.formats.validation.tree import Parties
from makoflow.formats.writer import write_interchange

if TYPE_CHECKING:
    from makoflow.formats.inspection import Report, inspect
    from makoflow.formats.json_tree import InvalidTree, from_tree, to_tree
else:
    # These load the validator, which the API's client and a declaration do without.
    _LATER = dict.fromkeys(["Report", "inspect"], "inspection")
    _LATER |= dict.fromkeys(["InvalidTree", "from_tree", "to_tree"], "json_tree")

    def __getattr__(name):
        if name not in _LATER:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        found = globals()[name] = getattr(import_module(f"{__name__}.{_LATER[name]}"), name)
        return found


__all__ = [
    "Declaration", "EdifactError", "Finding", "Group", "Header", "Interchange", "InvalidMessage",
    "InvalidTree", "Message", "Parties", "Report", "Series", "Vorgang", "from_tree", "inspect",
    "open_interchange", "read_header", "read_interchange", "read_series", "segment", "segments", "to_tree",
    "write_interchange",
]  # fmt: skip
