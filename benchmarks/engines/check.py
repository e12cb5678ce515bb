"""One judge of every engine's committed output. Events and rows must be right to the byte."""

import re
from collections import Counter, defaultdict
from contextlib import closing

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from benchmarks.engines.family import ANSWER, WINDOW, Counted, Supply, Supplying, Taken
from makoflow.clock import micros
from makoflow.formats.aperak import ANERKENNUNG
from makoflow.processors.deliveries import Member, Outgoing, queue_key
from makoflow.processors.records import Event, Seen, Stream
from makoflow.streams.kafka.clients import fetching
from tests.samples import LF, NB

# Each engine lays out the keys of its rows its own way, but all have the process in them.
_PROCESS = re.compile(rb"%s\.%s\.partner\.vorgang\.[0-9A-F]{20}" % (NB.encode(), LF.encode()))
_NUMBER_AND_DATE = re.compile("(?<=BGM\x1d312\x1d)[0-9A-Z]+|(?<=DTM\x1d137\x1f)[0-9]{12}")
_TIMER = b"\x01"


def committed(job, topic):
    """Keys and values, as far as no open transaction hides them."""
    with closing(Consumer({"bootstrap.servers": job["bootstrap"], **fetching("", brief=True)})) as consumer:
        unread = set(range(job["partitions"]))
        consumer.assign([TopicPartition(topic, number, 0) for number in unread])
        while unread:
            for message in consumer.consume(5000, 0.05):
                if (error := message.error()) is None:
                    yield message.key(), message.value()
                elif error.code() == KafkaError._PARTITION_EOF:
                    unread.discard(message.partition())
                else:
                    raise KafkaException(error)


class Expected:
    def __init__(self, codec, job, commands):
        self._codec, self._job = codec, job
        self._events, self._streams, self._seen, self._outbox = defaultdict(list), {}, Counter(), Counter()
        accepted = set()
        for key, data in commands:
            command = codec.decode(data)
            is_new = (key, command.origin.number) not in accepted
            accepted.add((key, command.origin.number))
            self._acknowledge(command.origin, key.decode() if is_new else None)
            if is_new:
                self._step(key, command)

    def _acknowledge(self, origin, process):
        quoted = origin.interchange, f"{origin.prepared:%Y%m%d%H%M}", origin.document, origin.vorgang
        member = Member(name=ANERKENNUNG.name, due=origin.due, process=process)
        outgoing = Outgoing(members=[member], text=self._job["aperak"] % ("", "", *quoted, NB, LF))
        self._outbox[queue_key(NB, LF), outgoing.text, outgoing.application, member] += 1

    def _step(self, key, command):
        order, origin, due = command.body, command.origin, command.at + WINDOW
        if command.opens:
            self._streams[key] = Stream(
                workflow=Supplying.name, version=1, digest=origin.digest, body=Supply()
            )
        else:
            self._seen[key, self._codec.encode(Seen(origin.digest))] += 1
        stream = self._streams[key]
        stream.deadlines = {ANSWER.label: due}
        stream.body = Supply("counted", order, stream.body.prognose + order.prognose)
        for status, received, sent, body in (
            ("taken", origin.name, [ANERKENNUNG.name], Taken(order)),
            ("counted", None, [], Counted(stream.body.prognose)),
        ):
            stream.sequence += 1
            event = Event(
                sequence=stream.sequence,
                workflow=Supplying.name,
                version=1,
                format_version=self._job["format_version"],
                tenant="default",
                at=command.at,
                cause=command.cause,
                traceparent=None,
                status=status,
                location=order.malo,
                due=due,
                unacknowledged=False,
                received=received,
                sent=sent,
                body=body,
            )
            self._events[key].append(self._codec.encode(event))

    def faults(self, changelogs):
        """A sentence for each kind of output that is wrong."""
        pairs = {"events": self._compare_events(), "outbox records": self._compare_outbox()}
        pairs |= self._compare_rows(changelogs)
        return [
            f"of {wanted.total():,} {name}, {(wanted - found).total():,} are missing, "
            f"and {(found - wanted).total():,} others are there"
            for name, (wanted, found) in pairs.items()
            if wanted.items() != found.items()
        ]

    def _compare_events(self):
        found = defaultdict(list)
        for key, value in committed(self._job, self._job["events"]):
            found[key].append(value)
        return [
            Counter((key, *each) for key, values in events.items() for each in enumerate(values))
            for events in (self._events, found)
        ]

    def _compare_outbox(self):
        found = Counter()
        for key, value in committed(self._job, self._job["outbox"]):
            outgoing = self._codec.decode(value)
            found[key, _NUMBER_AND_DATE.sub("", outgoing.text), outgoing.application, *outgoing.members] += 1
        return self._outbox, found

    def _compare_rows(self, changelogs):
        dues = {key: micros(each.deadlines[ANSWER.label]).to_bytes(8) for key, each in self._streams.items()}
        snapshots, seen, timers = Counter(), Counter(), Counter()
        for topic in changelogs:
            for row, value in dict(committed(self._job, topic)).items():
                if value and (match := _PROCESS.search(row)):
                    key = match[0]
                    if value == _TIMER:
                        timers[key, key in dues and dues[key] in row] += 1
                    elif int.from_bytes(value[:5]) == self._job["schemas"]["Seen"]["id"]:
                        seen[key, value] += 1
                    else:
                        snapshots[key, value] += 1
        streams = Counter((key, self._codec.encode(each)) for key, each in self._streams.items())
        return {
            "snapshots": (streams, snapshots),
            "notes of a seen Vorgang": (self._seen, seen),
            "deadlines": (Counter((key, True) for key in dues), timers),
        }
