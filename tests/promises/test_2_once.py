import random
import signal
import subprocess
import sys
from collections import Counter
from contextlib import closing
from time import sleep

import msgspec
import psutil
import pytest

from makoflow.clock import micros, system_clock
from makoflow.domains.gpke.answers import Reject
from makoflow.errors import Refusal
from makoflow.streams.broker import Record, read_topic
from makoflow.streams.loop import Loop
from makoflow.streams.store import MemoryStore
from tests.samples import (
    ANMELDUNG,
    CONFIRM,
    LF,
    MALO,
    NB,
    anmeldung,
    anmeldungen,
    delivered,
    events,
    interchange,
    seen,
)
from tests.streams import counting
from tests.waiting import eventually

WORKERS = ("intake", "workflows", "outbox", "projections")


def same_at_each(switches, follow_ups):
    """How often each workflow runs at each location, once all have the same ones."""
    counts = Counter((each["location"], each["workflow"]) for each in follow_ups)
    return len(counts) == len(switches) * len({workflow for _, workflow in counts}) and counts


def test_workers_killed_at_random_points_lose_and_double_nothing(site, inbox):
    """Two workers of each role share the partitions, so each kill is also a hand-over."""
    chance, numbers = random.Random(2), []
    site.await_ready(site.start("run", "gateway"))
    slots = [
        (role, site.data if role == "projections" else site.directory / f"{n}")
        for role in WORKERS[:3]
        for n in (1, 2)
    ]
    workers = {
        slot: site.start("run", slot[0], data=slot[1]) for slot in [*slots, ("projections", site.data)]
    }
    eventually(lambda: all((data / role / "ready").exists() for role, data in workers))

    def feed():
        batch = [f"V{len(numbers) + n}" for n in range(10)]
        numbers.extend(batch)
        assert site.post(interchange(batch[0], anmeldungen(*batch))).status_code == 202

    for slot in chance.sample([*workers] * 2, 14):
        for _ in range(3):
            feed()
            sleep(chance.uniform(0, 0.3))
        feed()
        sleep(chance.uniform(0, 0.06))
        workers[slot].kill()
        workers[slot].wait()
        workers[slot] = site.start("run", slot[0], data=slot[1])
    eventually(lambda: [each["sequence"] for each in site.processes()] == [3] * len(numbers), 120)
    answered = site.processes()[::28]
    for process in answered:
        path = f"/v1/workflows/lieferbeginn-nb/{process['id']}/confirm"
        assert site.client.post(path, json=msgspec.to_builtins(CONFIRM)).is_success
        if process is answered[10]:
            for role, data in slots[::2]:
                workers[role, data].kill()

    expected = Counter({3: len(numbers) - len(answered), 6: len(answered)})
    eventually(lambda: Counter(each["sequence"] for each in site.switches()) == expected, 120)
    # Each confirmation tells other streams, and what it opens there must be there once too.
    follow_ups = eventually(lambda: same_at_each(answered, site.processes(status="owed")))
    assert set(follow_ups.values()) == {1}
    assert delivered(inbox) == sorted(
        [("312", number) for number in numbers] + [("55002", each["reference"]) for each in answered]
    )
    for process in answered:
        assert [entry["sequence"] for entry in site.timeline(process)] == [1, 2, 3, 4, 5, 6]


def test_a_worker_stopped_with_a_timer_staged_is_fenced_when_it_resumes(kafka, bootstrap, prefix, tmp_path):
    cluster = counting.make_cluster(kafka)
    kafka.append(Record("in", b"k", b"ring at %d" % (micros(system_clock()) + 5_000_000))).result()
    log = tmp_path / "log"

    def out():
        return [record.value for record in read_topic(kafka, "out")]

    with log.open("wb") as output:
        command = [sys.executable, "-u", "-m", "tests.streams.counting", bootstrap, prefix, tmp_path / "db"]
        zombie = subprocess.Popen(command, stdout=output, stderr=output)
    try:
        eventually(lambda: psutil.Process(zombie.pid).status() == psutil.STATUS_STOPPED)
        with closing(Loop(counting.processor(), cluster, MemoryStore(), "successor")) as successor:
            eventually(lambda: successor.step(0.05) is None or b"rang" in out())

            zombie.send_signal(signal.SIGCONT)

            eventually(
                lambda: (
                    successor.step(0.05) is None or "transaction_aborted" in log.read_text() or len(out()) > 2
                )
            )
            kafka.append(Record("in", b"k", b"x")).result()
            eventually(lambda: successor.step(0.05) is None or b"1" in out())
    finally:
        zombie.kill()
        zombie.wait()
    assert out() == [b"set", b"rang", b"1"]


def test_a_repeated_interchange_or_vorgang_changes_nothing_and_other_content_is_refused(kafka_market):
    market = kafka_market({NB: ["NB"]})
    nb, first = market[NB], interchange("R1", anmeldung("V1") + anmeldung("V2", malo="41373559240"))
    nb.receive(first)
    (process,) = nb.processes()
    assert sorted(seen(market, LF)) == [("312", "V1"), ("313 Z35", "V2")]
    nb.restart()
    before = events(nb, process.id)

    nb.store(first)
    nb.store(first.replace(b"'", b"'\r\n"))
    nb.receive(interchange("R1", anmeldung("V9")))
    assert seen(market, LF)[2:] == [("CONTRL 4 26", "R1")]
    nb.store(interchange("R2", anmeldung("V1")))
    nb.store(interchange("R3", anmeldung("V1", name="Anders")))
    nb.receive(interchange("R4", anmeldungen("V2")))

    assert sorted(seen(market, LF)[3:]) == [("312", "V1"), ("312", "V2"), ("313 Z21", "V1")]
    assert events(nb, process.id) == [*before, "number_reused"]
    assert [each.reference for each in nb.processes()] == ["V1", "V2"]
    assert sorted(letter.code for letter in nb.dead_letters()) == [
        "message_invalid",
        *["reference_reused"] * 2,
    ]


def test_a_repeated_idempotency_key_has_the_first_outcome_and_other_content_is_a_conflict(kafka_market):
    market = kafka_market({LF: ["LF"], NB: ["NB"]})

    assert len({market[LF].start("lieferbeginn-lf", NB, ANMELDUNG, key="K") for _ in range(2)}) == 1
    (process,) = market[NB].processes(location=MALO)
    for _ in range(2):
        market[NB].call(process.id, "confirm", CONFIRM, key="K")
    with pytest.raises(Refusal, match="idempotency_conflict"):
        market[NB].call(process.id, "reject", Reject(code="A02"), key="K")

    assert [kind for kind, _ in seen(market, NB) + seen(market, LF)] == ["55001", "312", "312", "55002"]
