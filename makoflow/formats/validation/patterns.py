"""A line's rules as one regular expression. It accepts no more than `explain` does, and most of that."""

import re
from collections.abc import Callable
from functools import cache
from itertools import groupby

from makoflow.formats.rules.model import Element
from makoflow.formats.syntax import COMPONENT, ELEMENT, VALUE
from makoflow.formats.validation.tree import Rule

_MONTH_DAY = "(?:(?:0[1-9]|1[0-2])(?:0[1-9]|1[0-9]|2[0-8])|(?:0[13-9]|1[0-2])(?:29|30)|(?:0[13578]|1[02])31)"
_LEAP_YEAR = "(?:[1-9][0-9](?:0[48]|[2468][048]|[13579][26])|(?:[2468][048]|[13579][26])00)"
_DAY = f"(?:[1-9][0-9]{{3}}{_MONTH_DAY}|{_LEAP_YEAR}0229)"
_MINUTE = "(?:[01][0-9]|2[0-3])[0-5][0-9]"
_ZONE = "[+-][01][0-9]"
DATE_FORMATS = {
    "102": (_DAY, "CCYYMMDD"),
    "106": (f"(?:{_MONTH_DAY}|0229)", "MMDD"),
    "203": (_DAY + _MINUTE, "CCYYMMDDHHMM"),
    "303": (_DAY + _MINUTE + _ZONE, "CCYYMMDDHHMMZZZ"),
    "304": (f"{_DAY}{_MINUTE}[0-5][0-9]{_ZONE}", "CCYYMMDDHHMMSSZZZ"),
    "401": ("[0-9]{4}", "HHMM"),
    "501": ("[0-9]{8}", "HHMMHHMM"),
    "602": ("[0-9]{4}", "CCYY"),
    "610": ("[0-9]{4}(?:0[1-9]|1[0-2])", "CCYYMM"),
    "719": ((_DAY + _MINUTE) * 2, "CCYYMMDDHHMMCCYYMMDDHHMM"),
    **dict.fromkeys(["802", "803", "804"], ("[0-9]{1,35}", "a whole number")),
}


@cache
def parse_format(format: str) -> tuple[str, int, int]:
    """`an..35` as ("an", 1, 35), `n6` as ("n", 6, 6)."""
    kind, up_to, length = re.findall(r"(an|a|n)(\.\.)?([0-9]+)", format)[0]
    return kind, 1 if up_to else int(length), int(length)


def allowed(rule: Rule, index: int) -> bool:
    """Whether the Anwendungsfall wants that element. It lists a text's five parts only once."""
    listed, elements = rule.usage.elements if rule.usage else {}, rule.line.elements
    element = elements[index]
    if index in listed:
        return True
    continues = any(
        (elements[each].id, elements[each].position) == (element.id, element.position) for each in listed
    )
    return not element.unused and (element.required or (continues and not element.codes))


def matcher(rule: Rule) -> Callable[[str], re.Match[str] | None]:
    """Group n of the match is element n."""
    outer = []
    for _, members in groupby(enumerate(rule.line.elements), lambda each: each[1].position):
        inner = []
        for index, _ in members:
            value, required = "", index in rule.checks.required
            if allowed(rule, index):
                value = "|".join(map(re.escape, rule.codes(index))) or free_value(rule, index)
            inner.append((f"({value}{'|' if value and not required else ''})", required))
        outer.append((inner[0][0] + _joined(COMPONENT, inner[1:]), any(must for _, must in inner)))
    return _compiled(rule.line.tag + _joined(ELEMENT, outer))


@cache
def _compiled(pattern: str) -> Callable[[str], re.Match[str] | None]:
    return re.compile(pattern).fullmatch


def _joined(separator: str, parts: list[tuple[str, bool]]) -> str:
    """Whatever follows the last required part may be cut off. An empty alternative is faster than `?`."""
    pattern, needed = "", False
    for part, required in reversed(parts):
        needed |= required
        pattern = separator + part + pattern if needed else f"(?:{separator}{part}{pattern}|)"
    return pattern


def free_value(rule: Rule, index: int) -> str:
    shapes = (f"(?=(?:{term.pattern})(?!{VALUE}))" for term in rule.checks.shapes.get(index, ()))
    return "".join(shapes) + _formatted(rule, rule.line.elements[index])


def _formatted(rule: Rule, element: Element) -> str:
    kind, shortest, longest = parse_format(element.format)
    if element.id == "2380" and (formats := rule.slot("2379")) and (codes := rule.codes(formats - 1)):
        dates = (f"{DATE_FORMATS.get(code, [VALUE + '{1,35}'])[0]}(?={COMPONENT}{code})" for code in codes)
        return f"(?:{'|'.join(dates)})"
    if kind != "n":
        return f"{VALUE if kind == 'an' else '[A-Za-z]'}{{{shortest},{longest}}}+"
    whole = f"[0-9]{{{shortest},{longest}}}"
    if shortest == longest or longest < 2:
        return whole
    fraction = f"[0-9]{{1,{longest - longest // 2}}}[{rule.decimal_mark}][0-9]{{1,{longest // 2}}}"
    return f"-?(?:{fraction}|{whole})"
