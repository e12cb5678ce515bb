"""Segment templates, compiled so that one template both reads and writes its fields.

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
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from msgspec import Struct, structs

from makoflow.errors import SetupError
from makoflow.formats.findings import Finding
from makoflow.formats.syntax import COMPONENT, ELEMENT, SEGMENT, VALUE, trim
from makoflow.formats.values import INSTANT, BadValue, Codes, Form, Number, Text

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


class Template:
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

    def fits(self, place: str) -> bool:
        """Whether its literals are those of a finding's place, such as `DTM+92`."""
        return place != self.tag and f"{self.place}+".replace(":", "+").startswith(f"{place}+")

    def admits(self, place: str) -> bool:
        """Whether a field stands for the qualifier of that place, and could hold it."""
        if self.place != self.tag or place[:3] != self.tag or not self.fields:
            return False
        return place == self.tag or bool(self.search(SEGMENT + place.replace("+", ELEMENT)))

    def missing(self, field: _Field) -> Finding:
        return Finding("Z29", f"{field.path} is missing", self.place)

    def _bad(self, field: _Field, error: BadValue, raw: str | None = None) -> Finding:
        return Finding(
            error.code, f"{field.path} {error}", self.place, raw and raw[:512].replace(COMPONENT, ":")
        )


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
            pattern += f"({next(forms).takes})"
    return pattern + closing


def _field(placeholder: str, struct: type[Struct], path: str) -> _Field:
    name, _, same_as = placeholder.partition("|")
    if name == REQUEST:
        return _Field(name, "the request's number", Text(70), required=True)
    if name[0] == "$" or isinstance(getattr(struct, name, None), property):
        return _Field(name, path + name, _PLAIN_FORMS[str], required=False, derived=True)
    info = field_info(name, struct, path)
    kind, many, required = shape(info)
    forms = unwrap(get_args(unwrap(info.type)[0])[0] if many else info.type)[2]
    if forms:
        form: Form | None = forms[0]
    elif get_origin(kind) is Literal and all(isinstance(code, str) for code in get_args(kind)):
        form = Codes(**{code: code for code in get_args(kind)})
    else:
        form = _PLAIN_FORMS.get(kind)
    if form is None:
        raise SetupError("layout_invalid", f"the type of {path}{name} names no wire form")
    if same_as:
        return _Field(name, path + name, form, False, same_as=field_info(same_as, struct, path).name)
    return _Field(name, path + name, form, required, many=many)


def field_info(name: str, struct: type[Struct], path: str) -> structs.FieldInfo:
    for field in structs.fields(struct):
        if field.name == name:
            return field
    raise SetupError("layout_invalid", f"the layout names {path}{name}, which is no field")


def shape(field: structs.FieldInfo) -> tuple[Any, bool, bool]:
    """The type of one value, whether the field is a list, and whether it must be on the wire."""
    kind, optional, _ = unwrap(field.type)
    if get_origin(kind) is list:
        return unwrap(get_args(kind)[0])[0], True, not optional and field.default_factory is not list
    return kind, False, not optional


def unwrap(kind: Any) -> tuple[Any, bool, list[Form]]:
    """The type without `Annotated` and None, whether it admitted None, and the forms that it named."""
    arguments = get_args(kind)
    if get_origin(kind) is Annotated:
        kind, optional, forms = unwrap(arguments[0])
        return kind, optional, [extra for extra in arguments if isinstance(extra, Form)] + forms
    if get_origin(kind) in (Union, UnionType) and len(arguments) == 2 and NoneType in arguments:
        kind, _, forms = unwrap(next(member for member in arguments if member is not NoneType))
        return kind, True, forms
    return kind, False, []
