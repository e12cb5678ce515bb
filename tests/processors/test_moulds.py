import random
from datetime import timedelta

import pytest

from makoflow.formats import InvalidMessage
from makoflow.formats.aperak import ANERKENNUNG, Anerkennung
from makoflow.process_ids import own_number
from makoflow.processors.moulds import Moulds
from makoflow.processors.sending import render
from makoflow.testing import berlin
from tests.samples import LF, NB, OTHER_LF

START = berlin("2027-01-04 10:00")


def outcome(make, *arguments):
    try:
        return make(*arguments)
    except InvalidMessage as error:
        return error.findings


def test_a_cast_aperak_is_the_one_that_is_rendered_and_validated(new_market):
    validator, chance, now, rendered = (
        new_market({NB: ["NB"]})[NB].installation.validator(NB),
        random.Random(1),
        START,
        [],
    )

    def validated(party, partner, message, number):
        rendered.append(message)
        return render(validator, party, partner, ANERKENNUNG, message, now, number)[0]

    def reference(longest):
        alphabet = "aZ09_.-" if chance.random() < 0.95 else "aZ {}%+'ä€\0"
        return "".join(chance.choices(alphabet, k=chance.choice([1, 5, longest] * 20 + [0, longest + 1, 71])))

    moulds = Moulds(validated)
    for n in range(1500):
        now += timedelta(seconds=chance.random() < 0.2)
        message = Anerkennung(
            interchange=reference(14),
            prepared=START + timedelta(minutes=chance.choice([-1, 2, 600])),
            document=reference(35),
            vorgang=chance.choice([None, reference(35)]),
        )
        arguments = NB, (partner := chance.choice([LF, OTHER_LF])), message, own_number(partner, n)

        assert outcome(moulds.cast, *arguments, now) == outcome(validated, *arguments)

    assert len(rendered) < 1500 + 500


def test_rules_that_refuse_a_stand_in_are_applied_to_each_message():
    def capitals_only(party, partner, message, number):
        if not message.document.isupper():
            raise InvalidMessage("APERAK", [])
        return message.document

    def cast(document):
        return moulds.cast(
            NB, LF, Anerkennung(interchange="R", prepared=START, document=document), "1", START
        )

    moulds = Moulds(capitals_only)

    assert cast("D") == "D"
    with pytest.raises(InvalidMessage):
        cast("d")
