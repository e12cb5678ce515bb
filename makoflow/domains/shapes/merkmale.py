"""Reading the Merkmale of a UTILMD."""

from makoflow.formats.messages.stammdaten import Datensatz


def codes_at(satz: Datensatz, name: str) -> list[str]:
    """The values of the Merkmale of that class or code, or else their own codes."""
    found = (each for each in satz.merkmale if name == (each.klasse or each.code))
    return [code for each in found for code in [wert.code for wert in each.werte] or [each.code] if code]
