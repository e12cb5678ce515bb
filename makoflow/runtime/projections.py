"""The role `projections`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Engine

from makoflow.processors.installation import Installation
from makoflow.projections.database import open_database
from makoflow.projections.read_model import ReadModel
from makoflow.projections.runner import Runner
from makoflow.streams.task import Cluster


@contextmanager
def read_model(data_dir: Path) -> Iterator[Engine]:
    engine = open_database(data_dir / "read-model.sqlite")
    try:
        yield engine
    finally:
        engine.dispose()


@contextmanager
def projections(installation: Installation, cluster: Cluster, data_dir: Path) -> Iterator[Runner]:
    with read_model(data_dir) as engine, closing(Runner(ReadModel(), cluster, engine)) as runner:
        yield runner
