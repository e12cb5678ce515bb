"""Reads rule sources and proves them usable, before anything is stored."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from makoflow.errors import SetupError
from makoflow.formats.conditions.expressions import operand
from makoflow.formats.rules import profiles
from makoflow.formats.rules.model import Edition, Guide

_GZIP = b"\x1f\x8b"
_MAX_ARCHIVE_BYTES = 64 * 2**20


def read_sources(paths: Sequence[Path], valid_from: date | None) -> list[Edition]:
    """Without `paths`, the default source is fetched. With them, the network is never used."""
    archives = {path: _archive(path) for path in paths}
    xml = [path for path, data in archives.items() if data is None]
    if valid_from and not xml:
        raise SetupError("rules_invalid", "--valid-from is for XML; the default source has its own dates")
    editions = [] if paths else profiles.read_archive(profiles.fetch())
    for data in filter(None, archives.values()):
        editions += profiles.read_archive(data)
    if xml:
        from makoflow.formats.rules import bdew_xml  # fundamend is slow to import

        editions += bdew_xml.read_files(xml, valid_from or date.min)
        if not valid_from:
            text = "BDEW's XML does not say from when it holds; add --valid-from YYYY-MM-DD"
            raise SetupError("rules_invalid", text)
    for edition in editions:
        _parse_expressions(edition.guide)
    return editions


def _archive(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            return _GZIP + file.read(_MAX_ARCHIVE_BYTES) if file.read(2) == _GZIP else None
    except OSError as error:
        raise SetupError("rules_invalid", f"cannot read {path}: {error.strerror}") from error


def _parse_expressions(guide: Guide) -> None:
    for key, case in guide.cases.items():
        for number, usage in case.lines.items():
            for text in (*usage.status, *(text for each in usage.elements.values() for _, text in each)):
                try:
                    operand(guide, text)
                except (SetupError, ValueError, RecursionError) as error:
                    cause = error.text if isinstance(error, SetupError) else f"cannot read {text[:80]!r}"
                    where = f"Anwendungsfall {key}, segment number {number}"
                    raise SetupError("rules_invalid", f"{cause} ({where})") from None
