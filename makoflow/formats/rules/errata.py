"""Where the default source misreads BDEW's documents, and what we read instead."""

from makoflow.formats.rules.model import Edition, Guide


def correct(edition: Edition) -> None:
    if edition.guide.format == "CONTRL":
        _any_type_in_ucm(edition.guide)


def _any_type_in_ucm(guide: Guide) -> None:
    """The source repeats some message types in place of others. The MIG's list is whole."""
    ucm = next(line for line in guide.root.walk() if line.tag == "UCM")
    guide.cases["UCM"].lines[ucm.number].elements[1] = [("", "X")]
