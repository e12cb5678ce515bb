"""One trip of the real courier."""

from contextlib import closing

from makoflow.clock import system_clock
from makoflow.config import Config, Partner, Party
from makoflow.processors.deliveries import Sealed
from makoflow.processors.directory import Directory
from makoflow.processors.outbox.courier import HttpCourier
from tests.samples import LF, NB


def by_rest(url, *payloads, token=None):
    now = system_clock()
    config = Config(party=[Party(mp_id=NB, roles=["NB"])], partner=[Partner(mp_id=LF, url=url, token=token)])
    messages = [Sealed(members=[], reference="R", at=now, data=each) for each in payloads]
    with closing(HttpCourier(system_clock)) as courier:
        return courier.deliver(NB, Directory(config).entry(NB, LF, now), messages).result()
