"""Segment templates, compiled so that one layout both reads and writes a struct.

A template is a segment in EDIFACT notation with `{field}` for each value. Its literals up to the
first field select the segment when reading. A segment or group whose fields are all None is not
written. Every field whose type does not admit None must be on the wire, even if it has a default.
`{$request}` is the number of the Vorgang that the message answers. A property is only written.
"""

import re
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from msgspec import Struct, structs

from makoflow.errors import SetupError
from makoflow.formats.syntax import COMPONENT, ELEMENT, SEGMENT, VALUE, trim
from makoflow.formats.values import INSTANT, BadValue, Codes, Form, Number, Text

REQUEST = "$request"
_PLAIN_FORMS: dict[type, Form] = {
    str: Text(512),
    int: Number(int),
    Decimal: Number(Decimal),
    datetime: INSTANT,
}


class Finding(Struct, frozen=True):
    code: str
    """The APERAK's error code."""
    text: str
    place: str
    value: str | None = None


class Group:
    """A segment group: its first segment and what follows, up to the next segment with that tag.

    An occurrence belongs to the group if it has all segments that have no field. With `into`, the
    fields are those of that nested struct, and a list takes every occurrence. An `echo` repeats
    values that another group holds in full, and is only written.
    """

    def __init__(self, *items: "str | Group", into: str | None = None, echo: bool = False) -> None:
        self.items = items
        self.into = into
        self.echo = echo


class Job(Struct):
    """What one read or write collects besides the struct's own values."""

    findings: list[Finding]
    request: str | None = None
    taken: set[int] = set()


class _Field(Struct, frozen=True):
    name: str
    path: str
    form: Form
    required: bool
    derived: bool = False


class _Segment:
    def __init__(self, template: str, struct: type[Struct], path: str) -> None:
        self.tag = template[:3]
        self.place = template.partition("{")[0].rstrip("+:")
        self.fields = [_field(name, struct, path) for name in re.findall("{(.*?)}", template)]
        self.names = [field.name for field in self.fields]
        plain = template.replace("+", ELEMENT).replace(":", COMPONENT)
        self._format = SEGMENT + re.sub("{.*?}", "%s", plain.replace("%", "%%"))
        self.search = re.compile(_pattern(plain)).search
        self.scope_end = ""

    def read(self, text: str, start: int, end: int, values: dict[str, Any], job: Job) -> None:
        if not self.fields:
            return
        if self.scope_end and (limit := text.find(self.scope_end, start + 1, end)) >= 0:
            end = limit
        match = self.search(text, start, end)
        for field, raw in zip(
            self.fields, match.groups() if match else [None] * len(self.fields), strict=True
        ):
            if raw and not field.derived:
                try:
                    values[field.name] = field.form.read(raw)
                except BadValue as error:
                    job.findings.append(Finding(error.code, f"{field.path} {error}", self.place, raw[:512]))
            elif field.required:
                job.findings.append(Finding("Z29", f"{field.path} is missing", self.place))

    def write(self, source: Any, job: Job) -> str:
        texts = []
        for field in self.fields:
            value = job.request if field.name == REQUEST else getattr(source, field.name)
            if value is None or value == "":
                texts.append("")
                if field.required:
                    job.findings.append(Finding("Z29", f"{field.path} is missing", self.place))
                continue
            try:
                texts.append(field.form.write(value))
            except BadValue as error:
                texts.append("")
                job.findings.append(Finding(error.code, f"{field.path} {error}", self.place))
        if "" in texts:
            return trim(self._format % tuple(texts)) if any(texts) else ""
        return self._format % tuple(texts)


class Layout:
    """The compiled items of one struct."""

    def __init__(self, items: Sequence[str | Group], struct: type[Struct], path: str = "") -> None:
        self.struct = struct
        self.nodes = [
            _Segment(item, struct, path) if isinstance(item, str) else _Group(item, struct, path)
            for item in items
        ]
        self.names = [name for node in self.nodes for name in node.names]
        # A group may hold a segment that looks like an earlier one, so stop looking where it starts.
        for index, node in enumerate(self.nodes):
            later = (n.tag for n in self.nodes[index + 1 :] if isinstance(n, _Group) and n.tag != node.tag)
            if isinstance(node, _Segment) and (tag := next(later, None)):
                node.scope_end = SEGMENT + tag

    def check_complete(self) -> None:
        if unplaced := [name for name in self.struct.__struct_fields__ if name not in self.names]:
            raise SetupError("layout_invalid", f"no segment of {self.struct.__name__} holds {unplaced[0]}")

    def read_into(self, text: str, start: int, end: int, values: dict[str, Any], job: Job) -> None:
        for node in self.nodes:
            node.read(text, start, end, values, job)

    def read(self, text: str, start: int, end: int, job: Job) -> Any:
        """None once the job has findings."""
        values: dict[str, Any] = {}
        self.read_into(text, start, end, values, job)
        job.request = values.pop(REQUEST, job.request)
        return None if job.findings else self.struct(**values)

    def write(self, source: Any, job: Job) -> str:
        return "".join([node.write(source, job) for node in self.nodes])


class _Group:
    def __init__(self, group: Group, struct: type[Struct], path: str) -> None:
        self._into, self._echo, self._many, self._required = group.into, group.echo, False, False
        if group.into:
            field = _field_info(group.into, struct, path)
            kind = _without_none(field.type)
            self._many = get_origin(kind) is list
            may_be_empty = self._many and field.default_factory is list
            self._required = kind is field.type and not may_be_empty
            struct, path = get_args(kind)[0] if self._many else kind, f"{path}{group.into}."
        self._path = path.rstrip(".")
        self._layout = Layout(group.items, struct, path)
        if group.into and not group.echo:
            self._layout.check_complete()
        first = self._layout.nodes[0]
        if not isinstance(first, _Segment):
            raise SetupError("layout_invalid", f"a group of {struct.__name__} must start with a segment")
        self._first = first
        self._constants = [n for n in self._layout.nodes[1:] if isinstance(n, _Segment) and not n.fields]
        self.tag: str = first.tag
        self.names: list[str] = [group.into] if group.into else self._layout.names

    def _occurrences(self, text: str, start: int, end: int, job: Job) -> list[tuple[int, int]]:
        found = []
        while match := self._first.search(text, start, end):
            start = text.find(SEGMENT + self.tag, match.end(), end)
            start = end if start < 0 else start
            span = match.start(), start
            if span[0] not in job.taken and all(each.search(text, *span) for each in self._constants):
                job.taken.add(span[0])
                found.append(span)
                if not self._many:
                    break
        return found

    def read(self, text: str, start: int, end: int, values: dict[str, Any], job: Job) -> None:
        if self._echo:
            return
        spans = self._occurrences(text, start, end, job)
        if not self._into:
            self._layout.read_into(text, *(spans[0] if spans else (0, 0)), values, job)
        elif spans:
            parts = [self._layout.read(text, *span, job) for span in spans]
            values[self._into] = parts if self._many else parts[0]
        elif self._required:
            job.findings.append(Finding("Z29", f"{self._path} is missing", self._first.place))

    def write(self, source: Any, job: Job) -> str:
        if not self._into:
            text = self._layout.write(source, job)
            given = (name == REQUEST or getattr(source, name) not in (None, "", []) for name in self.names)
            return text if not self.names or any(given) else ""
        value = getattr(source, self._into)
        parts = [] if value is None else value if self._many else [value]
        if self._required and not parts:
            job.findings.append(Finding("Z29", f"{self._path} is missing", self._first.place))
        return "".join([self._layout.write(part, job) for part in parts])


def _pattern(plain: str) -> str:
    """Literals before the first field must match. After it, the segment may end anywhere."""
    pattern, closing, selecting = SEGMENT, "", True
    for token in re.split(f"([{ELEMENT}{COMPONENT}])", plain):
        if token in (ELEMENT, COMPONENT):
            # An element may have more components than the template names.
            step = f"(?:{COMPONENT}[^{SEGMENT}{ELEMENT}]*)?{ELEMENT}" if token == ELEMENT else COMPONENT
            if selecting:
                pattern += step if len(pattern) > 4 else ELEMENT
            elif token == ELEMENT:
                pattern, closing = f"{pattern}{closing}(?:{step}", ")?"
            else:
                pattern, closing = f"{pattern}(?:{step}", closing + ")?"
        elif token.startswith("{"):
            pattern, selecting = f"{pattern}({VALUE}*)", False
        else:
            pattern += re.escape(token) if token and selecting else f"{VALUE}*"
    return pattern + closing + (f"(?!{VALUE})" if selecting else "")


def _field(name: str, struct: type[Struct], path: str) -> _Field:
    if name == REQUEST:
        return _Field(name, "the request's number", Text(70), required=True)
    if isinstance(getattr(struct, name, None), property):
        return _Field(name, path + name, _PLAIN_FORMS[str], required=False, derived=True)
    declared = _field_info(name, struct, path).type
    kind = _without_none(declared)
    if get_origin(kind) is Annotated:
        form = next((extra for extra in kind.__metadata__ if isinstance(extra, Form)), None)
    elif get_origin(kind) is Literal:
        form = Codes(**{code: code for code in get_args(kind)})
    else:
        form = _PLAIN_FORMS.get(kind)
    if form is None:
        raise SetupError("layout_invalid", f"the type of {path}{name} names no wire form")
    return _Field(name, path + name, form, required=kind is declared)


def _field_info(name: str, struct: type[Struct], path: str) -> structs.FieldInfo:
    for field in structs.fields(struct):
        if field.name == name:
            return field
    raise SetupError("layout_invalid", f"the layout names {path}{name}, which is no field")


def _without_none(kind: Any) -> Any:
    if get_origin(kind) in (Union, UnionType):
        return next(member for member in get_args(kind) if member is not NoneType)
    return kind
