"""What a process takes from its machine: a port, a directory, signals and a log."""

import logging
import os
import resource
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread
from time import monotonic

from filelock import FileLock, Timeout

from makoflow.errors import SetupError
from makoflow.runtime import logs

_OPEN_FILES = 10240
_TLS_RECORD_BYTES = 16 * 1024
_UNWIND_SECONDS = 45


def listen(address: str, setting: str = "--http-addr") -> socket.socket:
    host, _, port = address.rpartition(":")
    if not host or not (port.isascii() and port.isdigit()) or int(port) >= 2**16:
        raise SetupError("address_invalid", f"{setting} must be HOST:PORT, not {address!r}")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host.strip("[]"), int(port)), family=family, backlog=1024)
    except OSError as error:
        raise SetupError("address_unusable", f"cannot listen on {address}: {error.strerror}") from error
    # Connections inherit this. asyncio sets it itself only on sockets that it has made.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def make_directory(directory: Path) -> None:
    """For its owner alone: it holds customers' data."""
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError("directory_unusable", f"cannot create {directory}: {error.strerror}") from error


@contextmanager
def exclusive(directory: Path) -> Iterator[None]:
    """The lock ends with the process, however that ends."""
    make_directory(directory)
    lock = FileLock(directory / "lock")
    try:
        lock.acquire(timeout=1)
    except Timeout:
        raise SetupError("directory_in_use", f"another makoflow is using {directory}") from None
    except OSError as error:
        raise SetupError("directory_unusable", f"cannot write to {directory}: {error.strerror}") from error
    try:
        yield
    finally:
        lock.release()


def is_locked(directory: Path) -> bool:
    try:
        with FileLock(directory / "lock", timeout=0):
            return False
    except Timeout:
        return True


def take_over_process() -> None:
    """Files become private, and until `stop_on` is called, SIGTERM unwinds like Ctrl-C."""
    os.umask(0o077)
    _allow_many_files()
    deaf_until = 0.0

    def unwind(*_: object) -> None:
        # A second one would cut the unwinding short, and stop Kafka under workers that then wait for it.
        # Not for good, since Python drops an exception that is raised in a finaliser.
        nonlocal deaf_until
        if monotonic() >= deaf_until:
            deaf_until = monotonic() + _UNWIND_SECONDS
            raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, unwind)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, unwind)


def _allow_many_files() -> None:
    """Each partner takes a connection, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_FILES)), hard))


def shrink_tls_buffers() -> None:
    """asyncio gives each connection 256 KB and has no setting for it. That is 256 MB for 1,000 partners."""
    from asyncio.sslproto import SSLProtocol

    SSLProtocol.max_size = _TLS_RECORD_BYTES


def stop_on(*signals: signal.Signals) -> Event:
    stop = Event()
    for each in signals:
        # From a thread, because the handler may interrupt `stop.wait` while that holds its lock.
        signal.signal(each, lambda *_: Thread(target=stop.set).start())
    return stop


def configure_logging(level: int = logging.INFO, role: str | None = None) -> None:
    logs.configure(level, role)
