"""Fetching the jars that `jars.lock` pins, once per user."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import httpx
from filelock import FileLock
from platformdirs import user_cache_path
from rich.console import Console
from rich.progress import DownloadColumn, Progress, TaskID

from makoflow.errors import SetupError


class Jar(NamedTuple):
    path: str
    size: int
    sha256: str

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


def pinned_jars() -> list[Jar]:
    jars = []
    for line in Path(__file__).with_name("jars.lock").read_text("utf-8").splitlines():
        if not line.startswith("#"):
            coordinates, size, digest = line.split()
            group, artifact, version = coordinates.split(":")
            jars.append(
                Jar(
                    f"{group.replace('.', '/')}/{artifact}/{version}/{artifact}-{version}.jar",
                    int(size),
                    digest,
                )
            )
    return jars


def fetch(jars: list[Jar]) -> list[Path]:
    """The local files. A cached one that fails its checksum is fetched again."""
    directory = Path(os.environ.get("MAKOFLOW_CACHE_DIR") or user_cache_path("makoflow")).resolve() / "jars"
    try:
        return _fetch(jars, directory)
    except OSError as error:
        text = f"cannot write to {directory} ({error.strerror}); set MAKOFLOW_CACHE_DIR"
        raise SetupError("kafka_download_failed", text) from error
    except httpx.InvalidURL as error:
        raise SetupError("kafka_download_failed", f"MAKOFLOW_MAVEN_URL is invalid: {error}") from error


def _fetch(jars: list[Jar], directory: Path) -> list[Path]:
    directory.mkdir(parents=True, exist_ok=True)
    with FileLock(directory / "lock"):
        if missing := [jar for jar in jars if not _is_intact(directory / jar.name, jar)]:
            from jgo.constants import MAVEN_CENTRAL_URL  # slow to import, and needed only once

            repository = os.environ.get("MAKOFLOW_MAVEN_URL") or MAVEN_CENTRAL_URL
            with (
                Progress(
                    *Progress.get_default_columns(), DownloadColumn(), console=Console(stderr=True)
                ) as bar,
                httpx.Client(base_url=repository, follow_redirects=True, timeout=60) as client,
                ThreadPoolExecutor(4) as pool,
            ):
                task = bar.add_task("Fetching Apache Kafka", total=sum(jar.size for jar in missing))
                list(pool.map(partial(_download, client, directory, bar, task), missing))
    return [directory / jar.name for jar in jars]


def _is_intact(path: Path, jar: Jar) -> bool:
    return path.exists() and sha256(path.read_bytes()).hexdigest() == jar.sha256


def _download(client: httpx.Client, directory: Path, bar: Progress, task: TaskID, jar: Jar) -> None:
    data = bytearray()
    try:
        with client.stream("GET", jar.path) as response:
            for chunk in response.raise_for_status().iter_bytes():
                data += chunk
                bar.advance(task, len(chunk))
                if len(data) > jar.size:
                    break
    except httpx.HTTPError as error:
        cause = (
            f"HTTP {error.response.status_code}" if isinstance(error, httpx.HTTPStatusError) else repr(error)
        )
        raise SetupError(
            "kafka_download_failed",
            f"cannot fetch {jar.name} ({cause}); set MAKOFLOW_MAVEN_URL to a mirror, or [kafka] bootstrap",
        ) from error
    if sha256(data).hexdigest() != jar.sha256:
        raise SetupError("kafka_download_failed", f"{jar.name} does not match its pinned checksum")
    (directory / jar.name).write_bytes(data)
