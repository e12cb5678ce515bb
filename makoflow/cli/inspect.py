"""`makoflow inspect`. It starts without Typer, and imports only what its options need."""

import gc
import io
import json
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from makoflow.formats import Parties, Report

SUMMARY = "Read and validate EDIFACT files. Exits with 1 unless all are valid."


def run(arguments: Sequence[str]) -> int:
    options = _options(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Until the first answer, nearly all new objects are modules and rules. Those are never garbage.
    gc.disable()
    try:
        parties = _parties(options.config) if options.config else None
        verdicts = [_report(options.files[0], options, parties)]
        gc.freeze()
        gc.enable()
        verdicts += [_report(file, options, parties) for file in options.files[1:]]
    except BrokenPipeError:
        # The reader, such as `head`, has left. Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    finally:
        gc.enable()
    return 0 if all(verdicts) else 1


def _options(arguments: Sequence[str]) -> Namespace:
    def iso_date(text: str) -> date:
        return date.fromisoformat(text)

    parser = ArgumentParser(prog="makoflow inspect", description=SUMMARY, allow_abbrev=False)
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE")
    add("--on", type=iso_date, metavar="YYYY-MM-DD", help="use this day's rules, not each message's date")
    add("--json", action="store_true", help="print a line of JSON per file")
    add("--tree", action="store_true", help="print JSON, with each Vorgang as a tree")
    add("--strict", action="store_true", help="fail on warnings too, as for what we send")
    add("--all", action="store_true", help="do not shorten long files")
    add("--config", type=Path, metavar="FILE", help="for the roles and Sparte of its parties and partners")
    return parser.parse_intermixed_args(arguments)


def _report(file: str, options: Namespace, parties: Parties | None) -> bool:
    data, report = _inspected(file, options.on, parties)
    valid = report.valid and not (options.strict and report.warnings)
    if options.json or options.tree:
        from makoflow.cli import report_json

        trees = {"trees": report_json.trees(data, options.on)} if options.tree else {}
        lines: Iterable[str] = [json.dumps(report_json.row(file, valid, report) | trees)]
    else:
        from makoflow.cli import report_text

        lines = report_text.lines(file, valid, report, data, options.on, options.all)
    sys.stdout.writelines(f"{line}\n" for line in lines)
    sys.stdout.flush()
    return valid


def _inspected(file: str, on: date | None, parties: Parties | None) -> tuple[bytes, Report]:
    from makoflow import formats
    from makoflow.formats.reader import MAX_INTERCHANGE_BYTES

    try:
        with open(file, "rb") as stream:
            # One byte more is enough for the reader to refuse it, and a pipe has no size to ask for.
            data = stream.read(MAX_INTERCHANGE_BYTES + 1)
    except OSError as error:
        finding = formats.Finding("file_unreadable", f"cannot read the file: {error.strerror}", "")
        return b"", formats.Report([finding], [], [])
    return data, formats.inspect(data, on, parties)


def _parties(path: Path) -> Parties:
    from makoflow.config import load_parties

    return load_parties(path)
