"""The HTTP body: an envelope and at most one further part.

`email` reads the headers. It would read a body line by line, at many times its size in memory.
"""

from email.message import Message
from email.parser import BytesHeaderParser
from email.utils import collapse_rfc2231_value
from functools import lru_cache
from secrets import token_hex
from urllib.parse import unquote

from msgspec import Struct

from makoflow.as4.faults import Code, Fault
from makoflow.as4.names import OCTETS, SOAP_XML

_MAX_HEADER_BYTES = 4096
_HEADERS = BytesHeaderParser()


class Part(Struct, frozen=True):
    id: str
    """Its Content-ID, without the angle brackets."""
    data: bytes | memoryview

    def is_named_by(self, uri: str | None) -> bool:
        return unquote(uri or "") == f"cid:{self.id}" or uri == f"cid:{self.id}"


def join(envelope: bytes, part: Part | None) -> tuple[str, bytes]:
    """The Content-Type and the body. Many partners refuse a request that is not multipart."""
    boundary = token_hex(16)
    start = f"--{boundary}\r\nContent-Transfer-Encoding: binary\r\nContent-Type: "
    pieces: list[bytes | memoryview] = [f"{start}{SOAP_XML}; charset=UTF-8\r\n\r\n".encode(), envelope]
    if part:
        pieces += f"\r\n{start}{OCTETS}\r\nContent-ID: <{part.id}>\r\n\r\n".encode(), part.data
    pieces.append(f"\r\n--{boundary}--\r\n".encode())
    return f'multipart/related; boundary="{boundary}"; type="{SOAP_XML}"', b"".join(pieces)


def split(content_type: str, body: bytes | bytearray) -> tuple[memoryview, Part | None]:
    """The envelope and the payload's part. Neither is a copy."""
    header = Message()
    # `email` fails on a value that mixes decoded and undecodable bytes.
    header["Content-Type"] = content_type[:_MAX_HEADER_BYTES].encode("ascii", "replace").decode()
    if (kind := header.get_content_type()) == SOAP_XML:
        return memoryview(body), None
    try:
        boundary, start = header.get_boundary(), collapse_rfc2231_value(header.get_param("start", ""))
    except ValueError, TypeError:  # both come from parameters in the form of RFC 2231
        boundary, start = None, ""
    if kind != "multipart/related" or not boundary or not boundary.isascii():
        raise _fault(f"the Content-Type must be multipart/related with a boundary, or {SOAP_XML}")
    parts = _parts(body, f"--{boundary}".encode())
    if start and parts[-1].id == start.strip("<>"):
        parts.reverse()
    return memoryview(parts[0].data), parts[1] if parts[1:] else None


def _parts(body: bytes | bytearray, delimiter: bytes) -> list[Part]:
    parts: list[Part] = []
    if (at := body.find(delimiter, 0, _MAX_HEADER_BYTES)) < 0:
        raise _fault("the body does not start with the boundary of its Content-Type")
    while not body.startswith(b"--", at := at + len(delimiter)):
        if len(parts) == 2:
            raise Fault(Code.ExternalPayloadError, "a message carries one payload at most")
        blank = body.find(b"\r\n\r\n", at, at + _MAX_HEADER_BYTES)
        if blank < 0 or (end := body.find(b"\r\n" + delimiter, blank + 4)) < 0:
            raise _fault("a part is cut off, or its lines do not end in CRLF")
        name = _content_id(bytes(body[at : blank + 2]))
        parts.append(Part(name, memoryview(body)[blank + 4 : end]))
        at = end + 2
    if not parts:
        raise _fault("the body has no part")
    return parts


@lru_cache(256)
def _content_id(lines: bytes) -> str:
    """From a part's headers, which many senders never vary."""
    headers = _HEADERS.parsebytes(lines.lstrip())
    encoding = str(headers.get("Content-Transfer-Encoding", "binary")).strip().lower()
    if encoding not in ("binary", "8bit", "7bit"):
        raise _fault("a part's Content-Transfer-Encoding must be binary")
    return str(headers.get("Content-ID", "")).strip().strip("<>")


def _fault(text: str) -> Fault:
    return Fault(Code.MimeInconsistency, text)
