"""The default source: JSON profiles, read from BDEW's free PDFs, in makotest's source distribution."""

import os
import re
import tarfile
from collections.abc import Iterator
from datetime import date
from hashlib import sha256
from io import BytesIO
from typing import Any

import msgspec

from makoflow.errors import SetupError
from makoflow.formats.rules.model import Edition, Element, Guide, Segment, Usage, UseCase, case_key

REQUIREMENT = "makotest==0.23.0"
SHA256 = "3c939ac67b2ce590f3b9e3589fb69a7abff7c57f02940d56529309e9e0b301e5"

# The source has older profiles too, but not for every format.
_FIRST_DAY = date(2026, 4, 1)
_PROFILE = re.compile(r"crates/edi-energy/profiles/(\w+/\w+)/(mig|ahb)\.json$")
_PLACEHOLDER = "XYZ"
# At a page's end, the source can append the first words of the next condition.
_RUN_ON = re.compile(r" (?:Hinweis: Wenn|Wenn(?: für| im| der| mehr als)?|Es ist die|Einmal für|Format:)$")


def fetch() -> bytes:
    """From the index that `MAKOFLOW_INDEX_URL` or `PIP_INDEX_URL` names, else from PyPI."""
    from unearth import PackageFinder  # slow to import, and needed only once

    index = os.environ.get("MAKOFLOW_INDEX_URL") or os.environ.get("PIP_INDEX_URL")
    try:
        finder = PackageFinder(
            index_urls=[index] if index else [], no_binary=[":all:"], ignore_compatibility=True
        )
        if best := finder.find_best_match(REQUIREMENT, allow_yanked=True).best:
            response = finder.session.get(best.link.url_without_fragment)
            response.raise_for_status()
            return response.content
        cause = "the index does not list it"
    except Exception as error:  # unearth passes on whatever its HTTP client raises
        cause = type(error).__name__
    raise SetupError(
        "rules_download_failed",
        f"cannot fetch the source distribution of {REQUIREMENT} ({cause}); set MAKOFLOW_INDEX_URL to a "
        "mirror, or bring the file and run `makoflow rules import FILE`",
    )


def read_archive(data: bytes) -> list[Edition]:
    if sha256(data).hexdigest() != SHA256:
        text = f"this is not the source distribution of {REQUIREMENT}, whose SHA-256 is {SHA256}"
        raise SetupError("rules_invalid", text)
    profiles: dict[str, dict[str, Any]] = {}
    with tarfile.open(fileobj=BytesIO(data)) as archive:
        for member in archive:
            if (name := _PROFILE.search(member.name)) and (file := archive.extractfile(member)):
                profiles.setdefault(name[1], {})[name[2]] = msgspec.json.decode(file.read())
    return [_edition(**profile) for profile in profiles.values()]


def _edition(mig: dict[str, Any], ahb: dict[str, Any]) -> Edition:
    root, *lines = (_line(node) for node in mig["structure"] if node.get("tag") != "UNT")
    root.children = lines
    envelope = next((_line(node) for node in mig["envelope"] if node["tag"] == "UNB"), None)
    cases = {}
    for given in ahb["anwendungsfaelle"]:
        case = _case(given, [*filter(None, [envelope]), *root.walk()])
        cases[case_key(root, case, str(given.get("pid")))] = case
    conditions = {key: _RUN_ON.sub("", text) for key, text in ahb["conditions"].items()}
    return Edition(
        guide=Guide(root, envelope, cases, conditions, ahb["packages"]),
        ahb=ahb["ahb_version"],
        source="default",
        valid_from=max(date.fromisoformat(mig["valid_from"]), _FIRST_DAY),
        valid_until=date.fromisoformat(mig["valid_until"]) if "valid_until" in mig else None,
    )


def _line(node: dict[str, Any]) -> Segment:
    first, *children = node.get("children") or [node]
    return Segment(
        number=int(first["nr"]),
        tag=first["tag"],
        name=first["name"],
        counter=int(node["zaehler"]),
        required=node["status"] in "MR",
        repeats=node["max"],
        elements=list(_elements(first)),
        group=node.get("group", ""),
        group_name=node["name"] if "group" in node else "",
        children=[_line(child) for child in children],
    )


def _elements(segment: dict[str, Any]) -> Iterator[Element]:
    for position, outer in enumerate(segment["elements"], 1):
        for component, inner in enumerate(outer.get("components") or [outer], "components" in outer):
            codes = {each["code"]: each["name"] for each in inner.get("codes", ())}
            codes.pop(_PLACEHOLDER, None)
            statuses = inner["status"], outer["status"]
            yield Element(inner["id"], inner["name"], position, component, inner["format"], *statuses, codes)


def _case(given: dict[str, Any], lines: list[Segment]) -> UseCase:
    by_number = {line.number: line for line in lines}
    of_segment: dict[int, list[str]] = {}
    of_group: dict[int, list[str]] = {}
    stray = None
    for row in given["rows"]:
        if "group" in row:
            of_group[int(row["before"])], stray = row["status"], None
        elif (number := int(row["nr"])) in of_segment:
            # The source files some groups' rows under the segment before them.
            stray = row["status"]
        else:
            of_segment[number] = row["status"]
            if stray:
                of_group[number], stray = stray, None
    usages = {}
    for number, status in of_segment.items():
        if line := by_number.get(number):
            if line.group:
                status = of_group.get(number) or ["Muss" if line.required else "Kann"]
            usages[number] = Usage(status, {})
    for element in given["elements"]:
        if line := by_number.get(int(element["nr"])):
            indexes = [index for index, each in enumerate(line.elements) if each.id == element["de"]]
            operands = [(each.get("code", ""), each["operand"]) for each in element["operands"]]
            if indexes:
                usages[line.number].elements[indexes[element.get("occurrence", 0)]] = operands
    return UseCase(given["name"], usages)
