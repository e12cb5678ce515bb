"""The Stornierung of a UTILMD request, which is possible while that is unanswered."""

from makoflow.domains.shapes.chart import Row
from makoflow.domains.shapes.requests import aside
from makoflow.formats.messages import UTILMD_GAS, UTILMD_STROM

_ALREADY_ANSWERED = {"code": "ZE1"}


def cancellable(row: Row) -> Row:
    utilmd, pid = (UTILMD_GAS, 44022) if row.sparten[0] == "gas" else (UTILMD_STROM, 55022)
    return aside(
        row, utilmd[pid], utilmd[pid + 1], utilmd[pid + 2], field="bezug", too_late=_ALREADY_ANSWERED
    )
