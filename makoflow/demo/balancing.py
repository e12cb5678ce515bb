"""A MaBiS month to look at: one series that was filed in two versions, and one with a gap."""

from contextlib import closing
from datetime import date, datetime, timedelta
from math import pi, sin

from makoflow.demo import bodies, stories
from makoflow.demo.erp import eventually
from makoflow.demo.market import Market
from makoflow.demo.parties import BIKO, BKV, NB, OLD_LF, OLD_MSB
from makoflow.domains.mabis.filing import Builder
from makoflow.errors import Refusal
from makoflow.formats.identifiers import eic_check_character
from makoflow.fristen import berlin_time
from makoflow.projections.mabis.ledger import Ledger
from makoflow.projections.mabis.months import month_named
from makoflow.runtime import calls, imports, projections

_ZAEHLPUNKT = "DE0005626680200000000000000000100"
_GEBIET, _BILANZKREIS = (each + eic_check_character(each) for each in ("11YN-BEISPIEL--", "11XGEWERBE---BK"))
_WORKS = {"51238696012": 40, "51238697903": 25}
"""Two businesses, with their usual kWh in a quarter hour."""
_OBIS = "1-1:1.29.0"
_DAY = 96


def prepare(market: Market, month: date) -> None:
    """Well before the month."""
    fields = {
        "zaehlpunkt": _ZAEHLPUNKT,
        "beginn": month.isoformat(),
        "art": "BK-SZR-A",
        "regelzone": "10YDE-BEISPIEL-1",
        "bilanzierungsgebiet": _GEBIET,
        "bilanzkreis": _BILANZKREIS,
        "zeitreihentyp": "LGS",
        "obis": [_OBIS],
    }
    market[NB].start("zp-aktivierung-sender", BIKO, fields)
    market[BIKO].call(
        market[BIKO].wait("zp-aktivierung-receiver", "received"), "confirm", {"pruefer": BKV.mp_id}
    )
    market[NB].wait("zp-aktivierung-sender", "accepted")
    for number, malo in enumerate(_WORKS, 1):
        process = stories.register(market, OLD_LF, malo, bilanzkreis=_BILANZKREIS)
        market[NB].call(process, "confirm", bodies.bestaetigung(OLD_MSB, f"{_ZAEHLPUNKT[:-1]}{number}"))
        stories.switched(market, OLD_LF, malo, "accepted")


def settle(market: Market, month: date) -> None:
    """After the month."""
    grid, size = market.grid, month_named(f"{month:%Y-%m}").size
    rows = "".join(f"{malo};LGS;{_GEBIET}\n" for malo in (*_WORKS, bodies.MALO))
    owner = grid.installation.parties[NB.mp_id]
    cargo = imports.balancing(f"malo;zeitreihentyp;bilanzierungsgebiet\n{rows}".encode(), owner)
    with closing(imports.Import(grid.cluster, cargo)) as job:
        while not job.complete:
            job.follow(0.1)
    start = berlin_time(month)
    for malo, usual in _WORKS.items():
        _measure(market, malo, start, usual, size)
    _measure(market, bodies.MALO, start, 1, size - 3 * _DAY)
    _file(market, month)
    # A correction wins by its date, which has only minutes.
    market.clock.set(market.clock() + timedelta(minutes=1))
    _measure(market, next(iter(_WORKS)), start + timedelta(days=9), 60, 2 * _DAY)
    _file(market, month)


def _curve(start: datetime, usual: int, count: int) -> list[str]:
    """Highest at noon, and low at the weekend."""
    shares = (
        0.4
        + sin(pi * (n % _DAY) / _DAY) ** 4 * (0.3 if (start.weekday() + n // _DAY) % 7 > 4 else 1)
        + n * 37 % 11 / 100
        for n in range(count)
    )
    return [f"{usual * share:.3f}" for share in shares]


def _measure(market: Market, malo: str, start: datetime, usual: int, count: int) -> None:
    werte = _curve(start, usual, count)
    register = {"obis": _OBIS, "lastgang": {"beginn": start.isoformat(), "werte": werte}}
    market[OLD_MSB].start(
        "lastgang-sender", NB, {"lokationen": [{"meldepunkt": malo, "register": [register]}]}
    )


def _file(market: Market, month: date) -> None:
    grid = market.grid

    def filing() -> dict[str, object] | None:
        with (
            projections.database(projections.MABIS, grid.directory) as engine,
            engine.connect() as connection,
        ):
            ledger = Ledger(connection, NB.mp_id, month_named(f"{month:%Y-%m}"))
            try:
                return ledger.filing(ledger.named(_ZAEHLPUNKT), force=False)
            except Refusal:  # the sums do not have all values yet
                return None

    calls.start(grid.installation, grid.cluster, Builder.name, eventually(filing, "the month was not summed"))
