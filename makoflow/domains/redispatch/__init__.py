"""Redispatch 2.0: the XML documents, and the Ausfallarbeit in EDIFACT."""

from makoflow.domains.redispatch import ausfallarbeit, documents
from makoflow.domains.redispatch.settings import Settings
from makoflow.domains.shapes import family

REDISPATCH = family(
    "redispatch", ausfallarbeit.ROWS, *ausfallarbeit.WORKFLOWS, *documents.WORKFLOWS, settings=Settings
)
