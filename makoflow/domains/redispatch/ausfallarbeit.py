"""Ausfallarbeit: the energy that a Redispatch measure cost a resource, and the data behind it."""

from typing import Any

from makoflow.domains.shapes.chart import Row
from makoflow.workflow import Workflow

ROWS: list[Row] = []
WORKFLOWS: list[type[Workflow[Any, Any, Any]]] = []
