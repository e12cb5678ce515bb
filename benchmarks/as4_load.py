"""Certificates and messages for the AS4 benchmarks, and putting messages into an outbox."""

from datetime import timedelta
from itertools import count
from random import Random

from makoflow.as4.pki import Pki
from makoflow.clock import system_clock
from makoflow.formats.identifiers import check_digit
from makoflow.formats.reader import open_interchange
from makoflow.formats.syntax import SEGMENT
from makoflow.process_ids import VORGANG, ProcessId, own_number
from makoflow.processors.deliveries import Member, Outgoing, queue_key
from makoflow.processors.records import OUTBOX
from makoflow.streams.broker import Record
from tests.formats import profiles
from tests.samples import LF, NB

_SMALL_VALUES, _MONTH_VALUES = 23, 2976
_NUMBERS = count(10**9)
_CHANCE = Random(1)


def mp_ids(number):
    bases = (f"9901{n:08}" for n in range(number))
    return [base + check_digit(base) for base in bases]


def enrolled(directory, holders):
    since = system_clock() - timedelta(minutes=5)
    pki = Pki(directory, since)
    for mp_id in holders:
        pki.enrol(mp_id, "https://127.0.0.1/as4", since)
    return directory


def _mscons(values, reference):
    """Each has a MaLo and random values of its own."""
    base, quantities = str(next(_NUMBERS)), [f"{_CHANCE.random() * 40:.3f}" for _ in range(values)]
    return profiles.profile(profiles.register(quantities), base + check_digit(base), reference)


def small_interchange():
    return profiles.interchange(_mscons(_SMALL_VALUES, "1"))


def large_interchange(size):
    """Whole months, and their number."""
    messages = []
    while size > 0:
        messages.append(_mscons(_MONTH_VALUES, f"M{len(messages)}"))
        size -= len(messages[-1])
    return profiles.interchange(*messages), len(messages)


def body(data):
    """The only message of an interchange, as the outbox is given it."""
    text = open_interchange(data).text
    return text[text.index(f"{SEGMENT}UNH") : text.index(f"{SEGMENT}UNT")]


def outgoing(party, partner):
    """An MSCONS of about 2 KB as a workflow stages it, with a Frist and a process that awaits the news."""
    text = body(small_interchange()).replace(LF, "\0").replace(NB, partner).replace("\0", party)
    number = own_number(partner, text)
    process = str(ProcessId(party, partner, "own", VORGANG, number))
    member = Member(name="MSCONS 13025", number=number, due=system_clock() + timedelta(1), process=process)
    return Outgoing(members=[member], text=text, application="TL")


def queue(cluster, messages):
    """Each with its party and its partner."""
    records = (Record(OUTBOX, queue_key(*pair), cluster.codec.encode(each)) for *pair, each in messages)
    for future in [cluster.broker.append(cluster.blobs.spill(record)) for record in records]:
        future.result()
