"""Imports of a party's locations, and which parties have a stock. Every partition of intake keeps that.

An import is one record that holds encoded commands, in slices. Intake hands out one slice per
transaction, and after the last one tells all its partitions.
"""

import zlib
from collections.abc import Collection, Iterable
from datetime import datetime
from itertools import islice

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from makoflow.clock import micros
from makoflow.errors import Refusal
from makoflow.processors.records import (
    COMMANDS,
    IMPORT,
    INBOUND,
    INTAKE_STATE,
    OUTCOMES,
    STOCKED,
    Call,
    Command,
    Job,
    Outcome,
    Wake,
)
from makoflow.streams.broker import Record
from makoflow.streams.table import after
from makoflow.streams.task import Task

SLICE_COMMANDS = 2000
SLICE, COMPLETE, ABANDONED = b"slice", b"complete", b"abandoned"
"""The digests of an import's outcomes. The first two come from each partition of the workflows."""

_STOCKED, _IMPORT = b"l", b"s"


class _Cargo(Struct, frozen=True):
    kinds: list[str]
    slices: list[bytes]


def pack(commands: Iterable[tuple[bytes, bytes]], kinds: Collection[str]) -> bytes:
    """The value of an import's record, from each command's key and value."""
    rest, slices = iter(commands), []
    while some := list(islice(rest, SLICE_COMMANDS)):
        slices.append(zlib.compress(msgspec.msgpack.encode(some), 1))
    return msgspec.msgpack.encode(_Cargo(sorted(kinds), slices))


def stocked_kinds(task: Task, party: str) -> Collection[str]:
    """The kinds of location, as `identifiers.kind_of` names them, that the party's stock holds."""
    return (task.tables[INTAKE_STATE].get(_STOCKED + party.encode()) or b"").decode().split()


class Imports:
    """A record's key is its party, so one party's imports run in one partition, in the order of receipt."""

    def __init__(self, task: Task, parties: Collection[str]) -> None:
        self._task = task
        self._parties = parties
        self._codec = task.cluster.codec
        self._table = task.tables[INTAKE_STATE]
        self.jobs: dict[bytes, Job] = {
            key: self._codec.decode(value) for key, value in self._table.scan(_IMPORT, after(_IMPORT))
        }
        self._open: tuple[bytes, _Cargo] | None = None

    def begin(self, record: Record, received: datetime) -> None:
        headers = self._task.cluster.blobs.spill(record, 0).storable_headers()
        key = _IMPORT + micros(received).to_bytes(8) + headers[IMPORT]
        self._save(key, Job(record.topic, record.key, headers, received, len(record.value or b"")))

    def learn(self, record: Record, name: bytes) -> None:
        kinds = {*stocked_kinds(self._task, record.key.decode()), *(record.value or b"").decode().split()}
        self._table.put(_STOCKED + record.key, " ".join(sorted(kinds)).encode())
        self._probe(name, COMPLETE, self._task.partition)

    def tick(self) -> None:
        if not self.jobs:
            return
        key, job = min(self.jobs.items(), key=lambda item: item[0])
        if error := self._task.attempt(self._hand_out, key, job):
            self._finish(key)
            letter = self._task.dead_letter(job.record(self._task.partition), error)
            text = f"{letter.reason}; the import is the dead letter {letter.id}"
            outcome = Outcome(ABANDONED, "", code=letter.code, text=text)
            self._task.send(OUTCOMES, job.headers[IMPORT], self._codec.encode(outcome))

    def _hand_out(self, key: bytes, job: Job) -> None:
        task, name = self._task, job.headers[IMPORT]
        if (party := job.key.decode()) not in self._parties:
            raise Refusal("party_unknown", f"{party} is no [[party]] of the running installation")
        if not self._open or self._open[0] != key:
            value = task.cluster.blobs.resolve(job.record(task.partition)).value or b""
            self._open = key, msgspec.msgpack.decode(value, type=_Cargo)
        cargo = self._open[1]
        if job.done < len(cargo.slices):
            for process, command in msgspec.msgpack.decode(zlib.decompress(cargo.slices[job.done])):
                task.send(COMMANDS, process, command)
            for partition in range(task.cluster.partitions):
                self._probe(name, SLICE, partition)
            self._save(key, replace(job, done=job.done + 1))
            return
        # Whatever is checked from now on reaches its location behind that location's command.
        for partition in range(task.cluster.partitions):
            task.send(INBOUND, job.key, " ".join(cargo.kinds).encode(), partition, {STOCKED: name})
        self._finish(key)

    def _probe(self, name: bytes, stage: bytes, partition: int) -> None:
        """A call to no process. Its outcome shows that the partition has run all commands before it."""
        command = Command(at=self._task.now, cause="import", call=Call(name.decode(), stage), body=Wake(""))
        self._task.send(COMMANDS, name, self._codec.encode(command), partition)

    def _save(self, key: bytes, job: Job) -> None:
        self._table.put(key, self._codec.encode(job))
        self.jobs[key] = job

    def _finish(self, key: bytes) -> None:
        self._table.put(key, None)
        del self.jobs[key]
        self._open = None
