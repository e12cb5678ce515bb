"""Kafka fails under a flood, and one partner floods or poisons the workers. `-s` shows the figures."""

import asyncio
import os
import random
import signal
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import timedelta
from itertools import count
from pathlib import Path
from threading import Event
from time import perf_counter, sleep
from zlib import crc32

import aiohttp
import pytest

from makoflow.clock import system_clock
from makoflow.fristen import berlin_day, berlin_time
from makoflow.fristen.acknowledgements import REDISPATCH_ACK
from makoflow.streams.blobs import Blobs
from makoflow.streams.broker import read_topic
from makoflow.streams.embedded import EmbeddedKafka
from makoflow.streams.embedded.node import free_ports
from makoflow.streams.kafka import KafkaBroker
from tests.as4.wire import Request, error_of, is_receipt
from tests.as4.world import World, message
from tests.formats.profiles import QUARTER
from tests.limits import family
from tests.limits.capped import MIB, CappedSite, forget_peak, peak_mib, utilmd, utilmd_of
from tests.partner import Inbox
from tests.processes import KEY, as4_tables
from tests.redispatch.samples import activation
from tests.samples import LF, MALO, NB, OTHER_LF, anmeldung, interchange
from tests.waiting import eventually

pytestmark = pytest.mark.timeout(600)

SHORTEST_FRIST = REDISPATCH_ACK.minutes * 60
FLOOD, PARTITIONS = 20_000, 8


class Flood:
    """Connections that each post one message after another, whatever Retry-After says."""

    def __init__(self, site, world, as4_port):
        self.answers, self.acknowledged, self.stop = [], set(), Event()
        self._numbers, self._world = count(), world
        self._rest, self._as4 = f"http://127.0.0.1:{site.port}", f"http://127.0.0.1:{as4_port}/as4"

    async def run(self):
        connector, timeout = aiohttp.TCPConnector(limit=0), aiohttp.ClientTimeout(60)
        async with aiohttp.ClientSession(connector=connector, timeout=timeout) as self._session:
            kinds = [(self._by_rest, 0)] * 300 + [(self._by_rest, 900_000)] * 100
            kinds += [(self._by_rest, 30 * MIB)] * 4 + [(self._by_as4, 0)] * 20 + [(self._by_as4, MIB)] * 10
            await asyncio.gather(*(self._post(*each) for each in kinds))

    async def _post(self, send, size):
        padding = random.Random(size).randbytes(size)
        while not self.stop.is_set():
            reference, began = f"R{next(self._numbers)}", perf_counter()
            status = await send(data := interchange(reference, anmeldung()) + padding)
            self.answers.append((began, perf_counter(), status))
            self.acknowledged |= {(f"{NB}.{LF}.{reference}".encode(), crc32(data))} if status < 300 else set()
            await asyncio.sleep(1)

    async def _by_rest(self, data):
        async def chunks():
            for start in range(0, len(data), MIB):
                yield data[start : start + MIB]

        headers = {"Authorization": f"Bearer {KEY}"}
        async with self._session.post(f"{self._rest}/v1/interchanges", data=chunks(), headers=headers) as got:
            if got.status != 202:
                assert (got.status, got.headers["Retry-After"]) == (503, "5")
                assert (await got.json(content_type=None))["code"] in ("busy", "kafka_unavailable")
            return got.status

    async def _by_as4(self, data):
        kind, body = Request(self._world, message(), data)
        async with self._session.post(self._as4, data=body, headers={"Content-Type": kind}) as got:
            if not is_receipt(got.status, body := await got.read()):
                assert (got.status, got.headers["Retry-After"], error_of(body)) == (503, "5", "EBMS:0202")
                assert b"Receipt" not in body
            return got.status


def hangs(kafka):
    kafka.process.send_signal(signal.SIGSTOP)
    yield sleep(40)
    kafka.process.send_signal(signal.SIGCONT)


def is_down(kafka):
    kafka.process.kill()
    yield sleep(20)
    kafka.process.wait()
    kafka.start()


def is_far_behind(kafka):
    for seconds in (3, 7, 4, 6, 5):
        kafka.process.send_signal(signal.SIGSTOP)
        sleep(seconds)
        kafka.process.send_signal(signal.SIGCONT)
        sleep(0.1)
    yield


@pytest.mark.parametrize("fault", [hangs, is_down, is_far_behind])
def test_a_flooded_gateway_answers_503_stays_small_and_recovers_when_kafka(fault, tmp_path):
    world, (port,) = World(tmp_path / "pki"), free_ports(1)
    tables = as4_tables(world.directory, port, {NB: "NB"}, {}, tls="off")
    with (
        EmbeddedKafka(tmp_path / "kafka") as kafka,
        CappedSite(tmp_path, {}, bootstrap=kafka.bootstrap, parties=tables) as site,
        ThreadPoolExecutor(1) as pool,
    ):
        site.run("gateway")
        flood, gateway = Flood(site, world, port), site.roles["gateway"]
        idle = peak_mib(gateway)
        flooding = pool.submit(asyncio.run, flood.run())
        try:
            eventually(lambda: len(flood.acknowledged) > 100 or flooding.done())
            failed = perf_counter() + 0.5
            for _ in fault(kafka):
                mended = perf_counter()
            back = perf_counter()
            eventually(lambda: flooding.done() or any(a > back and c < 300 for a, _, c in flood.answers))
            recovered = perf_counter() - back
        finally:
            flood.stop.set()
        flooding.result()
        assert site.post(interchange("LAST", anmeldung())).status_code == 202
        with closing(KafkaBroker(kafka.bootstrap)) as broker:
            blobs = Blobs(broker, broker.topics(["blobs"])["blobs"].partitions)
            wanted = {key for key, _ in flood.acknowledged}
            records = (each for each in read_topic(broker, "inbound") if each.key in wanted)
            stored = {(each.key, crc32(blobs.resolve(each).value)) for each in records}
        peak = peak_mib(gateway)

    during = Counter(status for began, ended, status in flood.answers if failed < began and ended < mended)
    waits = sorted(ended - began for began, ended, status in flood.answers if status == 503)
    print(
        f"\nKafka {fault.__name__}: {dict(during)}, a 503 after {waits[len(waits) // 2]:.1f} s (median) and "
        f"{waits[-1]:.1f} s at most, {idle} MiB idle and {peak} at most, recovered in {recovered:.1f} s"
    )
    assert flood.acknowledged <= stored
    assert during[503] > 100
    assert fault is is_far_behind or set(during) == {503}
    assert (waits[-1] < 45, peak - idle < 500, recovered < 30) == (True, True, True)


def order_for_tomorrow(name):
    start, end = (berlin_time(berlin_day(system_clock()) + timedelta(days)) for days in (1, 2))
    period, quantities = f"{start.isoformat()}/{end.isoformat()}", ["1"] * ((end - start) // QUARTER)
    return activation(
        name, sender=(OTHER_LF, "A18"), receiver=(NB, "A18"), period=period, quantities=quantities
    )


class Bystander:
    """The other partner. It times each acknowledgement from its POST, and each deadline from its due time."""

    def __init__(self, site, inbox, broker):
        self._site, self._inbox, self._numbers = site, inbox, count()
        self._asked, self._events, self._reader = {}, defaultdict(list), broker.reader()
        for number in range(PARTITIONS):
            self._reader.assign(("events", number), 0)
        self.waits = defaultdict(list)

    def ask(self, large=False):
        name = f"B{next(self._numbers)}"
        messages = {
            "APERAK": (f"TN:{name}-0'", utilmd(name, 1, OTHER_LF)),
            "Redispatch": (f'"{name}"', order_for_tomorrow(name)),
        }
        if large:
            messages["APERAK of a job"] = f"TN:J{name}-249'", utilmd(f"J{name}", 250, OTHER_LF)
        for kind, (mark, data) in messages.items():
            self._asked[mark.encode()] = kind, perf_counter()
            assert self._site.post(data).status_code == 202

    def set_deadlines(self):
        def start(how):
            return how, perf_counter() + 1, call(self._site, how)

        with ThreadPoolExecutor(2) as pool:
            calls = list(pool.map(start, ["escalation", "silence"]))
        for how, due, answer in calls:
            while answer.status_code == 202:
                self.listen(0.5)
                answer = self._site.client.get(answer.headers["Location"])
            self._asked[answer.json()["id"].encode()] = how, due

    def listen(self, seconds):
        until = perf_counter() + seconds
        while perf_counter() < until:
            self._site.supervise()
            for record in self._reader.read(5000, 0.1):
                if OTHER_LF.encode() in record.key:
                    self._events[record.key].append(perf_counter())
        received = list(zip(self._inbox.times, self._inbox.received, strict=False))
        for mark, (kind, asked) in list(self._asked.items()):
            if times := self._events[mark][1:] or [at for at, data in received if mark in data]:
                self.waits[kind].append(times[0] - asked)
                del self._asked[mark]

    def open(self):
        return {kind for kind, _ in self._asked.values()}

    def watch(self, *, rounds=6, but=(), seconds=480):
        """The longest wait of each kind."""
        self.ask(large=True)
        self.set_deadlines()
        for _ in range(rounds):
            self.ask()
            self.listen(2)
        eventually(lambda: self.listen(0.5) or self.open() <= set(but), seconds)
        worst = {kind: round(max(each), 1) for kind, each in sorted(self.waits.items())}
        peaks = {role: peak_mib(process) for role, process in self._site.roles.items()}
        print(f"\nseconds: {worst}; MiB: {peaks}; restarts: {self._site.restarts}")
        return worst

    def close(self):
        self._reader.close()


def call(site, how, partner=OTHER_LF):
    answer = site.client.post("/v1/workflows/probe/start", json={"partner": partner, "how": how})
    return answer.raise_for_status()


@contextmanager
def installation(directory, bootstrap, prefix):
    family.install(directory)
    with (
        Inbox() as flooded,
        Inbox() as inbox,
        closing(KafkaBroker(bootstrap, prefix)) as broker,
        CappedSite(
            directory,
            {LF: flooded.url, OTHER_LF: inbox.url},
            bootstrap=bootstrap,
            prefix=prefix,
            partitions=PARTITIONS,
        ) as site,
    ):
        site.environment["PYTHONPATH"] = os.pathsep.join([str(directory), str(Path(__file__).parents[2])])
        site.run("gateway", "intake", "workflows", "outbox")
        site.broker = broker
        with closing(Bystander(site, inbox, broker)) as site.bystander:
            yield site


@pytest.fixture
def site(tmp_path, bootstrap, prefix):
    with installation(tmp_path, bootstrap, prefix) as site:
        yield site


def post_all(site, interchanges, connections=16):
    with ThreadPoolExecutor(connections) as pool:
        assert {each.status_code for each in pool.map(site.post, interchanges)} == {202}


def letters(site):
    return sum(1 for _ in read_topic(site.broker, "dead-letters"))


def test_without_a_flood(site):
    assert max(site.bystander.watch(rounds=3).values()) < 30


@pytest.mark.parametrize("each", [50, FLOOD], ids=["many small interchanges", "one large interchange"])
def test_another_partner_passes(site, each):
    post_all(site, [utilmd(f"F{n}", each) for n in range(FLOOD // each)])

    worst = site.bystander.watch()

    # Silence waits for the whole flood, so it shows how long that took.
    flood = worst.pop("silence")
    assert max(worst.values()) < min(flood / 2, SHORTEST_FRIST)
    assert (letters(site), site.restarts) == (0, 0)


def test_another_partner_passes_a_flood_of_dead_letters(site):
    def invalid(reference):
        vorgaenge = (anmeldung(f"{reference}-{n}", MALO[:-1] + "0") for n in range(100))
        return interchange(reference, "".join(vorgaenge))

    post_all(site, [invalid(f"F{n}") for n in range(2 * FLOOD // 100)])

    worst = site.bystander.watch()

    flood = worst.pop("silence")
    assert max(worst.values()) < min(flood / 2, SHORTEST_FRIST)
    before = peak_mib(site.roles["gateway"])
    assert site.client.get("/v1/dead-letters", timeout=120).json()["total"] == 2 * FLOOD
    assert (peak_mib(site.roles["gateway"]) - before < 60, site.restarts) == (True, 0)


def test_another_partner_passes_more_huge_interchanges_than_intake_has_memory_for(site):
    huge = utilmd_of("HUGE00", 128 * MIB)
    forget_peak(site.roles["intake"])
    for number in range(12):
        post_all(site, [huge.replace(b"+HUGE00'", b"+HUGE%02d'" % number)])

    worst = site.bystander.watch(rounds=15, but=["silence"])

    assert (max(worst.values()) < SHORTEST_FRIST / 3, site.restarts, letters(site)) == (True, 0, 0)
    assert site.bystander.open() == {"silence"}


def test_another_partner_waits_for_one_check_of_the_largest_vorgang(site):
    vorgang = anmeldung().replace("SEQ+Z01'CCI+++Z15'", "SEQ+Z01'CCI+++Z15'" * 499_000)
    post_all(site, [interchange("LARGEST", vorgang)])

    assert max(site.bystander.watch(rounds=3).values()) < SHORTEST_FRIST / 3


@pytest.mark.parametrize("how", ["raises", "is slow", "kills"])
def test_another_partner_passes_a_record_that(site, how):
    call(site, how, LF)

    worst = site.bystander.watch(rounds=3, seconds=90)

    assert max(worst.values()) < SHORTEST_FRIST
    assert letters(site) == (how != "is slow")
