"""What a worker was doing when it died, so that one record cannot end all its successors too."""

import json
import mmap
from collections import Counter
from contextlib import suppress
from pathlib import Path

from makoflow.errors import Refusal

MAX_DEATHS = 3
_NAME_BYTES, _REMEMBERED = 128, 1000
_NOTHING = bytes(_NAME_BYTES + 1)
"""The last byte says that the work has hung."""


class Trail:
    """The mark is a mapped file: it costs no system call, and outlives the process. Without a directory,
    nothing does."""

    def __init__(self, directory: Path | None = None) -> None:
        self._mark: mmap.mmap | bytearray = bytearray(_NOTHING)
        self._path = directory and directory / "deaths.json"
        self._deaths: list[bytes] = []
        if self._path:
            with self._path.with_name("mark").open("a+b") as file:
                file.truncate(len(_NOTHING))
                self._mark = mmap.mmap(file.fileno(), len(_NOTHING))
            with suppress(FileNotFoundError, ValueError, TypeError):
                self._deaths = [bytes.fromhex(each) for each in json.loads(self._path.read_bytes())]
        last, hung = bytes(self._mark[:-1]), self._mark[-1]
        self._remember([*self._deaths, *[last] * (MAX_DEATHS if hung else 1)] if any(last) else self._deaths)
        self.leave()

    def _remember(self, deaths: list[bytes]) -> None:
        deaths = deaths[-_REMEMBERED:]
        if self._path and deaths != self._deaths:
            self._path.write_text(json.dumps([each.hex() for each in deaths]))
        self._deaths = deaths
        self._deadly = {name for name, count in Counter(deaths).items() if count >= MAX_DEATHS}

    def forgive(self, start: bytes) -> None:
        """All work whose name begins so, on behalf of the present work.

        That counts once: if the forgiven work kills again, the present one comes again too.
        """
        kept = [name for name in self._deaths if not name.startswith(start[:_NAME_BYTES])]
        if len(kept) < len(self._deaths) and (pardon := b"!" + self._mark[:-1]) not in self._deaths:
            self._remember([*kept, pardon])

    def mark(self) -> bytes:
        return bytes(self._mark[:])

    def enter(self, name: bytes) -> Refusal | None:
        """The reason to give this piece of work up, if there is one."""
        self._mark[:-1] = name = name[:_NAME_BYTES].ljust(_NAME_BYTES)
        if name not in self._deadly:
            return None
        text = f"its worker has hung on it, or died {MAX_DEATHS} times; see the log and its memory limit"
        return Refusal("worker_died", text)

    def hangs(self) -> None:
        """From another thread. A kill can hit any work, but a hang is its own, so one is enough."""
        self._mark[-1] = self._mark[:] != _NOTHING

    def leave(self, outer: bytes = _NOTHING) -> None:
        """`outer` is the `mark` of the work that this one was part of. That inherits a hang."""
        self._mark[:] = outer if outer == _NOTHING else outer[:-1] + self._mark[-1:]
