"""The routes of a process's messages: readable, raw, with their receipts, and all in one archive."""

import asyncio
import zipfile
from collections.abc import Callable, Iterator
from hashlib import sha256
from io import BytesIO
from itertools import islice
from typing import Any

import msgspec
from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from msgspec.structs import asdict

from makoflow.errors import Refusal, Unavailable
from makoflow.formats import read_interchange, to_tree
from makoflow.formats.redispatch import is_xml
from makoflow.formats.syntax import COMPONENT, ELEMENT, SEGMENT
from makoflow.fristen import berlin_day
from makoflow.gateway.archive import Archive, Original
from makoflow.gateway.queries import Queries
from makoflow.gateway.replies import as_file, as_json
from makoflow.gateway.routes import Routes
from makoflow.process_ids import ProcessId
from makoflow.processors.records import TOLD_BY
from makoflow.streams.task import Cluster
from makoflow.views import Carried, Detail, Message

MAX_SHOWN_BYTES = 2**20
"""Of a message's `text`, and of what is turned into `trees`."""
MAX_EXPORT_BYTES = 512 * 2**20
_MAX_TREES = 20
_OCTETS = "application/octet-stream"
_SEPARATORS = COMPONENT + ELEMENT + SEGMENT

_README = """\
process.json   the process and its timeline
messages/      each interchange or XML document, byte for byte, named by its entry and its direction
  *.gz         with AS4, the payload as it was signed
  *.envelope.xml, *.receipt.xml   with AS4, the signed SOAP envelope and the signed receipt
related/       the same of each process with this partner that has passed something on, such as a REMADV
SHA256SUMS     for `sha256sum -c`

An interchange may also hold Vorgänge of other processes with the same partner.
"""


class MessageRoutes:
    def __init__(self, cluster: Cluster, queries: Queries) -> None:
        self._archive = Archive(cluster)
        self._queries = queries
        # Each may hold an interchange of 128 MiB.
        self._reading = asyncio.Semaphore(2)

    def install(self, routes: Routes) -> None:
        one = "GET /v1/processes/{process}/messages/{sequence}"
        routes.add(one, "read", self.get_message, returns=Message)
        routes.add(f"{one}/raw", "read", self.get_raw_message, returns=_OCTETS)
        routes.add(f"{one}/receipt", "read", self.get_receipt, returns=_OCTETS)
        routes.add(
            "GET /v1/processes/{process}/evidence", "read", self.export_evidence, returns="application/zip"
        )

    async def _in_turn(self, work: Callable[[], Response]) -> Response:
        async with self._reading:
            return await run_in_threadpool(work)

    async def _with_original(
        self,
        request: Request,
        process: str,
        sequence: int,
        answer: Callable[[Detail, Carried, Original], Response],
    ) -> Response:
        def work() -> Response:
            detail = self._queries.detail(request, process)
            message = message_at(detail, sequence)
            return answer(detail, message, self._archive.original(detail, message))

        return await self._in_turn(work)

    async def get_message(self, request: Request, process: str, sequence: int) -> Response:
        """One of a process's `messages`, as text and as a tree."""
        return await self._with_original(
            request, process, sequence, lambda *found: as_json(_readable(*found))
        )

    async def get_raw_message(self, request: Request, process: str, sequence: int) -> Response:
        """The exact bytes of its interchange or XML document."""
        return await self._with_original(
            request, process, sequence, lambda _, message, kept: as_file(kept.data, _file_name(message, kept))
        )

    async def get_receipt(self, request: Request, process: str, sequence: int) -> Response:
        """Its signed AS4 receipt."""

        def answer(detail: Detail, message: Carried, original: Original) -> Response:
            if not (original.evidence and original.evidence.receipt):
                raise Refusal("not_found", "only what has travelled by AS4 has a signed receipt")
            return as_file(original.evidence.receipt, f"{_stem(message)}.receipt.xml")

        return await self._with_original(request, process, sequence, answer)

    async def export_evidence(self, request: Request, process: str) -> Response:
        """For a dispute: the timeline, and each message's bytes and signed receipt, as a ZIP archive."""
        return await self._in_turn(lambda: self._export(request, process))

    def _export(self, request: Request, process: str) -> Response:
        detail = self._queries.detail(request, process)
        buffer, sums, size = BytesIO(), [], 0
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, data in self._contents(request, detail):
                if (size := size + len(data)) > MAX_EXPORT_BYTES:
                    raise Refusal(
                        "too_large", f"it exceeds {MAX_EXPORT_BYTES} bytes; fetch the messages singly"
                    )
                archive.writestr(name, data)
                sums.append(f"{sha256(data).hexdigest()}  {name}\n")
            archive.writestr("SHA256SUMS", "".join(sums))
        return as_file(buffer.getvalue(), f"{detail.id[:150]}.zip", "application/zip")

    def _contents(self, request: Request, detail: Detail) -> Iterator[tuple[str, bytes]]:
        yield "README.txt", _README.encode()
        yield from self._files(detail)
        for number, process in enumerate(_related(detail), 1):
            try:
                other = self._queries.detail(request, process)
            except Refusal:
                raise Unavailable("not_ready", f"the read model has yet to reach {process}") from None
            yield from ((f"related/{number:03}/{name}", data) for name, data in self._files(other))

    def _files(self, detail: Detail) -> Iterator[tuple[str, bytes]]:
        yield "process.json", msgspec.json.format(msgspec.json.encode(detail))
        for message in detail.messages:
            original, stem = self._archive.original(detail, message), f"messages/{_stem(message)}"
            yield f"messages/{_file_name(message, original)}", original.data
            if (evidence := original.evidence) and evidence.receipt:
                yield f"{stem}.gz", evidence.content
                yield f"{stem}.envelope.xml", evidence.envelope
                yield f"{stem}.receipt.xml", evidence.receipt


def _related(detail: Detail) -> Iterator[str]:
    """A message for several processes is carried by one of its own. Third parties' stay out of a dispute."""
    for cause in dict.fromkeys(each.cause for each in detail.timeline):
        if cause.startswith(TOLD_BY) and (name := cause.removeprefix(TOLD_BY)) != detail.id:
            process = ProcessId.parse(name)
            if process.is_listed and process.partner == detail.partner:
                yield name


def message_at(detail: Detail, sequence: int) -> Carried:
    if (message := next((each for each in detail.messages if each.sequence == sequence), None)) is None:
        raise Refusal(
            "not_found", f"entry {sequence} of this process neither received nor delivered a message"
        )
    return message


def _stem(message: Carried) -> str:
    """A reference is a partner's text, and so stays out of file names."""
    return f"{message.sequence:03}-{message.direction}"


def _file_name(message: Carried, original: Original) -> str:
    return f"{_stem(message)}.{'xml' if is_xml(original.data) else 'edi'}"


def _readable(detail: Detail, message: Carried, original: Original) -> Message:
    data, is_document = original.data, is_xml(original.data)
    text = (
        data.decode("utf-8-sig" if is_document else "latin-1", "replace")
        if len(data) <= MAX_SHOWN_BYTES
        else None
    )
    return Message(
        **asdict(message),
        transport=original.transport,
        author=original.author,
        size=len(data),
        sha256=sha256(data).hexdigest(),
        message_id=original.evidence.message_id if original.evidence else None,
        text=text,
        trees=[] if is_document else _trees(detail, message, data),
    )


def _trees(detail: Detail, message: Carried, data: bytes) -> list[dict[str, Any]]:
    """Those that quote a number of the process, or failing that all."""
    numbers = {detail.reference, *(each.data.get("number") for each in detail.timeline)}
    quoted = [each for each in numbers if isinstance(each, str)]
    interchange = read_interchange(data)

    def vorgaenge() -> Iterator[tuple[Any, Any]]:
        return ((each, vorgang) for each in interchange.messages() for vorgang in each.vorgaenge())

    ours = (each for each in vorgaenge() if any(_quotes(each[1].text, number) for number in quoted))
    return [
        to_tree(interchange.header, *each, berlin_day(message.at))
        for each in list(islice(ours, _MAX_TREES)) or islice(vorgaenge(), _MAX_TREES)
        if len(each[1].text) <= MAX_SHOWN_BYTES
    ]


def _quotes(text: str, number: str) -> bool:
    at = -1
    while (at := text.find(number, at + 1)) >= 0:
        if text[at - 1] in _SEPARATORS and text[at + len(number) : at + len(number) + 1] in _SEPARATORS:
            return True
    return False
