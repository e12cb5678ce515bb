"""The installed workflows, and what their calls take."""

from fastapi import Response
from msgspec import Struct

from makoflow.gateway.replies import as_json
from makoflow.gateway.routes import Routes
from makoflow.manual.entries import Manual, Summary, Workflow


class Workflows(Struct):
    items: list[Summary]


class CatalogueRoutes:
    def __init__(self, manual: Manual) -> None:
        self._manual = manual

    def install(self, routes: Routes) -> None:
        routes.add("GET /v1/workflows", "read", self.list_workflows, returns=Workflows)
        routes.add("GET /v1/workflows/{name}", "read", self.get_workflow, returns=Workflow)

    def list_workflows(self) -> Response:
        """Every installed workflow with its PIDs and calls, on one page."""
        return as_json(Workflows(self._manual.summaries()))

    def get_workflow(self, name: str) -> Response:
        """For each call its PIDs, answer codes, fields and an example, by the rules in force today."""
        return as_json(self._manual.workflow(name))
