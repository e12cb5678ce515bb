"""PARTIN: each partner announces its own data, and the directory keeps the latest of each."""

from typing import Any

from makoflow.domains.partin.directory import Directory, directory_of
from makoflow.domains.shapes import family, notice, settings
from makoflow.domains.shapes.chart import ANSWERER, Move
from makoflow.domains.shapes.effects import on
from makoflow.domains.shapes.notices import SENT
from makoflow.domains.shapes.play import Play
from makoflow.formats.messages import PARTIN as MESSAGES


class Settings(settings.Settings, frozen=True, kw_only=True):
    read_endpoint: bool = True


def _file(play: Play, move: Move) -> None:
    play.decision.tell(directory_of(play.context.party, play.context.partner), Directory.name, move.message)


# Name, sender and receivers, and the Sparte of each side.
_ROWS: dict[int, tuple[str, str, Any]] = {
    37000: ("lf", "LF > LF NB MSB ÜNB", ("strom", "strom")),
    37001: ("nb", "NB LPB > LF MSB NB BKV BIKO ÜNB LPB", ("strom", "strom")),
    37002: ("msb", "MSB > NB LF ÜNB MSB ESA", ("strom", "strom")),
    37003: ("bkv", "BKV > NB BIKO ÜNB", ("strom", "strom")),
    37004: ("biko", "BIKO > NB BKV ÜNB", ("strom", "strom")),
    37005: ("uenb", "ÜNB > NB LF BKV BIKO MSB", ("strom", "strom")),
    37006: ("esa", "ESA > MSB", ("strom", "strom")),
    37008: ("lf-gas", "LF > NB MSB LF", ("gas", "gas")),
    37009: ("nb-gas", "NB > MSB LF NB MGV", ("gas", "gas")),
    37010: ("msb-gas", "MSB > NB MSB LF", ("gas", "gas")),
    37011: ("mgv", "MGV > NB", ("gas", "gas")),
    37012: ("nb-gas-an-strom", "NB > MSB", ("gas", "strom")),
    37013: ("msb-gas-an-strom", "MSB > MSB", ("gas", "strom")),
    37014: ("msb-strom-an-gas", "MSB > MSB NB", ("strom", "gas")),
}

PARTIN = family(
    "partin",
    [
        notice(
            f"partin-{name}", between, MESSAGES[pid], sparten=sparten, effects=(on(SENT, ANSWERER, _file),)
        )
        for pid, (name, between, sparten) in _ROWS.items()
    ],
    Directory,
    settings=Settings,
)
