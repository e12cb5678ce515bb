"""What conditions and expressions mean, with the expected truth written out."""

from datetime import date

import pytest
from msgspec.structs import replace

from makoflow.errors import SetupError
from makoflow.formats import Parties
from makoflow.formats.conditions import meaning_of
from makoflow.formats.conditions.expressions import operand
from makoflow.formats.conditions.logic import Logic
from makoflow.formats.conditions.meaning import Site
from makoflow.formats.rules import packs
from makoflow.formats.syntax import SEGMENT, segment
from makoflow.formats.validation.tree import Tree
from makoflow.formats.validation.validator import roots
from makoflow.formats.validation.walk import DERAILED, grow
from tests.formats.wire import HEADER, plain

OLD, NEW = date(2026, 5, 4), date(2027, 1, 4)
STROM = "UTILMD Strom"
A, B = "41373559241", "51238696781"


def guide_of(format, day=NEW):
    return packs.installed().in_force(format, day).guide()


def placed(guide, pid, fragment):
    """The tree of a fragment, and the node of the segment that is marked with `>`."""
    text = segment("UNH", "1", guide.identifier) + plain(fragment.replace(">", ""))
    tree, nodes = Tree(text.split(SEGMENT), HEADER, Parties(), 1, {}, [], []), []
    grow(tree, roots(guide, guide.cases[str(pid)], ".")[0], nodes)
    assert DERAILED not in tree.memo
    return tree, nodes[1 + fragment.partition(">")[0].count("'")]


def truth(guide, expression, tree, node, index=None):
    logic, parsed, site = Logic(), operand(guide, f"X {expression}"), Site(node.rule, node.rule, index)
    true, false = (logic.function(logic.certainly(each, parsed, site))(tree, node) for each in (True, False))
    assert not (true and false)
    return True if true else False if false else None


def obis(code, malo=A, sequence="Z02"):
    return f"SEQ+{sequence}'RFF+Z18:{malo}'PIA+5+{code}:{'SRW' if sequence == 'Z02' else 'Z11'}'"


def position(product):
    return f"LIN+1+Z54'PIA+5+{product}:Z11'"


IDE = "IDE+24+1'"
ZAEHLER = "SEQ+Z03+{}'{}CCI+++E13'CAV+Z30:::{}'"
REGISTER = "SEQ+Z20+1'>RFF+MG:Z1'"
PERIODS = "RFF+Z49::1'DTM+Z25:202612312300?+00:303'DTM+Z26:202701312300?+00:303'RFF+Z49::2'"
LASTGANG = "9991000000078"
PARTY = "UNS+D'NAD+{}+++Name:::::Z02+Weg+Ort++1+{}'"

CONDITIONS = [
    # A code at its place in a segment, with places that do not matter.
    (STROM, NEW, 55001, 10, f"{IDE}STS+7++E03+ZW4+E01'>LOC+Z16+{A}'", True),
    (STROM, NEW, 55001, 10, f"{IDE}STS+7++E01+ZW4'>LOC+Z16+{A}'", False),
    # Segments within each other, negated, in any of several groups.
    (STROM, NEW, 55001, 67, f"{IDE}>LOC+Z16+{A}'SEQ+Z79+1'CCI+Z66'CAV+ZH9:::9991000002115'", True),
    (STROM, NEW, 55001, 67, f"{IDE}>LOC+Z16+{A}'SEQ+Z79+1'SEQ+Z79+1'CCI+Z66'CAV+ZH9:::9991000002933'", False),
    # A count is of the Vorgang, not of the site's own group.
    (STROM, NEW, 55001, 42, f"{IDE}SEQ+ZH0+1'>CCI+Z65+++Z01'", False),
    (STROM, NEW, 55001, 42, f"{IDE}SEQ+ZH0+1'>CCI+Z65+++Z01'SEQ+ZH0+2'", True),
    # Without a stated scope, the nearest group counts.
    ("MSCONS", NEW, 13025, 92, "UNS+D'NAD+DP'LOC+172'LIN+1'QTY+67:1'QTY+220:1'>STS+Z32++Z92'", False),
    ("MSCONS", NEW, 13025, 92, "UNS+D'NAD+DP'LOC+172'LIN+1'QTY+220:1'QTY+67:1'>STS+Z32++Z92'", True),
    # The wording has too few separators.
    ("ORDERS", NEW, 17206, 33, ">BGM+BK+1'IMD++Z01'", True),
    ("ORDERS", NEW, 17206, 33, ">BGM+BK+1'IMD++Z02'", False),
    # A data element of the site's own segment.
    ("INSRPT", NEW, 23004, 13, "DTM+137:202701040900?+00:303'DOC+293+1'LIN+1'>DTM+292:20270101:102'", False),
    # A date in German time, which is unknown if the segment is not there.
    ("INVOIC", NEW, 31002, 88, ">BGM+380+1'DTM+155:202512312300?+00:303'", True),
    ("INVOIC", NEW, 31002, 88, ">BGM+380+1'DTM+155:202512312259?+00:303'", False),
    ("INVOIC", NEW, 31002, 88, ">BGM+380+1'", None),
    # Another group with the same location.
    (STROM, OLD, 55043, 409, f"{IDE}{obis('1-1?:1.9.0')}>{obis('1-1?:1.29.0')}", False),
    (STROM, OLD, 55043, 409, f"{IDE}{obis('1-1?:1.9.0', B)}>{obis('1-1?:1.29.0')}", True),
    (STROM, OLD, 55043, 431, f"{IDE}{obis(LASTGANG, A, 'Z27')}>{obis('1', A, 'Z27')}", False),
    (STROM, OLD, 55043, 431, f"{IDE}{obis(LASTGANG, B, 'Z27')}>{obis(LASTGANG, A, 'Z27')}", True),
    ("ORDERS", OLD, 17121, 80, f"{position(LASTGANG)}>{position('1')}", False),
    ("ORDERS", OLD, 17121, 80, f"{position('1')}>{position(LASTGANG)}", True),
    # The same device in the same Zeitraum.
    (STROM, NEW, 55643, 204, IDE + ZAEHLER.format(1, "RFF+Z14:G'", "Z1") + REGISTER, False),
    (STROM, NEW, 55643, 204, IDE + ZAEHLER.format(2, "RFF+Z14:G'", "Z1") + REGISTER, True),
    (STROM, NEW, 55643, 204, IDE + ZAEHLER.format(1, "RFF+Z14:G'", "Z2") + REGISTER, True),
    (STROM, NEW, 55643, 204, IDE + ZAEHLER.format(1, "", "Z1") + REGISTER, True),
    # The chain of Zeiträume.
    (STROM, NEW, 55643, 401, f"{IDE}{PERIODS}>DTM+Z25:202701312300?+00:303'", True),
    (STROM, NEW, 55643, 401, f"{IDE}{PERIODS}>DTM+Z25:202702012300?+00:303'", False),
    (STROM, NEW, 55643, 471, IDE + PERIODS.replace("DTM+Z26", ">DTM+Z26"), True),
    (STROM, NEW, 55643, 471, f"{IDE}{PERIODS}>DTM+Z26:202702282300?+00:303'", False),
    # Once for each Zeitraum with data.
    (STROM, NEW, 55643, 2004, f"{IDE}{PERIODS}>SEQ+Z18+1'", False),
    (STROM, NEW, 55643, 2004, f"{IDE}{PERIODS}SEQ+Z18+1'>SEQ+Z18+2'", True),
    # The country list is not among the rules.
    ("PARTIN", NEW, 37000, 2, PARTY.format("SU", "DE").replace("NAD", ">NAD"), True),
    ("PARTIN", NEW, 37000, 2, PARTY.format("SU", "IE").replace("NAD", ">NAD"), None),
    ("PARTIN", OLD, 37006, 34, f"{PARTY.format('Z36', 'DE')}>RFF+VA:1'", False),
    ("PARTIN", OLD, 37006, 34, f"{PARTY.format('Z36', 'AT')}>RFF+VA:1'", True),
]


@pytest.mark.parametrize(("format", "day", "pid", "key", "fragment", "expected"), CONDITIONS)
def test_a_condition_has_the_truth_that_its_wording_gives(format, day, pid, key, fragment, expected):
    guide = guide_of(format, day)
    assert truth(guide, f"[{key}]", *placed(guide, pid, fragment)) is expected


OURS = {
    "1": "Wenn SG4 STS+7++E03 vorhanden",
    "2": "Wenn SG4 STS+7++E03 nicht vorhanden",
    "3": "Wenn der Absender gut gelaunt ist",
    "4": "Wenn SG4 STS+7++E03 möglicherweise vorhanden",
    "5": "Wenn SG4 STS+7++Q9Q vorhanden",
    "6": "wenn SG4 STS+7++E01/ E03 (ein Grund (welcher auch immer)) vor- handen ist vorhanden ist.",
    "500": "Hinweis: nichts weiter",
}


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("[1]", True), ("[2]", False), ("[3]", None), ("[500]", True), ("[6]", True), ("[77]", None),
        ("[1] ∧ [3]", None), ("[2] ∧ [3]", False), ("[1] ∨ [3]", True), ("[2] ∨ [3]", None),
        ("[1] ⊻ [2]", True), ("[2] ⊻ [2]", False), ("[1] ⊻ [3]", None), ("[1] ⊻ [6]", None),
        ("[2] [500]", False), ("[2] ∨ [500]", None), ("[500] ∨ [500]", True),
        ("[1] ∨ [2] ∧ [2]", True), ("([1] ∨ [2]) ∧ [2]", False), ("[2][1] ⊻ [1]", True),
    ],
)  # fmt: skip
def test_expressions_are_three_valued(expression, expected):
    guide = replace(guide_of(STROM), conditions=OURS)
    assert truth(guide, expression, *placed(guide, 55001, f"{IDE}STS+7++E03+ZW4'>LOC+Z16+{A}'")) is expected


@pytest.mark.parametrize("key", ["3", "4", "5"])
def test_a_word_that_the_grammar_lacks_or_a_code_that_the_mig_lacks_leaves_it_undecided(key):
    assert meaning_of(replace(guide_of(STROM), conditions=OURS), key).decided == "no"


@pytest.mark.parametrize(
    "text", ["Muss [1] ∧", "Muss ([1]", "Muss [1])", "Muss [1] + [2]", "Darf [1]", "X ()"]
)
def test_a_broken_expression_is_refused(text):
    with pytest.raises(SetupError, match="rules_invalid"):
        operand(guide_of(STROM), text)
