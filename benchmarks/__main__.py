import compileall
import os
import platform
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import makoflow
from benchmarks import (
    as4,
    backlog,
    billing,
    engines,
    formats,
    growth,
    kpis,
    outbox,
    queries,
    restore,
    shapes,
    steps,
    whole,
    wide,
)
from makoflow.streams.embedded import EmbeddedKafka
from tests.waiting import eventually

BENCHMARKS = {
    each.__name__.split(".")[1]: each.run
    for each in (
        formats,
        shapes,
        steps,
        engines,
        growth,
        whole,
        as4,
        outbox,
        billing,
        backlog,
        kpis,
        queries,
        restore,
        wide,
    )
}

# As pip leaves an installed package, whatever PYTHONDONTWRITEBYTECODE says.
compileall.compile_dir(Path(makoflow.__file__).parent, quiet=1)
# So that no run pays for fetching Kafka or for building its class archive.
with TemporaryDirectory() as directory, EmbeddedKafka(Path(directory)) as kafka:
    eventually(kafka.archive.path.exists, 180)
print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
for name in sys.argv[1:] or BENCHMARKS:
    with TemporaryDirectory(prefix="makoflow-bench-") as directory:
        BENCHMARKS[name](Path(directory))
