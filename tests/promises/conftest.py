from contextlib import ExitStack, closing
from itertools import count

import pytest

from makoflow.streams.kafka import KafkaBroker
from tests.partner import Inbox
from tests.processes import Site
from tests.samples import LF


@pytest.fixture
def inbox():
    with Inbox() as inbox:
        yield inbox


@pytest.fixture
def site(tmp_path, inbox, bootstrap, prefix):
    with Site(tmp_path, {LF: inbox.url}, bootstrap=bootstrap, prefix=prefix) as site:
        yield site


@pytest.fixture
def kafka_market(bootstrap, prefix, new_market):
    """The test moves the clock and pauses roles, and the broker is real."""
    numbers = count()
    with ExitStack() as stack:

        def broker():
            return stack.enter_context(closing(KafkaBroker(bootstrap, f"{prefix}{next(numbers)}.")))

        yield lambda parties, **options: new_market(parties, broker=broker, **options)
