"""Who plays."""

from msgspec import Struct


class Party(Struct, frozen=True):
    mp_id: str
    role: str
    name: str


NEW_LF = Party("9900357000003", "LF", "new supplier")
OLD_LF = Party("9900468000009", "LF", "old supplier")
NB = Party("9900259000002", "NB", "grid operator")
NEW_MSB = Party("9900579000005", "MSB", "new meter op.")
OLD_MSB = Party("9900123000005", "MSB", "old meter op.")
BIKO = Party("9900802000003", "BIKO", "coordinator")
BKV = Party("9900913000009", "BKV", "balancing party")
DOWN_LF = Party("9900791000007", "LF", "supplier that is down")
UENB_ID = "9900680000008"

INSTALLATIONS = ((NEW_LF,), (NB, OLD_LF, NEW_MSB, OLD_MSB, BIKO, BKV))
"""The first party of each is the other installation's partner."""

NAMES = {party.mp_id: party.name for parties in INSTALLATIONS for party in parties}
