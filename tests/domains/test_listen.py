"""MaBiS's lists, with their requests and subscriptions."""

import re
from collections import Counter
from datetime import date
from decimal import Decimal
from random import Random

import pytest
from msgspec.structs import replace

from makoflow.domains.mabis.differences import differences
from makoflow.errors import Refusal
from makoflow.formats.messages import LISTE
from makoflow.formats.messages.listen import Posten
from makoflow.manual.samples import KEYS, REGELZONE
from tests.domains.balancing import OBIS, ZP
from tests.domains.cast import STRANGER
from tests.domains.samples import malo_number, melo_number

NOW, VERSION = "2027-01-06 10:00", "2027-01-05T08:00:00Z"
HEAD = {"monat": "2026-12", "zaehlpunkt": ZP, "version": VERSION}
ORDERED = {"zaehlpunkt": ZP, "version": "20270105080000+00"}
ONCE = {"abonnement": "Z03", "monat": "2026-12-01", "positionen": [ORDERED]}
SUBSCRIPTION = {
    "abonnement": "Z01",
    "termin": "2027-02-01T00:00:00+01:00",
    "positionen": [{"zaehlpunkt": ZP}],
}
LF_LIST, LF_ORDER = "lf-clearingliste", "lf-clearingliste-anforderung"


def entry(number, **changes):
    fields = {"malo": malo_number(number), "beginn": "2026-12-01", "energie": "100", "regelzone": REGELZONE}
    return {name: value for name, value in (fields | KEYS | changes).items() if value is not None}


def of_gebiet(number, **changes):
    partners = {"lieferant": "9900357000003", "uenb": "9900259000002", "aggregation": "ZA9"}
    metered = {"lieferrichtung": "Z07", "prognosegrundlage": "ZC0", "obis": OBIS}
    return entry(number, **partners | metered | changes)


def of_ausfallarbeit(number, **changes):
    return entry(number, beginn=None, regelzone=None, **changes)


def of_dzue(number, **changes):
    share = {"art": "Z36", "wert": "5", "einheit": "KWH"}
    share |= {"bilanzierungsbeginn": "2026-12-01", "bilanzierungsende": "2027-01-01"}
    own = {"ende": "2027-01-01", "grund": "ZP4", "aggregation": "ZA9", "betrieb": "ZG3", "mengen": [share]}
    return entry(number, regelzone=None, **own | changes)


def order(world, by, workflow, at, fields):
    """Returns the reference that the list must quote."""
    return world.erp(by).process(world.start(by, f"{workflow}-sender", at, **fields)).reference


def corrections(world, party, workflow):
    answers = world.entries(party, f"{workflow}-sender", "answer_received")
    found = (each for answer in answers for each in answer["message"]["posten"])
    return {each.get("tranche") or each["malo"]: f"{each['code']}:{each['tree']}" for each in found}


def statuses(world, sender, workflow, receiver):
    return world.state(sender, f"{workflow}-sender")[0], world.state(receiver, f"{workflow}-receiver")[0]


@pytest.mark.parametrize(
    ("workflow", "sender", "receiver", "make", "ordered", "tree", "codes"),
    [
        (LF_LIST, "NB", "LF", entry, ONCE, "E_0047", "A07 A05 A06 A04"),
        (LF_LIST, "NB", "LF", entry, SUBSCRIPTION, "E_0049", "A07 A04 A05 A03"),
        (LF_LIST, "UENB", "LF", entry, ONCE, "E_0014", "A07 A05 A06 A04"),
        (LF_LIST, "UENB", "LF", entry, SUBSCRIPTION, "E_0004", "A06 A04 A05 A03"),
        ("bg-clearingliste", "UENB", "NB", of_gebiet, ONCE, "E_0017", "A07 A05 A06 A04"),
        ("bg-clearingliste", "UENB", "NB", of_gebiet, SUBSCRIPTION, "E_0052", "A06 A04 A05 A03"),
        ("lf-aacl", "NB", "LF", of_ausfallarbeit, ONCE, "E_0097", "A07 A05 A06 A04"),
        ("dzue-liste", "UENB", "NB", of_dzue, None, "E_0070", "A03 A02 A02"),
    ],
    ids=lambda each: each if isinstance(each, str) and each.startswith("E_") else "",
)
def test_the_receiver_gives_its_own_list_and_the_differences_go_back(
    balancing, workflow, sender, receiver, make, ordered, tree, codes
):
    world, quoted = balancing(NOW), {}
    if ordered:
        world.start(
            receiver,
            f"{workflow}-anforderung-{'lf' if workflow == 'lf-aacl' else 'sender'}",
            sender,
            **ordered,
        )
        quoted = {"anfrage": world.all(receiver)[0].reference}
    world.start(
        sender, f"{workflow}-sender", receiver, **HEAD, **quoted, posten=[make(n) for n in (1, 2, 3, 4)]
    )
    assert world.one(receiver, f"{workflow}-receiver").waiting.expects == ["compare", "reject"]

    own = [make(1, energie="100.0"), make(2, energie="90"), make(5)]
    world.call(receiver, f"{workflow}-receiver", "compare", posten=own, fremde=[malo_number(3)])

    expected = {malo_number(n): f"{code}:{tree}" for n, code in enumerate(codes.split(), 2)}
    assert corrections(world, sender, workflow) == expected
    assert statuses(world, sender, workflow, receiver) == ("corrected", "corrected")
    assert any(
        re.search(r"QTY\+\w+:90:KWH", each.decode("latin-1"))
        for each in world.market.inbox[world.ids[sender]]
    )


def test_a_correction_quotes_its_entry_and_a_tranche_has_its_own_places(balancing):
    world, tranche = balancing(NOW), malo_number(9)
    listed = [
        entry(1, tranche=tranche, zeitreihentyp="EGS", nummer="T1"),
        entry(2, nummer="P1"),
    ]
    anfrage = order(world, "LF", LF_ORDER, "NB", ONCE)
    world.start("NB", f"{LF_LIST}-sender", "LF", **HEAD, anfrage=anfrage, posten=listed)
    own = [
        {"tranche": tranche, "energie": "7"},
        {"malo": malo_number(2), "beginn": "2026-12-01", "ende": "2026-12-16"},
    ]
    world.call("LF", f"{LF_LIST}-receiver", "compare", posten=own)

    (answer,) = world.wire("NB", 55066)
    assert f"LOC+Z21+{tranche}'RFF+TN:T1'" in answer
    assert f"SEQ+Z15'RFF+Z20:{tranche}'QTY+Z07:7:KWH'" in answer
    assert f"DTM+159:202612152300?+00:303'STS+E01++A07:E_0047'LOC+Z16+{malo_number(2)}'RFF+TN:P1'" in answer


def test_the_nb_gives_its_view_of_a_profile_and_a_tranche_beside_the_uenbs(balancing):
    world, tranche = balancing(NOW), malo_number(9)
    profile = {"profil": "H0", "profil_version": "1", "profil_art": "Z02", "profil_verfahren": "E01"}
    by_profile = {"prognosegrundlage": "ZA6", "prognosedetail": "E02", "jahresprognose": "3500", "obis": None}
    listed = [
        of_gebiet(1, zeitreihentyp="SLS", **profile, **by_profile),
        of_gebiet(2, tranche=tranche, zeitreihentyp="EGS", lieferrichtung="Z06", obis="1-1:2.29.0"),
    ]
    anfrage = order(world, "NB", "bg-clearingliste-anforderung", "UENB", ONCE)
    world.start("UENB", "bg-clearingliste-sender", "NB", **HEAD, anfrage=anfrage, posten=listed)
    own = [{"malo": malo_number(1), "profil": "G0"}, {"tranche": tranche, "bilanzkreis": "11XANDERER-BK--1"}]
    world.call("NB", "bg-clearingliste-receiver", "compare", posten=own)

    (answer,) = world.wire("UENB", 55196)
    assert re.search("CAV.H0'.*SEQ.Z33'CCI.Z02..E01'CAV.G0'", answer)
    assert re.search(f"{KEYS['bilanzkreis']}'SEQ.Z17.*SEQ.Z31'CCI.Z19..11XANDERER-BK--1'", answer)


def test_a_list_without_differences_is_agreed_and_silence_decides_nothing(balancing):
    world = balancing(NOW)
    anfrage = order(world, "LF", LF_ORDER, "NB", ONCE)
    world.start("NB", f"{LF_LIST}-sender", "LF", **HEAD, anfrage=anfrage, posten=[entry(1)])
    assert statuses(world, "LF", LF_ORDER, "NB") == ("answered", "answered")
    world.at("2027-06-01 10:00")
    assert statuses(world, "NB", LF_LIST, "LF") == ("sent", "received")

    world.call(
        "LF", f"{LF_LIST}-receiver", "compare", posten=[entry(1, beginn="2020-01-01", ende="2027-03-01")]
    )

    assert (statuses(world, "NB", LF_LIST, "LF"), world.wire("NB", 55066)) == (("sent", "agreed"), [])
    with pytest.raises(Refusal, match="not_allowed"):
        world.call("LF", f"{LF_LIST}-receiver", "reject", code="A01")


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"monat": "2026-11"}, "A01"),
        ({"zaehlpunkt": melo_number(8)}, "A02"),
        ({"version": "2027-01-05T08:00:01Z"}, "A03"),
    ],
)
def test_a_list_that_is_not_the_one_asked_for_is_refused_at_once(balancing, changes, code):
    world = balancing(NOW)
    anfrage = order(world, "LF", LF_ORDER, "NB", ONCE)
    world.start("NB", f"{LF_LIST}-sender", "LF", **HEAD | changes, anfrage=anfrage, posten=[entry(1)])

    assert world.statuses("NB", 55066) == [f"E01++{code}:E_0047"]
    assert statuses(world, "NB", LF_LIST, "LF") == ("refused", "refused")
    assert statuses(world, "LF", LF_ORDER, "NB") == ("requested", "received")


def test_a_subscription_brings_lists_until_it_is_ended(balancing):
    world = balancing(NOW)
    anfrage = order(world, "LF", LF_ORDER, "NB", SUBSCRIPTION)
    world.start("NB", f"{LF_LIST}-sender", "LF", **HEAD, anfrage=anfrage, posten=[entry(1)])
    with pytest.raises(Refusal, match="E_0049 refuses a whole list with A01 A02"):
        world.call("LF", f"{LF_LIST}-receiver", "reject", code="A03")
    world.call("LF", f"{LF_LIST}-receiver", "reject", code="A02")
    assert statuses(world, "NB", LF_LIST, "LF") == ("refused", "refused")
    assert statuses(world, "LF", LF_ORDER, "NB") == ("subscribed", "subscribed")

    order(world, "LF", LF_ORDER, "NB", SUBSCRIPTION | {"abonnement": "Z02"})

    for party, side in (("LF", "sender"), ("NB", "receiver")):
        assert {each.status for each in world.all(party, f"{LF_ORDER}-{side}")} == {"ended", "unsubscribed"}


def test_a_refused_end_leaves_the_aggregation_by_regelzone_standing(balancing):
    world, fields = balancing(NOW), SUBSCRIPTION | {"positionen": [{"bilanzkreis": KEYS["bilanzkreis"]}]}
    for code in ("Z01", "Z02"):
        order(world, "BKV", "aggregationsebene", "UENB", fields | {"abonnement": code})
    (end,) = (each for each in world.all("UENB") if each.status == "unsubscribed")

    world.erp("UENB").call(end.id, "reject", {"code": "A01"})

    assert "AJT+A01+E_0022" in world.wire("BKV", 19204)[0]
    for party in ("BKV", "UENB"):
        assert {each.status for each in world.all(party)} == {"subscribed", "rejected"}


def test_a_long_list_and_its_answer_go_in_parts_and_are_one_process_each(balancing, monkeypatch):
    monkeypatch.setattr("makoflow.domains.mabis.list_receiver.PART", 2)
    world, sender, receiver = balancing(NOW), f"{LF_LIST}-sender", f"{LF_LIST}-receiver"
    anfrage = order(world, "LF", LF_ORDER, "NB", ONCE)
    world.start("NB", sender, "LF", **HEAD, anfrage=anfrage, posten=[entry(1), entry(2)], more=True)
    world.call("NB", sender, "extend", posten=[entry(3), entry(4)], more=True)
    assert statuses(world, "NB", LF_LIST, "LF") == ("sending", "receiving")
    world.call("NB", sender, "extend", posten=[entry(5), entry(6)])

    world.call("LF", receiver, "compare", posten=[entry(6, energie="1")], more=True)
    world.call("LF", receiver, "compare", posten=[entry(6)], more=True)
    with pytest.raises(Refusal, match="these parts have not been given: 2"):
        world.call("LF", receiver, "compare", posten=[], teil=3)
    with pytest.raises(Refusal, match="a call takes 5000 entries"):
        world.call("LF", receiver, "compare", fremde=["1"] * 5001, teil=2)
    world.call("LF", receiver, "compare", posten=[entry(1, energie="1")], teil=2)

    assert [re.search(r"S2.2\+\w+\+(.*?)'", each)[1] for each in world.wire("NB", 55066)] == [
        "1:C",
        "2",
        "3:F",
    ]
    assert Counter(corrections(world, "NB", LF_LIST).values()) == {"A06:E_0047": 4, "A07:E_0047": 1}
    assert statuses(world, "NB", LF_LIST, "LF") == ("corrected", "corrected")


def test_parts_may_come_in_any_order_and_an_unknown_sender_needs_its_tree_named(balancing):
    world, receiver = balancing(NOW), f"{LF_LIST}-receiver"
    head = HEAD | {"monat": "2026-12-01", "anfrage": "BEFORE", "liste": "L1"}
    world.inject("LF", LISTE[55065], "N2", head | {"teil": 2, "teil_art": "F", "posten": [entry(2)]})
    world.wait()
    world.inject("LF", LISTE[55065], "N1", head | {"teil": 1, "teil_art": "C", "posten": [entry(1)]})
    world.wait()

    with pytest.raises(Refusal, match="`tree` must be one of E_0049, E_0004"):
        world.call("LF", receiver, "compare", posten=[entry(1)])
    world.call("LF", receiver, "compare", posten=[entry(1)], tree="E_0047")
    assert world.statuses(STRANGER, 55066) == ["E01++A06:E_0047"]
    assert "RFF+Z13:55066'RFF+TN:N1'" in world.wire(STRANGER, 55066)[0]


def merkmal(klasse, code, *werte):
    return {"klasse": klasse, "code": code, "werte": [{"code": each} for each in werte]}


_SERIES, _TYP = {"art": "AVE", "wert": ZP}, merkmal("15", "Z21", "LGS")
_PRODUCT = {"art": "Z23", "produkte": [{"code": OBIS, "typ": "SRW"}]}
_SUM = {"art": "79", "wert": "4464", "einheit": "KWH", "beginn": "2026-12-01", "ende": "2027-01-01"}
_GEBIET, _KREIS = merkmal("Z20", KEYS["bilanzierungsgebiet"]), merkmal("Z19", KEYS["bilanzkreis"])
SETTLED = {
    "zaehlpunkte": [ZP],
    "daten": [
        {
            "art": "Z22",
            "referenzen": [_SERIES, {"art": "AUU", "wert": "1"}],
            "merkmale": [_TYP, merkmal("Z25", "Z03")],
        },
        _PRODUCT | {"mengen": [_SUM]},
    ],
}
ASSIGNED = {
    "zaehlpunkte": [ZP],
    "lieferant": "9900357000003",
    "daten": [{"art": "Z22", "referenzen": [_SERIES], "merkmale": [_GEBIET, _KREIS, _TYP]}, _PRODUCT],
}
_OF_A_RUN = HEAD | {"posten": [SETTLED]}
_OF_A_KREIS = ONCE | {
    "gebietsart": "107",
    "gebiet": _GEBIET["code"],
    "positionen": [{"bilanzkreis": _KREIS["code"]}],
}


@pytest.mark.parametrize(
    ("asking", "ordered", "workflow", "sender", "receiver", "fields"),
    [
        ("clearingliste-bas-anforderung-bkv", ONCE, "clearingliste-bas", "BIKO", "BKV", _OF_A_RUN),
        ("clearingliste-dzr-anforderung-nb", ONCE, "clearingliste-dzr", "BIKO", "NB", _OF_A_RUN),
        ("clearingliste-uenb-dzr-anforderung-sender", ONCE, "clearingliste-dzr", "BIKO", "UENB", _OF_A_RUN),
        (
            "bk-zuordnungsliste-anforderung-sender",
            _OF_A_KREIS,
            "bk-zuordnungsliste",
            "NB",
            "BKV",
            {"monat": "2026-12", "bilanzkreis": _KREIS["code"], "posten": [ASSIGNED]},
        ),
    ],
    ids=["17204", "17205", "17208", "17203"],
)
def test_a_list_that_gets_no_answer_closes_its_request(
    balancing, asking, ordered, workflow, sender, receiver, fields
):
    world = balancing(NOW)
    world.start(receiver, asking, sender, **ordered)
    world.start(
        sender, f"{workflow}-sender", receiver, **fields, anfrage=world.one(receiver, asking).reference
    )

    assert {each.status for each in world.all(sender)} == {"answered", "sent"}
    assert {each.status for each in world.all(receiver)} == {"answered", "received"}
    (got,) = world.entries(receiver, f"{workflow}-receiver", "list_received")
    assert got["message"]["posten"][0]["zaehlpunkte"] == [ZP]


def test_the_nb_defines_its_profiles(balancing):
    world = balancing(NOW)
    merkmale = [merkmal("Z07", "Z38"), merkmal("Z02", "E01", "H0"), merkmal("Z06", "Z35"), _GEBIET]
    fields = {"monat": "2027-02", "posten": [{"daten": [{"art": "Z21", "merkmale": merkmale}]}]}
    with pytest.raises(Refusal, match="allows no 55073 in parts"):
        world.start("NB", "profildefinitionen-sender", "LF", **fields, more=True)
    world.start("NB", "profildefinitionen-sender", "LF", **fields)

    assert statuses(world, "NB", "profildefinitionen", "LF") == ("sent", "received")
    assert "CCI+Z02++E01'CAV+H0'" in world.wire("LF", 55073)[0]


@pytest.mark.parametrize("seed", range(20))
def test_exactly_the_changes_that_were_made_are_found(seed):
    random, theirs, ours, made = Random(seed), [], [], Counter()
    for number in range(60):
        days = [date(2026, 12, day) for day in sorted(random.sample(range(1, 32), random.randint(1, 3)))]
        spans = zip(days, [*days[1:], None], strict=True)
        listed = [
            Posten(malo=str(number), beginn=start, ende=end, energie=Decimal(5)) for start, end in spans
        ]
        sides = {"theirs": listed, "ours": list(listed)}
        cause, index = random.choice([None, "missing", "surplus", "wrong"]), random.randrange(len(listed))
        if cause == "wrong":
            change = random.choice([{"energie": Decimal(6)}, {"ende": listed[index].beginn}])
            sides["ours"][index] = replace(listed[index], **change)
        elif cause:
            del sides["theirs" if cause == "missing" else "ours"][index]
        made.update([(str(number), cause)] if cause else [])
        theirs, ours = theirs + sides["theirs"], ours + sides["ours"]
    random.shuffle(theirs)
    random.shuffle(ours)

    found = differences(theirs, ours, (), date(2026, 12, 1))

    assert Counter(((each.theirs or each.ours).malo, each.cause) for each in found) == made


def send_part(world, number, teil, **changes):
    """Of a list in two parts."""
    head = HEAD | {"monat": "2026-12-01", "anfrage": "BEFORE", "liste": "L1"}
    part = {"teil": teil, "teil_art": "CF"[teil - 1], "posten": [entry(teil)]}
    world.inject("LF", LISTE[55065], number, head | part | changes)
    world.wait()


def test_the_parts_of_a_list_may_share_its_number(balancing):
    world = balancing(NOW, letters=["reference_reused"])
    for teil in (1, 2, 2):
        send_part(world, "N1", teil)
    assert world.state("LF", f"{LF_LIST}-receiver")[0] == "received"
    assert [b"BGM+312" in each for each in world.sent_out("APERAK")] == [True] * 3

    send_part(world, "N1", 2, posten=[entry(3)])

    assert b"ERC+Z21" in world.sent_out("APERAK")[-1]


@pytest.mark.parametrize(
    "other", [{"zaehlpunkt": melo_number(8)}, {"monat": "2026-11-01"}, {"version": "2027-01-05T09:00:00Z"}]
)
def test_two_lists_under_one_reference_stay_apart(balancing, other):
    world = balancing(NOW)
    for teil in (1, 2):
        send_part(world, f"A{teil}", teil)
        send_part(world, f"B{teil}", teil, **other)

    assert [each.status for each in world.all("LF", f"{LF_LIST}-receiver")] == ["received"] * 2


def test_a_part_for_a_complete_list_is_a_dead_letter_that_holds_nothing_up(balancing):
    world, receiver = balancing(NOW, letters=["message_invalid"]), f"{LF_LIST}-receiver"
    for number, teil in (("A1", 1), ("A2", 2), ("B1", 1)):
        send_part(world, number, teil)

    world.call("LF", receiver, "compare", posten=[entry(1), entry(2)], tree="E_0047")

    assert world.state("LF", receiver)[0] == "agreed"
