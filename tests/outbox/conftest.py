from contextlib import ExitStack, closing

import pytest

from tests.outbox.as4_partner import new_pki
from tests.outbox.rig import Rig


@pytest.fixture
def new_rig():
    with ExitStack() as stack:
        yield lambda **config: stack.enter_context(closing(Rig(**config)))


@pytest.fixture
def rig(new_rig):
    return new_rig()


@pytest.fixture
def pki(tmp_path):
    return new_pki(tmp_path / "pki")
