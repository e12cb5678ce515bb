"""The XML documents of Redispatch 2.0: typed reading and writing."""

from makoflow.formats.redispatch.documents import (
    Acknowledgement,
    ActivationSeries,
    Content,
    Document,
    Element,
    Heading,
    Original,
    Period,
    Reason,
)
from makoflow.formats.redispatch.parsing import MAX_DOCUMENT_BYTES, is_xml, read_heading
from makoflow.formats.redispatch.profile import Profile
from makoflow.formats.redispatch.reading import read_document
from makoflow.formats.redispatch.writing import write_document

__all__ = [
    "MAX_DOCUMENT_BYTES", "Acknowledgement", "ActivationSeries", "Content", "Document", "Element", "Heading",
    "Original", "Period", "Profile", "Reason", "is_xml", "read_document", "read_heading", "write_document",
]  # fmt: skip
