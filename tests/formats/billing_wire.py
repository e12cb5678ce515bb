"""To and from the wire, for the vocabularies of billing, partners and meter values."""

import re
from datetime import UTC, datetime

import msgspec

from makoflow.formats import Header, inspect, read_interchange, write_interchange
from makoflow.manual.draft import RECEIVERS, SENDERS, Draft
from makoflow.processors.sending import render
from tests.formats.round_trip import lost_and_gained
from tests.formats.test_generated import drafts
from tests.formats.wire import validator

NOW = datetime(2027, 1, 4, 9, tzinfo=UTC)
STROM, GAS = zip(SENDERS, RECEIVERS, strict=True)


def posted(vocabulary, **fields):
    """The struct, as if an ERP had sent these fields as JSON."""
    return msgspec.json.decode(msgspec.json.encode(fields), type=vocabulary.struct)


def sent(vocabulary, pid, message, at=NOW, parties=STROM):
    """The interchange, which has passed the AHB."""
    sender, receiver = parties
    text, application = render(validator(), sender, receiver, vocabulary[pid], message, at, "N1")
    header = Header(sender=sender, receiver=receiver, reference="R1", prepared=at, application=application)
    return write_interchange(header, [text])


def received(vocabulary, data):
    """The only message of an interchange that the validator must accept."""
    [message] = read_interchange(data).messages()
    assert inspect(data, message.day).findings == []
    [vorgang] = message.vorgaenge()
    return vocabulary[vorgang.pid].read_vorgang(message, vorgang)[0]


def edited(data, old, new):
    """With the first `old` replaced, and UNT's count mended."""
    assert old.encode() in data
    data = data.replace(old.encode(), new.encode(), 1)
    count = data[data.index(b"'UNH") : data.rindex(b"UNT+")].count(b"'")
    return re.sub(rb"UNT\+\d+", b"UNT+%d" % count, data)


def changes(vocabulary, full):
    """What a round trip loses and gains, for each PID where it does."""
    found = {
        (draft.key, draft.day): lost_and_gained(vocabulary, _with_fitting_parties(draft))
        for draft in drafts(vocabulary.format, full)
    }
    assert found
    return {case: change for case, change in found.items() if change != ([], [])}


def _with_fitting_parties(draft: Draft):
    """The generator gives some Gas PIDs a Strom party under another agency's code, which we never write."""
    if draft.key not in ("31007", "31008"):
        return draft
    twin = draft.copy()
    twin.sender, twin.receiver = GAS
    for line in twin.lines():
        if party := {"NAD+MS": twin.sender, "NAD+MR": twin.receiver}.get(line.rule.place):
            line.values |= {1: party, 3: "332"}
        elif line.rule.place in ("DTM+155", "DTM+156", "DTM+Z11", "DTM+Z12"):
            line.values[1] = line.values[1].replace("2300+", "0500+")
    return twin
