import pytest

from makoflow.as4 import credentials
from tests.as4.world import World


@pytest.fixture
def world(tmp_path):
    return World(tmp_path / "pki")


@pytest.fixture
def station(world):
    with world.station() as running:
        yield running


@pytest.fixture
def at_once(monkeypatch):
    """Changed files take effect with the next request."""
    monkeypatch.setattr(credentials, "RELOAD_SECONDS", -1)
