"""Views of `events`. Each runs as a consumer group of its own."""

from makoflow.projections.database import Text
from makoflow.projections.projection import Projection, Stored

__all__ = ["Projection", "Stored", "Text"]
