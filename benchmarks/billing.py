"""MaBiS billing: the real `makoflow projections run mabis` on Kafka, beside Quix Streams."""

import json
import os
import subprocess
from decimal import Decimal
from pathlib import Path
from time import perf_counter, process_time, sleep

import psutil

from benchmarks.billing_load import BG, KREISE, MONTH, Load, malo
from benchmarks.load import show
from benchmarks.whole import cpu_seconds, peak_megabytes
from makoflow.processors.records import EVENTS
from makoflow.projections.checkpoints import standings
from makoflow.projections.database import open_database
from makoflow.projections.mabis.members import Group
from makoflow.projections.mabis.settlement import Settlement
from makoflow.runtime.cluster import connect, load_installation
from makoflow.streams.broker import read_topic
from makoflow.streams.embedded import EmbeddedKafka
from makoflow.streams.topics import SCHEMAS
from tests.billing.test_files import BG as REAL_BG
from tests.formats import profiles
from tests.partner import Inbox
from tests.processes import Site
from tests.samples import LF, NB
from tests.waiting import eventually

MALOS, CORRECTIONS, FROM_BYTES = int(os.environ.get("MAKOFLOW_BILLING_MALOS", 10_000)), 1000, 1000
QUIX_PYTHON = Path(os.environ.get("MAKOFLOW_QUIX_PYTHON", ".venv/quix/bin/python"))


class Rig:
    """Each month starts a new worker on an empty database. Its start-up does not count."""

    def __init__(self, site, cluster):
        self.site, self.cluster, self.load = site, cluster, Load(cluster)
        self.worker = self.engine = None

    def caught_up(self):
        ends = self.cluster.broker.end_offsets([(EVENTS, number) for number in range(4)])
        while sum(standings(self.engine)["mabis"].offsets.values()) < sum(ends.values()):
            if self.worker.status() == psutil.STATUS_ZOMBIE:
                raise AssertionError(self.site.log.read_text())
            sleep(0.05)
        return cpu_seconds([self.worker])

    def month(self, malos):
        if self.worker:
            self.worker.kill()
        self.load.grow(malos)
        (data := self.site.directory / str(malos)).mkdir()
        self.worker = psutil.Process(self.site.start("projections", "run", "mabis", data=data).pid)
        # Only the worker creates it, so that it has the worker's settings.
        eventually((data / "mabis.sqlite-wal").exists)
        self.engine = open_database(data / "mabis.sqlite")
        eventually(lambda: standings(self.engine))
        before, began = cpu_seconds([self.worker]), perf_counter()
        seconds, wall = self.caught_up() - before, perf_counter() - began
        settling = self.settle()
        rate = malos * MONTH.size / (seconds + settling) / 1e6
        show(f"{malos:,} MaLos, events to all {KREISE} series", rate, "M values/CPU-s", "10")
        show("  CPU of the worker", seconds, "s")
        show("  CPU of the settlement", settling * 1000, "ms")
        show("  elapsed", wall, "s")
        show("  peak memory", peak_megabytes(self.worker), "MB", "1,000")
        return seconds + settling

    def settle(self):
        began = process_time()
        with self.engine.connect() as connection:
            settlement = Settlement(connection, NB, MONTH)
            found = [settlement.run(Group("LGS", BG, f"BK{number}")).kwh for number in range(KREISE)]
        seconds = process_time() - began
        if found != [[Decimal(wh) / 1000 for wh in series] for series in self.load.sums.tolist()]:
            raise AssertionError("the sums are wrong")
        return seconds

    def corrections(self, sequence):
        before = self.caught_up()
        self.load.correct(range(0, self.load.malos, self.load.malos // CORRECTIONS), sequence)
        show("  one correction of a day", (self.caught_up() - before) / CORRECTIONS * 1e6, "CPU µs")
        self.settle()

    def quix(self, bootstrap):
        schemas = dict.fromkeys(each.value for each in read_topic(self.cluster.broker, SCHEMAS))
        arguments = bootstrap, EVENTS, self.site.directory / "quix", MONTH.first, MONTH.size, self.load.malos
        output = subprocess.run(
            [QUIX_PYTHON, Path(__file__).with_name("billing_quix.py"), *map(str, arguments)],
            input=json.dumps({number: json.loads(each) for number, each in enumerate(schemas, 1)}).encode(),
            stdout=subprocess.PIPE,
            timeout=900,
            check=True,
        )
        result = json.loads(output.stdout)
        if [result["totals"][f"BK{number}"] for number in range(KREISE)] != self.load.sums.tolist():
            raise AssertionError("the peer's sums are wrong")
        return result["seconds"]


def from_events(directory):
    with (
        EmbeddedKafka(directory / "kafka") as kafka,
        Site(directory, {}, bootstrap=kafka.bootstrap, partitions=4) as site,
        connect(load_installation(site.config), site.data) as cluster,
    ):
        rig = Rig(site, cluster)
        ours, theirs = rig.month(MALOS), rig.quix(kafka.bootstrap)
        rig.corrections(3)
        show("The same month in Quix Streams", MALOS * MONTH.size / theirs / 1e6, "M values/CPU-s")
        show("  makoflow is faster by", theirs / ours, "x", "5")
        large = rig.month(10 * MALOS)
        rig.corrections(4)
        show("  CPU at ten times the MaLos", large / ours, "x")


def from_bytes(directory):
    """All the roles of `up`, from the first POST until `makoflow mabis show` has the month."""
    register = profiles.register([f"{n % 997 / 8:.3f}" for n in range(MONTH.size)])
    malos = list(map(malo, range(FROM_BYTES)))
    files = [
        profiles.interchange(*(profiles.profile(register, each, each) for each in some), reference=some[0])
        for some in (malos[start : start + 20] for start in range(0, len(malos), 20))
    ]
    stock = {
        "locations": f"malo;msb;lf;bilanzkreis\n|;{LF};{LF};11XBEISPIEL-BK-Q\n",
        "balancing": f"malo;zeitreihentyp;bilanzierungsgebiet\n|;LGS;{REAL_BG}\n",
    }
    with Inbox() as inbox, Site(directory, {LF: inbox.url}) as site:
        up = psutil.Process(site.up().pid)
        for kind, (head, row) in ((kind, text.split("|")) for kind, text in stock.items()):
            (path := directory / f"{kind}.csv").write_text(head + "".join(each + row for each in malos))
            site.cli("import", kind, path).check_returncode()
        everything = [up, *site.children()]
        before, began = cpu_seconds(everything), perf_counter()
        for data in files:
            site.post(data).raise_for_status()
        eventually(lambda: len(inbox.received) >= len(malos), 600)
        (series,) = json.loads(site.cli("mabis", "show", MONTH.name, "--json").stdout)["series"]
        seconds, wall = cpu_seconds(everything) - before, perf_counter() - began
    if Decimal(series["kwh"]) != len(malos) * sum(Decimal(n % 997) / 8 for n in range(MONTH.size)):
        raise AssertionError(f"the sum is wrong: {series}")
    values, title = len(malos) * MONTH.size, f"{sum(map(len, files)) / 1e6:,.0f} MB of MSCONS to `mabis show`"
    show(f"{title}, Kafka included", values / seconds / 1e3, "k values/CPU-s")
    show("  elapsed", wall, "s")


def run(directory):
    for part in (from_events, from_bytes):
        (directory / part.__name__).mkdir()
        part(directory / part.__name__)
