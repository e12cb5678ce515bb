"""GeLi Gas: the customer-facing processes for Gas."""

from makoflow.domains.geli_gas import daten, zuordnung
from makoflow.domains.geli_gas.settings import Settings
from makoflow.domains.shapes import family

GELI_GAS = family("geli-gas", [*zuordnung.ROWS, *daten.ROWS], settings=Settings)
