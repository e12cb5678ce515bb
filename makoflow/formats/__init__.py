"""EDIFACT: reading, validating, writing, and declaring a message once for both directions."""

from makoflow.formats.declaration import Declaration, InvalidMessage
from makoflow.formats.findings import Finding
from makoflow.formats.inspection import Report, inspect
from makoflow.formats.json_tree import InvalidTree, from_tree, to_tree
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

__all__ = [
    "Declaration", "EdifactError", "Finding", "Group", "Header", "Interchange", "InvalidMessage",
    "InvalidTree", "Message", "Parties", "Report", "Series", "Vorgang", "from_tree", "inspect",
    "open_interchange", "read_header", "read_interchange", "read_series", "segment", "segments", "to_tree",
    "write_interchange",
]  # fmt: skip
