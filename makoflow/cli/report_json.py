"""An inspection's report for programs."""

from datetime import date
from typing import Any

import msgspec

from makoflow.formats import Finding, Report, Series, to_tree
from makoflow.formats.dvgw.quantities import by_key, energy
from makoflow.formats.outline import parts


def row(file: str, valid: bool, report: Report) -> dict[str, Any]:
    return {
        "file": file,
        "valid": valid,
        "findings": [msgspec.to_builtins(each) | {"answer": answer(each)} for each in report.findings],
        "warnings": msgspec.to_builtins(report.warnings),
        "pids": report.pids,
        "series": [summary(each) for each in report.series],
        **({"quantities": quantities(report)} if report.dvgw else {}),
    }


def quantities(report: Report) -> list[dict[str, Any]]:
    """The energy in DVGW messages by key, direction and a NOMRES's label."""
    return [
        {"key": key, "label": label, "art": art, "kwh": f"{kwh:f}"}
        for message in report.dvgw
        for key, part in by_key(message).items()
        for label in dict.fromkeys(each.label for each in part.positionen)
        for art, kwh in energy(part, (each for each in part.positionen if each.label == label)).items()
    ]


def trees(data: bytes, on: date | None) -> list[dict[str, Any]]:
    return [to_tree(part.header, *each, on) for part in parts(data) for each in part.vorgaenge()]


def summary(series: Series) -> dict[str, Any]:
    return {
        "location": series.location,
        "obis": series.obis,
        "count": series.count,
        "sum": f"{series.total:f}",
        "unit": series.unit,
    }


def answer(finding: Finding) -> str | None:
    """What we would send. Nothing answers a CONTRL, and only a CONTRL answers an APERAK."""
    kind = (finding.identifier or "").partition(":")[0]
    if finding.is_syntax and kind != "CONTRL":
        return f"CONTRL {finding.code}"
    if finding.code.startswith("Z") and kind not in ("CONTRL", "APERAK"):
        return f"APERAK {finding.code}"
    return None
