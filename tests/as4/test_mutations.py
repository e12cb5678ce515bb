import random
from contextlib import closing

from tests.as4.mutations import Target, mutated


def test_a_damaged_request_or_answer_gets_a_fault_or_means_what_it_meant(world):
    chance = random.Random(6)
    with closing(Target(world)) as target:
        for seed in target.seeds * 250:
            once = mutated(seed, chance)
            target.check(mutated(once, chance) if len(once) > 1 and chance.random() < 0.3 else once)

    behind_the_signature = {"EBMS:0010", "EBMS:0011", "EBMS:0102", "taken", "proven"}
    assert target.outcomes.keys() >= behind_the_signature | {"EBMS:0007", "EBMS:0009", "EBMS:0101", "receipt"}
