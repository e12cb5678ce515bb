"""`make chaos`"""

import os
import shutil
import signal
import sys
import traceback
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path
from tempfile import mkdtemp
from threading import Timer

from tests.chaos.faults import AIMS, KINDS
from tests.chaos.run import Run

parser = ArgumentParser(prog="python -m tests.chaos")
parser.add_argument("--seed", type=int, default=1, help="decides the faults and their order")
parser.add_argument("--seconds", type=float, default=240, help="for how long faults begin")
parser.add_argument("--rate", type=int, default=60, help="Vorgänge a second, in steps of 12")
parser.add_argument("--partitions", type=int, default=6, choices=[3, 4, 6])
parser.add_argument("--kinds", nargs="*", choices=list(KINDS), default=list(KINDS))
parser.add_argument("--at-once", type=int, default=2, help="how many faults may overlap")
parser.add_argument(
    "--takeovers", type=int, default=1, help="rounds of a timed kill -9 and a timed clean stop"
)
parser.add_argument("--patience", type=float, default=150, help="seconds in which it must come to rest")
parser.add_argument(
    "--soak", type=float, metavar="MINUTES", help="no faults; memory, files and disk are judged"
)
parser.add_argument("--without", choices=["read_committed"], help="the checker must then fail")
parser.add_argument("--keep", action="store_true", help="the logs and data, also if all is well")
options = parser.parse_args()
if options.soak:
    options.seconds = max(options.soak * 60, 30)


def report():
    kinds = Counter(each.kind for each in run.findings)
    for kind in kinds:
        for finding in [each for each in run.findings if each.kind == kind][:8]:
            print(f"{kind}: {finding.text}")
    for how, pauses in run.takeovers.items():
        verdict = "within" if max(pauses) <= AIMS[how] else "MISSES"
        print(f"after a {how}: {', '.join(f'{each:.1f}' for each in pauses)} s, {verdict} {AIMS[how]} s")
    if run.findings or options.keep:
        print(f"the logs are in {run.directory}")
    else:
        shutil.rmtree(run.directory)
    counts = [
        f"{kinds[kind] if run.is_checked else '?'} {kind}" for kind in ("lost", "doubled", "late", "wrong")
    ]
    pause = run.longest_pause or (run.pauses.longest()[0] if run.pauses else 0)
    print(
        f"{run.faults} faults, {run.load.vorgaenge.total() if run.load else 0} Vorgänge, "
        f"{len(run.seen.stored) + len(run.seen.calls) + len(run.seen.sent)} messages, "
        f"{', '.join(counts)}, longest pause {pause:.1f} s",
        flush=True,
    )


def give_up():
    """From a thread, since the main one may hang in a library."""
    try:
        run.fail(f"the run has not ended within {limit:.0f} s")
        run.kill_all()
        if run.database:
            run.database.__exit__()
        report()
    finally:
        os._exit(1)


# The relays share the interpreter with the load.
sys.setswitchinterval(0.001)
signal.signal(signal.SIGTERM, signal.default_int_handler)
run = Run(options, Path(mkdtemp(prefix="makoflow-chaos-")))
limit = options.seconds + options.patience + 180 + options.seconds * options.rate / 1000
timer = Timer(limit, give_up)
timer.start()
print(f"seed {options.seed}, in {run.directory}; it ends within {limit:.0f} s", flush=True)
try:
    run.play()
except TimeoutError as error:
    run.fail(str(error))
except BaseException:
    run.fail(traceback.format_exc())
timer.cancel()
report()
sys.exit(bool(run.findings))
