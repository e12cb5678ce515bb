"""The commands that every engine gets, as intake would make them of a partner's Vorgänge."""

import random
from datetime import date, timedelta

from benchmarks.engines.family import Order, Supplying
from makoflow.process_ids import VORGANG, ProcessId
from makoflow.processors.records import Command, Origin, digest
from tests.samples import LF, NB

_INTERCHANGE, _REPEATS = 100, 0.01


def order(chance):
    number = chance.randrange
    return Order(
        malo=str(number(10**10, 10**11)),
        melo=f"DE{number(10**31):031}",
        beginn=date(2027, 2, 1) + timedelta(number(300)),
        ende=None,
        grund=chance.choice(["E01", "E03"]),
        bilanzkreis=f"11XBK-{number(50):09}Q",
        produkt="9991000002082",
        name=f"Müller {number(10**6)}",
        vorname=chance.choice([None, "Erika"]),
        strasse=f"Straße {number(10**4)}",
        hausnummer=str(number(1, 200)),
        plz=f"{number(10**5):05}",
        ort="Berlin",
        prognose=number(500, 20_000),
        befristet=False,
    )


def stored_key(number):
    """Uniformly random, and yet known without a list."""
    return ProcessId(NB, LF, "partner", VORGANG, digest(number.to_bytes(8)).hex()[:20].upper()).key


def commands(count, seed, clock, stored=0):
    """Keys and commands. Half open a process, and the others go to a random one. One in 100 comes twice.

    With `stored`, the others go to so many `stored_key`s.
    """
    chance, keys, last = random.Random(seed), [], None
    for n in range(count):
        if not n % _INTERCHANGE:
            interchange, at = f"{chance.getrandbits(56):014X}", clock()
            prepared = at.replace(second=0, microsecond=0) - timedelta(minutes=chance.randrange(1440))
        if last and chance.random() < _REPEATS:
            yield last
            continue
        number, opens = f"{chance.getrandbits(80):020X}", not keys or chance.random() < 0.5
        if opens:
            keys.append(ProcessId(NB, LF, "partner", VORGANG, number).key)
        origin = Origin(
            name="55001",
            interchange=interchange,
            prepared=prepared,
            message="1",
            document=f"D{interchange}",
            vorgang=number,
            number=number,
            digest=digest(number.encode()),
            aperak="always",
            due=at + timedelta(minutes=45),
        )
        workflow = Supplying.name if opens else None
        command = Command(
            at=at, cause=f"interchange {interchange}", opens=workflow, origin=origin, body=order(chance)
        )
        key = keys[-1] if opens else stored_key(chance.randrange(stored)) if stored else chance.choice(keys)
        yield (last := (key, command))
