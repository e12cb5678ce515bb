"""EDIFACT: reading, writing, and declaring a message once for both."""

from makoflow.formats.declaration import Declaration, InvalidMessage
from makoflow.formats.layout import Finding, Group
from makoflow.formats.reader import Interchange, Message, Vorgang, read_header, read_interchange
from makoflow.formats.syntax import EdifactError, Header, segment, segments
from makoflow.formats.writer import write_interchange

__all__ = [
    "Declaration", "EdifactError", "Finding", "Group", "Header", "Interchange", "InvalidMessage", "Message",
    "Vorgang", "read_header", "read_interchange", "segment", "segments", "write_interchange",
]  # fmt: skip
