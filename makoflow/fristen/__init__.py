"""Legal deadlines (Fristen). Nothing here reads a clock, and an unknown Frist raises `UnknownFrist`."""

from makoflow.fristen.acknowledgements import REDISPATCH_ACK, Sparte, Window, aperak_window, contrl_window
from makoflow.fristen.calendar import BERLIN, Calendar, berlin_day, berlin_time, end_of_day, in_berlin
from makoflow.fristen.gas import GabiFristen, gas_day, gas_day_bounds
from makoflow.fristen.lead_times import earliest_geraetewechsel, earliest_verpflichtungsanfrage, vorlauffrist
from makoflow.fristen.mabis import Bilanzierungsmonat
from makoflow.fristen.shapes import UnknownFrist
from makoflow.fristen.table import (
    ANSWER_FRISTEN,
    COMDIS,
    LIEFERSCHEIN,
    Rule,
    antwort_rule,
    antwortfrist,
    earliest_zahlungsziel,
    sendefrist,
)

__all__ = [
    "ANSWER_FRISTEN", "BERLIN", "COMDIS", "LIEFERSCHEIN", "REDISPATCH_ACK", "Bilanzierungsmonat", "Calendar",
    "GabiFristen", "Rule", "Sparte", "UnknownFrist", "Window", "antwort_rule",
    "antwortfrist", "aperak_window", "berlin_day", "berlin_time", "contrl_window", "earliest_geraetewechsel",
    "earliest_verpflichtungsanfrage", "earliest_zahlungsziel", "end_of_day", "gas_day",
    "gas_day_bounds", "in_berlin", "sendefrist", "vorlauffrist",
]  # fmt: skip
