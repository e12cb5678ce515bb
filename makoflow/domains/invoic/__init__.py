"""Invoices (shape E): one workflow for each side of any invoice, and one for a REMADV that answers many."""

from makoflow.domains.invoic.avis import AVIS
from makoflow.domains.invoic.rechnung import RECHNUNG
from makoflow.domains.invoic.tally import Tally
from makoflow.domains.shapes import family

INVOIC = family("invoic", [RECHNUNG, AVIS], Tally)
