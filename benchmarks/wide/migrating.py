"""Moving processes to a later version of their workflow, in an installation of its own."""

import random

from benchmarks import growth
from benchmarks.engines.family import Supplying
from benchmarks.engines.load import order
from makoflow.clock import system_clock
from makoflow.processors.records import COMMANDS, STATE, Command
from makoflow.streams.broker import read_topic
from makoflow.streams.embedded import EmbeddedKafka
from tests.waiting import eventually


def run(bench):
    count, chance = bench.pick(1, 20_000), random.Random(1)
    (directory := bench.directory / bench.inputs.reference()).mkdir()
    with EmbeddedKafka(directory / "kafka") as kafka, growth.installation(directory, kafka) as site:
        broker, codec = site.cluster.broker, site.cluster.codec

        def opening(_):
            return codec.encode(
                Command(at=system_clock(), cause="", opens=Supplying.name, body=order(chance))
            )

        growth.fill(site, COMMANDS, count, opening)
        (worker,) = growth.start(site, "workflows")
        eventually(lambda: sum(broker.committed("workflows").values()) >= count)
        worker.terminate()
        worker.wait()
        (entry,) = site.directory.glob("*.dist-info/entry_points.txt")
        entry.write_text(entry.read_text().replace("FAMILY", "LATER"))
        (site.directory / "data-0/workflows/ready").unlink(missing_ok=True)
        growth.start(site, "workflows")
        arguments = "migrate", "--apply", "--config", site.config, "--data-dir", site.data
        bench.cli("`migrate --apply`", f"{count:,} processes", *arguments, env=site.environment)
        rows = {each.key: each.value for each in read_topic(broker, STATE) if each.key[:1].isdigit()}
        assert [codec.decode(each).version for each in rows.values()] == [2] * count
