"""MaBiS: Summenzeitreihen and their Zählpunkte, clearing lists, profiles and prices."""

from makoflow.domains.mabis import aktivierung, anforderungen, daten
from makoflow.domains.mabis.arrival import Arrival
from makoflow.domains.mabis.biko import Biko, Forwarder
from makoflow.domains.mabis.checking import Checker
from makoflow.domains.mabis.filing import Builder
from makoflow.domains.mabis.list_receiver import receiver_of
from makoflow.domains.mabis.list_sender import sender_of
from makoflow.domains.mabis.listen import KINDS_OF_LIST
from makoflow.domains.mabis.settings import Settings
from makoflow.domains.mabis.zaehlpunkte import ZaehlpunktStream
from makoflow.domains.shapes import family

MABIS = family(
    "mabis",
    [*aktivierung.ROWS, *anforderungen.ROWS, *daten.ROWS],
    Builder,
    Biko,
    Forwarder,
    Checker,
    Arrival,
    ZaehlpunktStream,
    aktivierung.Entering,
    *(side(kind) for kind in KINDS_OF_LIST.values() for side in (sender_of, receiver_of)),
    *daten.REGISTERS,
    settings=Settings,
)
