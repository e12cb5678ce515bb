"""An example body for a call: its required fields, and a code that is allowed."""

from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import Any

from msgspec import Struct, inspect

from makoflow.catalogue import AnyWorkflow
from makoflow.manual.entries import CallMessage
from makoflow.manual.samples import Samples
from makoflow.workflow import START


def example(
    workflow: AnyWorkflow, call: str, message: CallMessage, samples: Samples, given: Mapping[str, Any]
) -> dict[str, Any]:
    """`given` has the values that are better than a sample."""
    fields, body = _fields(workflow.calls[call]), {}
    if call == START or call in workflow.addressed:
        body["partner"] = samples.mp_id
    required: dict[str, list[str]] = {name: [] for name, each in fields.items() if each.required} | {
        each.name: each.codes for each in message.fields if each.required
    }
    for name, codes in required.items():
        body[name] = codes[0] if codes else samples.of(name, fields[name].type)
    body |= {name: value for name, value in given.items() if name in fields}
    if "code" in body:
        body |= {name: value for name, value in _answer(message).items() if name in fields}
    return body


def _answer(message: CallMessage) -> dict[str, str]:
    for tree, codes in message.codes.items():
        if codes:
            trees = Counter(code for each in message.codes.values() for code in each or codes)
            return {"code": codes[0]} | ({"tree": tree} if trees[codes[0]] > 1 else {})
    return {}


@cache
def _fields(struct: type[Struct]) -> dict[str, inspect.Field]:
    info = inspect.type_info(struct)
    assert isinstance(info, inspect.StructType)
    return {each.encode_name: each for each in info.fields}
