"""Parse and validate through `makoflow.formats.inspect`, against makotest, on messages seen once."""

import subprocess
import sys
import tracemalloc
from collections import defaultdict
from contextlib import contextmanager
from datetime import date
from itertools import count
from random import Random
from statistics import median
from time import perf_counter, process_time

import makotest

from makoflow.formats import inspect
from makoflow.formats.identifiers import check_digit
from makoflow.formats.validation import routines
from makoflow.manual import samples
from tests.formats import generator, profiles
from tests.samples import anmeldung, interchange

DAY = date(2027, 1, 4)
ROUNDS = 7
MONTH = 2976

random, numbers = Random(1), count(10**6)


def malo():
    base = str(random.randrange(10**9, 10**10))
    return base + check_digit(base)


def switches(vorgaenge=1):
    names = ("Müller", "Schneider", "de Vries", "Öztürk", "Nowak")
    body = "".join(anmeldung(f"V{next(numbers)}", malo(), random.choice(names)) for _ in range(vorgaenge))
    return interchange(f"R{next(numbers)}", body)


def months(locations=1, substitutes=0.0):
    def quantity():
        value = f"{random.random() * 40:.3f}"
        return f"67:{value}|STS+Z32++Z92'STS+Z40++Z74'" if random.random() < substitutes else value

    registers = (profiles.register([quantity() for _ in range(MONTH)]) for _ in range(locations))
    messages = (profiles.profile(each, malo(), str(next(numbers))) for each in registers)
    return profiles.interchange(*messages, reference=f"R{next(numbers)}")


def fresh(draft):
    """The generated message with references and a MaLo of its own."""
    for line in draft.lines():
        for index in line.values:
            if line.rule.line.elements[index].id in ("0062", "1004", "7402"):
                line.values[index] = str(next(numbers))
    data = draft.data().replace(b"+R1", b"+R%d" % next(numbers))
    return data.replace(samples.MALO.encode(), malo().encode())


def ours(data):
    report = inspect(data, DAY)
    assert report.valid, report.findings
    return report


def with_series(data):
    return ours(data).series


def theirs(data):
    return makotest.validate_edifact(data, "2027-01-04").is_valid


def seconds(function, messages):
    start = process_time()
    for data in messages:
        function(data)
    return (process_time() - start) / len(messages)


def compare(make, function=ours):
    """Each round has new messages, which both read. The best round of each counts."""
    rounds = [
        (seconds(function, messages), seconds(theirs, messages))
        for messages in (make() for _ in range(ROUNDS))
    ]
    return min(each[0] for each in rounds), min(each[1] for each in rounds)


@contextmanager
def without_routines():
    usual, routines.SIGHTINGS = routines.SIGHTINGS, 10**9
    yield
    routines.SIGHTINGS = usual


def row(name, make, aim, function=ours):
    with without_routines():
        rare, theirs_then = compare(make, function)
    for _ in range(routines.SIGHTINGS):
        for data in make(1):
            function(data)
    usual, peer = compare(make, function)
    ratios = f"{peer / usual:>7.1f}x{theirs_then / rare:>7.1f}x{aim:>5}x"
    print(f"{name:<38}{peer * 1e6:>10,.0f}{usual * 1e6:>10,.0f}{ratios}", flush=True)


def against_makotest():
    print(f"\n{'CPU µs per message':<38}{'makotest':>10}{'makoflow':>10}{'usual':>8}{'rare':>8}{'aim':>6}")
    row("UTILMD 55001", lambda each=200: [switches() for _ in range(each)], 6)
    row("MSCONS, a month, with its series", lambda each=3: [months() for _ in range(each)], 10, with_series)
    row(
        "the same, 5% substitute values",
        lambda each=3: [months(1, 0.05) for _ in range(each)],
        10,
        with_series,
    )
    drafts = defaultdict(list)
    for version, guide, key in generator.cases():
        if version == "FV2610":
            drafts[guide.format] += [generator.generate(guide, key, DAY, full) for full in (False, True)]
    for name, of_format in drafts.items():

        def make(each=None, of_format=of_format):
            return [fresh(draft) for _ in range(each or 1 + 200 // len(of_format)) for draft in of_format]

        row(f"{name}, {len(of_format) // 2} Anwendungsfälle", make, 3)


def growth():
    print(f"\n{'Ten times the size':<38}{'MB':>10}{'time':>10}{'memory':>8}")
    for name, make, usual in (("UTILMD, 1,000 Vorgänge", switches, 1000), ("MSCONS, 10 months", months, 10)):
        figures = []
        for data in (make(usual), make(10 * usual)):
            time = min(seconds(with_series, [data]) for _ in range(3))
            tracemalloc.start()
            with_series(data)
            figures.append((time, tracemalloc.get_traced_memory()[1]))
            tracemalloc.stop()
        (time, memory), (more_time, more_memory) = figures
        print(f"{name:<38}{len(data) / 1e6:>10.1f}{more_time / time:>9.1f}x{more_memory / memory:>7.1f}x")


def command(directory):
    (path := directory / "55001.edi").write_bytes(switches())
    times = []
    for _ in range(9):
        start = perf_counter()
        subprocess.run([sys.executable, "-m", "makoflow", "inspect", path], check=True, capture_output=True)
        times.append(perf_counter() - start)
    print(f"\n`makoflow inspect` on one 55001: {median(times):.2f} s (aim 0.5 s)")


def run(directory):
    against_makotest()
    growth()
    command(directory)
