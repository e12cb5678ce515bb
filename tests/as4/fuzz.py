"""`make fuzz`, or `python -m tests.as4.fuzz DIRECTORY [libFuzzer's options]`. Needs atheris."""

import random
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["makoflow.as4", "email"]):
    import makoflow.as4.client
    import makoflow.as4.server  # noqa: F401

from tests.as4.mutations import Target, mutated
from tests.as4.world import World


def mutate(data, max_size, seed):
    chance = random.Random(seed)
    if len(data) < 2 or chance.random() < 0.25:
        return atheris.Mutate(data, max_size)
    return mutated(data, chance)[:max_size]


def main(folder, *options):
    (corpus := Path(folder) / "corpus").mkdir(parents=True, exist_ok=True)
    # The keys stay beside the corpus, which is worthless without them.
    pki = Path(folder) / "pki"
    target = Target(World(pki, members=()) if pki.exists() else World(pki))
    for index, data in enumerate(target.seeds):
        (corpus / f"seed-{index}").write_bytes(data)
    limits = ["-max_len=16000", "-len_control=0", "-timeout=20", f"-artifact_prefix={folder}/"]
    atheris.Setup([sys.argv[0], str(corpus), *limits, *options], target.check, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
