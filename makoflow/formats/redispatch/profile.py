"""What the operator says of the documents: their format versions, and BDEW's XSDs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lxml import etree
from msgspec import Struct

from makoflow.errors import SetupError
from makoflow.formats.redispatch.documents import SYNTAX, WRONG_VERSION, invalid
from makoflow.formats.redispatch.forms import BY_ROOT, VERSION_ATTRIBUTE, Form
from makoflow.formats.redispatch.parsing import Node, parser

_XS = {"xs": "http://www.w3.org/2001/XMLSchema"}


class Xsd(Struct, frozen=True):
    """One file's declaration of one root element."""

    file: str
    schema: etree.XMLSchema
    namespace: str | None
    version: str | None
    """Unless it serves any."""
    order: list[str]
    """Of the root's elements."""
    attributes: dict[str, str]
    """Those that the root must have, with their fixed values."""


class Profile:
    """`versions` gives a root element the format versions that are read. The first is written."""

    def __init__(
        self, versions: Mapping[str, Sequence[str]] | None = None, xsd_directory: Path | None = None
    ) -> None:
        if unknown := sorted((versions or {}).keys() - BY_ROOT.keys()):
            raise SetupError("config_invalid", f"{unknown[0]} is none of {', '.join(BY_ROOT)}")
        self.versions = {root: [form.version] for root, form in BY_ROOT.items()} | dict(versions or {})
        self._xsds = _load(xsd_directory) if xsd_directory else {}
        for root, xsds in self._xsds.items():
            for version in self.versions[root]:
                if len(fitting := [each.file for each in xsds if each.version in (version, None)]) != 1:
                    found = ", ".join(f"{each.file} ({each.version or 'any version'})" for each in xsds)
                    text = f"{root} {version} needs one XSD and has {len(fitting)} among {found}"
                    raise SetupError("config_invalid", f"{text}; change the files or [xml.versions]")

    def xsd(self, form: Form, version: str) -> Xsd | None:
        return next((each for each in self._xsds.get(form.root, ()) if each.version in (version, None)), None)

    def check(self, form: Form, root: Node) -> None:
        versions = self.versions[form.root]
        # Most XSDs let a file leave its version out.
        version = root.get(VERSION_ATTRIBUTE, versions[0])
        if version not in versions:
            raise invalid(WRONG_VERSION, f"{VERSION_ATTRIBUTE} must be {' or '.join(versions)}")
        xsd = self.xsd(form, version)
        namespace = xsd.namespace if xsd else form.namespace
        if namespace and etree.QName(root).namespace != namespace:
            raise invalid(WRONG_VERSION, f"the namespace must be {namespace}")
        if xsd and not xsd.schema.validate(root):
            error = xsd.schema.error_log[0]
            raise invalid(SYNTAX, f"line {error.line} breaks {xsd.file}: {error.message[:300]}")


def _load(directory: Path) -> dict[str, list[Xsd]]:
    found, trees, path = defaultdict(list), {}, directory
    try:
        for path in sorted(each for each in directory.rglob("*") if each.suffix.lower() == ".xsd"):
            trees[path] = tree = etree.parse(path, parser())
            if any(":" in each for each in _find(tree, "/*/xs:*/@schemaLocation")):
                raise SetupError("config_invalid", f"{path} refers to a URL; refer to a file beside it")
        for path, tree in trees.items():
            for element in _find(tree, "/xs:schema/xs:element"):
                if (root := element.get("name")) in BY_ROOT:
                    found[root].append(_xsd(path, tree, element))
    except (OSError, etree.LxmlError) as error:
        raise SetupError("config_invalid", f"{path} is no usable XSD: {error}") from error
    if not found:
        raise SetupError("config_invalid", f"{directory} has no .xsd file for a Redispatch document")
    return found


def _xsd(path: Path, tree: Any, element: Node) -> Xsd:
    named = element.get("type", "").rpartition(":")[2]
    kinds = _find(element, "xs:complexType | /*/xs:complexType[@name=$name]", name=named)

    def inside(path: str) -> list[Any]:
        return [each for kind in kinds for each in _find(kind, path)]

    fixed = {each.get("name"): each.get("fixed") for each in inside("xs:attribute[@name][@fixed]")}
    return Xsd(
        path.name,
        etree.XMLSchema(tree),
        tree.getroot().get("targetNamespace"),
        fixed.get(VERSION_ATTRIBUTE),
        list(map(str, inside("xs:sequence/xs:element/@name"))),
        {str(name): fixed[name] for name in inside("xs:attribute[@fixed][@use='required']/@name")},
    )


def _find(node: Any, path: str, **variables: str) -> list[Any]:
    return list(node.xpath(path, namespaces=_XS, **variables))


BUILT_IN = Profile()
