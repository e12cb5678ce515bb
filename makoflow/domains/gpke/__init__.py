"""GPKE: the customer-facing processes for Strom, and the Sperrung in both Sparten."""

from makoflow.domains.gpke import konfiguration, lieferbeginn, messwerte, sperrung, stammdaten, zuordnung
from makoflow.domains.gpke.settings import Settings
from makoflow.domains.shapes import family

_PARTS = (lieferbeginn, zuordnung, sperrung, stammdaten, konfiguration, messwerte)

GPKE = family("gpke", [row for part in _PARTS for row in part.ROWS], settings=Settings)
