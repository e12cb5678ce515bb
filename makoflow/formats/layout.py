"""Templates in their segment groups: the layout that both reads and writes a struct.

`template.py` explains the notation.
"""

from collections.abc import Iterator, Sequence
from typing import Any, cast

from msgspec import Struct, structs

from makoflow.errors import SetupError
from makoflow.formats.findings import Finding
from makoflow.formats.syntax import COMPONENT, ELEMENT, SEGMENT
from makoflow.formats.template import REQUEST, Job, Template, field_info, shape, unwrap

__all__ = ["REQUEST", "Group", "Job", "Layout"]


class Group:
    """A segment group: its first segment and what follows, up to the next segment with that tag.

    An occurrence belongs to the group if it has all segments that have no field. With `into`, the
    fields are those of that nested struct, and a list takes every occurrence that no earlier group
    has taken. An `echo` repeats values that another group holds in full, and is only written.
    """

    def __init__(self, *items: str | Group, into: str | None = None, echo: bool = False) -> None:
        self.items = items
        self.into = into
        self.echo = echo


class Layout:
    """The compiled items of one struct."""

    def __init__(self, items: Sequence[str | Group], struct: type[Struct], path: str = "") -> None:
        self.struct = struct
        self.nodes = [
            Template(item, struct, path) if isinstance(item, str) else _Group(item, struct, path)
            for item in items
        ]
        self.names = [name for node in self.nodes for name in node.names]
        self.paths = [path + name for name in dict.fromkeys(self.names) if name in struct.__struct_fields__]
        for index, node in enumerate(self.nodes):
            groups = [later for later in self.nodes[index + 1 :] if isinstance(later, _Group)]
            if isinstance(node, _Group):
                node.takes_the_rest &= all(later.place != node.place for later in groups)
            else:
                node.skip = sum(earlier.place == node.place for earlier in self.nodes[:index])
            node.scope_ends = _scope_ends(self.nodes[: index + 1], groups)
        self._readers = [node.read for node in self.nodes if node.names]
        self.stand_ins: list[tuple[str, str, Finding]] = []
        for node in self.nodes:
            if isinstance(node, _Group):
                self.stand_ins += node.stand_ins
            else:
                self.stand_ins += [(f.name, f.same_as, node.missing(f)) for f in node.fields if f.same_as]
        # What a partner leaves out is None, whatever default the struct has for our own callers.
        self._left_out = {
            field.name: None
            for field in structs.fields(struct)
            if unwrap(field.type)[1] and field.default is not None
        }

    def check_complete(self) -> None:
        if unplaced := [name for name in self.struct.__struct_fields__ if name not in self.names]:
            text = f"no segment of {self.struct.__name__} holds {', '.join(unplaced)}"
            raise SetupError("layout_invalid", text)

    def field_at(self, place: str) -> str | None:
        """What to fill for a finding's place: `beginn` for `DTM+92`. Alternatives are joined by "or"."""
        templates = list(self.templates([]))
        found = [paths for template, paths in templates if template.fits(place)]
        # Lists that take any qualifier are meant only if no field of the message itself has this one.
        if all("." in "".join(paths) for paths in found):
            found += [paths for template, paths in templates if template.admits(place)]
        return " or ".join(dict.fromkeys(", ".join(paths) for paths in found if paths)) or None

    def templates(self, group: list[str]) -> Iterator[tuple[Template, list[str]]]:
        """Each template with the paths that make it appear. For one without fields, those are its group's."""
        places = set()
        for node in self.nodes:
            if isinstance(node, _Group):
                first, *inner = node.templates()
            else:
                paths = [field.path for field in node.fields if not field.derived and field.name != REQUEST]
                first, inner = (node, paths if node.fields else group), []
            # A later one of the same place only takes the repetitions.
            if node.place == node.tag or node.place not in places:
                yield first
            places.add(node.place)
            yield from inner

    def read_into(self, text: str, start: int, end: int, values: dict[str, Any], job: Job) -> None:
        for read in self._readers:
            read(text, start, end, values, job)

    def read(self, text: str, start: int, end: int, job: Job) -> Any:
        """None once the job has findings."""
        values: dict[str, Any] = self._left_out.copy()
        self.read_into(text, start, end, values, job)
        for name, other, missing in self.stand_ins:
            if name not in values:
                values[name] = values.get(other)
                if values[name] is None:
                    job.findings.append(missing)
        if REQUEST in values:
            job.given[REQUEST] = values.pop(REQUEST)
        return None if job.findings else self.struct(**values)

    def write(self, source: Any, job: Job) -> str:
        return "".join([node.write(source, job) for node in self.nodes])


class _Group:
    def __init__(self, group: Group, struct: type[Struct], path: str) -> None:
        if not group.items or not isinstance(group.items[0], str):
            raise SetupError("layout_invalid", f"a group of {struct.__name__} must start with a segment")
        self._into, self._many, self._required = group.into, False, False
        if group.into:
            struct, self._many, self._required = shape(field_info(group.into, struct, path))
            path = f"{path}{group.into}."
            if not (isinstance(struct, type) and issubclass(struct, Struct)):
                raise SetupError("layout_invalid", f"{path[:-1]} takes a group, so it must hold structs")
        self._path = path.rstrip(".")
        self._layout = Layout(group.items, struct, path)
        if group.into and not group.echo:
            self._layout.check_complete()
        first = cast(Template, self._layout.nodes[0])
        self._search = first.search
        self._next = SEGMENT + first.tag
        self._constants = [n for n in self._layout.nodes[1:] if isinstance(n, Template) and not n.fields]
        self.tag: str = first.tag
        self.place: str = first.place
        self.tags: set[str] = {tag for node in self._layout.nodes for tag in node.tags}
        self.scope_ends: list[str] = []
        self.takes_the_rest = self._many
        self.names: list[str] = [] if group.echo else [group.into] if group.into else self._layout.names
        self.stand_ins: list[tuple[str, str, Finding]] = [] if group.into else self._layout.stand_ins

    def templates(self) -> list[tuple[Template, list[str]]]:
        if not self._into:
            return list(self._layout.templates(self._layout.paths))
        (first, _), *inner = self._layout.templates([self._path])
        return [(first, [self._path]), *inner]

    def _occurrences(self, text: str, start: int, end: int, job: Job) -> list[tuple[int, int]]:
        found = []
        while match := self._search(text, start, end):
            begin, start = match.start(), text.find(self._next, match.end(), end)
            start = end if start < 0 else start
            if begin in job.taken:
                continue
            for constant in self._constants:
                if not constant.search(text, begin, start):
                    if self.takes_the_rest:
                        lack = f"one of {self._path} lacks {constant.place}"
                        job.findings.append(Finding("Z29", lack, self.place))
                    break
            else:
                job.taken.add(begin)
                found.append((begin, start))
                if not self._many:
                    break
        return found

    def read(self, text: str, start: int, end: int, values: dict[str, Any], job: Job) -> None:
        for mark in self.scope_ends:
            if (limit := text.find(mark, start + 1, end)) >= 0:
                end = limit
        spans = self._occurrences(text, start, end, job)
        if not self._into:
            start, end = spans[0] if spans else (0, 0)
            self._layout.read_into(text, start, end, values, job)
        elif spans:
            parts = [self._layout.read(text, start, end, job) for start, end in spans]
            values[self._into] = parts if self._many else parts[0]
        elif self._required:
            job.findings.append(Finding("Z29", f"{self._path} is missing", self.place))

    def write(self, source: Any, job: Job) -> str:
        if not self._into:
            text = self._layout.write(source, job)
            for name in self._layout.names:
                if name[0] == "$" or getattr(source, name) not in (None, "", []):
                    return text
            return "" if self._layout.names else text
        value = getattr(source, self._into)
        if value is None or (self._many and not value):
            if self._required:
                job.findings.append(Finding("Z29", f"{self._path} is missing", self.place))
            return ""
        if self._many:
            return "".join([self._layout.write(part, job) for part in value])
        return self._layout.write(value, job)


def _scope_ends(nodes: Sequence[Template | _Group], later: Sequence[_Group]) -> list[str]:
    """Where to stop looking for the last of `nodes`: a later group may hold a segment like it."""
    node, seen = nodes[-1], {tag for each in nodes for tag in each.tags}
    groups = [group for group in later if group.tag != node.tag]
    # For a single segment the next group counts anyway, since it may hold an undeclared twin.
    first = groups[:1] if isinstance(node, Template) else []
    marks = {
        group.place.replace("+", ELEMENT).replace(":", COMPONENT) if group.tag in seen else group.tag
        for group in groups
        if group in first or group.tags & node.tags
    }
    return [SEGMENT + mark for mark in sorted(marks)]
