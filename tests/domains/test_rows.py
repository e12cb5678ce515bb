"""Every row between two installations, over wire bytes: each of its messages, and each silence."""

import csv

import pytest

from makoflow.catalogue import Catalogue
from makoflow.domains.shapes.chart import roles_of
from makoflow.formats import inspect
from makoflow.manual.paths import path_through, path_to
from makoflow.manual.summary import summary
from tests.domains.playbook import ROWS, Game, lapse_all, new_market, play_all
from tests.domains.samples import DAY, PARTIES
from tests.shared import SHARED, needs_shared

FAMILIES = ("gpke", "geli-gas", "wim", "emob", "invoic", "partin")
BALANCING = ("mabis", "redispatch")
# A REMADV over many invoices leaves only if they exist, so test_avis.py plays it.
PLAYED = [row for row in ROWS if row.name != "avis"]
each_row = pytest.mark.parametrize("row", PLAYED, ids=lambda row: row.name)

# What silence after a PID leads to, from the sheets. After any other, the process escalates.
SILENCE = {
    **dict.fromkeys((55010, 44010, 44013, 17116, 17009, 13016, 55007, 55013, 55607), "accepted"),
    **dict.fromkeys((55043, 44043, 55168, 44168), "failed"),
    **dict.fromkeys((55052, 44052), "ended"),
    **dict.fromkeys((15001, 15003), "expired"),
}


@pytest.fixture(scope="module")
def played():
    """The games by row, and the interchanges that they took."""
    market = new_market()
    games = [
        Game(market, row, path_through(row, step))
        for row in PLAYED
        for step in row.steps
        if not step.after_frist
    ]
    play_all(market, games)
    yield market, {row: [game for game in games if game.row is row] for row in ROWS}
    market.close()


@pytest.fixture(scope="module")
def silences():
    """For each row and phase that waits: its game, and both statuses at the due time and after it."""
    market, seen = new_market(), {}
    games = [Game(market, row, path_to(row, [phase])) for row in ROWS for phase in row.waits]
    play_all(market, games)
    assert [game.failure for game in games if game.failure] == []
    for game, _ in lapse_all(market, games):
        seen.setdefault(game, []).append([game.view(side).status for side in (0, 1)])
    yield market, seen
    market.close()


@each_row
def test_each_message_takes_both_sides_to_the_same_phase(played, row):
    for game in played[1][row]:
        assert game.failure is None
        last = game.steps[-1]
        sender, receiver = game.timeline(last.by), game.timeline(1 - last.by)
        assert [game.view(side).status for side in (0, 1)] == [game.status(side) for side in (0, 1)], (
            game.sent
        )
        assert last.message.name in [name for entry in sender for name in entry.sent]
        assert [entry.data["step"] for entry in receiver if entry.event == "received"][-1] == last.name
        assert not {"refused", "ignored"} & {entry.event for entry in sender + receiver}


@each_row
def test_silence_ends_as_the_rows_policy_says(silences, row):
    for game, (before, after) in silences[1].items():
        if game.row is not row:
            continue
        wait, last = row.waits[game.phase], game.steps[-1].message.pid
        # The first request to a gMSB escalates. It is the Aufforderung whose silence fails.
        ends_in = "closed" if row.shape == "C" and game.phase == "requested" else SILENCE.get(last)
        ends_in = None if last in (55168, 44168) and game.phase == "requested" else ends_in
        assert before == [game.status(side) for side in (0, 1)]
        if last in (55052, 44052):
            # No successor has registered, so the NB owes the request to the gMSB.
            assert after == [ends_in, "overdue"]
            continue
        for side in (0, 1):
            is_spared = wait.optional and side != wait.of
            assert after[side] == (ends_in or (before[side] if is_spared else "overdue")), game.sent


def test_no_game_leaves_a_dead_letter(played, silences):
    for market in (played[0], silences[0]):
        assert [
            each.reason for side in (0, 1) for each in market[PARTIES[side, "strom", "LF"]].dead_letters()
        ] == []


def test_every_pid_goes_over_the_wire_and_is_valid(played, silences):
    pids = set()
    for market in (played[0], silences[0]):
        for data in (each for inbox in market.inbox.values() for each in inbox if b"+APERAK:" not in each):
            report = inspect(data, DAY)
            assert report.findings == []
            pids.update(map(int, report.pids))
    assert pids == {step.message.pid for row in ROWS for step in row.steps}


@needs_shared
def test_each_pid_of_the_list_has_its_part_in_a_row():
    with (SHARED / "domain" / "pids.tsv").open(encoding="utf-8") as file:
        listed = [each for each in csv.DictReader(file, delimiter="\t") if each["family"] in FAMILIES]
    assert len(listed) == 405
    lacking = []
    for each in listed:
        uses = [(row, step) for row in ROWS for step in row.steps if step.message.name == each["pid"]]
        for column, turn in (("sender", 0), ("receiver", 1)):
            ours = {role for row, step in uses for role in roles_of(row.between[step.by ^ turn])}
            wanted = set(roles_of(each[column].replace("/", " ").replace("MSBZ", "MSB")))
            lacking += [(each["pid"], role) for role in wanted - ours - {"any", "biller", "payer"}]
        together = {step.message.name for row, _ in uses for step in row.steps}
        asked = set(each["answers_to"].split(",")) - {"-", "*", "310xx"}
        lacking += [(each["pid"], pid) for pid in asked - together]
    assert sorted(lacking) == []


@needs_shared
def test_each_pid_of_balancing_is_sent_and_taken_in_its_roles():
    with (SHARED / "domain" / "pids.tsv").open(encoding="utf-8") as file:
        listed = [each for each in csv.DictReader(file, delimiter="\t") if each["family"] in BALANCING]
    catalogue = Catalogue.installed()
    workflows = [summary(catalogue, each) for each in catalogue.workflows.values()]
    assert len(listed) == 62
    lacking = [
        (each["pid"], role)
        for each in listed
        for column, way in (("sender", "sends"), ("receiver", "receives"))
        for role in roles_of(each[column].replace("/", " "))
        if not any(each["pid"] in getattr(one, way) and role in one.roles for one in workflows)
    ]
    assert lacking == []
