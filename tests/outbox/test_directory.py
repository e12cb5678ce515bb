"""How the configuration, run-time changes, PARTINs and path switches combine."""

from concurrent.futures import Future
from contextlib import closing
from datetime import timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from makoflow.as4.pki import certify, named
from makoflow.errors import Refusal
from makoflow.processors.directory import SWITCHED, Announced, Contact, Since, config_key
from makoflow.processors.outbox.control import path_switch
from makoflow.processors.outbox.trips import Trip
from makoflow.processors.partners import catch_up
from makoflow.processors.records import EVIDENCE, OUTBOX_STATE, QUEUES
from makoflow.streams.broker import Record, read_topic
from makoflow.streams.topics import CONFIG, DEAD_LETTERS
from makoflow.testing import berlin
from tests.domains.cast import STRANGER, Cast
from tests.domains.test_partin import arrives, partin
from tests.outbox.rig import DOWN, UNCLEAR, control, partners
from tests.samples import LF, MSB, NB, OTHER_LF

REST, SET = "https://rest.invalid/in", "https://set.invalid/in"
FIRST, SECOND, UNNAMED = (f"https://{each}.invalid/as4" for each in ("first", "second", "unnamed"))
MINUTE = timedelta(minutes=1)
# The in-memory market opens none of these files.
WITH_AS4 = {"party": [{"mp_id": NB, "roles": ["NB"], "as4": "keys"}], "as4": {"trust": ["root.crt"]}}


def certificate(*urls, mp_id=LF, since="2027-01-01", until="2027-12-31"):
    names = x509.SubjectAlternativeName(list(map(x509.UniformResourceIdentifier, urls)))
    validity = berlin(f"{since} 12:00"), berlin(f"{until} 12:00")
    holder = certify(None, named("test.EMT.MAK", mp_id), validity, ["key_agreement"], names)
    return holder.certificate.public_bytes(Encoding.DER)


@pytest.fixture
def rig(new_rig):
    return new_rig(**WITH_AS4, partner=[{"mp_id": LF, "url": REST, "token": "configured-secret"}])


def change(rig, mp_id=LF, tenant="default", **fields):
    """A minute after whatever came before."""
    rig.market.advance(MINUTE)
    partners(rig.own, tenant).change(mp_id, Contact(**fields))
    rig.market.settle()


def tell(rig, key, value):
    rig.own.cluster.broker.append(Record(CONFIG, key, rig.own.cluster.codec.encode(value))).result()
    rig.market.settle()


def switch(rig):
    rig.market.advance(MINUTE)
    tell(rig, config_key(SWITCHED, NB, LF), Since(rig.market.now))


def announce(rig, url):
    rig.market.advance(MINUTE)
    announced = Announced(url, rig.market.now, rig.market.now)
    tell(rig, announced.key("default", LF), announced)


def route(rig):
    entry = rig.own.installation.directory.entry(NB, LF, rig.market.now)
    return entry.transport, entry.url, entry.source


def test_a_waiting_message_goes_out_once_an_endpoint_is_added(new_rig):
    rig = new_rig(partner=[])
    rig.send("N1")
    assert [each.state for each in control(rig.own).queues()] == ["no-endpoint"]

    partners(rig.own).change(LF, Contact(url=SET))
    rig.market.settle()

    assert (rig.got(), rig.wire.entries[0].url, rig.left_over()) == (["N1"], SET, [])


def test_a_changed_url_ends_the_back_off(rig):
    rig.wire.judge = lambda data: DOWN
    rig.send("N1")
    rig.wire.judge = lambda data: None

    partners(rig.own).change(LF, Contact(url=SET))
    rig.market.settle()

    assert ([each.url for each in rig.wire.entries], rig.got()) == ([REST, SET], ["N1"])


def test_a_waiting_message_goes_out_on_the_first_day_of_the_certificate_that_names_the_endpoint(rig):
    change(rig, transport="as4", certificates=[certificate(FIRST, since="2027-01-05")])
    rig.send("N1")
    assert rig.got() == []

    rig.market.advance(berlin("2027-01-05 12:01"))

    assert ([each.url for each in rig.wire.entries], rig.got()) == ([FIRST], ["N1"])


def test_a_change_keeps_what_it_does_not_name_outlasts_a_restart_and_a_reset_forgets_it(rig):
    change(rig, url=SET, roles=["LF"])
    change(rig, bundle=False)
    rig.own.restart()
    assert (route(rig), rig.own.installation.roles(NB)[LF]) == (("rest", SET, "operator"), ["LF"])
    assert partners(rig.own).view(LF)["bundle"] is False

    partners(rig.own).reset(LF)

    assert (route(rig), rig.own.installation.roles(NB)[LF]) == (("rest", REST, "configuration"), [])


def test_of_the_operator_and_the_partner_whoever_spoke_last_decides_the_route(rig):
    change(rig, certificates=[certificate(FIRST, SECOND)])
    announce(rig, SECOND)
    assert route(rig) == ("rest", REST, "configuration")
    switch(rig)
    assert route(rig) == ("as4", SECOND, "partin")
    change(rig, transport="as4", url=SET)
    assert route(rig) == ("as4", SET, "operator")
    change(rig, url="")
    assert route(rig) == ("as4", FIRST, "certificate")
    announce(rig, SECOND)
    assert route(rig) == ("as4", SECOND, "partin")
    change(rig, transport="rest")
    assert route(rig) == ("rest", REST, "configuration")


@pytest.mark.parametrize(
    ("transport", "expected"), [("as4", ("as4", FIRST, "certificate")), ("rest", ("rest", SET, "operator"))]
)
def test_after_a_path_switch_the_rest_url_serves_rest_again_and_never_as4(rig, transport, expected):
    change(rig, url=SET, certificates=[certificate(FIRST)])
    switch(rig)

    change(rig, transport=transport)

    assert route(rig) == expected


def test_after_a_path_switch_a_url_alone_does_not_fall_back_to_rest(rig):
    change(rig, certificates=[certificate(FIRST)])
    switch(rig)

    with pytest.raises(Refusal, match="has switched to AS4, so give the URL's transport too"):
        change(rig, url=SECOND)

    assert route(rig) == ("as4", FIRST, "certificate")


def test_a_partins_endpoint_counts_from_its_first_day_and_only_while_a_certificate_names_it():
    with closing(Cast("NB LF")) as world:
        own, nb, stranger = world.erp("NB"), world.ids["NB"], world.ids[STRANGER]
        both = certificate(FIRST, SECOND, mp_id=stranger, until="2027-02-01")
        partners(own).change(
            stranger, Contact(certificates=[both, certificate(FIRST, mp_id=stranger, since="2026-12-01")])
        )
        arrives(world, partin("Muster", 2, "2027-01-10"), SECOND)
        arrives(world, partin("Muster", 3, "2027-01-20"), UNNAMED)
        catch_up(own.installation, own.cluster)

        times = "2027-01-09 23:59", "2027-01-10 00:00", "2027-01-20 00:00", "2027-02-02 00:00"
        entries = [
            own.installation.directory.entry(nb, stranger, berlin(each), by_as4=True) for each in times
        ]

    assert [each.url for each in entries] == [FIRST, SECOND, SECOND, FIRST]


def test_a_token_stays_with_its_url_and_reaches_no_topic_and_no_view(rig, monkeypatch):
    monkeypatch.setenv("LF_TOKEN", "run-time-secret")
    steps = [
        ({"roles": ["LF"]}, REST, "configured-secret"),
        ({"url": SET}, SET, None),
        ({"token_env": "LF_TOKEN"}, SET, "run-time-secret"),
        ({"transport": "rest", "url": SET}, SET, "run-time-secret"),
        ({"url": FIRST}, FIRST, None),
        ({"url": SET}, SET, None),
        ({"url": SET, "token_env": "LF_TOKEN"}, SET, "run-time-secret"),
        ({"transport": "as4", "url": SET}, SET, None),
        ({"transport": "rest"}, REST, "configured-secret"),
    ]
    for count, (fields, url, token) in enumerate(steps):
        change(rig, **fields)
        rig.send(f"N{count}")
        assert (rig.wire.entries[-1].url, rig.wire.entries[-1].token) == (url, token), fields
        assert "secret" not in repr(partners(rig.own).view(LF))

    topics = CONFIG, OUTBOX_STATE, QUEUES, EVIDENCE, DEAD_LETTERS
    records = [each for topic in topics for each in read_topic(rig.own.cluster.broker, topic)]
    assert [each.topic for each in records if b"secret" in (each.value or b"")] == []


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"token_env": "3f-secret"}, "body_invalid"),
        ({"url": "https://user:secret@set.invalid"}, "body_invalid"),
        ({"url": "ftp://set.invalid"}, "body_invalid"),
        ({"transport": "as4"}, "body_invalid"),
        ({"certificates": [b"secret"]}, "certificate_invalid"),
        ({"certificates": [certificate(FIRST, mp_id=OTHER_LF)]}, "certificate_invalid"),
    ],
    ids=[
        "a token as a name",
        "a password",
        "ftp",
        "AS4 without keys",
        "no certificate",
        "another's certificate",
    ],
)
def test_a_bad_change_is_refused_and_neither_stored_nor_quoted(new_rig, fields, code):
    rig = new_rig()

    with pytest.raises(Refusal) as refused:
        change(rig, **fields)

    assert (refused.value.code, "secret" in refused.value.text) == (code, False)
    assert partners(rig.own).view(LF)["changed_at_run_time"] is False


def test_certificates_add_up_until_they_expire_and_the_last_end_is_the_partners(rig):
    change(rig, certificates=[certificate(FIRST, until="2027-01-10")])
    change(rig, certificates=[certificate(FIRST, until="2027-06-30")])
    assert list(partners(rig.own).expiries()) == [(LF, berlin("2027-06-30 12:00"))]
    rig.market.advance(berlin("2027-01-11 00:00"))

    change(rig, certificates=[certificate(FIRST, until="2027-12-31")])

    shown = [f"{each['valid_until']:%F}" for each in partners(rig.own).view(LF)["certificates"]]
    assert shown == ["2027-06-30", "2027-12-31"]


def test_each_tenant_has_routes_and_roles_of_its_own(new_rig):
    rig = new_rig(
        party=[{"mp_id": NB, "roles": ["NB"]}, {"mp_id": MSB, "roles": ["MSB"], "tenant": "other"}],
        partner=[
            {"mp_id": LF, "tenant": "other", "url": FIRST, "roles": ["ESA"]},
            {"mp_id": LF, "url": REST, "roles": ["LF"]},
        ],
    )
    installation = rig.own.installation

    change(rig, LF, "other", roles=["BKV"])
    change(rig, OTHER_LF, "other", url=SET)
    rig.send("N1", to=OTHER_LF)

    entries = [installation.directory.entry(party, LF, rig.market.now) for party in (NB, MSB)]
    assert [each.url for each in entries] == [REST, FIRST]
    assert [installation.roles(party)[LF] for party in (NB, MSB)] == [["LF"], ["BKV"]]
    assert [partners(rig.own, each).mp_ids() for each in ("default", "other")] == [[LF], [OTHER_LF, LF]]
    assert (OTHER_LF in installation.roles(NB), rig.got(OTHER_LF)) == (False, [])


def ask_to_switch(rig, kind="request"):
    rig.own.cluster.broker.append(path_switch(rig.own.cluster, NB, LF, kind, rig.market.now)).result()


@pytest.mark.parametrize("kind", ["request", "confirm"])
@pytest.mark.parametrize("has_certificate", [True, False], ids=["unreachable", "no certificate"])
def test_a_path_switch_that_fails_holds_up_nothing_that_goes_by_rest(rig, kind, has_certificate):
    change(rig, certificates=[certificate(FIRST)] * has_certificate)
    rig.wire.judge = lambda data: None if data else DOWN

    ask_to_switch(rig, kind)
    rig.send("A1", "N1")

    cause = "HTTP 503" if has_certificate else "it has no AS4 endpoint"
    assert [each.reason for each in rig.own.dead_letters()] == [f"{LF} has not taken a path switch: {cause}"]
    assert (rig.got(), rig.wire.entries[-1].url) == (["A1", "N1"], REST)


def test_a_path_switch_needs_no_rest_endpoint(new_rig):
    rig = new_rig(**WITH_AS4, partner=[])
    change(rig, certificates=[certificate(FIRST)])

    ask_to_switch(rig)
    rig.market.settle()

    assert ([each.url for each in rig.wire.entries], rig.left_over()) == ([FIRST], [])


def test_a_confirmation_that_the_partner_keeps_refusing_does_not_block_its_queue_for_ever(rig):
    change(rig, certificates=[certificate(FIRST)])
    switch(rig)
    rig.wire.judge = lambda data: None if data else UNCLEAR

    ask_to_switch(rig, "confirm")
    rig.send("A1", "N1")
    for _ in range(10):
        rig.market.advance(MINUTE)

    assert (rig.got(), len(rig.own.dead_letters())) == (["A1", "N1"], 1)
    assert sum(bool(each.switch) for each in rig.wire.attempts) == 8


def test_a_url_that_is_changed_during_an_attempt_is_tried_as_soon_as_that_has_failed(rig):
    hanging = Future()
    rig.market.deliver = lambda *_: hanging
    rig.send("N1")
    rig.market.deliver = rig.wire.deliver
    change(rig, url=SET)

    hanging.set_result(Trip(failure="no answer within 30 s"))
    rig.market.settle()

    assert ([each.url for each in rig.wire.entries], rig.got()) == ([SET], ["N1"])


@pytest.mark.parametrize("url", ["https://[::1/as4", "https://first.invalid:port/as4", "https:///as4"])
def test_a_certificate_whose_url_is_unusable_names_no_endpoint(rig, url):
    change(rig, transport="as4", certificates=[certificate(url)])

    assert partners(rig.own).view(LF)["routes"][0]["url"] is None


def test_a_change_reads_none_of_the_earlier_ones_again(rig, monkeypatch):
    change(rig, url=FIRST)
    directory, observed = rig.own.installation.directory, []
    known, observe = directory.offset, directory.observe
    monkeypatch.setattr(
        directory, "observe", lambda codec, each: observed.append(each) or observe(codec, each)
    )

    partners(rig.own).change(LF, Contact(url=SECOND))

    assert [each.offset for each in observed] == [known + 1]
