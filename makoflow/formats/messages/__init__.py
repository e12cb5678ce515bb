"""The vocabularies: for each format, the struct that holds any of its PIDs."""

from makoflow.formats.messages.comdis import COMDIS, Comdis
from makoflow.formats.messages.iftsta import IFTSTA, Iftsta
from makoflow.formats.messages.insrpt import INSRPT, Insrpt
from makoflow.formats.messages.invoic import INVOIC, Invoic
from makoflow.formats.messages.listen import LISTE, Liste
from makoflow.formats.messages.mscons import MSCONS, Mscons
from makoflow.formats.messages.ordchg import ORDCHG, Ordchg
from makoflow.formats.messages.orders import ORDERS, Orders
from makoflow.formats.messages.ordrsp import ORDRSP, Ordrsp
from makoflow.formats.messages.partin import PARTIN, Partin
from makoflow.formats.messages.pricat import PRICAT, Pricat
from makoflow.formats.messages.quotes import QUOTES, Quotes
from makoflow.formats.messages.remadv import REMADV, Remadv
from makoflow.formats.messages.reqote import REQOTE, Reqote
from makoflow.formats.messages.utilmd_gas import UTILMD_GAS, UtilmdGas
from makoflow.formats.messages.utilmd_strom import UTILMD_STROM, UtilmdStrom
from makoflow.formats.messages.utilts import UTILTS, Utilts
from makoflow.formats.messages.zeitreihenstatus import ZEITREIHENSTATUS, Zeitreihenstatus

__all__ = [
    "COMDIS", "IFTSTA", "INSRPT", "INVOIC", "LISTE", "MSCONS", "ORDCHG", "ORDERS", "ORDRSP", "PARTIN",
    "PRICAT", "QUOTES", "REMADV", "REQOTE", "UTILMD_GAS", "UTILMD_STROM", "UTILTS", "ZEITREIHENSTATUS",
    "Comdis", "Iftsta", "Insrpt", "Invoic", "Liste", "Mscons", "Ordchg", "Orders", "Ordrsp", "Partin",
    "Pricat", "Quotes", "Remadv", "Reqote", "UtilmdGas", "UtilmdStrom", "Utilts", "Zeitreihenstatus",
]  # fmt: skip
