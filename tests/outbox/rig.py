"""The outbox alone, between a test that stages its messages and a partner that the test scripts."""

import re
from concurrent.futures import Future

from makoflow.formats.syntax import segment
from makoflow.process_ids import ProcessId
from makoflow.processors.deliveries import Member, Outgoing, queue_key
from makoflow.processors.directory import ALL
from makoflow.processors.outbox.control import Control
from makoflow.processors.outbox.trips import Receipt, Trip
from makoflow.processors.partners import Partners
from makoflow.processors.records import COMMANDS, OUTBOX, OUTBOX_STATE, QUEUES
from makoflow.reports import Report
from makoflow.streams.broker import Record, read_topic
from makoflow.testing import Market, berlin
from tests.samples import LF, NB, OTHER_LF

DOWN, UNCLEAR, REFUSED = ("HTTP 503", "retry"), ("HTTP 500", "unclear"), ("HTTP 400", "final")


class Wire:
    """Replaces a market's courier. `judge` gives an interchange its failure and verdict, or None."""

    def __init__(self, market):
        self.judge, self.attempts, self.entries = lambda data: None, [], []
        self._market = market
        market.deliver = self.deliver

    def deliver(self, party, partner, messages):
        trip, future = Trip(), Future()
        self.entries.append(partner)
        for message in messages:
            self.attempts.append(message)
            if failure := self.judge(message.data):
                trip.failure, trip.verdict = failure
                break
            self._market.inbox[partner.mp_id].append(message.data)
            trip.receipts.append(Receipt(self._market.now))
        future.set_result(trip)
        return future


def numbers_in(data):
    return re.findall(r"'BGM\+7\+(\w+)", data.decode())


def control(participant, party=ALL, partner=ALL):
    return Control(participant.installation, participant.cluster, party, partner)


def partners(participant, tenant="default"):
    return Partners(participant.installation, participant.cluster, tenant)


class Rig:
    """It is Monday, 4 January 2027, 10:00."""

    def __init__(self, **config):
        self.market = Market(
            {NB: ["NB"]}, now=berlin("2027-01-04 10:00"), outsiders=[LF, OTHER_LF], families=[], config=config
        )
        self.own, self.wire = self.market[NB], Wire(self.market)
        # So the reports stay in `commands`.
        self.own.paused = {"intake", "workflows", "projections"}

    def stage(self, *numbers, to=LF, pid="13025", due=None, size=0):
        """A number that starts with A stands for an acknowledgement."""
        for number in numbers:
            is_business = not number.startswith("A")
            text = segment("UNH", "1", ("MSCONS" if is_business else "APERAK", "D"))
            text += segment("BGM", "7", number) + segment("FTX", "x" * size) * bool(size)
            member = Member(
                name=pid if is_business else "APERAK 312",
                number=number if is_business else None,
                due=berlin(due) if isinstance(due, str) else due,
                process=str(ProcessId(NB, to, "own", "vorgang", number)),
            )
            self.put(Outgoing(members=[member], text=text), to)

    def put(self, message, to=LF):
        cluster = self.own.cluster
        cluster.broker.append(Record(OUTBOX, queue_key(NB, to), cluster.codec.encode(message))).result()

    def send(self, *numbers, **options):
        self.stage(*numbers, **options)
        self.market.settle()

    def at(self, time):
        self.market.advance(berlin(f"2027-01-04 {time}"))

    def got(self, partner=LF):
        """The numbers in each interchange."""
        return [" ".join(numbers_in(each)) for each in self.market.inbox[partner]]

    def reports(self):
        """By number, what its process has been told."""
        found, cluster = {}, self.own.cluster
        for record in read_topic(cluster.broker, COMMANDS):
            if record.key and isinstance(body := cluster.codec.decode(record.value).body, Report):
                found.setdefault(ProcessId.parse(record.key.decode()).reference, []).append(body)
        return found

    def heard(self):
        return {number: [type(each).__name__ for each in told] for number, told in self.reports().items()}

    def left_over(self):
        """The keys of rows, timers and queue states. The counter and open dead letters are meant to stay."""
        latest = {
            (topic, record.partition, record.key): record.value
            for topic in (OUTBOX_STATE, QUEUES)
            for record in read_topic(self.own.cluster.broker, topic)
        }
        return [key for (_, _, key), value in latest.items() if value and key[:1] not in b"n!"]

    def close(self):
        self.market.close()
