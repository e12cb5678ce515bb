"""A stranger's envelope, read so that each thing in it has one place and one meaning."""

from binascii import a2b_base64
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Any

from lxml import etree

from makoflow.as4.faults import Code, Fault
from makoflow.as4.names import EB, PREFIXES, SOAP, WSSE, WSU

Element = etree._Element
MAX_ENVELOPE_BYTES = 128 * 1024

_MESSAGING, _SECURITY = f"{{{EB}}}Messaging", f"{{{WSSE}}}Security"
# A comment is not signed, and would otherwise cut a text short. The same goes for an instruction,
# except that its removal breaks the digest.
_PARSER = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True, collect_ids=False)
_TRUE = ("true", "1")
_IDS: Any = etree.XPath("//@wsu:Id | //@Id", namespaces={"wsu": WSU})


class Envelope:
    def __init__(self, data: bytes | memoryview) -> None:
        if len(data) > MAX_ENVELOPE_BYTES:
            raise Fault(Code.InvalidHeader, f"the envelope exceeds {MAX_ENVELOPE_BYTES} bytes", 413)
        self.data = bytes(data)
        root = parse(self.data)
        if root.tag != f"{{{SOAP}}}Envelope" or [each.tag for each in root] != [
            f"{{{SOAP}}}Header",
            f"{{{SOAP}}}Body",
        ]:
            raise Fault(Code.InvalidHeader, "the envelope must be SOAP 1.2, with one Header and one Body")
        header, self.body = root
        everywhere = list(root.iter(_MESSAGING))
        if len(everywhere) != 1 or everywhere[0].getparent() is not header:
            raise Fault(Code.InvalidHeader, "there must be one eb:Messaging, and in the SOAP Header")
        self.messaging = everywhere[0]
        ids = _IDS(root)
        self.by_id: dict[str, Element] = {str(each): each.getparent() for each in ids}
        if len(self.by_id) < len(ids):
            raise Fault(Code.InvalidHeader, "two elements have the same Id")
        for each in header:
            if each.tag not in (_MESSAGING, _SECURITY) and each.get(f"{{{SOAP}}}mustUnderstand") in _TRUE:
                raise Fault(Code.FeatureNotSupported, "a header other than Messaging and Security is a must")
        self.security = optional(header, "wsse:Security")


def parse(data: bytes) -> Element:
    try:
        root = etree.fromstring(data, _PARSER)
    except etree.XMLSyntaxError as error:
        raise Fault(Code.InvalidHeader, f"the envelope is not well-formed XML: {error.msg}") from None
    if root.getroottree().docinfo.doctype:
        raise Fault(Code.InvalidHeader, "the envelope has a DTD, which SOAP forbids")
    return root


@cache
def _query(path: str) -> Any:
    return etree.XPath(path, namespaces=PREFIXES, smart_strings=False)


def every(parent: Element, path: str) -> list[Element]:
    found: list[Element] = _query(path)(parent)
    return found


def optional(parent: Element, path: str, code: Code = Code.InvalidHeader) -> Element | None:
    if len(found := every(parent, path)) > 1:
        raise Fault(code, f"{path} occurs more than once")
    return found[0] if found else None


def one(parent: Element, path: str, code: Code = Code.InvalidHeader) -> Element:
    if (found := optional(parent, path, code)) is None:
        raise Fault(code, f"{path} is missing")
    return found


def text(parent: Element, path: str) -> str:
    element = one(parent, path)
    if len(element) or not (value := (element.text or "").strip()):
        raise Fault(Code.InvalidHeader, f"{path} must hold text, and nothing else")
    return value


def instant(parent: Element, path: str) -> datetime:
    """In ebMS a time without an offset is UTC."""
    try:
        value = datetime.fromisoformat(text(parent, path))
        return value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)
    except ValueError, OverflowError:
        raise Fault(Code.InvalidHeader, f"{path} is no time") from None


def stamp(at: datetime) -> str:
    return at.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def binary(element: Element, code: Code) -> bytes:
    try:
        return a2b_base64("".join((element.text or "").split()), strict_mode=True)
    except ValueError:
        raise Fault(code, f"{etree.QName(element).localname} is not base64") from None


def require_algorithm(parent: Element, path: str, algorithm: str) -> Element:
    if (element := one(parent, path, Code.PolicyNoncompliance)).get("Algorithm") != algorithm:
        raise Fault(Code.PolicyNoncompliance, f"{path} must be {algorithm}")
    return element


def canonical(element: Element, inclusive: Sequence[str] = ()) -> bytes:
    if "#default" in inclusive:
        # lxml drops a prefix that this thread's parser has never seen as a name.
        parse(b'<a xmlns:a="#default"/>')
    try:
        return etree.tostring(
            element, method="c14n", exclusive=True, with_comments=False, inclusive_ns_prefixes=inclusive
        )
    except etree.C14NError, ValueError:
        raise Fault(Code.InvalidHeader, "the envelope has no canonical form") from None
