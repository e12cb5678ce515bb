from contextlib import ExitStack, closing

import pytest

from makoflow.domains.redispatch import documents
from makoflow.domains.redispatch.settings import Settings
from makoflow.testing import Market, berlin
from makoflow.workflow import Family
from tests.redispatch.samples import DP, EIV, LF, NB

FAMILY = Family(name="redispatch", workflows=documents.WORKFLOWS, settings=Settings)
ROLES = {NB: ["NB"], DP: ["DP"], EIV: ["EIV"], LF: ["LF"]}


@pytest.fixture
def play():
    """These run makoflow, and the others only collect. It is Monday, 4 January 2027, 10:00."""
    with ExitStack() as stack:

        def make(*parties, config=None, families=(FAMILY,), **settings):
            market = Market(
                {each: ROLES[each] for each in parties},
                now=berlin("2027-01-04 10:00"),
                outsiders=[each for each in ROLES if each not in parties],
                roles_known=True,
                families=families,
                config={"family": {"redispatch": settings}, **(config or {})},
            )
            return stack.enter_context(closing(market))

        yield make
