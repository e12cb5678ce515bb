"""What an interchange says, in EDIFACT or XML."""

import re
from sys import intern
from typing import NamedTuple

_ROOT = re.compile(rb"<\?xml[^>]*>\s*<(\w+)")
_UNB = re.compile(rb"UNB\+[^+]+\+(\d+)[^+]*\+(\d+)[^+]*\+[^+]+\+([^+']+)")
_HEAD = re.compile(r"[^+]+\+(\w+)[^']*'(?:BGM\+([^+]*)\+([^+']*))?")
_PID = re.compile(r"'RFF\+Z13:(\d{5})")
_QUOTED = re.compile(r"'RFF\+ACE:([^']+)")
_NUMBERS = re.compile(r"'RFF\+(?:AGO|TN):([^']+)")
_UCI = re.compile(r"'UCI\+([^+]+)\+[^+]+\+[^+]+\+(\d)")


class Business(NamedTuple):
    """A Vorgang or an XML document."""

    name: str
    """Its PID or its root."""
    number: str
    """That of its message."""


class Receipt(NamedTuple):
    by: str
    """`APERAK`, `CONTRL` or `ACK`."""
    interchange: str
    numbers: tuple[str, ...]
    refuses: bool


def is_business(name):
    return name.isdigit() or (name.endswith("Document") and name != "AcknowledgementDocument")


def _element(name, data):
    return re.search(rb'<%s v="([^"]+)"' % name, data)[1].decode()


def envelope(data):
    """Sender, receiver and reference."""
    if _ROOT.match(data):
        names = (b"SenderIdentification", b"ReceiverIdentification", b"DocumentIdentification")
        return tuple(_element(each, data) for each in names)
    return tuple(intern(each.decode("latin-1")) for each in _UNB.search(data).groups())


def contents(data):
    if root := _ROOT.match(data):
        if is_business(name := root[1].decode()):
            yield Business(name, _element(b"DocumentIdentification", data))
        else:
            quoted = _element(b"ReceivingDocumentIdentification", data)
            yield Receipt("ACK", quoted, (), b'<ReasonCode v="A01"' not in data)
        return
    for message in data.decode("latin-1").split("'UNH+")[1:]:
        kind, category, number = _HEAD.match(message).groups()
        if kind == "APERAK":
            numbers = tuple(dict.fromkeys(_NUMBERS.findall(message)))
            yield Receipt(kind, _QUOTED.search(message)[1], numbers, category == "313")
        elif kind == "CONTRL":
            quoted, verdict = _UCI.search(message).groups()
            yield Receipt(kind, quoted, (), verdict != "7")
        else:
            yield from (Business(pid, number) for pid in _PID.findall(message))
