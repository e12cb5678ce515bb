"""GaBi Gas: nomination, allocation and Mehr-/Mindermengen, in the DVGW's formats."""

from makoflow.domains.gabi_gas.allokation import Allokation
from makoflow.domains.gabi_gas.erwartung import Erwartung
from makoflow.domains.gabi_gas.mehr_mindermengen import MehrMindermengen
from makoflow.domains.gabi_gas.nominierung import Answerer, Nominator
from makoflow.domains.gabi_gas.settings import Settings
from makoflow.domains.gabi_gas.transfer import transfers
from makoflow.formats.dvgw.cases import ALOCAT, NOMINT, SSQNOT
from makoflow.workflow import Family

GABI_GAS = Family(
    name="gabi-gas",
    workflows=[
        *transfers(NOMINT, Nominator, Answerer),
        Nominator,
        Answerer,
        *transfers(ALOCAT, Allokation, Allokation),
        Allokation,
        Erwartung,
        *transfers(SSQNOT, MehrMindermengen, MehrMindermengen),
        MehrMindermengen,
    ],
    settings=Settings,
)
