"""The simulation must fail without each mechanism, and pass with it on the same seed."""

import re
import subprocess
import sys
from contextlib import ExitStack
from unittest.mock import patch

import pytest

from tests.simulation.mutations import GUARDS_AGAINST, MUTATIONS
from tests.simulation.world import play


@pytest.mark.parametrize("mechanism", MUTATIONS)
def test_a_missing_mechanism_is_noticed(mechanism):
    faults = GUARDS_AGAINST[mechanism]
    with ExitStack() as stack:
        for each in MUTATIONS[mechanism]:
            stack.enter_context(patch.object(*each))
        # An exception does not count: it may only mean that the patch is stale.
        plays = (play(n, faults) for n in range(1, 100))
        seed, findings, _ = next(
            each for each in plays if each[1] and not each[1][0].text.startswith("Traceback")
        )
    print(f"seed {seed}: {findings[0].kind}: {findings[0].text.strip().splitlines()[-1][:200]}")

    assert play(seed, faults)[1] == []


@pytest.mark.timeout(600)
def test_chaos_notices_readers_that_are_not_read_committed():
    options = "--without read_committed --seconds 90 --patience 45 --takeovers 0"
    options += " --kinds kill-worker freeze cut"

    run = subprocess.run(
        [sys.executable, "-m", "tests.chaos", *options.split()], capture_output=True, text=True
    )

    print(last := run.stdout.splitlines()[-1])
    lost, doubled = re.search(r"(\d+) lost, (\d+) doubled", last).groups()
    assert (run.returncode, int(lost) + int(doubled) > 0) == (1, True)
