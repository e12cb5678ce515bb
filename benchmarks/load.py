"""Inputs, and how figures are printed."""

import random

from makoflow.formats.identifiers import check_digit
from tests.samples import anmeldung, interchange


def switches(label, count):
    """One interchange with `count` Anmeldungen, each for another MaLo and customer."""
    chance = random.Random(label)
    bases = [str(chance.randrange(10**9, 10**10)) for _ in range(count)]
    body = (
        anmeldung(f"{label}-{n}", base + check_digit(base), f"Müller {base}") for n, base in enumerate(bases)
    )
    return interchange(label, "".join(body))


def show(name, value, unit, target=""):
    figure = f"{value:,.0f}" if value >= 20 else f"{value:.1f}"
    print(f"{name:58} {figure:>8} {unit:16} {target and f'target {target}'}".rstrip(), flush=True)
