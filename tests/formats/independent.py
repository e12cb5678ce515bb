"""Aligns our rules with the independent reading of the AHB, and lists where the two differ."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, reduce
from operator import or_
from pathlib import Path
from typing import Any, NamedTuple

from makoflow.formats.rules.model import Guide, Segment, UseCase

Operands = dict[str, str]
"""By code, or by "" for the value as such."""


class Line(NamedTuple):
    tag: str
    group: str
    status: str
    """For a line that opens a group, the group's."""
    elements: dict[str, list[Operands]]
    """By data element, then by its occurrence in the segment."""

    @property
    def facts(self) -> frozenset[tuple[str, str]]:
        return frozenset((id, code) for id, each in self.elements.items() for one in each for code in one)


class Difference(NamedTuple):
    aspect: str
    version: str
    format: str
    pid: str
    place: str
    ours: str
    theirs: str


@cache
def plain(expression: str) -> str:
    """In one spelling: narrow columns have short marks, and BDEW types some x and V."""
    for spelling, short in (("Muss", "M"), ("Soll", "S"), ("Kann", "K"), ("x", "X"), ("V", "∨")):
        expression = expression.replace(spelling, short)
    return "".join(expression.split())


def our_lines(guide: Guide, case: UseCase) -> Iterator[Line]:
    def below(segment: Segment, group: str) -> Iterator[Line]:
        if usage := case.lines.get(segment.number):
            elements = defaultdict(list)
            for index, given in sorted(usage.elements.items()):
                operands: Operands = defaultdict(str)
                for code, text in given:
                    operands[code] += plain(text)
                elements[segment.elements[index].id].append(dict(operands))
            yield Line(segment.tag, group, plain("".join(usage.status)), dict(elements))
        for child in segment.children:
            yield from below(child, child.group or group)

    for top in filter(None, [guide.envelope, guide.root]):
        yield from below(top, "")


def their_lines(instances: list[dict[str, Any]]) -> Iterator[Line]:
    for each in instances:
        elements = defaultdict(list)
        for element in each["des"]:
            operands = {code: plain(text) for code, _, text in element["codes"]}
            elements[element["de"]].append(operands or {"": plain(element["expr"])})
        if each["seg"] not in ("UNT", "UNZ"):
            status = plain(each.get("sgExpr") or each["expr"] or "")
            yield Line(each["seg"], each["sg"] or "", status, dict(elements))


def aligned(ours: list[Line], theirs: list[Line]) -> Iterator[tuple[Line | None, Line | None]]:
    """The pairing in order that shares the most elements and codes."""
    if [each.tag for each in ours] == [each.tag for each in theirs]:
        yield from zip(ours, theirs, strict=True)
        return
    mine, other = [each.facts for each in ours], [each.facts for each in theirs]
    best = [[0.0] * (len(theirs) + 1) for _ in range(len(ours) + 1)]
    for i in reversed(range(len(ours))):
        for j in reversed(range(len(theirs))):
            best[i][j] = max(best[i + 1][j], best[i][j + 1])
            if ours[i].tag == theirs[j].tag:
                likeness = (len(mine[i] & other[j]) + 0.1) / (len(mine[i] | other[j]) + 0.1)
                likeness += (ours[i].status == theirs[j].status) / 10
                best[i][j] = max(best[i][j], best[i + 1][j + 1] + likeness)
    i = j = 0
    while i < len(ours) or j < len(theirs):
        if j < len(theirs) and best[i][j] == best[i][j + 1]:
            yield None, theirs[j]
            j += 1
        elif i < len(ours) and best[i][j] == best[i + 1][j]:
            yield ours[i], None
            i += 1
        else:
            yield ours[i], theirs[j]
            i, j = i + 1, j + 1


def _shown(line: Line) -> str:
    codes = [code for each in line.elements.values() for one in each for code in one if code]
    return f"{line.tag}+{next(iter(codes), '')}"


def only(one: Operands, other: Operands) -> str:
    return "/".join(sorted(code or "value" for code in one.keys() - other.keys()))


def compare(ours: Line | None, theirs: Line | None) -> Iterator[tuple[str, str, str, str]]:
    """Aspect, place, our reading and theirs."""
    if not ours or not theirs:
        for line in filter(None, [ours, theirs]):
            yield "line", _shown(line), ours.status if ours else "-", theirs.status if theirs else "-"
        return
    if ours.group != theirs.group:
        yield "group", _shown(ours), ours.group, theirs.group
    if ours.status != theirs.status:
        yield "status", _shown(ours), ours.status, theirs.status
    for id in sorted({*ours.elements, *theirs.elements}):
        mine, other = ours.elements.get(id, []), theirs.elements.get(id, [])
        if mine == other:
            continue
        place = f"{_shown(ours)} DE{id}"
        if not mine or not other:
            yield "element", place, str(mine or "-"), str(other or "-")
        elif mine[: len(other)] == other or other == [reduce(or_, mine)]:
            yield "repeated element", place, str(mine), str(other)
        elif len(mine) != len(other):
            yield "occurrences", place, str(mine), str(other)
        else:
            for one, two in zip(mine, other, strict=True):
                if one.keys() != two.keys():
                    yield "codes", place, only(one, two), only(two, one)
                for code in sorted(one.keys() & two.keys()):
                    if one[code] != two[code]:
                        yield "operand", f"{place} {code}".strip(), one[code], two[code]


def read(path: Path) -> Any:
    return json.loads(path.read_bytes())


def their_cases(folder: Path) -> dict[str, list[dict[str, Any]]]:
    """Their segments by `case_key`. The acknowledgements' files have names instead."""
    keys = {"Anerkennung": "312", "Fehlermeldung": "313", "Empfang": "7", "bertra": "4", "Nachricht": "UCM"}
    return {
        next((key for word, key in keys.items() if word in path.stem), path.stem): read(path)["instanzen"]
        for path in folder.glob("*.json")
        if path.stem != "conditions"
    }


def their_wordings(folder: Path, cases: dict[str, list[dict[str, Any]]]) -> dict[str, set[str]]:
    """Each condition as their list has it, and as it stands beside the rows. Either can be garbled."""
    wordings = defaultdict(set)
    for key, condition in read(folder / "conditions.json").items():
        wordings[key].add(condition["text"])
    for cell in {each.get("bedingungen", "") for instances in cases.values() for each in instances}:
        for key, text in re.findall(r"(?ms)^\[([0-9]+)\](.*?)(?=^\[[0-9]+\]|\Z)", cell):
            wordings[key].add(text)
    return wordings


def letters(wording: str) -> str:
    """What line breaks and punctuation leave alone."""
    return re.sub(r"[^\w+=<>≥≤]", "", wording).lower()


def cited(guide: Guide) -> set[str]:
    """The conditions and packages that the expressions name, without hints."""
    usages = [usage for case in guide.cases.values() for usage in case.lines.values()]
    texts = {text for usage in usages for text in usage.status}
    texts |= {text for usage in usages for operands in usage.elements.values() for _, text in operands}
    keys = set(re.findall(r"\[([0-9]+P?)", " ".join([*texts, *guide.packages.values()])))
    return {key for key in keys if not re.fullmatch("[5-8][0-9]{2}", key)}
