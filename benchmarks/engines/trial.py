"""One engine's process under load."""

from collections import defaultdict, deque
from contextlib import closing
from statistics import median, quantiles
from time import perf_counter, sleep

import psutil
from confluent_kafka import Producer

from benchmarks.engines.job import GROUP
from benchmarks.whole import cpu_seconds, peak_megabytes
from makoflow.processors.records import COMMANDS, EVENTS, OUTBOX
from makoflow.streams.broker import Record
from makoflow.streams.kafka.clients import PRODUCER, produce

_PATIENCE_SECONDS = 300
_LOOK_SECONDS, _TICK_SECONDS = 0.025, 0.01
_SETTLING = 0.2
"""This share of a paced load does not count."""


class Trial:
    def __init__(self, cluster, job, process, log, kafka):
        self.commands = []
        """All that the engine was given."""
        self._broker, self._job, self._process, self._log = cluster.broker, job, process, log
        self._engine, self._kafka = psutil.Process(process.pid), psutil.Process(kafka.process.pid)
        settings = {"bootstrap.servers": job["bootstrap"], **PRODUCER}
        self._at_once = Producer(settings | {"transactional.id": job["prefix"] + "load", "linger.ms": 100})
        self._at_once.init_transactions(_PATIENCE_SECONDS)
        self._one_by_one = Producer(settings)
        self._one_by_one.list_topics(job["commands"], _PATIENCE_SECONDS)

    def _ends(self, topic):
        return self._broker.end_offsets([(topic, number) for number in range(self._job["partitions"])])

    def _append(self, producer, command):
        produce(producer, self._job["commands"], Record(COMMANDS, *command))
        self.commands.append(command)

    def _watch(self, began):
        if self._process.poll() is not None or perf_counter() > began + _PATIENCE_SECONDS:
            raise AssertionError(f"{self._job['group']} does not finish:\n{self._log.read_text()[-5000:]}")

    def _await_commit(self, ends):
        began = perf_counter()
        while any(self._broker.committed(GROUP).get(each, 0) < end for each, end in ends.items()):
            self._watch(began)
            sleep(_LOOK_SECONDS)

    def backlog(self, commands):
        """One transaction appends them, so the engine sees them all at once. The clock starts then."""
        self._at_once.begin_transaction()
        for command in commands:
            self._append(self._at_once, command)
        self._at_once.flush()
        ends, outbox = self._ends(COMMANDS), sum(self._ends(OUTBOX).values())
        before = perf_counter(), cpu_seconds([self._engine]), cpu_seconds([self._kafka])
        self._at_once.commit_transaction(_PATIENCE_SECONDS)
        self._await_commit(ends)
        after = perf_counter(), cpu_seconds([self._engine]), cpu_seconds([self._kafka])
        wall, engine, kafka = (end - start for start, end in zip(before, after, strict=True))
        # All outbox records share a key, so each transaction leaves one marker among them. The last may lag.
        sleep(0.5)
        markers = sum(self._ends(OUTBOX).values()) - outbox - len(commands)
        return {
            "rate": len(commands) / wall,
            "cpu": len(commands) / engine,
            "cpu_with_broker": len(commands) / (engine + kafka),
            "transaction": len(commands) / markers if markers > 0 else None,
            "memory": peak_megabytes(self._engine),
        }

    def has_seen_transactions(self):
        return sum(self._ends(OUTBOX).values()) > len(self.commands)

    def paced(self, commands, rate):
        """The time from each command's append until its second event can be read."""
        waiting, known, latencies, sent = defaultdict(deque), set(), [], 0
        with closing(self._broker.reader()) as reader:
            for partition, end in self._ends(EVENTS).items():
                reader.assign(partition, end)
            reader.read(1, 0.5)
            began, unanswered = perf_counter(), 0
            next_tick = began
            while sent < len(commands) or unanswered:
                if (now := perf_counter()) >= next_tick:
                    self._watch(began)
                    next_tick = now + _TICK_SECONDS
                    for command in commands[sent : int((now - began) * rate)]:
                        self._append(self._one_by_one, command)
                        sent += 1
                        if command not in known:
                            known.add(command)
                            waiting[command[0]] += None, (now if sent > len(commands) * _SETTLING else None)
                            unanswered += 2
                    self._one_by_one.poll(0)
                records, now = reader.read(2000, max(0, next_tick - perf_counter())), perf_counter()
                for record in records:
                    if waiting[record.key]:
                        unanswered -= 1
                        if appended := waiting[record.key].popleft():
                            latencies.append((now - appended) * 1000)
        self._one_by_one.flush()
        self._await_commit(self._ends(COMMANDS))
        return {"median": median(latencies), "p99": quantiles(latencies, n=100, method="inclusive")[-1]}
