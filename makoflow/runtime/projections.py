"""Finding projections and their databases, and running them."""

import pkgutil
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from time import monotonic, sleep

from sqlalchemy import Engine

from makoflow.errors import Refusal, SetupError, Unavailable
from makoflow.processors.records import EVENTS
from makoflow.projections import Projection
from makoflow.projections.checkpoints import Standing, standings
from makoflow.projections.database import DOWN, open_database
from makoflow.projections.runner import RETRY_SECONDS, Runner, checkpoints_of
from makoflow.runtime.host import make_directory
from makoflow.streams.task import Cluster

READ_MODEL, MABIS = "read-model", "mabis"
BUILT_IN = {
    READ_MODEL: "makoflow.projections.read_model:ReadModel",
    MABIS: "makoflow.projections.mabis.billing:Billing",
}
_PATIENCE_SECONDS = 3
_SMALL_LAG = 1000
"""Taking these offsets in is quicker than waiting until a worker has passed the last transaction marker."""


def load(name: str) -> Projection:
    """One of ours by its name, or anybody's as `module:Class`."""
    # Last in the path, so that the working directory's module needs no installing and hides no other.
    sys.path += [] if name in BUILT_IN else [str(Path.cwd())]
    try:
        projection = pkgutil.resolve_name(BUILT_IN.get(name, name))()
    except Exception as error:
        text = f"cannot load {name} ({error!r}); name {', '.join(BUILT_IN)}, or yours as module:Class"
        raise SetupError("projection_invalid", text) from error
    if not isinstance(projection, Projection) or not hasattr(projection, "tables"):
        raise SetupError("projection_invalid", f"{name} must derive from Projection and list its `tables`")
    if not re.fullmatch("[a-z0-9-]{1,64}", getattr(projection, "name", "")):
        raise SetupError("projection_invalid", f"{name} needs a `name` of a-z, 0-9 and hyphens")
    if projection.name in (*BUILT_IN, "kpis") and name not in BUILT_IN:
        raise SetupError("projection_invalid", f"the name {projection.name} is makoflow's own")
    if isinstance(projection.events, str) or projection.version < 1:
        raise SetupError("projection_invalid", f"{name} needs a list as `events`, and a `version` from 1")
    return projection


@contextmanager
def database(name: str, data_dir: Path, url: str | None = None) -> Iterator[Engine]:
    if not url:
        make_directory(data_dir)
    # A month of meter values would span three small pages, and each costs its system calls.
    engine = open_database(url or data_dir / f"{name}.sqlite", 2**16 if name == MABIS else 2**12)
    try:
        yield engine
    finally:
        engine.dispose()


@contextmanager
def runner(name: str, cluster: Cluster, data_dir: Path, url: str | None = None) -> Iterator[Runner]:
    projection = load(name)
    with (
        database(projection.name, data_dir, url) as engine,
        closing(Runner(projection, cluster, engine)) as running,
    ):
        yield running


@contextmanager
def read_model(cluster: Cluster, data_dir: Path, url: str | None = None) -> Iterator[Engine]:
    """For queries, which need its tables even if the role `projections` has yet to start."""
    with database(READ_MODEL, data_dir, url) as engine:
        try:
            checkpoints_of(load(READ_MODEL), cluster, engine)
        except Unavailable as error:
            # Receiving must not wait for the database.
            if error.code != DOWN:
                raise
        yield engine


def event_ends(cluster: Cluster) -> tuple[str, dict[int, int]]:
    ends = cluster.broker.end_offsets([(EVENTS, number) for number in range(cluster.partitions)])
    return cluster.broker.topics([EVENTS])[EVENTS].id, {number: end for (_, number), end in ends.items()}


def lags(cluster: Cluster, data_dir: Path, url: str | None) -> Iterator[tuple[str, int, dict[int, str]]]:
    """Of each projection in the database at the URL, or else in the directory, with its failures."""
    ends, found = event_ends(cluster), {name: Standing(name, "", {}, {}) for name in BUILT_IN}
    for name in ["database"] if url else sorted(each.stem for each in data_dir.glob("*.sqlite")):
        try:
            with database(name, data_dir, url) as engine:
                found |= standings(engine)
        except (SetupError, Unavailable) as error:
            found[name] = Standing(name, "", {}, {0: error.text})
    return ((name, each.lag(*ends), each.failures) for name, each in found.items())


def catch_up(
    projection: Projection, cluster: Cluster, engine: Engine, *, anew: bool = False
) -> Iterator[int]:
    """Yields the lag until all present events are in.

    It leaves a backlog to the workers while they get on with it, and otherwise does the work itself. Where a
    worker does the same batch, the checkpoint lets only one of them write it.
    """
    checkpoints, ends = checkpoints_of(projection, cluster, engine), event_ends(cluster)
    if anew:
        checkpoints.rebuild()
    with ExitStack() as stack:
        own, last, stalled_at = None, None, monotonic()
        while lag := (standing := standings(engine)[projection.name]).lag(*ends):
            if lag != last:
                last, stalled_at = lag, monotonic()
            # A failure that is on record may be of code that has been mended since.
            if standing.failures and monotonic() > stalled_at + RETRY_SECONDS + _PATIENCE_SECONDS:
                raise Refusal("projection_failed", f"{projection.name}: {min(standing.failures.values())}")
            yield lag
            if own:
                if not own.step(0.1):
                    own.review()
            elif anew or lag <= _SMALL_LAG or monotonic() > stalled_at + _PATIENCE_SECONDS:
                own = stack.enter_context(closing(Runner(projection, cluster, engine, alone=True)))
            else:
                sleep(0.05)


def dwindling(lag: Callable[[], int]) -> Iterator[int]:
    while left := lag():
        yield left
        sleep(0.5)
