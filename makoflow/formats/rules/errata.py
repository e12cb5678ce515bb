"""Where the default source misreads BDEW's documents, or those have a slip, and what we read instead.

"Word" is an independent reading of BDEW's Word files. Where the evidence is unclear, the reading that
refuses less holds. An erratum holds for every version of its format, unless it asks for one.
"""

from itertools import count

from msgspec.structs import replace

from makoflow.formats.rules.model import TYPES, Guide, Segment, UseCase


class _Line:
    """A line in some Anwendungsfälle: by its number, its tag, or its tag and the first code they list."""

    def __init__(self, guide: Guide, keys: str, name: str | int) -> None:
        self._places: list[tuple[UseCase, Segment]] = []
        for case in (guide.cases[key] for key in keys.split()):
            [line] = (each for each in guide.root.walk() if name in _names(case, each))
            self._places.append((case, line))

    def status(self, *status: str) -> None:
        for case, line in self._places:
            case.lines[line.number] = replace(case.lines[line.number], status=list(status))

    def allow(self, element: str, *codes: str, operand: str = "X", occurrence: int = 0) -> None:
        """Lists codes beside those that are there. The code "" is the value as such."""
        for case, line in self._places:
            listed, index = case.lines[line.number].elements, _index(line, element, occurrence)
            kept = {code: text for code, text in listed.get(index, ()) if code}
            listed[index] = list((kept | dict.fromkeys(codes, operand)).items())

    def free(self, element: str) -> None:
        """Drops the element's codes, from the MIG too."""
        for case, line in self._places:
            index = _index(line, element)
            case.lines[line.number].elements[index] = [("", "X")]
            line.elements[index].codes.clear()

    def mend(self, element: str, wrong: str, right: str) -> None:
        for case, line in self._places:
            operands = case.lines[line.number].elements[_index(line, element)]
            operands[:] = [(code, text.replace(wrong, right)) for code, text in operands]


def _names(case: UseCase, line: Segment) -> list[str | int]:
    if not (usage := case.lines.get(line.number)):
        return []
    codes = (code for operands in usage.elements.values() for code, _ in operands if code)
    return [line.number, line.tag, f"{line.tag}+{next(codes, '')}"]


def _index(line: Segment, element: str, occurrence: int = 0) -> int:
    return [index for index, each in enumerate(line.elements) if each.id == element][occurrence]


def correct(guide: Guide, ahb: str) -> None:
    """A pack holds what the source says, so that it gets a later release's errata too."""
    _correct_lines(guide, ahb)
    _correct_conditions(guide.format, guide.conditions)


def _correct_lines(guide: Guide, ahb: str) -> None:
    """Unless a comment says otherwise, Word has what the source has lost."""

    def at(keys: str, name: str | int) -> _Line:
        return _Line(guide, keys, name)

    match guide.format:
        case "CONTRL":
            at("7", "UCI").allow("0007", "500", occurrence=1)
            at("UCM", "UCM").allow("0065", *(each for each in TYPES if each != "CONTRL"))
        case "IFTSTA":
            at("21011", "STS+Z10").allow("1131", "G_0055", operand="X [493]")
            # These take the codes of a list or an EBD (Z66 of S_0057, A02 of E_0286), which the MIG lacks.
            at("21011", "STS+Z10").free("9013")
            at("21025 21027", "STS+Z15").free("9013")
        case "INVOIC":
            at("31002", 59).status("Soll [13]")
            for date in ("DTM+155", "DTM+156"):
                at("31004", date).status("Muss [18] ∧ [44] ∧ [49]", "Soll [19] ∧ [1]")
            at("31004", "DTM+203").status("Muss [47]", "Soll [19] ∧ [1]")
        case "MSCONS":
            # Word demands the location's ID, and the source does not list it.
            at("13006", "LOC+172").allow("3225", "", operand="Kann")
        case "ORDERS":
            at("17104", "NAD+Z03").status("Muss [13]", "Soll [9]")
            if ahb == "1.1a":  # 1.1b has these groups' rows too
                at("17134 17135", "NAD+SU").status(
                    "Muss ([167] ∧ [176] ∧ [2098]) ⊻ ((([168] ∧ [176]) ⊻ [175]) ∧ [2099])"
                )
                for product, premise in {
                    "Z64": "[133] ∧ [136] ∧ [137] ∧ [138] ∧ [139]",
                    "Z65": "([130] ⊻ [132] ⊻ [133]) ∧ [135] ∧ [137] ∧ [138] ∧ [139]",
                    "Z66": "([132] ⊻ [133]) ∧ [135] ∧ [136] ∧ [138] ∧ [139]",
                    "Z67": "([130] ⊻ [131] ⊻ [132]) ∧ [135] ∧ [136] ∧ [137] ∧ [139]",
                    "Z68": "[131] ∧ [135] ∧ [136] ∧ [137] ∧ [138]",
                }.items():
                    at("17130", f"LIN+{product}").status(f"Muss {premise} ∧ [2050]")
        case "ORDRSP":
            # E_0443 is an EBD for Strom, yet stands with Gas's [493]. Word has [492] in one version only.
            at("19101", "AJT").allow("1082", "E_0443", operand="X [14]")
        case "PARTIN":
            _tolerate_as4_channel(guide)
        case "REMADV":
            at("33003", "AJT+E_0210").mend("4465", "[80] [105]", "[80] ⊻ [91] ⊻ [92] ⊻ [105]")
        case "UTILMD Gas":
            at("44052", "STS+E01").allow("1131", "G_0058")
            at("44053", "STS+E01").allow("1131", "G_0057")
            # The source cannot read these codes, and its MIG keeps only the end of one.
            fallgruppe = at(
                "44001 44002 44013 44014 44019 44020 44021 44035 44103 44104 44123 44156 44157", "CCI+Z17"
            )
            fallgruppe.free("1131")
            fallgruppe.allow("1131", "GABi-RLMmT", "GABi-RLMoT", "GABi-RLMNEV")
        case "UTILMD Strom":
            at("55073", "FTX+Z01").status("Muss [52]", "Soll [53]")
            # Its condition asks for a segment that this group cannot have, so no profile could be given.
            at("55065", "SEQ+Z21").status("Soll [166]")
            # The source takes a year in a code's name for a data element, and loses the codes after it.
            at("55611", "STS+7").allow("9013", "ZH1")
            if ahb == "2.1":
                at("55038", "STS+7").allow("9013", "ZG9", "ZH0", "ZH1")
            else:
                at("55038", "STS+7").allow("9013", "ZG9", operand="X [18P0..1]")
                at("55038", "STS+7").allow("9013", "ZH0", "ZH1", operand="X [1P0..1]")


def _tolerate_as4_channel(guide: Guide) -> None:
    """Neither source has COM's code AK, yet some partners are said to give their AS4 endpoint with it.

    A line of the MIG that no Anwendungsfall uses draws only a warning: we accept it, and never send it.
    """
    numbers = count(max(line.number for line in guide.root.walk()) + 1)
    for group in list(guide.root.walk()):
        for com in [each for each in group.children if each.tag == "COM"]:
            elements = [replace(each, codes={"AK": "AS4"}) if each.codes else each for each in com.elements]
            as4 = replace(com, number=next(numbers), required=False, repeats=1, elements=elements)
            group.children.insert(group.children.index(com) + 1, as4)


def _correct_conditions(format: str, conditions: dict[str, str]) -> None:
    def mend(key: str, wrong: str, right: str) -> None:
        conditions[key] = conditions[key].replace(wrong, right)

    if format in _LOST_SPARTE:
        key, sparte = _LOST_SPARTE[format]
        conditions[key] += f" {sparte}"
    match format:
        case "ORDERS":
            mend("60", " Lieferanten ist nicht", "")  # from another cell
        case "REQOTE":
            mend("52", "Worhanden", "vorhanden")
        case "UTILMD Gas":
            mend("202", "E01+ZG2", "E01++ZG2")  # BDEW's slip: STS has no second element
        case "UTILMD Strom":
            mend("146", "ZA0", "ZAO")  # BDEW's slip: the MIG has the letter
            # The source ends these where they cite another condition, and files the rest under that one.
            conditions.update(dict.fromkeys(["2006", "2007", "2008", "2009", "2010", "2018"], ""))
            conditions["479"] = "Wenn SG4 STS+7++xxx+ZW3 vorhanden"


# The source drops a line that holds nothing but the Sparte. Word has it.
_LOST_SPARTE = {
    "COMDIS": ("3", "Strom"),
    "IFTSTA": ("493", "Gas"),
    "INSRPT": ("14", "Strom"),
    "PRICAT": ("19", "Strom"),
    "REMADV": ("45", "Strom"),
}
