"""makotest's market partner against us, over wire bytes. Each table of disagreements is checked both ways."""

import re
from datetime import timedelta

import makotest
import pytest

from makoflow.process_ids import ProcessId
from makoflow.testing import berlin
from tests.domains.peer import OBLIGATIONS, ON, PIDS, Case, Peer, due, faults, quoting, tree_of
from tests.domains.playbook import ROWS, Game, new_market, play_all
from tests.domains.samples import PARTIES

WATERMARK = timedelta(seconds=30)
ANSWERS = [(pid, verdict) for pid in PIDS for verdict in ("yes", "no") if (pid, verdict) != (44020, "no")]
each_answer = pytest.mark.parametrize(("pid", "verdict"), ANSWERS)

# The requester's status after a yes, a no and silence, from the sheets.
PLAIN = ("accepted", "rejected", "overdue")
STATUSES = {
    **dict.fromkeys((55007, 55010, 55013, 55607, 44010, 44013, 17116), ("accepted", "rejected", "accepted")),
    **dict.fromkeys((55156, 55673, 55220, 55555), ("closed", "closed", "overdue")),
    **dict.fromkeys((55109, 55230, 55693, 55557, *range(55639, 55644)), ("closed", "disputed", "closed")),
    **dict.fromkeys((35001, 35002, 35003, 35004, 35005), ("offered", "rejected", "overdue")),
    **dict.fromkeys((55042, 55051, 44042, 44051), ("provisional", "rejected", "overdue")),
    39000: ("cancelled", "requested", "overdue"),
    39002: ("cancelled", "ordered", "overdue"),
    # The subscription runs on, and only the timeline shows the missed Frist.
    17008: ("ended", "accepted", "overdue"),
    21010: ("assigned", "failed", "overdue"),
    21009: ("failed", "failed", "overdue"),
}

# Its table gives these the Frist of a Rückmeldung, 2 Werktage. Sent as a Bestellung, they have 10.
BESTELLUNGEN = (55156, 55673, 55220, 55555)
# Its table knows only the Frist for a Beginn in the future, and its own requests have one in the past.
BY_THE_BEGINN = (55013, 55607)
# Its table takes the offer's PID for the no as well. A no is a 21033, and a 35001 has none.
OFFERED_FOR_NO = (35001, 35003, 35005)

PLZ = "DE3251"  # It writes German addresses without a postcode.
YEAR = "format 602"  # It writes a month where the format is CCYY.
# Its answers that we refuse, each with a word of our reason. The AHB is with us on all of them.
REFUSED_UNTIL_MENDED = {
    (55001, "yes"): "not an MP-ID",
    **dict.fromkeys([(55013, "yes"), (44042, "yes"), (44168, "yes")], PLZ),
    (44001, "yes"): YEAR,
    (55168, "no"): "REF55170",
    **dict.fromkeys([(21009, "yes"), (21009, "no"), (21010, "no")], "DE1131"),
}
REFUSED = {
    **dict.fromkeys([(55042, "yes"), (55168, "yes")], "SEQ+Z02"),
    **dict.fromkeys([(55640, "yes"), (55640, "no")], "Z51, Z52"),
    **dict.fromkeys([(35001, "yes"), (35001, "no")], "DTM+Z04"),
    (44013, "yes"): "NAD+Z09",
    (44013, "no"): "LOC+172",
    # Its table has 44169 for the no too, which is 44170.
    (44168, "no"): "G_0070",
    # Its table has 17133 and 19132, which belong to another process.
    **dict.fromkeys([(17132, "yes"), (17132, "no")], "no role"),
}
# Our messages that its validator refuses, by the marks that tests/formats/test_generated.py explains.
DISPUTED_REQUESTS = {
    **{pid: {"[479]"} for pid in (55004, 55007, 55010, 55016)},
    55557: {"[125]"},
    55643: {"[402]"},
    55168: {"[402]", "[404]", "Zugeordnete Zählzeitdefinition"},
    44013: {"CCI-1131", "[2335]"},
    35005: {"[35]"},
}
DISPUTED_ANSWERS = {
    **{pid: {"CCI-1131", "[2335]"} for pid in (44002, 44014)},
    55043: {"[402]", "[404]", "Zugeordnete Zählzeitdefinition"},
    55169: {"[402]", "[403]", "Zugeordnete Zählzeitdefinition"},
    55035: {"[2286]"},
    21011: {"STS-9013"},
    15001: {"[2]"},
}
# Its requests that we refuse even with their postcodes, so that ours stand in.
UNFIT_REQUESTS = {
    **dict.fromkeys((55109, 55230, 55693, 55557, *range(55639, 55644), *BESTELLUNGEN), "DTM+Z25"),
    44013: "NAD+Z09",
    55168: "SEQ+Z02",
    17002: "RFF+Z18",
}


def installation(market, side):
    return market[PARTIES[side, "strom", "LF"]]


def play(market, cases, step):
    for case in cases:
        case.game.steps = (step(case),)
    play_all(market, [case.game for case in cases])
    assert [(case.pid, case.game.failure) for case in cases if case.game.failure] == []


def replace_side(market, side):
    """What is sent to it is only collected, for makotest to read."""
    installation(market, side).paused = set(installation(market, side).roles)
    return installation(market, 1 - side)


def feed(market, us, interchanges):
    for data in filter(None, interchanges):
        us.store(data)
    market.settle()
    market.advance(WATERMARK)


def requests_sent(wanted):
    market = new_market()
    cases = [Case(market, *each) for each in wanted]
    play_all(market, [case.game for case in cases])
    us = replace_side(market, 1)
    sent_at = market.now
    play(market, cases, lambda case: case.step)
    for case in cases:
        case.sent_at, case.before = sent_at, case.game.view(0)
    return market, us, cases


def is_answered(case):
    steps = [each.event for each in case.game.timeline(0) if each.event in ("sent", "received")]
    return steps[-1] == "received"


def reasons(us, cases):
    """For each case that is still unanswered, why we have refused what came."""
    letters = us.dead_letters()
    return {
        case: " ".join(each.reason for each in letters if case.last_sent(0)[0].encode() in each.value)
        for case in cases
        if not is_answered(case)
    }


def marks(data, known):
    """The known mark in each fault that makotest finds, or else the whole fault."""
    return {next((mark for mark in known if mark in fault), fault) for fault in faults(data)}


@pytest.fixture(scope="module")
def answered():
    """makotest answers our requests. An answer that we refuse is mended and comes again."""
    market, us, cases = requests_sent(ANSWERS)
    peer = Peer(market)
    for case in cases:
        case.ack, case.data = peer.reply(case)
        number, request = case.last_sent(0)
        if case.game.parties[1].startswith("99"):
            us.store(quoting(peer.aperak(case), request, number))
    feed(market, us, [data for case in cases for data in (case.ack, case.data)])
    first = reasons(us, cases)
    feed(market, us, [peer.mended(case.data, case.last_sent(0)[0]) for case in first])
    second = reasons(us, first)
    for case in cases:
        case.refused_first, case.refused = first.get(case), second.get(case)
    yield {(case.pid, case.verdict): case for case in cases}
    market.close()


@pytest.fixture(scope="module")
def unanswered():
    """Each case with its status at the due time and after it."""
    market, _, cases = requests_sent([(pid, "silence") for pid in PIDS])
    peer = Peer(market)
    assert {peer.reply(case) for case in cases} == {(None, None)}
    for moment in sorted({case.before.due for case in cases}):
        waiting = [case for case in cases if case.before.due == moment]
        market.advance(moment)
        statuses = [case.game.view(0).status for case in waiting]
        market.advance(WATERMARK)
        for case, status in zip(waiting, statuses, strict=True):
            case.statuses = [status, case.game.view(0).status]
    yield {case.pid: case for case in cases}
    market.close()


@pytest.fixture(scope="module")
def asked():
    """We answer makotest's requests, or our own where it cannot make a valid one."""
    market = new_market()
    peer, cases = Peer(market), [Case(market, *each) for each in ANSWERS]
    play_all(market, [case.game for case in cases])
    requests = {case: request for case in cases if (request := peer.request(case))}
    us, received_at = replace_side(market, 0), market.now
    feed(market, us, [peer.mended(data, number) for data, number in requests.values()])
    opened, letters = {each.id for each in us.processes()}, us.dead_letters()
    for case in cases:
        case.received_at, case.is_theirs, case.refused = market.now, False, ""
        if case in requests:
            number = requests[case][1]
            process = str(ProcessId(*case.game.parties[::-1], "partner", "vorgang", number))
            case.refused = " ".join(each.reason for each in letters if f"{number}'".encode() in each.value)
            if process in opened:
                case.game.ids[1], case.is_theirs, case.received_at = process, True, received_at
    installation(market, 0).paused = set()
    play(market, [case for case in cases if not case.is_theirs], lambda case: case.step)
    # Our requester would refuse the answers to requests that it has never made.
    replace_side(market, 0)
    for case in cases:
        case.before = case.game.view(1)
    play(market, cases, lambda case: case.answer)
    yield {(case.pid, case.verdict): case for case in cases}
    market.close()


@each_answer
def test_its_answer_ends_our_process_or_is_refused_for_a_known_cause(answered, pid, verdict):
    case, key = answered[pid, verdict], (pid, verdict)
    status = STATUSES.get(pid, PLAIN)[verdict == "no" and pid not in OFFERED_FOR_NO]

    assert (case.refused_first is not None) == (key in REFUSED | REFUSED_UNTIL_MENDED), case.refused_first
    assert REFUSED_UNTIL_MENDED.get(key, "") in (case.refused_first or "")
    assert (case.refused is not None) == (key in REFUSED), case.refused
    assert REFUSED.get(key, "") in (case.refused or "")
    assert case.game.view(0).status == (case.before.status if key in REFUSED else status)


@each_answer
def test_its_acknowledgement_reaches_our_process(answered, pid, verdict):
    case = answered[pid, verdict]
    timeline = case.game.timeline(0)[case.before.sequence :]

    # Its simulator sends Gas's CONTRL, but not Strom's APERAK. That one is from its builder.
    assert (case.ack is not None) == case.game.parties[1].startswith("98")
    assert "acknowledged" in [each.event for each in timeline]


@pytest.mark.parametrize("pid", PIDS)
def test_its_silence_lapses_our_frist(unanswered, pid):
    case = unanswered[pid]

    assert case.statuses == [case.before.status, STATUSES.get(pid, PLAIN)[2]]
    assert case.game.view(0).due != case.before.due


@pytest.mark.parametrize("pid", OBLIGATIONS)
def test_the_answer_is_due_at_both_our_sides_when_it_says(unanswered, asked, pid):
    requester, answerer = unanswered[pid], asked[pid, "yes"]
    theirs = [due(pid, requester.sent_at), due(pid, answerer.received_at)]
    ours = [requester.before.due, answerer.before.due]

    if pid in BESTELLUNGEN:
        assert [str(each.date()) for each in theirs + ours] == ["2027-01-07"] * 2 + ["2027-01-19"] * 2
    elif pid in BY_THE_BEGINN:
        assert ours == [theirs[0], berlin("2027-01-05 15:00")] != theirs
    elif pid == 17132:
        assert ours == [each + timedelta(days=1) for each in (requester.sent_at, answerer.received_at)]
        assert [str(each.date()) for each in theirs] == ["2027-01-05"] * 2
    else:
        assert ours == theirs


@pytest.mark.parametrize("pid", PIDS)
def test_it_finds_only_known_faults_in_our_request(answered, pid):
    known = DISPUTED_REQUESTS.get(pid, set())

    assert marks(answered[pid, "yes"].last_sent(0)[1], known) == known


@each_answer
def test_it_takes_our_answer(asked, pid, verdict):
    case = asked[pid, verdict]
    data, known = case.last_sent(1)[1], DISPUTED_ANSWERS.get(case.answer.message.pid, set())
    is_unlisted = pid == 17132 or (verdict == "no" and pid in (35003, 35005, 44168))

    assert marks(data, known) == known
    assert (makotest.validate_edifact(data, ON).pruefidentifikator != case.answer_pid) == is_unlisted
    assert bool(case.refused) == (pid in UNFIT_REQUESTS), case.refused
    assert UNFIT_REQUESTS.get(pid, "") in case.refused


def test_its_catalogue_has_our_codes_on_the_same_side(asked):
    judged = 0
    for case in asked.values():
        coded = re.search(r"\+(\w{1,3})[:+]([EGS]_\d+)", case.last_sent(1)[1].decode("latin-1"))
        if not coded or not case.answer.verdict:
            continue
        code, tree = coded.groups()
        # It files a code list under the tree of the request.
        tree = tree if tree.startswith("E") else tree_of(case)
        if tree in makotest.entscheidungsbaeume():
            # E_0595 says whether a change follows, which is neither yes nor no.
            accepted = None if tree == "E_0595" else case.answer.verdict == "yes"
            makotest.assert_antwort_code(code, ebd=tree, accepted=accepted)
            judged += 1
    assert judged == 77


def test_the_counts_are_those_of_the_docs(asked):
    cases = [case for case in asked.values() if case.verdict == "yes"]

    assert len(cases) == 62
    assert sum(case.is_theirs for case in cases) == 33
    assert sum(bool(case.refused) for case in cases) == 16
    assert sum(makotest.message_types_of(case.answer_pid) == ["UTILMD"] for case in cases) == 37


@pytest.fixture
def disputed():
    """A Kündigung that it refuses, as it has condition [479] wrong."""
    market, us, [case] = requests_sent([(55016, "yes")])
    yield market, us, case, Peer(market)
    market.close()


def test_it_takes_no_interchange_that_begins_with_una(disputed):
    _, _, case, peer = disputed

    with pytest.raises(ValueError, match="not bare messages"):
        peer.simulator(case).receive(case.last_sent(0)[1])


def test_its_aperak_finds_our_process_only_once_it_quotes_our_references(disputed):
    market, us, case, peer = disputed
    number, request = case.last_sent(0)

    feed(market, us, peer.reply(case, strict=True))
    assert [each.code for each in us.dead_letters()] == ["refusal_unmatched"]
    assert case.game.view(0).status == "requested"

    feed(market, us, [quoting(peer.reply(case, strict=True)[0], request, number)])
    assert case.game.view(0).status == "failed"


def test_its_remadv_settles_or_disputes_our_invoice():
    market, row = new_market(), next(each for each in ROWS if each.name == "rechnung")
    reason, peer = [("A01", "E_0406")], Peer(market)
    remadvs = {
        33001: {},
        33003: {"kopf_gruende": reason},
        33004: {"positionsfehler": [makotest.Positionsfehler(1, [("A20", "E_0406")])]},
    }
    issue = next(step for step in row.steps if step.message.pid == 31002)
    games = {pid: Game(market, row, (issue,)) for pid in remadvs}
    us = replace_side(market, 1)
    play_all(market, games.values())

    sent = [peer.remadv(game, game.view(0).reference, pid, **remadvs[pid]) for pid, game in games.items()]

    feed(market, us, sent)
    assert [game.view(0).status for game in games.values()] == ["issued", "disputed", "disputed"]
    # It gives a payment the document code of a refusal.
    assert ["must be one of 481" in each.reason for each in us.dead_letters()] == [True]

    feed(market, us, [peer.mended(sent[0], "").replace(b"BGM+239", b"BGM+481")])
    assert games[33001].view(0).status == "accepted"
    market.close()
