"""Five parties play a few weeks of market communication over HTTP, on a clock that the demo moves."""

from concurrent.futures import ThreadPoolExecutor

from rich.console import Console

from makoflow.clock import ShiftedClock, system_clock
from makoflow.demo import stories
from makoflow.demo.market import Plan, open_market
from makoflow.demo.timeline import show
from makoflow.runtime.cluster import require_rules

_WIDTH_IN_A_FILE = 120


def run_demo(*, in_memory: bool, as4: bool = False) -> None:
    console, now = Console(highlight=False), system_clock()
    if not console.is_terminal:
        console.width = _WIDTH_IN_A_FILE
    require_rules(lambda: now)
    where = ("in memory" if in_memory else "on Apache Kafka") + ", over AS4" * as4
    console.print(f"Starting five market parties {where} ...")
    console.print("Each line is an EDIFACT message with its PID, and the status that it gives its receiver.")
    # A meter change takes weeks. They lie behind us, as the rules for those ahead may not be out yet.
    with open_market(ShiftedClock(stories.first_instant(now)), Plan(in_memory, as4)) as market:
        supplied_since = stories.move_in(market)
        meter_change = stories.change_meter(market, now)
        # These leave the clock alone, so they can run side by side.
        with ThreadPoolExecutor() as pool:
            switch = pool.submit(stories.switch, market)
            rejected = pool.submit(stories.rejected_switch, market)
            invoice = pool.submit(stories.disputed_invoice, market, supplied_since)
        show(console, "1. A supplier switch between three parties", switch.result())
        show(console, "2. A rejected switch", rejected.result())
        show(console, "3. A new meter operator changes the meter", meter_change)
        show(console, "4. A disputed invoice", invoice.result())
        show(console, "5. A lapsed Frist, and a late answer", stories.lapsed_frist(market))
