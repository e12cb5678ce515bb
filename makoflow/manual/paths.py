"""The shortest ways through a row."""

from collections.abc import Collection

from makoflow.domains.shapes.chart import NEW, Row, Step

Path = tuple[Step, ...]


def path_to(row: Row, phases: Collection[str]) -> Path:
    """The fewest steps that lead to one of these phases. Raises a `LookupError` if none do."""
    paths: list[tuple[Path, str]] = [((), NEW)]
    for path, phase in paths:
        if phase in phases:
            return path
        onward = (step for step in row.steps if phase in step.at and not step.aside and not step.after_frist)
        paths += [((*path, step), step.to) for step in onward if step.to and step not in path]
    raise LookupError(f"{row.name} never gets to {phases}")


def path_through(row: Row, step: Step) -> Path:
    if step.aside == "closes" and step.quotes:
        return (*path_through(row, row.step(step.quotes[1])), step)
    return (*path_to(row, step.at), step)
