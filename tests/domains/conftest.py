import pytest

from tests.domains.balancing import Balancing
from tests.domains.world import World, worlds


@pytest.fixture
def new_world():
    yield from worlds(World)


@pytest.fixture
def balancing():
    yield from worlds(Balancing)
