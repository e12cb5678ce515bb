"""The slow path: which line a segment is that no pattern accepts, and what is wrong with it."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from makoflow.formats.findings import SURPLUS, Finding
from makoflow.formats.rules.model import Element, Segment
from makoflow.formats.syntax import elements, notation
from makoflow.formats.validation.patterns import DATE_FORMATS, allowed, parse_format
from makoflow.formats.validation.tree import Node, Rule, Tree

Parts = list[list[str]]


def values_of(rule: Rule, parts: Parts) -> list[str]:
    return ["", *(_value(parts, element) for element in rule.line.elements)]


def _value(parts: Parts, element: Element) -> str:
    components = parts[element.position] if element.position < len(parts) else []
    index = max(element.component - 1, 0)
    return components[index] if index < len(components) else ""


def identify(candidates: Sequence[Rule], parts: Parts) -> Rule | None:
    """The line whose qualifier the segment has. Among several, the one that it contradicts least."""
    fitting = [rule for rule in candidates if rule.line.tag == parts[0][0] and _qualifies(rule.line, parts)]
    return min(fitting, key=lambda rule: _distance(rule, parts), default=None)


def _qualifier(line: Segment) -> Element | None:
    return next((each for each in line.elements if each.codes and each.required), None)


def _qualifies(line: Segment, parts: Parts) -> bool:
    element = _qualifier(line)
    return element is None or _value(parts, element) in element.codes


def _distance(rule: Rule, parts: Parts) -> tuple[int, int, bool]:
    wrong = 0
    for element in rule.line.elements:
        if value := _value(parts, element):
            wrong += element.unused or bool(element.codes and value not in element.codes)
        else:
            wrong += element.required
    return wrong, -rule.depth, not rule.usage


def misplaced(candidates: Sequence[Rule], segment: str, index: int) -> Finding:
    """For a segment that is no line that could come here."""
    parts = elements(segment)
    tag, about = parts[0][0], Finding("15", "", segment[:3], quote=notation(segment), segment=index)
    everywhere = [line for rule in candidates[:1] for line in rule.guide.root.walk() if line.tag == tag]
    known = any(_qualifies(line, parts) for line in everywhere if _qualifier(line))
    nearby = [rule for rule in candidates if rule.line.tag == tag]
    if known or not nearby:
        return replace(
            about, text=f"{tag} cannot stand here; it is out of order, or its group was not opened"
        )
    rule = min(nearby, key=lambda rule: _distance(rule, parts))
    element = _qualifier(rule.line) or rule.line.elements[0]
    value = _value(parts, element)
    return replace(
        about,
        code="12" if value else "13",
        text=f"DE{element.id} of {tag} "
        + ("has a code that the MIG does not know" if value else "is missing"),
        value=value or None,
        name=rule.line.name,
        element=element.position,
        component=element.component or None,
    )


def explain(tree: Tree, node: Node, parts: Parts) -> None:
    """Reports what the MIG forbids, and what the Anwendungsfall forbids whatever else the message says."""
    rule = node.rule
    if too_many := next(_too_many(rule, parts), None):
        finding = tree.finding("16", "has more elements or components than the MIG", node)
        tree.report(replace(finding, element=too_many[0], component=too_many[1]))
    for index, element in enumerate(rule.line.elements):
        value = node.values[index + 1]
        if value and not element.unused and (fault := _syntax_fault(node, element, value)):
            tree.report(tree.finding(*fault, node, index, f"MIG: {element.format}"))
            node.values[index + 1] = None
        elif not rule.usage:
            continue
        elif not value:
            if index in rule.checks.required:
                tree.report(
                    tree.finding("13" if rule.line.needs(index) else "Z29", "is missing", node, index), node
                )
            node.values[index + 1] = None
        elif not allowed(rule, index):
            tree.warn(tree.finding(SURPLUS, "is not used in this Anwendungsfall", node, index))
        elif (codes := rule.codes(index)) and value not in codes:
            cause = f"must be one of {', '.join(dict.fromkeys(codes))}"
            tree.report(tree.finding("Z39", cause, node, index), node)
        else:
            for term in rule.checks.shapes.get(index, ()):
                if not re.fullmatch(term.pattern, value):
                    tree.report(tree.finding(term.code, term.cause, node, index, term.quoted), node)
                    break


def _too_many(rule: Rule, parts: Parts) -> Iterator[tuple[int | None, int | None]]:
    # The MIG shortens a composite that it does not use to its first component.
    widths = {
        each.position: 99 if each.composite_status == "N" else each.component or 1
        for each in rule.line.elements
    }
    for position, components in enumerate(parts[1:], 1):
        if position not in widths and any(components):
            yield None, None
        elif position in widths and any(components[widths[position] :]):
            yield position, None


def _syntax_fault(node: Node, element: Element, value: str) -> tuple[str, str] | None:
    if element.codes:
        return None if value in element.codes else ("12", "has a code that the MIG does not know")
    kind, shortest, longest = parse_format(element.format)
    length = len(value)
    if kind == "n":
        if not (number := re.fullmatch("-?([0-9]*)(?:([.,])([0-9]+))?", value)) or value == "-":
            return "37", "is not a number"
        whole, mark, fraction = number.groups("")
        if mark not in ("", node.rule.decimal_mark):
            return (
                "19",
                f"has the decimal mark '{mark}', but UNA (or the default) says '{node.rule.decimal_mark}'",
            )
        if not whole:
            return "38", "needs a digit before the decimal mark"
        length = len(whole + fraction)
    elif kind == "a" and re.search("[0-9]", value):
        return "37", "must not hold digits"
    if length > longest:
        return "39", f"is longer than {longest} characters"
    if length < shortest:
        return "40", f"is shorter than {shortest} characters"
    if element.id == "2380":
        code = next(iter(node.values[node.rule.line.elements.index(element) + 2 :]), "")
        if code in DATE_FORMATS and not re.fullmatch(DATE_FORMATS[code][0], value):
            return "12", f"is no date or time in format {code} ({DATE_FORMATS[code][1]})"
    return None
