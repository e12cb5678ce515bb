"""AS4 from one installation's `makoflow run outbox` to another's `makoflow run gateway`, with mutual TLS.

The CPU time is that of each whole process with its Kafka and RocksDB threads, but not the broker's.
"""

from collections import defaultdict
from contextlib import ExitStack, closing, contextmanager
from itertools import cycle, islice
from statistics import median
from time import perf_counter, process_time
from timeit import timeit

import psutil
from cryptography.hazmat.primitives.asymmetric import ec

from benchmarks.as4_load import body, enrolled, large_interchange, mp_ids, outgoing, queue, small_interchange
from benchmarks.load import show
from benchmarks.whole import cpu_seconds, peak_megabytes
from makoflow.as4.keys import CURVE, ECDSA
from makoflow.processors.deliveries import Sealed
from makoflow.processors.records import EVIDENCE, INBOUND, INBOUND_BULK, OUTBOX
from makoflow.runtime.cluster import connect, load_installation
from makoflow.streams.embedded import EmbeddedKafka
from makoflow.streams.embedded.node import free_ports
from tests.interop import phase4
from tests.processes import Site, as4_tables
from tests.samples import LF, NB
from tests.waiting import eventually

MESSAGES, ROUNDS, WARMUP = 2000, 3, 200
SENDERS = [LF, *mp_ids(15)]
PEER_WARMUP, PEER_MESSAGES = 2000, 1000
LARGE_BYTES = 100_000_000
_PARTITIONS = 4


class Side:
    """An installation of which only the given roles run."""

    def __init__(self, stack, directory, bootstrap, tables, roles):
        directory.mkdir()
        options = {"bootstrap": bootstrap, "prefix": f"{directory.name}.", "partitions": _PARTITIONS}
        self._site = site = stack.enter_context(Site(directory, {}, parties=tables, **options))
        self.cluster = stack.enter_context(connect(load_installation(site.config), site.data))
        self._started = {role: site.start("run", role) for role in roles}
        self.roles = {role: psutil.Process(each.pid) for role, each in self._started.items()}

    def await_ready(self):
        for role, process in self._started.items():
            if role == "gateway":
                eventually(self._site.answers)
            else:
                eventually((self._site.data / role / "ready").exists)
            assert process.poll() is None, self._site.log.read_text()

    @contextmanager
    def awaiting(self, count, *topics):
        """Ends once the topics have that many records more, and then holds them."""
        broker, found = self.cluster.broker, []
        with closing(broker.reader()) as reader:
            for each in broker.end_offsets(
                [(topic, n) for topic in topics for n in range(_PARTITIONS)]
            ).items():
                reader.assign(*each)
            yield found
            eventually(lambda: found.extend(reader.read(count, 0)) or len(found) >= count, 300)

    def values(self, records):
        return [self.cluster.blobs.resolve(each).value for each in records]


@contextmanager
def pair(directory, bootstrap, pki, receivers_roles):
    ours, theirs = free_ports(2)
    sending = as4_tables(
        pki, ours, dict.fromkeys(SENDERS, "MSB"), {NB: f"https://127.0.0.1:{theirs}/as4"}, bundle=False
    )
    receiving = as4_tables(pki, theirs, {NB: "NB"}, dict.fromkeys(SENDERS, f"https://127.0.0.1:{ours}/as4"))
    with ExitStack() as stack:
        sides = (
            Side(stack, directory.with_suffix(".from"), bootstrap, sending, ["outbox"]),
            Side(stack, directory.with_suffix(".to"), bootstrap, receiving, receivers_roles),
        )
        for side in sides:
            side.await_ready()
        yield sides


def exchange(sender, receiver, parties, count):
    """Messages per CPU-second of the outbox and of the gateway, and per second."""
    messages = [(party, NB, outgoing(party, NB)) for party in islice(cycle(parties), count)]
    processes = sender.roles["outbox"], receiver.roles["gateway"]
    with receiver.awaiting(count, INBOUND, INBOUND_BULK) as stored:
        with sender.awaiting(count, EVIDENCE) as proofs:
            before, began = [cpu_seconds([each]) for each in processes], perf_counter()
            queue(sender.cluster, messages)
        seconds = perf_counter() - began
        spent = [cpu_seconds([each]) - start for each, start in zip(processes, before, strict=True)]
    expected, sent = defaultdict(list), defaultdict(list)
    for party, _, message in messages:
        expected[party].append(message.text)
    evidence = list(map(sender.cluster.codec.decode, sender.values(proofs)))
    for each in sorted(evidence, key=lambda each: each.at):
        sent[each.party].append(body(each.data))
    if sent != expected or sorted(receiver.values(stored)) != sorted(each.data for each in evidence):
        raise AssertionError("not every message has arrived once, unchanged and in order")
    return [count / each for each in (*spent, seconds)]


def small(sender, receiver):
    exchange(sender, receiver, SENDERS, WARMUP)
    for parties, title in (SENDERS[:1], "1 connection"), (SENDERS, f"{len(SENDERS)} connections"):
        rounds = [exchange(sender, receiver, parties, MESSAGES) for _ in range(ROUNDS)]
        sent, received, elapsed = map(median, zip(*rounds, strict=True))
        show(f"AS4, 2 KB, {title}: sent", sent, "per CPU-second", "400")
        show(f"AS4, 2 KB, {title}: received", received, "per CPU-second", "400")
        show(f"AS4, 2 KB, {title}: elapsed", elapsed, "a second")


def ceiling():
    """What this machine would allow if a message took nothing but its operations on the curve."""
    key = ec.generate_private_key(CURVE)
    public, signature = key.public_key(), key.sign(b"", ECDSA)
    signing, verifying, agreeing, generating = (
        timeit(each, timer=process_time, number=500) / 500
        for each in (
            lambda: key.sign(b"", ECDSA),
            lambda: public.verify(signature, b"", ECDSA),
            lambda: key.exchange(ec.ECDH(), public),
            lambda: ec.generate_private_key(CURVE),
        )
    )
    either = signing + verifying + agreeing
    show("The curve's operations alone: sent", 1 / (either + generating), "per CPU-second")
    show("The curve's operations alone: received", 1 / either, "per CPU-second")


def java(directory, pki):
    if problem := phase4.missing_tools():
        print(f"The Java peer is skipped: {problem}")
        return
    phase4.build()
    (file := directory / "small.edi").write_bytes(small_interchange())
    with phase4.Phase4(pki, NB, LF).serving() as (url, pid):
        server, lines = (
            psutil.Process(pid),
            phase4.Phase4(pki, LF, NB).repeat(url, file, PEER_WARMUP, PEER_MESSAGES),
        )
        (_, before), (figures, after) = [(line, cpu_seconds([server])) for line in lines]
    if figures["failed"]:
        raise AssertionError(f"phase4 has no receipt for {figures['failed']} messages")
    title = "phase4 without TLS or storage, 1 connection"
    show(f"{title}: sent", PEER_MESSAGES / figures["cpu_seconds"], "per CPU-second")
    show(f"{title}: received", PEER_MESSAGES / (after - before), "per CPU-second")


def large(sender, receiver):
    data, messages = large_interchange(LARGE_BYTES)
    sealed = Sealed(
        members=[], reference="R1", at=sender.cluster.clock(), data=data, type="MSCONS", application="TL"
    )
    with receiver.awaiting(messages, OUTBOX) as answers:
        with receiver.awaiting(1, INBOUND_BULK) as stored, sender.awaiting(1, EVIDENCE) as proofs:
            began = perf_counter()
            queue(sender.cluster, [(LF, NB, sealed)])
        receipted = perf_counter() - began
    answered = perf_counter() - began
    (evidence,) = map(sender.cluster.codec.decode, sender.values(proofs))
    if receiver.values(stored) != [data] or evidence.data != data:
        raise AssertionError("the interchange has not arrived unchanged")
    names = [each.members[0].name for each in map(receiver.cluster.codec.decode, receiver.values(answers))]
    if names != ["APERAK 312"] * messages:
        raise AssertionError(f"{messages} messages have had {len(names)} answers: {set(names)}")
    title = f"AS4, {len(data) / 1e6:.0f} MB"
    show(f"{title}: queued until the receipt is stored", receipted, "s")
    show(f"{title}: until the receiver has queued {messages} APERAKs", answered, "s")
    for name, side in ("sender", sender), ("receiver", receiver):
        for role, process in side.roles.items():
            show(f"{title}: peak memory, the {name}'s {role}", peak_megabytes(process), "MB", "1,000")


def run(directory):
    pki = enrolled(directory / "pki", [NB, *SENDERS])
    with EmbeddedKafka(directory / "kafka") as kafka:
        with pair(directory / "small", kafka.bootstrap, pki, ["gateway"]) as sides:
            small(*sides)
        ceiling()
        # New processes, so that their peaks are this interchange's.
        with pair(directory / "large", kafka.bootstrap, pki, ["gateway", "intake", "workflows"]) as sides:
            large(*sides)
    java(directory, pki)
