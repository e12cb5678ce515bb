"""The totals of all partitions, added up from their changelog."""

from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate

from makoflow.fristen import in_berlin
from makoflow.processors.records import EVENTS
from makoflow.projections.kpis import changelogs
from makoflow.projections.kpis.changelogs import PROGRESS, TOTALS, Epoch, Epochs, Progress
from makoflow.projections.kpis.counting import (
    BUCKET_SECONDS,
    FIRST_BUCKET,
    MICROS,
    MISSED,
    PROCESSES,
    SILENT,
    Answering,
    InState,
    Side,
    Subject,
)
from makoflow.streams.broker import Record, batches_to_end
from makoflow.streams.task import Cluster


@dataclass
class KpiState:
    """How many processes of a workflow have this status now."""

    workflow: str
    status: str
    count: int


@dataclass
class KpiAnswers:
    """The answers that one side owed to the message `pid`, and the Fristen that it has missed for them.

    `histogram` counts them by `bucket_seconds`, and a percentile is its bucket's upper bound.
    """

    partner: str
    pid: str | None
    by: Side
    count: int
    mean_seconds: float | None
    p50_seconds: int | None
    p95_seconds: int | None
    histogram: list[int]
    missed: int
    silent: int


@dataclass
class Kpis:
    """Every event written before `as_of` is counted. It is null until a first count or a rebuild is done."""

    as_of: datetime | None
    age_seconds: float | None
    bucket_seconds: list[int]
    processes: list[KpiState]
    answers: list[KpiAnswers]


class Figures:
    """Reads only when it is refreshed, and then only what is new. For one thread at a time."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._epochs = Epochs(cluster.broker)
        self._begin(Epoch(b"", {}))

    def _begin(self, epoch: Epoch) -> None:
        numbers = range(self._cluster.partitions)
        self._epoch = epoch
        self._as_of: float | None = None
        self._read = {(TOTALS, number): 0 for number in numbers}
        self._progress = [Progress() for _ in numbers]
        self._rows: list[dict[bytes, bytes]] = [{} for _ in numbers]
        self._sums: defaultdict[Subject, Counter[int]] = defaultdict(Counter)

    def refresh(self) -> int:
        """Returns how many offsets of `events` are not yet counted."""
        broker, self._now = self._cluster.broker, self._cluster.clock()
        ends = broker.end_offsets([(EVENTS, number) for number in range(self._cluster.partitions)])
        if (epoch := self._epochs.current()) != self._epoch:
            self._begin(epoch)
        for batch in batches_to_end(broker, dict(self._read)) if TOTALS in epoch.topic_ids else ():
            for record in batch:
                self._take(record)
        lags = [max(0, ends[EVENTS, number] - each.position) for number, each in enumerate(self._progress)]
        behind = [each.as_of for each, lag in zip(self._progress, lags, strict=True) if lag]
        self._as_of = None if None in behind else min([self._now.timestamp(), *filter(None, behind)])
        return sum(lags)

    def _take(self, record: Record) -> None:
        self._read[TOTALS, record.partition] = record.offset + 1
        if (payload := self._epoch.payload(record.value)) is None:
            return
        if record.key == PROGRESS:
            self._progress[record.partition] = changelogs.decode_progress(payload)
            return
        rows, cells = self._rows[record.partition], self._sums[changelogs.decode_subject(record.key)]
        if before := rows.get(record.key):
            cells.subtract(changelogs.decode_total(before).cells)
        cells.update(changelogs.decode_total(payload).cells)
        rows[record.key] = payload

    def report(self, tenant: str, partner: str | None = None) -> Kpis:
        """As of the last refresh. `partner` narrows the answers."""
        states, answers = [], []
        for subject, cells in self._sums.items():
            if subject.tenant != tenant or not any(cells.values()):
                continue
            if isinstance(subject, InState):
                states.append(KpiState(subject.workflow, subject.status, cells[PROCESSES]))
            elif partner in (None, subject.partner):
                answers.append(_answers(subject, cells))
        as_of = self._as_of
        return Kpis(
            as_of=None if as_of is None else in_berlin(datetime.fromtimestamp(as_of, UTC)),
            age_seconds=None if as_of is None else round(self._now.timestamp() - as_of, 1),
            bucket_seconds=list(BUCKET_SECONDS),
            processes=sorted(states, key=lambda each: (each.workflow, each.status)),
            answers=sorted(answers, key=lambda each: (each.partner, each.pid or "", each.by)),
        )


def _answers(subject: Answering, cells: Counter[int]) -> KpiAnswers:
    histogram = [cells.get(FIRST_BUCKET + index, 0) for index in range(len(BUCKET_SECONDS) + 1)]
    so_far = list(accumulate(histogram))
    count = so_far[-1]

    def percentile(percent: int) -> int | None:
        index = bisect_left(so_far, count * percent / 100)
        return BUCKET_SECONDS[index] if count and index < len(BUCKET_SECONDS) else None

    return KpiAnswers(
        partner=subject.partner,
        pid=subject.pid,
        by=subject.by,
        count=count,
        mean_seconds=round(cells[MICROS] / count / 1e6, 3) if count else None,
        p50_seconds=percentile(50),
        p95_seconds=percentile(95),
        histogram=histogram,
        missed=cells[MISSED],
        silent=cells[SILENT],
    )
