"""Format conditions, [900] to [999], and the times of day UB1 to UB3."""

import re
from collections.abc import Callable
from datetime import datetime, time
from functools import lru_cache, partial

from makoflow.formats import identifiers
from makoflow.formats.conditions.meaning import Binder, Bound, Constraint, Meaning, Site, on_value, per_scope
from makoflow.formats.conditions.values import COMPARISONS, compared, digit_groups
from makoflow.formats.syntax import VALUE
from makoflow.formats.validation.tree import Node, Tree
from makoflow.fristen.calendar import BERLIN
from makoflow.fristen.gas import GAS_DAY_START

_UNSIGNED = "[0-9]+(?:[.,][0-9]+)?"
_POSITIVE = f"(?=[0.,]*[1-9]){_UNSIGNED}"
_MELO = "[A-Z]{2}[A-Z0-9]{31}"


def _shape(pattern: str, cause: str) -> Constraint:
    return Constraint(on_value(re.compile(pattern).fullmatch), "Z35", cause, pattern)


def _checked(holds: Callable[[str], object], cause: str) -> Constraint:
    return Constraint(on_value(holds), "Z35", cause)


def _decimals(most: str) -> Constraint:
    return _shape(f"-?[0-9]+(?:[.,][0-9]{{1,{most}}})?", f"must be a number with at most {most} decimals")


def _resource(letter: str, name: str) -> Constraint:
    cause = f"is not {name} with its check digit"
    return _checked(lambda value: value[0] == letter and identifiers.is_resource(value), cause)


def _running_number(site: Site) -> Bound:
    """The AHB leaves open if the count starts anew in each group and for each kind of position."""
    rule, slot, tag = site.rule, (site.index or 0) + 1, site.rule.line.tag
    if site.index is None or not rule.parent:
        return None

    def places(scope: Node) -> dict[int, int]:
        paths = [scope.rule.path_to(each) for each in scope.rule.walk() if each.line.tag == tag]
        indexes = sorted(node.index for path in paths for node in scope.below(path))
        return {index: place for place, index in enumerate(indexes, 1)}

    in_group, in_message = per_scope(1, places), per_scope(rule.depth, places)

    def holds(tree: Tree, node: Node) -> bool | None:
        if not (value := node.values[slot]).isdecimal():
            return False
        place, siblings = int(value), node.parent.kids[rule]
        if tree.ordinal > 1:
            return place == tree.ordinal if rule.depth == 1 else None
        if 0 < place <= len(siblings) and siblings[place - 1] is node:
            return True
        return place in (in_group(tree, node)[node.index], in_message(tree, node)[node.index])

    return holds


def _range(sign: str, bound: str) -> Constraint:
    return _checked(compared(sign or "=", bound).holds, f"must be {sign} {bound}".replace("  ", " "))


def _clock(sign: str, bound: str) -> Constraint:
    def holds(value: str) -> bool:
        return COMPARISONS[sign](value[8:12] if len(value) > 12 else value, bound)

    return _checked(holds, f"must have a time of day {sign} {bound}")


_VALUE = "Möglicher?Wert?e?:"
# Matched against the sentence without its spaces.
_FORMATS: tuple[tuple[str, Callable[..., Constraint]], ...] = (
    (r"ZZZ=\+00", lambda: _shape(r"[0-9]+\+00", "must be in UTC (+00)")),
    (r"(?:max\.|Wertkannmitmaximal)([0-9]+)Nachkommastellen", _decimals),
    ("keineNachkommastelle", lambda: _shape("-?[0-9]+", "must be a whole number")),
    (
        r"max\.([0-9]+)Vorkomma",
        lambda n: _shape(f"-?[0-9]{{1,{n}}}(?:[.,][0-9]+)?", f"exceeds {n} whole digits"),
    ),
    (r"max\.([0-9]+)Stellen", lambda n: _shape(f"{VALUE}{{1,{n}}}", f"is longer than {n} characters")),
    ("genau([0-9]+)Stellen", lambda n: _shape(f"{VALUE}{{{n}}}", f"must have {n} characters")),
    (f"{_VALUE}<0oder≥0", lambda: _shape(f"-?{_UNSIGNED}", "must be a number")),
    (f"{_VALUE}≥0(?![0-9])|Wertdarfnurpositivoder0", lambda: _shape(f"{_UNSIGNED}|-[0.,]+", "must be ≥ 0")),
    (f"{_VALUE}>0(?![0-9])", lambda: _shape(_POSITIVE, "must be > 0")),
    (f"{_VALUE}1bisn,.*fortlaufend", lambda: Constraint(_running_number, "Z35", "must count up from 1")),
    (f"{_VALUE}1bisn", lambda: _shape("0*[1-9][0-9]*", "must be a whole number from 1")),
    (f"{_VALUE}0bisn", lambda: _shape("[0-9]+", "must be a whole number from 0")),
    (f"{_VALUE}1bis9(9+)", lambda n: _shape(f"0*[1-9][0-9]{{0,{len(n)}}}", f"must be from 1 to 9{n}")),
    (f"{_VALUE}(<=|>=|[<>≤≥≠]?)(-?[0-9]+)$", _range),
    ("MMDDHHMM=([0-9]{8})", lambda end: _shape(f"[0-9]{{4}}{end}{VALUE}*", f"must have {end} as MMDDHHMM")),
    ("HHMM([<>≤≥=])([0-9]{4})", _clock),
    ("(n[0-9]+(?:-n[0-9]+)+)", lambda form: _shape(digit_groups(form), f"must have the form {form}")),
    ("Artikelnummer", lambda: _shape("[0-9]{13}", "is no Artikelnummer of 13 digits")),
    (
        "Marktlokations-IDoderZählpunkt",
        lambda: _checked(
            lambda v: identifiers.is_malo(v) or identifiers.is_melo(v), "is no MaLo-ID or MeLo-ID"
        ),
    ),
    ("Marktlokations-ID", lambda: _checked(identifiers.is_malo, "is not a MaLo-ID with its check digit")),
    ("Zählpunktbezeichnung", lambda: _shape(_MELO, "is not a Zählpunktbezeichnung of 33 characters")),
    ("Netzlokations-ID", partial(_resource, "E", "a NeLo-ID")),
    ("SR-ID", partial(_resource, "C", "an SR-ID")),
    ("TR-ID", partial(_resource, "D", "a TR-ID")),
    (
        "GerätenummernachDIN",
        lambda: _shape("[0-9A-F][A-Z]{3}[0-9A-F]{2}[0-9]{8}", "is not as in DIN 43863-5"),
    ),
    (
        r"Die.*Zeichen@und\.",
        lambda: _shape(f"(?={VALUE}*@)(?={VALUE}*[.]){VALUE}+", "must hold @ and a point"),
    ),
    (r"Die.*Zeichen\+beginnen", lambda: _shape(r"\+[0-9]+", "must be + and then digits")),
    (
        "Zeichen.*nurGroßbuchstaben",
        lambda: _shape(f"(?:(?![a-zà-öø-ÿ]){VALUE})+", "must not hold small letters"),
    ),
)


def read(given: str) -> Meaning | None:
    if not given.startswith("Format:"):
        return None
    text = "".join(given.split()).replace("Format:", "")
    for pattern, constraint in _FORMATS:
        if match := re.match(pattern, text):
            return Meaning(constraints=(constraint(*match.groups()),))
    return None


@lru_cache(maxsize=4096)
def _time_in_berlin(value: str) -> time | None:
    try:
        return datetime.fromisoformat(f"{value[:8]}T{value[8:]}").astimezone(BERLIN).time()
    except ValueError, OverflowError:
        return None


def _begins_a_day(strom: tuple[time, ...], gas: tuple[time, ...], either: tuple[time, ...]) -> Binder:
    """The receiver's Sparte decides."""
    by_prefix = {"99": strom, "98": gas}

    def bind(site: Site) -> Bound:
        slot = (site.index or 0) + 1

        def holds(tree: Tree, node: Node) -> bool | None:
            if len(value := node.values[slot]) < 15:
                return None
            return value[-3:] == "+00" and _time_in_berlin(value) in by_prefix.get(
                tree.header.receiver[:2], either
            )

        return None if site.index is None else holds

    return bind


_STROM, _GAS = (time.min,), (GAS_DAY_START,)
MIDNIGHTS = {
    key: Meaning(
        constraints=(Constraint(_begins_a_day(*times), "Z35", f"must be {name} Berlin time, in UTC"),)
    )
    for key, times, name in (
        ("UB1", [_STROM] * 3, "00:00"),
        ("UB2", [_GAS] * 3, "06:00"),
        ("UB3", [_STROM, _GAS, _STROM + _GAS], "00:00 (Strom) or 06:00 (Gas)"),
    )
}
