"""A supplier and a grid operator play three switches over HTTP, on a clock that the demo moves."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from time import monotonic, sleep
from typing import Any, TypeVar

import httpx
import msgspec
from rich.console import Console
from rich.table import Table

from makoflow.catalogue import Catalogue
from makoflow.clock import ShiftedClock, system_clock
from makoflow.config import Config
from makoflow.errors import Fatal
from makoflow.fristen import berlin_day, in_berlin
from makoflow.fristen.calendar import DAY, month_end
from makoflow.gateway.api_keys import new_secret
from makoflow.processors.installation import Installation
from makoflow.runtime import host, roles
from makoflow.runtime.cluster import prepare, require_rules
from makoflow.streams.broker import Broker
from makoflow.streams.embedded import EmbeddedKafka
from makoflow.streams.kafka import KafkaBroker
from makoflow.streams.memory import MemoryBroker

LF, NB, MSB = "9900357000003", "9900259000002", "9900123000005"
_ROLES = {LF: "LF", NB: "NB"}
_METER = {"melo": "DE00056266802AO6G56M11SN51G21M24S", "msb": {"mp_id": MSB}, "gmsb": MSB}
_WAIT_SECONDS = 60

Json = dict[str, Any]
T = TypeVar("T")


def run_demo(*, in_memory: bool) -> None:
    console, clock = Console(highlight=False), ShiftedClock(system_clock())
    require_rules(clock)
    console.print(
        f"Starting a supplier and a grid operator {'in memory' if in_memory else 'on Apache Kafka'} ..."
    )
    with _market(clock, in_memory) as (lf, nb):

        def show(title: str, malo: str, status: str) -> None:
            console.print(f"\n[bold]{title}[/bold] (MaLo {malo})")
            for side, erp in (("Supplier", lf), ("Grid operator", nb)):
                # Its UTILMD and its APERAK are delivered, and its UTILMD is acknowledged.
                console.print(_table(side, erp.wait(malo, status, reports=3)))

        def register(malo: str) -> Json:
            lf.post("lieferbeginn-lf/start", _anmeldung(malo, clock()))
            lf.wait(malo, "requested", reports=2)
            return nb.wait(malo, "received", reports=1)

        process = register("41373559241")
        nb.post(f"lieferbeginn-nb/{process['id']}/confirm", {"messlokationen": [_METER]})
        show("1. A confirmed switch", "41373559241", "accepted")

        process = register("51238696781")
        nb.post(f"lieferbeginn-nb/{process['id']}/reject", {"code": "A02"})
        show("2. A rejected switch", "51238696781", "rejected")

        process = register("51481308448")
        clock.set(datetime.fromisoformat(process["due"]) + timedelta(minutes=5))
        for erp in (lf, nb):
            erp.wait("51481308448", "overdue", reports=0)
        nb.post(f"lieferbeginn-nb/{process['id']}/confirm", {"messlokationen": [_METER]})
        show("3. A lapsed Frist: overdue on both sides, then answered late", "51481308448", "accepted")


def _anmeldung(malo: str, now: datetime) -> Json:
    return {
        "partner": NB,
        "malo": malo,
        "beginn": (month_end(berlin_day(now), 1) + DAY).isoformat(),
        "bilanzkreis": "11XBEISPIEL-BK-Q",
        "haushaltskunde": True,
        "kunde": {"name": "Muster"},
        "anschrift": {"name": "Muster", "strasse": "Hauptstraße 1", "plz": "10115", "ort": "Berlin"},
    }


class _Erp:
    def __init__(self, client: httpx.Client) -> None:
        self._client = client

    def post(self, path: str, body: Json) -> None:
        if not (response := self._client.post(f"/v1/workflows/{path}", json=body)).is_success:
            raise Fatal("demo_failed", response.text)

    def wait(self, malo: str, status: str, reports: int) -> Json:
        """The MaLo's process, once it has that status and that many deliveries and APERAKs."""

        def found() -> Json | None:
            for item in self._client.get("/v1/processes", params={"location": malo, "status": status}).json()[
                "items"
            ]:
                process: Json = self._client.get(f"/v1/processes/{item['id']}").json()
                if (
                    sum(entry["event"] in ("delivered", "acknowledged") for entry in process["timeline"])
                    >= reports
                ):
                    return process
            return None

        return _eventually(found, f"{malo} did not become {status}")


def _eventually(probe: Callable[[], T | None], failure: str) -> T:
    give_up = monotonic() + _WAIT_SECONDS
    while not (result := probe()):
        if monotonic() > give_up:
            raise Fatal("demo_failed", failure)
        sleep(0.05)
    return result


@contextmanager
def _market(clock: ShiftedClock, in_memory: bool) -> Iterator[tuple[_Erp, _Erp]]:
    with ExitStack() as stack:
        directory = Path(stack.enter_context(TemporaryDirectory(prefix="makoflow-demo-")))
        kafka = None if in_memory else stack.enter_context(EmbeddedKafka(directory / "kafka"))
        listeners = {mp_id: stack.enter_context(host.listen("127.0.0.1:0")) for mp_id in _ROLES}
        urls = {mp_id: f"http://127.0.0.1:{each.getsockname()[1]}" for mp_id, each in listeners.items()}
        partner_key, erp_key = new_secret(), new_secret()
        running: list[roles.Role] = []
        erps = {}
        for mp_id, other in ((LF, NB), (NB, LF)):
            tables = {
                "party": [{"mp_id": mp_id, "roles": [_ROLES[mp_id]]}],
                "partner": [{"mp_id": other, "url": f"{urls[other]}/v1/interchanges", "token": partner_key}],
                "kafka": {"partitions": 2},
            }
            installation = Installation(msgspec.convert(tables, Config), Catalogue.installed())
            broker: Broker = KafkaBroker(kafka.bootstrap, f"{mp_id}.") if kafka else MemoryBroker()
            cluster, data_dir = (
                prepare(installation, stack.enter_context(closing(broker)), clock),
                directory / mp_id,
            )
            running += [
                stack.enter_context(roles.worker(name, installation, cluster, data_dir))
                for name in roles.WORKERS
            ]
            server = stack.enter_context(roles.gateway(installation, cluster, data_dir, listeners[mp_id]))
            server.keys.put("erp", erp_key, "default")
            server.keys.put("partner", partner_key, "default", partner=other)
            running.append(server)
            client = httpx.Client(
                base_url=urls[mp_id],
                headers={"Authorization": f"Bearer {erp_key}"},
                timeout=30,
                trust_env=False,
            )
            erps[mp_id] = _Erp(stack.enter_context(client))
        stack.enter_context(roles.running(running, Event()))
        _eventually(lambda: all(role.ready for role in running), "the roles did not start")
        yield erps[LF], erps[NB]


def _table(side: str, process: Json) -> Table:
    table = Table("Time", "Event", "Messages", "Status", title=side, title_justify="left", box=None)
    for entry in process["timeline"]:
        data = entry["data"]
        messages = [f"<- {entry['received']}"] * bool(entry["received"]) + [
            f"-> {name}" for name in entry["sent"]
        ]
        notes = [
            data.get("message"),
            *(value.get("code") for value in data.values() if isinstance(value, dict)),
        ]
        notes += [
            f"due {_time(data['due'])}" if "due" in data else None,
            "late" if data.get("late") else None,
        ]
        event = " ".join(filter(None, [entry["event"], *notes]))
        table.add_row(_time(entry["at"]), event, "\n".join(messages), entry["status"])
    return table


def _time(text: str) -> str:
    return f"{in_berlin(datetime.fromisoformat(text)):%d %b %H:%M}"
