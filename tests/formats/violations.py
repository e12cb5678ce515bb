"""Searches for a message that violates one condition, and for one that keeps it.

The search sees only the tags and codes in the condition's wording, not what our grammar makes of it.
"""

import re
from functools import cache
from random import Random

from msgspec.structs import replace

from makoflow.formats import Parties
from makoflow.formats.conditions.values import items
from makoflow.formats.conditions.wording import normalise
from makoflow.formats.rules.model import Usage
from makoflow.manual.draft import RECEIVERS, SENDERS, Draft
from tests.formats.generator import DAYS

_CITED = "[1000]"
_ROLES = ["LF", "NB", "MSB", "ÜNB", "BKV", "ESA", "MGV", "BIKO"]
_OBIS = ["1-1:1.9.1", "1-1:1.29.0", "1-1:1.6.0", "1-1:3.9.0", "1-1:1.8.1"]
_ODD_VALUES = [
    "1.123456789012",
    "1.1234567",
    "1234567890123456",
    "x",
    "200",
    "01MT",
    "01MM",
    "9991000003030-02",
    "9991000003030-03",
    "1-01-1-001",
]
_ODD_TIMES = [
    "202601312300+01",
    "202601311200+00",
    "203001312300+00",
    "202001312300+00",
    "2500",
    "01MT",
    "01MM",
]


def sites(guide, key):
    """Where the condition is cited: the Anwendungsfall, the line, the element's index and the code."""
    names = [key, *(name for name, text in guide.packages.items() if f"[{key}]" in text)]
    cites = re.compile("|".join(rf"\[{name}" + (r"\]" if name == key else "") for name in names)).search
    found = {}
    for name, case in guide.cases.items():
        for number, usage in case.lines.items():
            if any(map(cites, usage.status)):
                found.setdefault((number, None), []).append((name, number, None, None))
            for index, operands in usage.elements.items():
                for code, text in operands:
                    if cites(text):
                        found.setdefault((number, index), []).append((name, number, index, code))
    words = set(_words(normalise(guide.conditions[key])))
    for each in found.values():
        each.sort(key=lambda site: -len(words & _codes(guide.cases[site[0]])))
    # One of each line first, in the Anwendungsfall that has the most of the condition's codes.
    return [each[at] for at in range(4) for each in found.values() if at < len(each)]


@cache
def _codes(case):
    return {code for usage in case.lines.values() for each in usage.elements.values() for code, _ in each}


def alone_at(guide, key, name, number, index, code):
    """The guide with that one condition, standing by itself at that site."""
    case = guide.cases[name]
    usage = case.lines[number]
    if index is None:
        usage = Usage([f"Muss {_CITED}"], usage.elements)
    else:
        operands = [(each, f"X {_CITED}" if each == code else "X") for each, _ in usage.elements[index]]
        usage = Usage(usage.status, {**usage.elements, index: list(dict(operands).items())})
    cases = {name: replace(case, lines={**case.lines, number: usage})}
    return replace(guide, cases=cases, conditions={_CITED[1:-1]: guide.conditions[key]}, packages={})


def search(guide, key, site, trials):
    """The messages that were found, under "violates" and "keeps"."""
    name, number, index, code = site
    random, wording = Random(key), normalise(guide.conditions[key])
    start = Draft(alone_at(guide, key, *site), name, DAYS["FV2610"])
    rules = list(start.root.rule.walk())
    if not (subject := next((rule for rule in rules if rule.line.number == number), None)):
        return {}
    tags = {*re.findall(r"\b[A-Z]{3}\b", wording), *(["SEQ", "RFF"] if "ID" in wording else [])}
    words = [word for word in _words(wording) if all(word != rule.line.tag for rule in rules)]
    named = [rule for rule in rules if rule.line.tag in tags and _may_be_meant(rule, words)]
    found = {}
    for trial in range(trials):
        if trial % 40 == 0:
            draft = start.copy()
        before = draft.copy()
        if trial:
            _change(draft, random.choice([subject, *named, *named]), words, subject, index, random)
        if index is None and trial % 8 == 7:
            found |= _without(draft, subject)
        line = draft.reach(subject)
        if code or (index is not None and not line.values.get(index)):
            draft.set(line, index, code or draft.choices(line, index)[0])
        problems = draft.problems()
        if any(each.rule and _CITED in each.rule for each in problems):
            found.setdefault("violates", draft.data())
        elif any(each.is_syntax and each.quote for each in problems):
            draft = before
        else:
            found.setdefault("keeps", draft.data())
        if len(found) == 2 or (trial > 40 and "violates" in found):
            break
    return found


def _without(draft, subject):
    twin = draft.copy()
    for line in twin.lines():
        line.kids = [kid for kid in line.kids if kid.rule is not subject]
    return {"violates": twin.data()} if any(_CITED in (each.rule or "") for each in twin.problems()) else {}


def _words(wording):
    words = []
    for run in re.findall(r"(?:[-\w.,/]|\?:|(?<=[0-9b]):(?=[0-9]+\.))+", wording.replace(", ", "/")):
        for word in items(run.strip("/.")):
            if re.fullmatch(r"[-A-Z0-9_.:be]+", word) and not re.fullmatch(r"SG\d*|DE\d+|.*ID", word):
                word = re.sub(r"\b[be]\b", "1", word).replace("-AGS-KG", "").replace("-AGS", "")
                words += [word, f"{word}-001"] if re.fullmatch(r"[0-9]-[-0-9]+", word) else [word]
    words += [
        re.sub(r"n([0-9]+)", lambda n: "1" * int(n[1]), each) for each in re.findall(r"n1[-n0-9]+", wording)
    ]
    return words + _OBIS * ("OBIS" in wording)


def _may_be_meant(rule, words):
    qualifiers = next((rule.codes(at) for at, each in enumerate(rule.line.elements) if each.codes), ())
    listed = {code for index in rule.usage.elements for code in rule.codes(index)}
    return not qualifiers or listed & set(words) or rule.line.tag not in ("SEQ", "CCI", "CAV", "DTM", "NAD")


def _change(draft, rule, words, subject, index, random):
    lines = [line for line in draft.lines() if line.rule is rule]
    move = random.choice(["set"] * 5 + ["add", "add", "remove", "parties"])
    if move == "parties":
        draft.sender, draft.receiver = random.choice(SENDERS), random.choice(RECEIVERS)
        roles = [word for word in (*words, "ÜNB") if word in _ROLES] + [random.choice(_ROLES)]
        draft.parties = Parties({mp_id: [random.choice(roles)] for mp_id in (*SENDERS, *RECEIVERS)})
        return
    if move == "remove" and lines and rule.parent:
        line = random.choice(lines)
        line.parent.kids.remove(line)
        return
    if move == "add" and lines and (twice := next((each for each in rule.lineage if each.repeats > 1), None)):
        line = draft.reach(twice)
        line.parent.kids += [
            line.copy(line.parent) for _ in range(min(random.choice([1, 1, 2, 4]), twice.repeats - 1))
        ]
        return
    line = random.choice(lines) if lines else draft.reach(rule)
    for at in rule.usage.elements:
        element, codes = rule.line.elements[at], rule.codes(at)
        usual = draft.choices(line, at)
        if codes:
            pool = [code for code in codes if code in words]
        elif element.id == "2380":
            pool = usual + _ODD_TIMES
        else:
            fitting = [word for word in words if len(word) <= int(re.sub(r"\D", "", element.format))]
            pool = random.choice([fitting, fitting, fitting, usual, _ODD_VALUES, [*SENDERS, *RECEIVERS]])
            if rule.line.tag == "SEQ" or (element.format[0] == "n" and (rule, at) != (subject, index)):
                pool = ["1", "1", "1", "2", "-1"]
        if random.random() < 0.2:
            pool = [*usual, *[""] * (not element.required)]
        if pool and random.random() < 0.75 and rule.place != "RFF+Z13" and element.id != "0062":
            draft.set(line, at, random.choice(pool))
