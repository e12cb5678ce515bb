"""How each engine is started, and where it keeps its changelogs."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.billing import QUIX_PYTHON
from makoflow.streams.embedded import child

_HERE = Path(__file__).parent
_ROOT = _HERE.parents[1]
_JAR = _ROOT / ".venv" / "kafka-streams" / "engines.jar"


class Engine:
    warm_up, backlog = 6000, 60_000
    """In commands."""
    changelogs = ("{group}-state-changelog", "{group}-deadlines-changelog")
    is_exactly_once = True

    def prepare(self):
        """Why it cannot run, if so."""

    def start(self, site, job):
        (path := site.directory / "job.json").write_text(json.dumps(job))
        command, environment = [*map(str, self.command()), str(path)], os.environ | {"PYTHONPATH": str(_ROOT)}
        with site.log.open("ab") as log:
            # Linux shares out the CPU by session, and makoflow's worker has its own too.
            return child.spawn(command, env=environment, stdout=log, stderr=log, start_new_session=True)


class Makoflow(Engine):
    title, changelogs = "makoflow", ("{prefix}state", "{prefix}deadlines")

    @staticmethod
    def install(site):
        (info := site.directory / "engines-1.dist-info").mkdir()
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: engines\nVersion: 1\n")
        (info / "entry_points.txt").write_text(
            "[makoflow.families]\nengines = benchmarks.engines.family:FAMILY\n"
        )
        site.environment["PYTHONPATH"] = f"{site.directory}{os.pathsep}{_ROOT}"

    def start(self, site, job):
        self.install(site)
        return site.start("run", "workflows")


class Quix(Engine):
    title, target, changelogs = "Quix Streams", "2", ("changelog__{group}--{commands}--default",)

    def prepare(self):
        return not QUIX_PYTHON.exists() and f"there is no {QUIX_PYTHON}, which `make bench` sets up"

    def command(self):
        return QUIX_PYTHON, "-m", "benchmarks.engines.on_quix"


class Faust(Engine):
    title, target, warm_up, backlog, is_exactly_once = "Faust", "8", 2000, 12_000, False

    def command(self):
        return sys.executable, "-m", "benchmarks.engines.on_faust"


class KafkaStreams(Engine):
    title, target, warm_up = "Kafka Streams", "1", 240_000

    def prepare(self):
        if not (shutil.which("java") and shutil.which("mvn")):
            return "it needs JDK 25 and Maven in the PATH"
        subprocess.run(["mvn", "-q", "-f", _HERE / "kafka_streams", "package"], check=True, timeout=600)
        return None

    def command(self):
        # Left alone, the heap would take a quarter of the machine's memory.
        heap = "-Xmx512m", "-XX:+UseParallelGC"
        quiet = "--enable-native-access=ALL-UNNAMED", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
        return shutil.which("java"), *heap, *quiet, "-jar", _JAR


ENGINES = {"makoflow": Makoflow(), "quix": Quix(), "faust": Faust(), "kafka-streams": KafkaStreams()}
