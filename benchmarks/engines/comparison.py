"""Rounds in which each engine starts afresh on one broker, and their figures."""

from collections import defaultdict
from itertools import batched, islice
from statistics import median

from benchmarks.engines.check import Expected
from benchmarks.engines.contenders import ENGINES
from benchmarks.engines.family import FAMILY
from benchmarks.engines.job import describe
from benchmarks.engines.load import commands
from benchmarks.engines.trial import Trial
from benchmarks.load import show
from makoflow.catalogue import Catalogue
from makoflow.clock import system_clock
from makoflow.config import load_config
from makoflow.processors.installation import Installation
from makoflow.runtime.cluster import connect
from makoflow.streams.embedded import EmbeddedKafka, child
from tests.processes import Site

ROUNDS, PARTITIONS, PACED_SECONDS = 3, 4, 5
_FIGURES = {
    "rate": ("steps at full load", "per second"),
    "cpu": ("steps, the engine alone", "per CPU-second"),
    "warm_up": ("the same as the warm-up ended", "per CPU-second"),
    "cpu_with_broker": ("steps, with the broker", "per CPU-second"),
    "transaction": ("steps", "per transaction"),
    "median": ("latency at half load, median", "ms"),
    "p99": ("latency at half load, 99th percentile", "ms"),
    "memory": ("peak memory", "MB"),
}


class Load:
    """Encodes each command once, so every engine gets the same bytes. All rounds have the same schema ids."""

    def __init__(self, seed):
        self._source, self._made = commands(10**9, seed, system_clock), []

    def first(self, count, codec):
        more = islice(self._source, max(0, round(count) - len(self._made)))
        self._made += [(key, codec.encode(command)) for key, command in more]
        return self._made[: round(count)]


def _measure(engine, trial, codec, loads, scale):
    backlog = loads["backlog"].first(engine.backlog * scale, codec)
    warm_up = loads["warm-up"].first(engine.warm_up * scale, codec)
    # In portions, so that the JVM has also seen a backlog begin and end.
    portions = [trial.backlog(each) for each in batched(warm_up, len(backlog), strict=False)]
    # The first one includes the start. The last shows whether the engine was still gaining speed.
    figures = trial.backlog(backlog) | {"warm_up": portions[-1]["cpu"] if portions[1:] else None}
    half = figures["rate"] / 2
    return figures | trial.paced(loads["paced"].first(half * max(1, PACED_SECONDS * scale), codec), half)


def _run(engine, directory, kafka, loads, scale):
    """Its figures, and what is wrong with its output."""
    directory.mkdir()
    prefix = f"{directory.name}."
    with Site(directory, {}, bootstrap=kafka.bootstrap, prefix=prefix, partitions=PARTITIONS) as site:
        installation = Installation(load_config(site.config), Catalogue([FAMILY]))
        with connect(installation, site.data) as cluster:
            job = describe(installation, cluster, site.data)
            process = engine.start(site, job)
            try:
                trial = Trial(cluster, job, process, site.log, kafka)
                figures = _measure(engine, trial, cluster.codec, loads, scale)
            finally:
                child.stop([process], grace_seconds=30)
            changelogs = [each.format_map(job) for each in engine.changelogs]
            faults = Expected(cluster.codec, job, trial.commands).faults(changelogs)
            if not trial.has_seen_transactions():
                faults.append("it wrote its outbox records outside any transaction")
            return figures, faults


def _show(title, values, unit, target=""):
    low, high = (f"{each:,.0f}" if each >= 20 else f"{each:.2f}" for each in (min(values), max(values)))
    show(f"  {title} ({low} to {high})", median(values), unit, target)


def _report(results, faults):
    for engine, rounds in results.items():
        print(f"{engine.title}: the median of {len(rounds)}, with the lowest and the highest")
        for name, (title, unit) in _FIGURES.items():
            if all(values := [each[name] for each in rounds]):
                _show(title, values, unit)
        print(*(f"  {each}" for each in faults[engine] or ["its output is right"]), sep="\n")
    ours = results.pop(ENGINES["makoflow"], None)
    for peer, theirs in results.items() if ours else ():
        print(f"makoflow to {peer.title}, round by round")
        for name in ("rate", "cpu", "cpu_with_broker"):
            ratios = [one[name] / other[name] for one, other in zip(ours, theirs, strict=True)]
            _show(_FIGURES[name][0], ratios, "x", peer.target if name == "cpu" else "")


def compare(directory, names=ENGINES, rounds=ROUNDS, scale=1):
    engines = []
    for name in dict.fromkeys(names):
        if reason := ENGINES[name].prepare():
            print(f"{ENGINES[name].title} is skipped: {reason}")
        else:
            engines.append(name)
    loads = {name: Load(name) for name in ("warm-up", "backlog", "paced")}
    results, faults = {ENGINES[name]: [] for name in engines}, defaultdict(list)
    with EmbeddedKafka(directory / "kafka") as kafka:
        for number in range(rounds):
            # Each round begins with another engine.
            for name in engines[number:] + engines[:number]:
                engine = ENGINES[name]
                figures, found = _run(engine, directory / f"{name}-{number + 1}", kafka, loads, scale)
                if found and engine.is_exactly_once:
                    raise AssertionError(f"the output of {engine.title} is wrong: {'; '.join(found)}")
                results[engine].append(figures)
                faults[engine] += [f"round {number + 1}: {each}" for each in found]
    _report(results, faults)
