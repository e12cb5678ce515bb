"""Views of `events`. Each runs as a consumer group of its own."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Projection", "Stored", "Text"]

if TYPE_CHECKING:
    from makoflow.projections.database import Text
    from makoflow.projections.projection import Projection, Stored
else:

    def __getattr__(name):
        """Every role imports the KPIs' topics from this package, and SQLAlchemy would cost each 13 MB."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{'database' if name == 'Text' else 'projection'}"), name)
