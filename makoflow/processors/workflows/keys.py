"""Correlation keys: small streams that forward to the process that holds them."""

from msgspec.structs import replace

from makoflow.process_ids import INTERCHANGE, VORGANG, ProcessId
from makoflow.processors.records import STATE, Claim, Command, Release, Stream, commands_of
from makoflow.reports import Acknowledged, Duplicated, KeyTaken, Refused
from makoflow.streams.task import Task

_BY_NUMBER, _BY_INTERCHANGE = f".{VORGANG}.".encode(), f".{INTERCHANGE}.".encode()


def takes_key(command: Command) -> bool:
    return type(command.body) in (Claim, Release)


def changes_hands(key: bytes) -> bool:
    """A message's number or interchange leads to one process for ever. Any other key can be released."""
    return _BY_NUMBER not in key and _BY_INTERCHANGE not in key


def naming(command: Command, message: str | None) -> Command:
    """An acknowledgement quotes only a reference. The row under that knows which message it was."""
    if type(command.body) in (Acknowledged, Duplicated, Refused) and not command.body.message:
        return replace(command, body=replace(command.body, message=message or ""))
    return command


def run_on_key(task: Task, key: bytes, row: Stream | Claim | None, command: Command) -> None:
    body, encode = command.body, task.cluster.codec.encode
    holder = row.holder if isinstance(row, Claim) else row and key.decode()
    if isinstance(body, Release):
        if isinstance(row, Claim) and holder == body.holder:
            task.tables[STATE].put(key, None)
    elif isinstance(body, Claim):
        if not holder or (body.seize and isinstance(row, Claim)):
            task.tables[STATE].put(key, encode(body))
        elif holder != body.holder:
            taken = KeyTaken(*ProcessId.parse(key.decode())[3:], holder)
            target = body.holder.encode()
            task.send(commands_of(target), target, encode(replace(command, body=taken)))
    elif isinstance(row, Claim):
        command = naming(command, row.message)
        for holder, number in (row.holder, row.number), *((each.holder, each.number) for each in row.others):
            target = holder.encode()
            task.send(commands_of(target), target, encode(replace(command, about=number or command.about)))
