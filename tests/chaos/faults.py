"""Each fault is a generator that yields while it lasts, and mends what it has broken."""

import resource
import shutil
from contextlib import contextmanager
from functools import partial
from signal import SIGCONT, SIGINT, SIGKILL, SIGQUIT, SIGSTOP, SIGTERM
from time import monotonic

from tests.chaos import brokers
from tests.chaos.fleet import LOOPS
from tests.chaos.relay import CUTS

AIMS = {"kill -9": 15, "clean stop": 3}
WORKERS = (*LOOPS, "workflows")
_PATIENCE_SECONDS = 60


def wait(seconds):
    give_up = monotonic() + seconds
    while monotonic() < give_up:
        yield


def until(condition, seconds=_PATIENCE_SECONDS, every=0.1):
    give_up = monotonic() + seconds
    while not (result := condition()) and monotonic() < give_up:
        yield from wait(every)
    return result


def _take(run, chance, roles, *, relayed=False):
    """Waits for a worker that no other fault has."""
    role, rank = chance.choice(roles), chance.random()
    slots = [each for each in run.fleet.slots if each.role == role and (each.link or not relayed)]
    while not (free := [each for each in slots if not each.is_taken]):
        yield
    return _held(free[int(rank * len(free))])


@contextmanager
def _held(slot):
    slot.is_taken = True
    yield slot
    slot.is_taken = False


def _end(run, slot, how):
    slot.end(how)
    if not (yield from until(lambda: not slot.is_running(), 30)):
        run.say(f"{slot.name} does not stop, and is killed")
        slot.process.kill()
        slot.process.wait()


def _restart(slot):
    slot.start()
    return (yield from until(slot.is_ready))


def kill(run, chance, roles):
    with (yield from _take(run, chance, roles)) as slot:
        run.strike(f"kill -9 {slot.name}")
        yield from _end(run, slot, SIGKILL)
        yield from wait(chance.choice([0, 0, 8]))
        yield from _restart(slot)


def freeze(run, chance):
    with (yield from _take(run, chance, (*WORKERS, "projections", "gateway"))) as slot:
        run.strike(f"SIGSTOP {slot.name} for {(seconds := chance.randint(7, 16))} s")
        slot.process.send_signal(SIGSTOP)
        yield from wait(seconds)
        slot.process.send_signal(SIGCONT)
        yield from wait(2)


def cut(run, chance):
    with (yield from _take(run, chance, (*WORKERS, "projections", "gateway"), relayed=True)) as slot:
        nodes, how = chance.choice([[1, 2, 3], [chance.randint(1, 3)]]), chance.choice(CUTS)
        run.strike(f"cut {slot.name} from {nodes} for {(seconds := chance.randint(3, 16))} s: {how}")
        for number in nodes:
            run.brokers.relays[slot.link, number].cut = how
        yield from wait(seconds)
        for number in nodes:
            run.brokers.relays[slot.link, number].cut = None
        yield from wait(2)


def delete_disk(run, chance):
    with (yield from _take(run, chance, WORKERS)) as slot:
        # With the whole directory it also loses its transactional id.
        run.strike(f"delete {(gone := chance.choice([slot.rocksdb, slot.data])).name} of {slot.name}")
        shutil.rmtree(slot.rocksdb, ignore_errors=True)
        yield from wait(2)
        yield from _end(run, slot, SIGKILL)
        shutil.rmtree(gone, ignore_errors=True)
        yield from _restart(slot)


def corrupt_disk(run, chance):
    with (yield from _take(run, chance, WORKERS)) as slot:
        patterns, place = chance.sample(["*.sst", "*.log", "MANIFEST-*"], 2), chance.random()
        run.strike(f"corrupt {' and '.join(patterns)} of {slot.name}")
        yield from _end(run, slot, SIGKILL)
        for path in (each for pattern in patterns for each in slot.rocksdb.glob(pattern)):
            with path.open("r+b") as file:
                file.seek(int(place * path.stat().st_size))
                file.write(b"\xa5" * 64)
        yield from _restart(slot)


def fill_disk(run, chance):
    with (yield from _take(run, chance, WORKERS)) as slot:
        run.strike(f"full disk at {slot.name} for {(seconds := chance.randint(3, 14))} s")
        slot.limit_files(0)
        yield from wait(seconds)
        slot.limit_files(resource.RLIM_INFINITY)
        yield from until(slot.is_ready)


def scale(run, chance):
    spare = chance.choice(run.fleet.spares)
    while spare.is_taken:
        yield
    with _held(spare):
        run.strike(f"scale out to {spare.name}, and in again")
        yield from _restart(spare)
        yield from wait(chance.randint(1, 5))
        yield from _end(run, spare, SIGTERM)


def stop_database(run, chance):
    how = chance.choice([SIGINT, SIGQUIT])
    run.strike(f"stop PostgreSQL with {how.name} for {(seconds := chance.randint(2, 12))} s")
    run.database.stop(how)
    yield from wait(seconds)
    run.database.start()


def stop_registry(run, chance):
    """A role needs it, if at all, as it starts."""
    with (yield from _take(run, chance, (*WORKERS, "projections", "gateway"))) as slot:
        run.strike(f"the registry is down while {slot.name} restarts")
        run.registry.status = 503
        yield from _end(run, slot, SIGTERM)
        # Unless Kafka is down as well.
        if not (yield from _restart(slot)) and brokers.are_in_sync(run.broker) and not slot.is_running():
            run.fail(f"{slot.name} does not start without the registry")
        run.registry.status = None


def _kill_nodes(run, chance, numbers, why):
    nodes = [run.brokers.nodes[number] for number in numbers]
    run.strike(f"kill -9 the brokers {numbers} for {(seconds := chance.choice([0, 5, 12]))} s{why}")
    for node in nodes:
        node.process.kill()
    yield from wait(seconds)
    for node in nodes:
        node.process.wait()
        node.start()
    # The others need a session's time to notice.
    yield from wait(12 - seconds)
    yield from _recover(run)


def _recover(run):
    """So that the next one meets transactions, and not workers that are still starting."""
    yield from until(partial(brokers.are_in_sync, run.broker), 90, every=1)
    yield from until(partial(run.pauses.have_moved, monotonic()), 30)


def _kill_node(run, chance, find, why):
    if number := (yield from until(lambda: (found := find()) in run.brokers.nodes and found, every=1)):
        yield from _kill_nodes(run, chance, [number], f": {why}")


def kill_leader(run, chance):
    topic = chance.choice(["inbound", "commands", "events", "state", "outbox", "__consumer_offsets"])
    find = partial(brokers.leader, run.broker, topic, chance.randrange(100))
    yield from _kill_node(run, chance, find, f"a leader of {topic}")


def kill_coordinator(run, chance):
    with (yield from _take(run, chance, WORKERS)) as slot:
        name = f"makoflow-{slot.role}-{(slot.data / slot.role / 'id').read_text()}"
    find = partial(brokers.coordinator, run.broker, name)
    yield from _kill_node(run, chance, find, f"the transaction coordinator of {slot.name}")


def kill_cluster(run, chance):
    yield from _kill_nodes(run, chance, sorted(chance.sample([1, 2, 3], chance.choice([2, 3]))), "")


def freeze_broker(run, chance):
    process = run.brokers.nodes[number := chance.randint(1, 3)].process
    run.strike(f"SIGSTOP the broker {number} for {(seconds := chance.randint(10, 16))} s")
    process.send_signal(SIGSTOP)
    yield from wait(seconds)
    process.send_signal(SIGCONT)
    yield from _recover(run)


def time_takeover(run, chance, role, how):
    """With no other fault, and no restart until the others have its partitions."""
    with (yield from _take(run, chance, [role])) as slot:
        yield from until(partial(run.pauses.have_reached, run.pauses.ends), 20)
        run.strike(f"{how} {slot.name}")
        began = monotonic()
        yield from _end(run, slot, SIGKILL if how == "kill -9" else SIGTERM)
        yield from until(partial(run.pauses.have_moved, monotonic() + 1, role))
        run.takeovers[how].append(seconds := run.pauses.longest(role, began)[0])
        run.say(f"  its partitions have paused for {seconds:.1f} s")
        yield from _restart(slot)
        yield from until(partial(run.pauses.have_moved, monotonic() + 1, role))


# Faults that name the same thing do not overlap.
KINDS = {
    "kill-worker": (partial(kill, roles=WORKERS), None),
    "kill-gateway": (partial(kill, roles=["gateway"]), None),
    "kill-projections": (partial(kill, roles=["projections"]), None),
    "freeze": (freeze, None),
    "cut": (cut, None),
    "delete-disk": (delete_disk, None),
    "corrupt-disk": (corrupt_disk, None),
    "full-disk": (fill_disk, None),
    "scale": (scale, None),
    "database": (stop_database, "database"),
    "registry": (stop_registry, "registry"),
    "kill-leader": (kill_leader, "kafka"),
    "kill-coordinator": (kill_coordinator, "kafka"),
    "freeze-broker": (freeze_broker, "kafka"),
    "kill-cluster": (kill_cluster, "kafka"),
}
