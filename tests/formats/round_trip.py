"""Reads a generated message into its typed fields, and writes it again from those alone."""

from datetime import UTC, datetime, time

from makoflow.formats import read_interchange
from makoflow.formats.rules import packs
from makoflow.formats.syntax import SEGMENT, notation
from makoflow.formats.validation.validator import Validator
from makoflow.processors.sending import render
from tests.formats.generator import DAYS, cases, generate


def drafts(format, full):
    for version, guide, key in cases():
        if guide.format == format:
            yield generate(guide, key, DAYS[version], full)


def typed(vocabulary, draft):
    [message] = read_interchange(draft.data()).messages()
    return vocabulary[int(draft.key)].read_vorgang(message, next(message.vorgaenge()))[0]


def lost_and_gained(vocabulary, draft):
    """Raises `InvalidMessage` unless what is written is valid."""
    fields, at = typed(vocabulary, draft), datetime.combine(draft.day, time(9), UTC)
    validator, declaration = Validator(packs.installed()), vocabulary[int(draft.key)]
    text, _ = render(validator, draft.sender, draft.receiver, declaration, fields, at, fields.nummer)
    before, after = ({notation(each) for each in whole.split(SEGMENT)} for whole in (draft.text(), text))
    return sorted(before - after), sorted(after - before)
