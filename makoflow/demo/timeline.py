"""The timelines of a story's processes as one table: each message once, as its receiver saw it."""

from collections.abc import Sequence
from datetime import datetime

from rich.console import Console
from rich.table import Table

from makoflow.demo.erp import Json
from makoflow.demo.parties import NAMES
from makoflow.fristen import in_berlin

_MEANINGS = {
    "55001": "asks to supply",
    "55002": "confirms",
    "55003": "rejects",
    "55036": "names the old supplier",
    "55010": "asks to end the supply",
    "55011": "agrees",
    "55037": "ends the supply",
    "55042": "asks to run the meter",
    "55043": "confirms for now",
    "17009": "announces a new meter",
    "19015": "will remove its meter",
    "21010": "has put in its meter",
    "21012": "assigns the operator",
    "31002": "bills the grid fee",
    "33003": "refuses by REMADV",
    "29001": "insists by COMDIS",
    "33001": "pays by REMADV",
}


def show(console: Console, title: str, processes: Sequence[Json]) -> None:
    table = Table("Time", "Who", "What", "Status", box=None, pad_edge=False)
    entries = [(process, entry) for process in processes for entry in process["timeline"]]
    for process, entry in sorted(entries, key=lambda each: datetime.fromisoformat(each[1]["at"])):
        party, partner, at = NAMES[process["party"]], NAMES[process["partner"]], _time(entry["at"])
        if entry["event"] == "received":
            table.add_row(at, f"{partner} -> {party}", _message(entry), _status(entry))
        elif entry["event"] == "frist_missed":
            table.add_row(at, party, entry["event"], entry["status"], style="yellow")
    console.print(f"\n[bold]{title}[/bold]")
    console.print(table)


def _message(entry: Json) -> str:
    message = entry["data"]["message"]
    pid = entry["received"] or str(message["pid"])
    reasons = [each for invoice in message.get("rechnungen", ()) for each in invoice.get("gruende", ())]
    remarks = [each["code"] for each in (message, *reasons) if each.get("code")]
    remarks += ["late"] * entry["data"]["late"]
    return f"{pid} {_MEANINGS[pid]}" + (f" ({', '.join(remarks)})" if remarks else "")


def _status(entry: Json) -> str:
    clock = entry["data"].get("clock") or {}
    has_frist = clock.get("due") and not clock.get("reminder")
    return f"{entry['status']}, due {_time(clock['due'])}" if has_frist else str(entry["status"])


def _time(text: str) -> str:
    return f"{in_berlin(datetime.fromisoformat(text)):%d %b %H:%M}"
