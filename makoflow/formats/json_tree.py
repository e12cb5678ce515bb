"""A Vorgang as JSON with the MIG's names, and back.

Names differ between rule sources and versions, so the way back reads only each tag and the end of each
key, and needs no rules.
"""

import re
from collections.abc import Iterator, Mapping
from datetime import date
from functools import cache, lru_cache
from typing import Any

from makoflow.errors import Refusal
from makoflow.formats.decoding import MAX_SEGMENT_CHARACTERS
from makoflow.formats.placement import Placed, place
from makoflow.formats.reader import Message, Vorgang
from makoflow.formats.rules.directory import Place, identifiers
from makoflow.formats.syntax import COMPONENT, ELEMENT, NOT_UNOC, SEGMENT, Header

_DEEPEST = 16
_ASCII = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ß": "ss"})
_KEY = re.compile(r"(?:.*_)?(?:([0-9]{4}(?:_[0-9]{1,2})?)|([1-9][0-9]{0,3})\.([1-9][0-9]{0,3}))")


class InvalidTree(Refusal):
    """`path` leads to what is wrong, such as `$.segments[5].tag`."""

    def __init__(self, path: str, cause: str) -> None:
        super().__init__("tree_invalid", f"{path} {cause}")
        self.path = path


def to_tree(header: Header, message: Message, vorgang: Vorgang, on: date | None = None) -> dict[str, Any]:
    """The message's head and that Vorgang, valid or not. `on` chooses the names, as it does the rules."""
    name, segments = place(header, message, vorgang, on)
    groups: list[list[dict[str, Any]]] = [[]]
    for each in segments:
        del groups[each.depth + 1 :]
        if each.line and each.line.group:
            groups.append([])
            groups[-2].append(
                {"group": each.line.group, "name": each.line.group_name, "segments": groups[-1]}
            )
        groups[-1].append(_segment(each))
    return {"name": name, "segments": groups[0]}


def _segment(segment: Placed) -> dict[str, Any]:
    known, values = identifiers(segment.tag), {}
    for at, element, value in segment.values():
        name = _slug(element.name) if element else ""
        values[f"{name or 'element'}_{known.get(at) or f'{at[0]}.{at[1]}'}"] = value
    return {"tag": segment.tag, "name": segment.line.name if segment.line else "", "values": values}


@cache
def _slug(name: str) -> str:
    return "_".join(re.findall("[a-z0-9]+", name.lower().translate(_ASCII)))


def from_tree(tree: object) -> str:
    """Plain text for `write_interchange`. Raises `InvalidTree`. Whether the AHB agrees is not checked."""
    texts: list[str] = []
    for path, node in _segments(tree, "$", 0):
        _check_keys(node, path, "a segment", ("tag", "name", "values"))
        if not isinstance(tag := node.get("tag"), str) or not re.fullmatch("[A-Z]{3}", tag):
            raise InvalidTree(f"{path}.tag", "must be three capital letters")
        if tag in ("UNT", "UNZ") or (tag == "UNH" and texts):
            raise InvalidTree(f"{path}.tag", f"cannot be {tag}: a tree is one message, without its trailer")
        texts.append(_text(tag, node.get("values", {}), f"{path}.values"))
    return "".join(texts)


def _segments(group: object, path: str, depth: int) -> Iterator[tuple[str, Mapping[Any, Any]]]:
    if not isinstance(group, Mapping) or "segments" not in group:
        raise InvalidTree(path, 'must be an object with "segments"' + ' or with a "tag"' * bool(depth))
    _check_keys(group, path, "a group", ("group", "name", "segments"))
    if not isinstance(members := group["segments"], list | tuple) or not members:
        raise InvalidTree(f"{path}.segments", "must be a list that is not empty")
    if depth > _DEEPEST:
        raise InvalidTree(path, f"is nested in more than {_DEEPEST} groups")
    for index, member in enumerate(members):
        if isinstance(member, Mapping) and "tag" in member:
            yield f"{path}.segments[{index}]", member
        else:
            yield from _segments(member, f"{path}.segments[{index}]", depth + 1)


def _check_keys(node: Mapping[Any, Any], path: str, kind: str, known: tuple[str, ...]) -> None:
    for key in node:
        if key not in known:
            raise InvalidTree(_below(path, key), f"is unknown; {kind} has {', '.join(known)}")


def _below(path: str, key: object) -> str:
    return f"{path}.{ascii(str(key)[:100])[1:-1]}"


def _text(tag: str, values: object, path: str) -> str:
    if not isinstance(values, Mapping):
        raise InvalidTree(path, "must be an object")
    given: dict[Place, str] = {}
    for key, value in values.items():
        if not (at := _place(tag, key) if isinstance(key, str) and len(key) < 500 else None):
            known = ", ".join(identifiers(tag).values())
            numbers = known and f"a data element of {tag} ({known}) or "
            raise InvalidTree(_below(path, key), f"must end in {numbers}a position, as in element_2.1")
        if at in given:
            raise InvalidTree(_below(path, key), "names the same data element as an earlier key")
        if not isinstance(value, str | None):
            # A JSON number has lost its leading and trailing zeros, and perhaps its last digits.
            raise InvalidTree(_below(path, key), "must be a string, even if it is a number")
        if bad := NOT_UNOC.search(value or ""):
            cause = f"has the character U+{ord(bad[0]):04X}, which ISO 8859-1 (UNOC) lacks"
            raise InvalidTree(_below(path, key), cause)
        given[at] = value or ""
    text, last = tag, (0, 1)
    for at, value in sorted(each for each in given.items() if each[1]):
        skipped = at[1] - (last[1] if at[0] == last[0] else 1)
        text, last = text + ELEMENT * (at[0] - last[0]) + COMPONENT * skipped + value, at
        if len(text) > MAX_SEGMENT_CHARACTERS:
            raise InvalidTree(path, f"make a segment of more than {MAX_SEGMENT_CHARACTERS} characters")
    return SEGMENT + text


@lru_cache(maxsize=4096)
def _place(tag: str, key: str) -> Place | None:
    if not (match := _KEY.fullmatch(key)):
        return None
    if match[2]:
        return int(match[2]), int(match[3])
    wanted = match[1].removesuffix("_1")
    return next((at for at, identifier in identifiers(tag).items() if identifier == wanted), None)
