"""Who sends which PID to whom."""

from collections.abc import Iterable
from typing import Any

from makoflow.formats.dvgw.cases import Format
from makoflow.formats.dvgw.declarations import DVGW, DvgwPid
from makoflow.routes import Role, Route

_PIDS: dict[tuple[Role, Role], Iterable[int]] = {
    ("NB", "MGV"): (*range(70001, 70011), 70095, 70096),
    ("NB", "NB"): (70011, 70012, 70034),
    ("MGV", "BKV"): range(70013, 70021),
    ("MGV", "NB"): (70021, 70023),
    ("NB", "BKV"): (70022,),
    ("TK", "NB"): (70030, 70032, 70033),
    ("TK", "MGV"): (70031,),
    ("NB", "TK"): (70035, 70036, 70039),
    ("MGV", "TK"): (70037, 70038),
}
BETWEEN = {pid: roles for roles, pids in _PIDS.items() for pid in pids}
SENDER, RECEIVER = 0, 1


def messages_of(format: Format) -> list[DvgwPid]:
    return [DVGW[pid] for pid in sorted(DVGW) if DVGW[pid].case.format is format]


def roles_of(format: Format, end: int) -> list[Role]:
    return sorted({BETWEEN[each.pid or 0][end] for each in messages_of(format)})


def routes_of(format: Format, **how: Any) -> list[Route]:
    return [
        Route(message=each, senders=roles[:1], receivers=roles[1:], **how)
        for each in messages_of(format)
        for roles in [BETWEEN[each.pid or 0]]
    ]
