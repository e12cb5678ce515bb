"""CPU time per process of each shape, from the ERP's first call to the last acknowledgement.

Both sides run in this process on the in-memory log, with every role: intake, workflows, outbox, read model.
"""

import json
from datetime import date, timedelta
from itertools import count
from time import process_time

from makoflow.domains.locations.records import Period, Stock
from makoflow.manual.paths import path_to
from makoflow.process_ids import ProcessId
from tests.domains import bodies
from tests.domains.playbook import ROWS, Game, new_market, play_all
from tests.domains.samples import PARTIES, malo_number, melo_number

PROCESSES, ROUNDS = 300, 3
SHAPES = (
    ("A   Kündigung", "kuendigung", "accepted"),
    ("A+  Entsperrung, with its report", "entsperrung", "executed"),
    ("B   Zählerstand", "zaehlerstand", "sent"),
    ("C   Stammdaten, with Rückmeldung", "stammdaten-malo-nb-an-lf", "closed"),
    ("D   Geräteübernahme", "geraeteuebernahme", "accepted"),
    ("E   Invoice, paid", "rechnung", "accepted"),
    ("F   EMob Anmeldung, three parties", "emob-anmeldung", "accepted"),
    ("F   Lieferbeginn, with all follow-ups", "lieferbeginn", "accepted"),
)
OLD_SUPPLIER = PARTIES[1, "strom", "LF"]
_PLACES = count(100_000)


def rehearsed(name, phase):
    row = next(each for each in ROWS if each.name == name)
    game = Game(market := new_market(), row, path_to(row, [phase]))
    play_all(market, [game])
    market.close()
    return game


def elsewhere(game, fields, place):
    text = json.dumps(fields)
    return json.loads(
        text.replace(malo_number(game.place), malo_number(place)).replace(
            melo_number(game.place), melo_number(place)
        )
    )


def batch(market, game, size, steps=None):
    """Plays the game's calls for `size` other locations, and returns the CPU seconds and both sides' ids."""
    row, parties, places = game.row, game.parties, [next(_PLACES) for _ in range(size)]
    for place in places if row.shape == "F" else ():
        stock = Stock([Period(role="LF", mp_id=OLD_SUPPLIER, beginn=date(2025, 1, 1))])
        bodies.tell(market[parties[1]], ProcessId.of_location(parties[1], malo_number(place)), stock)
    market.settle()
    calls = [
        (step, [elsewhere(game, fields, place) for place in places])
        for step, fields in zip(game.steps, game.bodies, strict=True)
    ]
    began, ids = process_time(), [[], []]
    for step, each_fields in calls[:steps]:
        erp, workflow = market[parties[step.by]], row.workflow(step.by)
        for index, fields in enumerate(each_fields):
            if step.opens:
                process, _ = erp.submit(
                    workflow, step.name, None, fields | {"party": parties[0], "partner": parties[1]}
                )
                ids[0].append(process)
                ids[1].append(
                    str(ProcessId(*parties[::-1], "partner", "vorgang", ProcessId.parse(process).reference))
                )
            else:
                erp.submit(workflow, step.name, ids[step.by][index], fields)
        market.settle()
    if row.shape == "F":
        erp, answer = market[OLD_SUPPLIER], {"code": "A36"} if row.name == "lieferbeginn" else {}
        for asked in erp.processes(status="received"):
            if asked.party == OLD_SUPPLIER and asked.waiting:
                erp.submit(asked.workflow, "confirm", asked.id, answer)
        market.settle()
    return process_time() - began, ids


def expect(market, party, ids, status):
    if wrong := [each for each in ids if market[party].process(each).status != status]:
        raise AssertionError(f"{len(wrong)} processes such as {wrong[0]} are not {status}")


def business_messages(data):
    """In one interchange, which may be a bundle."""
    return 0 if b"+APERAK:" in data else data.count(b"'IDE+24+") or data.count(b"'UNH+")


def cost(game):
    """The best round's seconds per process, and the business messages of one."""
    market, seconds = new_market(), []
    for _ in range(ROUNDS):
        spent, ids = batch(market, game, PROCESSES)
        expect(market, game.parties[1], ids[1], game.status(1))
        seconds.append(spent / PROCESSES)
    messages = sum(business_messages(each) for inbox in market.inbox.values() for each in inbox)
    market.close()
    return min(seconds), messages / ROUNDS / PROCESSES


def remadv(game, size):
    """One REMADV from the payer's call until all its invoices are paid at both sides."""
    market, (biller, payer) = new_market(), game.parties
    ids = [[], []]
    for _ in range(size // 1000):
        ids = [old + new for old, new in zip(ids, batch(market, game, 1000, steps=1)[1], strict=True)]
    line = {"art": "380", "datum": market.now.isoformat(), "faellig": "119", "gezahlt": "119"}
    fields = {
        "pid": 33001,
        "rechnungen": [line | {"nummer": ProcessId.parse(each).reference} for each in ids[0]],
    }
    began = process_time()
    market[payer].start("avis-sender", biller, fields, party=payer)
    market.advance(timedelta(seconds=30))
    spent = process_time() - began
    expect(market, biller, ids[0], "accepted")
    market.close()
    return spent


def run(directory):
    print(f"\n{'CPU per process, both sides (aim: 3x A)':42}     ms   of A  messages  of A per message")
    games, plain = {name: rehearsed(name, phase) for _, name, phase in SHAPES}, None
    for title, name, _ in SHAPES:
        seconds, messages = cost(games[name])
        plain = plain or (seconds, messages)
        ratio, per_message = seconds / plain[0], seconds / messages / (plain[0] / plain[1])
        print(
            f"{title:42} {seconds * 1000:6.1f} {ratio:5.1f}x {messages:9.0f} {per_message:16.1f}x", flush=True
        )
    small, large = (remadv(games["rechnung"], size) for size in (1000, 10_000))
    print(f"One REMADV: 1,000 invoices {small:.1f} s, 10,000 invoices {large:.1f} s ({large / small:.1f}x)\n")
