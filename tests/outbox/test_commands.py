"""`makoflow outbox` and `makoflow partner`, against a running installation on Kafka."""

import json
import re
from datetime import timedelta
from uuid import uuid4

import pytest

from makoflow.clock import system_clock
from makoflow.formats import read_header
from tests.command import makoflow
from tests.outbox.as4_partner import new_pki
from tests.partner import Inbox
from tests.processes import Site
from tests.samples import LF, NB, OTHER_LF, anmeldungen, interchange, summary
from tests.waiting import eventually

TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:]{8}\+0[12]:00")


@pytest.fixture(scope="module")
def site(tmp_path_factory, bootstrap):
    directory = tmp_path_factory.mktemp("commands")
    options = {"bootstrap": bootstrap, "prefix": f"t{uuid4().hex[:8]}.", "partitions": 1}
    options["parties"] = f'[network]\nallow = ["127.0.0.1"]\n[[party]]\nmp_id = "{NB}"\nroles = ["NB"]\n'
    with Inbox() as inbox, Site(directory, {LF: inbox.url}, **options) as site:
        site.inbox = inbox
        site.up()
        yield site


def run(site, *command):
    """In this process, which spares each command Python's start. Times are masked."""
    code, out, err = makoflow(*command, "--config", site.config, "--data-dir", site.data)
    return code, TIME.sub("TIME", out + err).splitlines()


def shows(site, text, *arguments):
    return eventually(
        lambda: text in "\n".join(lines := run(site, "outbox", "list", *arguments)[1]) and lines
    )


def ask(site, number, sender=LF):
    site.post(interchange(f"R{number}", anmeldungen(number), sender)).raise_for_status()


def has(site, number):
    return [each for each in list(site.inbox.received) if summary(each) == ("312", number)]


def test_a_paused_message_is_listed_goes_out_on_resume_and_can_be_sent_once_more(site):
    assert site.cli("outbox", "pause", LF).stdout == f"Paused: every own party to {LF}\n"
    ask(site, "V1")

    assert shows(site, "paused", LF) == [
        f"{NB} to {LF}  paused  1 waiting since TIME",
        f"  APERAK 312  due TIME  no UNB yet  {NB}.{LF}.partner.vorgang.V1",
        f"Paused: every own party to {LF}",
    ]
    row = json.loads(run(site, "outbox", "list", LF, "--json")[1][0])
    assert (row["state"], row["waiting"], row["messages"][0]["interchange"]) == ("paused", 1, None)
    assert run(site, "outbox", "resume", "--party", NB) == (
        1,
        [
            f"still_paused: every own party to {LF} is still paused; "
            f"lift that with `makoflow outbox resume {LF}`"
        ],
    )
    assert (has(site, "V1"), run(site, "outbox", "resume")) == (
        [],
        (0, [f"Resumed: every own party to {LF}"]),
    )
    assert shows(site, "Nothing") == ["Nothing is waiting."]
    assert run(site, "outbox", "resume") == (0, ["Nothing was paused."])

    (sent,) = has(site, "V1")
    reference = read_header(sent).reference
    assert run(site, "outbox", "resend", "--reference", reference) == (
        0,
        [f"{reference} is queued again, {NB} to {LF}"],
    )
    assert eventually(lambda: has(site, "V1")[1:]) == [sent]


def test_what_fails_or_was_refused_is_shown_and_goes_out_on_resend(site):
    site.inbox.respond = lambda data: 400 if b"TN:V2" in data else 503
    ask(site, "V2")
    assert shows(site, "Refused")[-1] == "Refused for good: 1; see `makoflow dead-letters list`"
    ask(site, "V3")
    queue, attempt, _ = shows(site, "the next is")
    assert queue == f"{NB} to {LF}  failing  1 waiting since TIME"
    assert re.fullmatch(r"  attempt \d+ failed: HTTP 503; the next is at TIME", attempt)
    site.inbox.respond = lambda data: 204

    assert run(site, "outbox", "resend", LF) == (
        0,
        ["Whatever waits for its next attempt is tried now.", "Refused for good, and queued again: 1"],
    )

    first, second = eventually(lambda: has(site, "V2")[1:] and has(site, "V2"))
    assert (first, shows(site, "Nothing")) == (second, ["Nothing is waiting."])


def test_a_message_for_a_stranger_goes_out_once_the_partner_is_set(site):
    ask(site, "V4", OTHER_LF)
    assert shows(site, "no-endpoint") == [
        f"{NB} to {OTHER_LF}  no-endpoint  1 waiting since TIME",
        f"  add one with `makoflow partner set {OTHER_LF}`",
    ]
    added = [f"{OTHER_LF} LF", f"  {NB} sends by rest: {site.inbox.url} (set at run time)"]
    configured = [
        f"{LF} (roles not given)",
        f"  {NB} sends by rest: {site.inbox.url} (from the configuration)",
    ]

    assert run(site, "partner", "set", OTHER_LF, "--url", site.inbox.url, "--role", "LF") == (0, added)

    assert len(eventually(lambda: has(site, "V4"))) == 1
    assert site.cli("partner", "list").stdout.splitlines() == added + configured
    assert run(site, "partner", "reset", OTHER_LF) == (
        0,
        [f"{OTHER_LF} has left the directory. Messages for it wait until it is added again."],
    )
    assert run(site, "partner", "list") == (0, configured)


@pytest.mark.parametrize(
    ("days", "remark"),
    [
        ((-9, -1), ", EXPIRED"),
        ((-9, 3), ", ENDS WITHIN 3 DAYS"),
        ((-9, 99), ""),
        ((9, 99), ", not valid yet"),
    ],
)
def test_a_certificate_is_shown_with_what_an_operator_must_know_of_its_end(site, tmp_path, days, remark):
    since, until = (system_clock() + timedelta(days=each) for each in days)
    holder = new_pki(tmp_path).issue(LF, "encryption", "https://lf.invalid", (since, until))
    holder.save(tmp_path / "lf")

    _, lines = run(site, "partner", "set", LF, "--certificate", tmp_path / "lf.crt")

    serial = holder.certificate.serial_number
    assert lines[2:] == [f"  encryption certificate {serial:x}: {since:%F} to {until:%F}{remark}"]
    assert run(site, "partner", "reset", LF) == (0, lines[:2])


@pytest.mark.parametrize(
    ("command", "code", "text"),
    [
        ("outbox list 123", 2, "a partner's MP-ID has 13 digits"),
        (f"outbox pause --party {LF}", 1, f"party_unknown: {LF} is no [[party]]"),
        (
            "outbox resend --reference X",
            1,
            "not_found: nothing with the reference X has been delivered there",
        ),
        (f"partner list {OTHER_LF}", 1, f"partner_unknown: {OTHER_LF} is not in the directory"),
        ("partner list --tenant x", 1, "tenant_unknown: no [[party]] has the tenant x"),
        (f"partner set {LF} --role King", 2, "King is none of"),
        (f"partner set {LF} --url lf.invalid", 1, "the URL must be http:// or https://"),
        (f"partner set {LF} --certificate none.crt", 1, "cannot read none.crt: No such file"),
        (f"partner reset {LF}", 1, f"not_found: nothing was set for {LF} at run time"),
    ],
)
def test_a_mistake_is_named(site, command, code, text):
    given, lines = run(site, *command.split())

    assert (given, text in " ".join(lines)) == (code, True), lines
