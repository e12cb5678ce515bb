"""schemathesis against /openapi.json of a real server. `make api-fuzz` runs this file."""

import random
import sys
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import get_args
from unittest.mock import patch

import hypothesis
import requests
import schemathesis
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from makoflow.gateway.webhooks.role import Deliverer
from makoflow.routes import Role
from tests.api.running import bearer, detail, installation
from tests.samples import GAS_LF, GAS_NB, LF, MALO, NB, anmeldung, interchange

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
OURS = {"strom": LF, "gas": GAS_LF}
schemathesis.serializer.alias("application/edifact", "application/octet-stream")
_WORKERS = ("intake", "workflows", "projections", "mabis")


@contextmanager
def market(directory):
    """In each Sparte a party with every role, and the partner that the examples name.

    Neither the outbox nor the webhooks' deliverer runs, so no generated URL is contacted.
    """
    roles = list(get_args(Role))

    def tables(url):
        return {
            "party": [{"mp_id": each, "roles": roles} for each in OURS.values()],
            "partner": [{"mp_id": each, "roles": roles, "url": url} for each in (NB, GAS_NB)],
        }

    with (
        patch.object(Deliverer, "run", lambda self, stop: stop.wait()),
        installation(directory, tables, workers=_WORKERS) as client,
    ):
        client.post("/v1/interchanges", content=interchange("SEED", anmeldung("SEED"), NB, LF))
        client.process = detail(client, f"{LF}.{NB}.partner.vorgang.SEED")["id"]
        yield client


def operations(client, workflows):
    """The fixed routes, and the calls of these workflows."""
    document = client.get("/openapi.json", params={"workflow": workflows}).raise_for_status().json()
    schema = schemathesis.openapi.from_dict(document)
    schema.config.generation.update(with_security_parameters=False)
    return [each.ok() for each in schema.get_all_operations()]


def is_call(operation):
    return "." in operation.definition.raw["operationId"]


def _made_plausible(client, case):
    """Generated IDs name nothing, and a generated body is refused at its partner."""
    known = {"process": client.process, "location": MALO, "mp_id": NB, "sequence": 1, "name": "sperrung-lf"}
    known |= {"workflow": "lieferbeginn-nb", "call": "reject"}
    if case.path.startswith("/v1/mabis/") and isinstance(case.query, dict):
        case.query["party"] = LF
    case.path_parameters = {name: known.get(name, value) for name, value in case.path_parameters.items()}
    if is_call(case.operation) and isinstance(case.body, dict):
        raw = case.operation.definition.raw
        example = next(iter(raw["requestBody"]["content"]["application/json"]["examples"].values()))["value"]
        case.body = example | case.body
        if "partner" in example:
            case.body["partner"] = example["partner"]
        if case.path.endswith("/start"):
            case.body["party"] = OURS["gas" if example["partner"] == GAS_NB else "strom"]


def fuzz(client, operation, examples, seed):
    """With requests that the description allows, and with some that it forbids. Counts the statuses."""
    statuses, chance = Counter(), random.Random(seed)

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=examples,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(
        operation.as_strategy(GenerationMode.POSITIVE) | operation.as_strategy(GenerationMode.NEGATIVE)
    )
    def attempt(case):
        if chance.random() < 0.6:
            _made_plausible(client, case)
        if isinstance(case.query, dict) and isinstance(case.query.get("wait"), int | float):
            case.query["wait"] = min(case.query["wait"], 0.01)
        response = case.call(str(client.base_url), session, bearer("key"), allow_redirects=False)
        statuses[response.status_code] += 1
        case.validate_response(response, checks=CHECKS)

    with requests.Session() as session, suppress(hypothesis.errors.Unsatisfiable):
        attempt()
    return statuses


def crashes(client):
    """A workflow that raises answers nothing. It leaves a dead letter."""
    letters = client.get("/v1/dead-letters?code=handler_raised").raise_for_status().json()["items"]
    return [each["reason"] for each in letters]


def main(seconds, seed):
    """Round after round over all operations. The first is finished even if that takes longer."""
    print(f"seed {seed}")
    statuses, failures, end = Counter(), 0, monotonic() + seconds
    with TemporaryDirectory() as directory, market(Path(directory)) as client:
        everything, is_first = operations(client, []), True
        while is_first or monotonic() < end:
            for operation in everything:
                if not is_first and monotonic() >= end:
                    break
                try:
                    statuses += fuzz(client, operation, 4 if is_call(operation) else 100, seed := seed + 1)
                except BaseExceptionGroup as failure:
                    failures += 1
                    print(operation.label, failure, *failure.exceptions, sep="\n", flush=True)
            is_first = False
        raised = crashes(client)
    print(*raised, f"{len(everything)} operations, statuses {dict(sorted(statuses.items()))}", sep="\n")
    return bool(failures or raised)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else random.randrange(2**31)))
