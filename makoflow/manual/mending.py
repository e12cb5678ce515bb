"""Makes a draft valid, by trying changes at the place that the validator finds fault with."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import product

from makoflow.formats import Finding
from makoflow.manual.draft import Draft, Line


def _mends(draft: Draft, problem: Finding) -> Iterator[Draft]:
    """Drafts that might lack that problem."""
    lines = draft.lines()
    at = min((problem.segment or 1) - 1, len(lines) - 1)
    if problem.quote is None:
        group: Line | None = lines[at]
        while group:
            for rule in group.rule.listed:
                if (rule.place, rule.line.name) == (problem.place, problem.name):
                    twin = draft.copy()
                    twin.add(rule, twin.lines()[lines.index(group)])
                    yield twin
            group = group.parent
        return
    rule, usage = lines[at].rule, lines[at].usage
    for index, element in enumerate(rule.line.elements):
        is_meant = (element.position, element.component or None) == (problem.element, problem.component)
        if is_meant or (problem.code == "Z41" and element.id == "2380"):
            for value in [*draft.choices(lines[at], index), ""]:
                twin = draft.copy()
                twin.set(twin.lines()[at], index, value)
                yield twin
        elif problem.code == "Z39" and index in usage.elements and not lines[at].values.get(index):
            twin = draft.copy()
            twin.set(twin.lines()[at], index, draft.choices(lines[at], index)[-1])
            yield twin
    if not lines[at].parent:
        return
    if problem.code == "Z29" and not (problem.element and problem.value is None):
        repeats = [
            (depth, index, value)
            for depth, (index, operands) in product(range(2), usage.elements.items())
            for value in draft.choices(lines[at], index)[: 12 if operands[0][0] else 3]
        ]
        # The finding mostly ends with the code that is due.
        for depth, index, value in sorted(repeats, key=lambda each: not problem.text.endswith(f" {each[2]}")):
            twin = draft.copy()
            line = twin.lines()[at]
            original = line.parent if depth and line.parent and line.parent.parent else line
            assert original.parent
            original.parent.kids.append(again := original.copy(original.parent))
            twin.set(next(each for each in again.lines() if each.rule is rule), index, value)
            yield twin
    elif not problem.element or problem.code == "Z38" or not draft.always(usage.status):
        twin = draft.copy()
        line = twin.lines()[at]
        assert line.parent
        line.parent.kids.remove(line)
        yield twin


def _further_off(draft: Draft) -> Iterator[Draft]:
    """A condition may depend on anything else: another segment being there, or another value."""
    for rule in draft.root.rule.walk():
        twin = draft.copy()
        twin.reach(rule)
        yield twin
    for at, line in enumerate(draft.lines()):
        for index in line.usage.elements:
            for value in draft.choices(line, index)[:9]:
                twin = draft.copy()
                twin.set(twin.lines()[at], index, value)
                yield twin


def _best_step(
    candidates: Iterable[Draft], problems: list[Finding], seen: set[str], mended_before: Counter[str]
) -> tuple[Draft, list[Finding]] | None:
    """The first candidate that is simply better, else the best one that has the first problem less often."""
    steps, before = [], Counter(each.text for each in problems)
    for draft in candidates:
        if (text := draft.text()) not in seen:
            seen.add(text)
            left = draft.problems()
            after = Counter(each.text for each in left)
            if after[problems[0].text] < before[problems[0].text]:
                cost = len(left) + sum(3 * mended_before[each] for each in after - before)
                if any(each.is_syntax and each.quote and each not in problems for each in left):
                    continue
                if cost < len(problems):
                    return draft, left
                steps.append((cost, draft, left))
    return min(steps, key=lambda each: each[0])[1:] if steps else None


def mended(draft: Draft, order: int = 1, steps: int = 300) -> tuple[Draft, list[Finding]]:
    """The draft with the fewest problems that a walk from mend to mend comes by, and those problems."""
    best = draft, problems = draft, draft.problems()
    seen, history = {draft.text()}, Counter[str]()
    while problems and (steps := steps - 1):
        problems = problems[::order]
        step = _best_step(_mends(draft, problems[0]), problems, seen, history)
        if not (step := step or _best_step(_further_off(draft), problems, seen, history)):
            break
        history[problems[0].text] += 1
        draft, problems = step
        best = min(best, step, key=lambda each: len(each[1]))
    return best
