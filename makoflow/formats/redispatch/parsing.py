"""Bytes to a tree. No parser ever sees a DTD, so there is no entity to expand and nothing to fetch."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from contextlib import suppress
from typing import Any

from lxml import etree

from makoflow.errors import Refusal
from makoflow.formats.redispatch.documents import SYNTAX, Heading, invalid
from makoflow.formats.redispatch.forms import BY_ROOT, BY_TYPE, VALUES

MAX_DOCUMENT_BYTES = 8 * 2**20
MAX_ELEMENTS = 100_000
HEADING_BYTES = 16 * 1024

Node = etree._Element

_XML = re.compile(rb"(?:\xef\xbb\xbf)?\s{0,999}<|\xff\xfe(?:\s\0){0,999}<|\xfe\xff(?:\0\s){0,999}\0<")
_ENCODING = re.compile(rb"""\s*<\?xml[^>]{0,100}?encoding\s*=\s*["']([\w-]{1,20})""")
# A file that says UTF-16 in single bytes was saved as UTF-8 after it was written.
_ENCODINGS = {"utf-16": "utf-8"} | {
    name: name for name in ("utf-8", "us-ascii", "iso-8859-1", "iso-8859-15", "windows-1252")
}
_PROLOG = re.compile(r"(?:\s++|<\?.*?\?>|<!--.*?-->)*+", re.S)
_TAG = re.compile("<[A-Za-z_]")


def is_xml(data: bytes) -> bool:
    return _XML.match(data) is not None


def parser(*, recover: bool = False) -> etree.XMLParser:
    """A new one each time, since one cannot serve two threads at once."""
    return etree.XMLParser(
        resolve_entities=False,
        load_dtd=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
        recover=recover,
    )


def name_of(node: Node) -> str:
    return str(node.tag).rpartition("}")[2]


def _encoding(data: bytes) -> str | None:
    if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        return "utf-16"
    if data.startswith(BOM_UTF8) or not (declared := _ENCODING.match(data)):
        return "utf-8-sig"
    return _ENCODINGS.get(declared[1].decode().lower())


def _past_prolog(text: str) -> str:
    """Line numbers stay as they were."""
    end = prolog.end() if (prolog := _PROLOG.match(text)) else 0
    return "\n" * text.count("\n", 0, end) + text[end:]


def parse(data: bytes) -> Node:
    if len(data) > MAX_DOCUMENT_BYTES:
        raise invalid(SYNTAX, f"the file exceeds {MAX_DOCUMENT_BYTES} bytes")
    if (encoding := _encoding(data)) is None:
        raise invalid(SYNTAX, "the declared encoding is not supported; use UTF-8")
    try:
        text = _past_prolog(data.decode(encoding))
    except UnicodeDecodeError as error:
        name = encoding.removesuffix("-sig").upper()
        raise invalid(SYNTAX, f"byte {error.start + 1} is not {name}; save the file as that") from None
    if not _TAG.match(start := text.lstrip("\n")):
        cause = "a DTD is not allowed" if start.startswith("<!DOCTYPE") else "there is no root element"
        raise invalid(SYNTAX, cause)
    if text.count("<") - text.count("</") > MAX_ELEMENTS:
        raise invalid(SYNTAX, f"the file has more than {MAX_ELEMENTS} elements")
    try:
        return etree.fromstring(text.encode(), parser())
    except etree.XMLSyntaxError as error:
        raise invalid(SYNTAX, f"the XML is not well-formed: {error.msg}") from None


def read_heading(data: bytes) -> Heading:
    """From the first 16 KiB, whatever is wrong with the rest. Refuses a file that names no parties."""
    text = _past_prolog(data[:HEADING_BYTES].decode(_encoding(data) or "latin-1", "replace"))
    root = None
    if start := _TAG.search(text):
        with suppress(etree.XMLSyntaxError):
            root = etree.fromstring(text[start.start() :].encode(), parser(recover=True))
    if root is not None:
        values: dict[str, str] = {}
        # Not only its children: an element that is left open holds all that follow it.
        for node in root.iterdescendants(etree.Element):
            values.setdefault(name_of(node), node.get("v", node.get("Code", node.text or "")).strip())
        name = name_of(root)
        for form in [BY_ROOT[name]] if name in BY_ROOT else BY_ROOT.values():
            fields: dict[str, Any] = {}
            for field in form.names.keys() & Heading.__struct_fields__:
                with suppress(KeyError, ValueError):
                    value = values[form.names[field]]
                    fields[field] = VALUES[field][0](value) if field in VALUES else value
            if fields.get("type") not in BY_TYPE:
                fields["type"] = None
            if "sender" in fields and "receiver" in fields:
                return Heading(root=name[:50], **fields)
    raise Refusal(
        "interchange_unreadable",
        f"the XML must name its sender and receiver by their MP-IDs within its first {HEADING_BYTES} bytes",
    )
