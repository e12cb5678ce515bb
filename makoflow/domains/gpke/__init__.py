"""GPKE: the customer-facing processes for Strom."""

from makoflow.domains.gpke.lieferbeginn import Settings
from makoflow.domains.gpke.lieferbeginn_lf import LieferbeginnLF
from makoflow.domains.gpke.lieferbeginn_nb import LieferbeginnNB
from makoflow.domains.gpke.messages import ABLEHNUNG, ANMELDUNG, BESTAETIGUNG
from makoflow.workflow import Family

GPKE = Family(
    name="gpke",
    workflows=[LieferbeginnLF, LieferbeginnNB],
    messages=[ANMELDUNG, BESTAETIGUNG, ABLEHNUNG],
    settings=Settings,
)
