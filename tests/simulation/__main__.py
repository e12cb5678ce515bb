"""`make simulate`"""

import gc
import sys
from argparse import ArgumentParser
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import count, islice, takewhile
from time import monotonic

from tests.simulation.world import play_and_tidy

parser = ArgumentParser(prog="python -m tests.simulation")
parser.add_argument("--first", type=int, default=1, help="the first seed")
parser.add_argument("--seeds", type=int, help="how many")
parser.add_argument("--seconds", type=float, help="for how long")
parser.add_argument("--jobs", type=int, help="processes; by default one for each core")
options = parser.parse_args()

until, totals = monotonic() + (options.seconds or float("inf")), Counter()
seeds = takewhile(lambda _: monotonic() < until, islice(count(options.first), options.seeds))
with ProcessPoolExecutor(options.jobs, initializer=gc.disable) as pool:
    for seed, findings, figures in pool.map(play_and_tidy, seeds, buffersize=8):
        totals += Counter(figures, seeds=1, failed=bool(findings)) + Counter(each.kind for each in findings)
        if not totals["seeds"] % 500:
            print(f"{totals['seeds']} seeds, {totals['failed']} failed", flush=True)
        for each in findings[:3]:
            print(f"make simulate SEED={seed}   {each.kind}: {each.text}", flush=True)
names = ("seeds", "failed", "faults", "events", "messages", "lost", "doubled", "late", "wrong")
print(", ".join(f"{totals[name]} {name}" for name in names))
sys.exit(bool(totals["failed"]))
