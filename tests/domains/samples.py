"""The typed fields with which an ERP might make any call of any row, generated from the AHB."""

import json
from datetime import date
from functools import cache

from makoflow.errors import Refusal
from makoflow.formats import Parties
from makoflow.formats.identifiers import is_malo
from makoflow.formats.rules import packs
from makoflow.manual.samples import MALO, MELO
from makoflow.manual.specimens import Pinned, specimen

DAY = date(2027, 1, 4)
ROLES = ("LF", "NB", "MSB", "ÜNB", "ESA", "LPB", "BKV", "BIKO", "MGV", "KN", "BTR", "TK")
PARTIES = {
    (side, sparte, role): f"{'99' if sparte == 'strom' else '98'}0{side}{index:08}0"
    for side in (0, 1)
    for sparte in ("strom", "gas")
    for index, role in enumerate(ROLES)
}
_KNOWN = Parties(
    {mp_id: [role] for (_, _, role), mp_id in PARTIES.items()},
    {mp_id: sparte for (_, sparte, _), mp_id in PARTIES.items()},
)


@cache
def _sample(declaration, sender, receiver, pins):
    """Or else why there is none, which takes longest to find out."""
    guide = packs.installed().in_force(declaration.format, DAY).guide()
    draft = Pinned(pins, guide, declaration.name, DAY, sender, receiver, _KNOWN)
    try:
        return json.dumps(specimen(declaration, draft))
    except Refusal as error:
        return error.code, error.text


def malo_number(number):
    return next(filter(is_malo, (f"5{number:09}{digit}" for digit in range(10))))


def melo_number(number):
    return f"{MELO[:13]}{number:020}"


def sample(declaration, sender, receiver, place, **pins):
    """A whole valid message about the location with the number `place`."""
    text = _sample(declaration, sender, receiver, tuple(sorted(pins.items())))
    if isinstance(text, tuple):
        raise Refusal(*text)
    fields = json.loads(text.replace(MALO, malo_number(place)).replace(MELO, melo_number(place)))
    return {name: value for name, value in fields.items() if value not in (None, [])}
