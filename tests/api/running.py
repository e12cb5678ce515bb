"""One installation in this process, with all roles as threads, spoken to over HTTP."""

from contextlib import ExitStack, contextmanager
from itertools import count
from threading import Event

import httpx
import msgspec

from makoflow.catalogue import Catalogue
from makoflow.clock import ShiftedClock
from makoflow.config import Config
from makoflow.formats.identifiers import check_digit
from makoflow.processors.installation import Installation
from makoflow.runtime import host, roles
from makoflow.runtime.cluster import prepare
from makoflow.streams.memory import MemoryBroker
from makoflow.testing import berlin
from tests.samples import ANMELDUNG, LF, NB
from tests.waiting import eventually

START = "/v1/workflows/lieferbeginn-lf/start"
BODY = {"partner": NB, **msgspec.json.decode(msgspec.json.encode(ANMELDUNG))}
_MALOS = count(5_000_000_000)


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def new_malo():
    base = str(next(_MALOS))
    return base + check_digit(base)


@contextmanager
def installation(directory, tables, broker=None, workers=roles.WORKERS):
    """`tables` makes the configuration from the gateway's URL. The client has the admin key `key`.

    Any further tenant has the admin key `TENANT-key`. The clock runs from Monday, 4 January 2027, 10:00.
    """
    with ExitStack() as stack:
        listener = stack.enter_context(host.listen("127.0.0.1:0"))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        built = Installation(msgspec.convert(tables(url), Config), Catalogue.installed())
        cluster = prepare(built, broker or MemoryBroker(), ShiftedClock(berlin("2027-01-04 10:00")))
        workers = [stack.enter_context(roles.worker(name, built, cluster, directory)) for name in workers]
        server = stack.enter_context(roles.gateway(built, cluster, directory, listener))
        for tenant in {party.tenant for party in built.parties.values()}:
            name, secret = ("test", "key") if tenant == "default" else (tenant, f"{tenant}-key")
            server.keys.put(name, secret, tenant, scope="admin")
        stack.enter_context(roles.running([*workers, server], Event()))
        client = stack.enter_context(httpx.Client(base_url=url, headers=bearer("key"), timeout=30))
        client.cluster, client.installation, client.keys = cluster, built, server.keys
        client.app = server.app
        yield client


def processes(client, **filters):
    return client.get("/v1/processes", params=filters).raise_for_status().json()


def detail(client, process, *events):
    """Once its timeline has all of these."""

    def found():
        body = client.get(f"/v1/processes/{process}").json()
        return (
            body
            if {*events} <= {each["event"] for each in body.get("timeline", ())} and "id" in body
            else None
        )

    return eventually(found)


def switch(client, **fields):
    """Starts one between LF and NB of this installation. Its MaLo, and the process of each side."""
    malo = new_malo()
    ours = (
        client.post(START, json=BODY | {"malo": malo, "party": LF} | fields).raise_for_status().json()["id"]
    )
    (theirs,) = eventually(lambda: processes(client, location=malo, status="received")["items"])
    detail(client, ours)
    return malo, ours, theirs["id"]
