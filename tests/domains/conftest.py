import pytest

from tests.domains.balancing import Balancing
from tests.domains.world import World


@pytest.fixture
def new_world():
    """A world must end with no dead letters but those that `letters` names."""
    worlds = []

    def new(*arguments, letters=(), **settings):
        worlds.append((World(*arguments, **settings), list(letters)))
        return worlds[-1][0]

    yield new
    for world, letters in worlds:
        found = world.letters()
        world.close()
        assert found == letters


@pytest.fixture
def balancing():
    """Such a world must also have sent nothing invalid."""
    worlds = []

    def new(*arguments, letters=(), **settings):
        worlds.append((Balancing(*arguments, **settings), list(letters)))
        return worlds[-1][0]

    yield new
    for world, letters in worlds:
        found = world.letters(), world.faults()
        reasons = [each.reason for each in world.erp("NB").dead_letters()]
        world.close()
        assert found == (letters, []), reasons
