"""Segment templates, compiled so that one layout both reads and writes a struct.

A template is a segment in EDIFACT notation with `{field}` for each value. Its literals up to the
first field select the segment when reading. A segment or group whose fields are all None is not
written. Every field whose type does not admit None must be on the wire, even if it has a default.
`{$request}` is the number of the Vorgang that the message answers. A property is only written, and so
is any other `{$name}`, which the job supplies.
`{a|b}` is the field a, which is left out when it equals b and is b when it is left out. A segment
whose only field is a list repeats.
"""

import re
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, cast, get_args, get_origin

from msgspec import Struct, structs

from makoflow.errors import SetupError
from makoflow.formats.findings import Finding
from makoflow.formats.syntax import COMPONENT, ELEMENT, SEGMENT, VALUE, trim
from makoflow.formats.values import INSTANT, BadValue, Codes, Form, FreeText, Number, Text

REQUEST = "$request"
_TEMPLATE = re.compile(
    r"[A-Z]{3}(?:\+TOKEN(?:[+:]TOKEN)*)?".replace("TOKEN", r"(?:\{[$\w|]+\}|[\w.-]*)"), re.A
)
_PLAIN_FORMS: dict[type, Form] = {
    str: Text(512),
    int: Number(int),
    Decimal: Number(Decimal),
    datetime: INSTANT,
}


class Group:
    """A segment group: its first segment and what follows, up to the next segment with that tag.

    An occurrence belongs to the group if it has all segments that have no field. With `into`, the
    fields are those of that nested struct, and a list takes every occurrence that no earlier group
    has taken. An `echo` repeats values that another group holds in full, and is only written.
    """

    def __init__(self, *items: "str | Group", into: str | None = None, echo: bool = False) -> None:
        self.items = items
        self.into = into
        self.echo = echo


class Job(Struct):
    """What one read or write collects besides the struct's own values."""

    findings: list[Finding]
    given: dict[str, str | None] = {}
    """The values of the `{$name}` placeholders."""
    taken: set[int] = set()


class _Field(Struct, frozen=True):
    name: str
    path: str
    form: Form
    required: bool
    derived: bool = False
    many: bool = False
    same_as: str | None = None


class _Segment:
    def __init__(self, template: str, struct: type[Struct], path: str) -> None:
        if not _TEMPLATE.fullmatch(template):
            text = "is not a tag and then codes or {fields}, each between + or :"
            raise SetupError("layout_invalid", f"the template {template!r} {text}")
        self.tag = template[:3]
        self.place = template.partition("{")[0].rstrip("+:")
        self.fields = [_field(name, struct, path) for name in re.findall("{(.*?)}", template)]
        self.names = [field.name for field in self.fields]
        plain = template.replace("+", ELEMENT).replace(":", COMPONENT)
        self._format = SEGMENT + re.sub("{.*?}", "%s", plain)
        self.search = re.compile(_pattern(plain, self.fields)).search
        self.tags = {self.tag}
        self.scope_ends: list[str] = []
        self.skip = 0
        """How many occurrences belong to earlier templates."""
        self._many = any(field.many for field in self.fields)
        self._absent = (None,) * len(self.fields)
        if self._many and len(self.fields) > 1:
            raise SetupError(
                "layout_invalid", f"{template} repeats for a list, so it can hold no other field"
            )

    def read(self, text: str, start: int, end: int, values: dict[str, Any], job: Job) -> None:
        for mark in self.scope_ends:
            if (limit := text.find(mark, start + 1, end)) >= 0:
                end = limit
        if self._many:
            self._read_list(text, start, end, values, job)
            return
        match = self.search(text, start, end)
        for field, raw in zip(self.fields, match.groups() if match else self._absent):  # noqa: B905 (hot)
            if raw and not field.derived:
                try:
                    values[field.name] = field.form.read(raw)
                except BadValue as error:
                    values[field.name] = None
                    job.findings.append(self._bad(field, error, raw))
            elif field.required:
                job.findings.append(self.missing(field))

    def _read_list(self, text: str, start: int, end: int, values: dict[str, Any], job: Job) -> None:
        field, raws, items = self.fields[0], [], []
        while match := self.search(text, start, end):
            raws.append(match[1])
            start = match.end()
        for raw in filter(None, raws[self.skip :]):
            try:
                items.append(field.form.read(raw))
            except BadValue as error:
                job.findings.append(self._bad(field, error, raw))
        values[field.name] = items
        if field.required and not any(raws[self.skip :]):
            job.findings.append(self.missing(field))

    def write(self, source: Any, job: Job) -> str:
        if not self.fields:
            return self._format
        if self._many:
            return self._write_list(source, job)
        texts = []
        for field in self.fields:
            value = job.given[field.name] if field.name[0] == "$" else getattr(source, field.name)
            if value is None or value == "":
                texts.append("")
                if field.required or field.same_as:
                    job.findings.append(self.missing(field))
            elif field.same_as and value == getattr(source, field.same_as):
                texts.append("")
            else:
                try:
                    texts.append(field.form.write(value))
                except BadValue as error:
                    texts.append("")
                    job.findings.append(self._bad(field, error))
        if "" in texts:
            return trim(self._format % tuple(texts)) if any(texts) else ""
        return self._format % tuple(texts)

    def _write_list(self, source: Any, job: Job) -> str:
        field, texts = self.fields[0], []
        items = getattr(source, field.name) or ()
        if "" in items or (field.required and not items):
            job.findings.append(self.missing(field))
        for item in items:
            try:
                texts.append(self._format % field.form.write(item))
            except BadValue as error:
                job.findings.append(self._bad(field, error))
        return "".join(texts)

    def missing(self, field: _Field) -> Finding:
        return Finding("Z29", f"{field.path} is missing", self.place)

    def _bad(self, field: _Field, error: BadValue, raw: str | None = None) -> Finding:
        return Finding(
            error.code, f"{field.path} {error}", self.place, raw and raw[:512].replace(COMPONENT, ":")
        )


class Layout:
    """The compiled items of one struct."""

    def __init__(self, items: Sequence[str | Group], struct: type[Struct], path: str = "") -> None:
        self.struct = struct
        self.nodes = [
            _Segment(item, struct, path) if isinstance(item, str) else _Group(item, struct, path)
            for item in items
        ]
        self.names = [name for node in self.nodes for name in node.names]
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
            if _unwrap(field.type)[1] and field.default is not None
        }

    def check_complete(self) -> None:
        if unplaced := [name for name in self.struct.__struct_fields__ if name not in self.names]:
            text = f"no segment of {self.struct.__name__} holds {', '.join(unplaced)}"
            raise SetupError("layout_invalid", text)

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
            struct, self._many, self._required = _shape(_field_info(group.into, struct, path))
            path = f"{path}{group.into}."
            if not (isinstance(struct, type) and issubclass(struct, Struct)):
                raise SetupError("layout_invalid", f"{path[:-1]} takes a group, so it must hold structs")
        self._path = path.rstrip(".")
        self._layout = Layout(group.items, struct, path)
        if group.into and not group.echo:
            self._layout.check_complete()
        first = cast(_Segment, self._layout.nodes[0])
        self._search = first.search
        self._next = SEGMENT + first.tag
        self._constants = [n for n in self._layout.nodes[1:] if isinstance(n, _Segment) and not n.fields]
        self.tag: str = first.tag
        self.place: str = first.place
        self.tags: set[str] = {tag for node in self._layout.nodes for tag in node.tags}
        self.scope_ends: list[str] = []
        self.takes_the_rest = self._many
        self.names: list[str] = [] if group.echo else [group.into] if group.into else self._layout.names
        self.stand_ins: list[tuple[str, str, Finding]] = [] if group.into else self._layout.stand_ins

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


def _scope_ends(nodes: Sequence[_Segment | _Group], later: Sequence[_Group]) -> list[str]:
    """Where to stop looking for the last of `nodes`: a later group may hold a segment like it."""
    node, seen = nodes[-1], {tag for each in nodes for tag in each.tags}
    groups = [group for group in later if group.tag != node.tag]
    # For a single segment the next group counts anyway, since it may hold an undeclared twin.
    first = groups[:1] if isinstance(node, _Segment) else []
    marks = {
        group.place.replace("+", ELEMENT).replace(":", COMPONENT) if group.tag in seen else group.tag
        for group in groups
        if group in first or group.tags & node.tags
    }
    return [SEGMENT + mark for mark in sorted(marks)]


def _pattern(plain: str, fields: Sequence[_Field]) -> str:
    """Literals before the first field must match. After them, the segment may end anywhere."""
    selector = plain.partition("{")[0]
    # Without a qualifier, only the position of the first value tells the segment from its siblings.
    if len(qualified := selector.rstrip(ELEMENT + COMPONENT)) > 3:
        selector = qualified
    # An element may have more components than the template names.
    steps = {ELEMENT: f"(?:{COMPONENT}[^{SEGMENT}{ELEMENT}]*)?{ELEMENT}", COMPONENT: COMPONENT}
    split = re.compile(f"([{ELEMENT}{COMPONENT}])").split
    pattern = SEGMENT + selector[:4]
    for token in filter(None, split(selector[4:])):
        if token in steps:
            # A position that the template leaves empty may hold anything.
            pattern += (f"{VALUE}*" if pattern[-1] in steps else "") + steps[token]
        else:
            pattern += re.escape(token)
    if selector[-1] not in steps:
        pattern += f"(?!{VALUE})"
    closing, forms = "", (field.form for field in fields)
    for token in filter(None, split(plain[len(selector) :])):
        if token == ELEMENT:
            pattern, closing = f"{pattern}{closing}(?:{VALUE}*{steps[token]}", ")?"
        elif token == COMPONENT:
            pattern, closing = f"{pattern}(?:{VALUE}*{COMPONENT}", closing + ")?"
        elif token.startswith("{"):
            pattern += f"([^{SEGMENT}{ELEMENT}]*+)" if isinstance(next(forms), FreeText) else f"({VALUE}*+)"
    return pattern + closing


def _field(placeholder: str, struct: type[Struct], path: str) -> _Field:
    name, _, same_as = placeholder.partition("|")
    if name == REQUEST:
        return _Field(name, "the request's number", Text(70), required=True)
    if name[0] == "$" or isinstance(getattr(struct, name, None), property):
        return _Field(name, path + name, _PLAIN_FORMS[str], required=False, derived=True)
    info = _field_info(name, struct, path)
    kind, many, required = _shape(info)
    forms = _unwrap(get_args(_unwrap(info.type)[0])[0] if many else info.type)[2]
    if forms:
        form: Form | None = forms[0]
    elif get_origin(kind) is Literal and all(isinstance(code, str) for code in get_args(kind)):
        form = Codes(**{code: code for code in get_args(kind)})
    else:
        form = _PLAIN_FORMS.get(kind)
    if form is None:
        raise SetupError("layout_invalid", f"the type of {path}{name} names no wire form")
    if same_as:
        return _Field(name, path + name, form, False, same_as=_field_info(same_as, struct, path).name)
    return _Field(name, path + name, form, required, many=many)


def _field_info(name: str, struct: type[Struct], path: str) -> structs.FieldInfo:
    for field in structs.fields(struct):
        if field.name == name:
            return field
    raise SetupError("layout_invalid", f"the layout names {path}{name}, which is no field")


def _shape(field: structs.FieldInfo) -> tuple[Any, bool, bool]:
    """The type of one value, whether the field is a list, and whether it must be on the wire."""
    kind, optional, _ = _unwrap(field.type)
    if get_origin(kind) is list:
        return _unwrap(get_args(kind)[0])[0], True, not optional and field.default_factory is not list
    return kind, False, not optional


def _unwrap(kind: Any) -> tuple[Any, bool, list[Form]]:
    """The type without `Annotated` and None, whether it admitted None, and the forms that it named."""
    arguments = get_args(kind)
    if get_origin(kind) is Annotated:
        kind, optional, forms = _unwrap(arguments[0])
        return kind, optional, [extra for extra in arguments if isinstance(extra, Form)] + forms
    if get_origin(kind) in (Union, UnionType) and len(arguments) == 2 and NoneType in arguments:
        kind, _, forms = _unwrap(next(member for member in arguments if member is not NoneType))
        return kind, True, forms
    return kind, False, []
