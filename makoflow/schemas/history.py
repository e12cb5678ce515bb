"""The committed history: every version of every record that a release may have stored, one per line.

Nested records appear by name and have lines of their own, so a change adds one line.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from makoflow.schemas.codec import RecordType
from makoflow.schemas.derive import avro_schema

HISTORY = Path(__file__).with_name("history.jsonl")


def unrecorded(types: Iterable[RecordType], history: Path = HISTORY) -> list[str]:
    """The lines that `history` lacks for today's types."""
    lines: set[str] = set()
    for struct, body in types:
        # An envelope is the same around every body.
        _flatten(avro_schema(struct), lines)
        if body:
            _flatten(avro_schema(body), lines)
    recorded = history.read_text("utf-8").splitlines() if history.exists() else []
    return sorted(lines.difference(recorded))


def record(types: Iterable[RecordType], history: Path = HISTORY) -> list[str]:
    lines = unrecorded(types, history)
    with history.open("a", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)
    return lines


def _flatten(schema: Any, lines: set[str]) -> Any:
    if isinstance(schema, list):
        return [_flatten(each, lines) for each in schema]
    if not isinstance(schema, dict):
        return schema
    flat = {key: value if key == "default" else _flatten(value, lines) for key, value in schema.items()}
    if flat["type"] != "record":
        return flat
    lines.add(json.dumps({"name": flat["name"]} | flat, separators=(",", ":")))
    return flat["name"]
