"""Random requests and answers as events, and a recount of them that shares no code with the KPIs."""

from collections import Counter, defaultdict
from datetime import timedelta
from itertools import count

from makoflow.processors.records import EVENTS, Event
from makoflow.reports import Undeliverable
from makoflow.streams.broker import Record, read_topic
from makoflow.streams.kafka.clients import produce
from makoflow.testing import berlin
from makoflow.workflow import Waiting
from tests.samples import NB

START = berlin("2027-01-04 10:00")
TENANTS = ("default", "south")


def story(chance, number, partners=5):
    """One process's key and events. It may stay open, be answered, become overdue, or both."""
    partner, pid = f"99{chance.randrange(partners):011}", chance.choice([55001, 55004, 17115])
    is_ours, tenant = chance.random() < 0.5, chance.choice(TENANTS)
    began, sequence = START + timedelta(seconds=chance.randrange(10**5)), count(1)
    due, answered = began + timedelta(days=1), began + timedelta(seconds=int(10 ** chance.uniform(0, 5.5)))
    waiting = Waiting("erp", ["confirm"]) if is_ours else Waiting("partner", [str(pid + 1)])

    def event(at, status, *, cause="interchange R", due=None, waiting=waiting, received=None, sent=None):
        return Event(
            sequence=next(sequence),
            workflow=f"request-{pid}",
            version=1,
            format_version="FV2610",
            tenant=tenant,
            at=at,
            cause=cause,
            traceparent=None,
            status=status,
            location="41373559241",
            due=due,
            waiting=waiting,
            unacknowledged=False,
            received=received,
            sent=["APERAK 312"] * bool(received) + [sent] * bool(sent),
            body=Undeliverable("", "Geheim"),
        )

    first, second = ("received", "sent") if is_ours else ("sent", "received")
    events = [event(began, "open", due=due, **{first: str(pid)})]
    if answered > due:
        events.append(event(due, "overdue", cause="deadline antwort"))
    if chance.random() < 0.8:
        events.append(event(answered, "accepted", waiting=None, **{second: str(pid + 1)}))
    return f"{NB}.{partner}.own.vorgang.V{number}".encode(), events


def interleaved(chance, numbers, **options):
    """The stories' events, each story's in order."""
    stories = [story(chance, number, **options) for number in numbers]
    turns = [each for each in stories for _ in each[1]]
    chance.shuffle(turns)
    return [(key, events.pop(0)) for key, events in turns]


def recount(pairs, tenant):
    """In the form of `plain`."""
    by_process = defaultdict(list)
    for key, event in pairs:
        if event.tenant == tenant:
            by_process[key].append(event)
    states, times, missed = Counter(), defaultdict(list), Counter()
    for key, events in by_process.items():
        first, last = events[0], events[-1]
        states[last.workflow, last.status] += 1
        who = key.decode().split(".")[1], first.workflow[-5:], "own" if first.received else "partner"
        if last.status == "accepted":
            times[who].append((last.at - first.at).total_seconds())
        missed[who] += any(each.status == "overdue" for each in events)
    answers = {
        who: (len(taken), round(sum(taken) / len(taken), 3) if taken else None, within_an_hour, missed[who])
        for who in missed
        if (taken := times[who]) or missed[who]
        for within_an_hour in [sum(each <= 3600 for each in taken)]
    }
    return dict(states), answers


def plain(report):
    """Of the API's JSON."""
    hour = report["bucket_seconds"].index(3600) + 1
    answers = {
        (each["partner"], each["pid"], each["by"]): (
            each["count"],
            each["mean_seconds"],
            sum(each["histogram"][:hour]),
            each["missed"],
        )
        for each in report["answers"]
    }
    return {(each["workflow"], each["status"]): each["count"] for each in report["processes"]}, answers


def stored(cluster):
    """The committed events of processes."""
    records = (each for each in read_topic(cluster.broker, EVENTS) if b".vorgang." in each.key)
    return [(each.key, cluster.codec.decode(cluster.blobs.resolve(each).value)) for each in records]


class Author:
    """Writes `events` in transactions, on real Kafka."""

    def __init__(self, cluster, prefix):
        self._cluster, self._topic = cluster, prefix + EVENTS
        self._producer = cluster.broker.writer("kpi-test")._producer

    def write(self, pairs, *, commit=True, as_blobs=False):
        records = [Record(EVENTS, key, self._cluster.codec.encode(event)) for key, event in pairs]
        records = [self._cluster.blobs.spill(each, 0) for each in records] if as_blobs else records
        self._producer.begin_transaction()
        for record in records:
            produce(self._producer, self._topic, record)
        self._producer.flush()
        (self._producer.commit_transaction if commit else self._producer.abort_transaction)()
