"""Interchanges written out by hand, and short ways to and from the wire."""

from datetime import UTC, datetime
from functools import cache

from makoflow.formats import Header, read_interchange, segments, write_interchange
from makoflow.formats.rules import packs
from makoflow.formats.validation.validator import Validator
from makoflow.processors.sending import render

LF, NB = "9900357000003", "9900259000002"
NOW = datetime(2027, 1, 4, 9, tzinfo=UTC)
HEADER = Header(sender=LF, receiver=NB, reference="R1", prepared=NOW)
UNB = f"UNB+UNOC:3+{LF}:500+{NB}:500+270104:0900+R1'"

ANMELDUNG = (
    "IDE+24+V1'DTM+92:202701312300?+00:303'STS+7++E03+ZW4'LOC+Z16+41373559241'RFF+Z13:55001'"
    "SEQ+Z79+1'PIA+5+9991000002082:Z11'CCI+Z66'CAV+ZV4:::11XBEISPIEL-BK-Q'SEQ+ZH0+1'CCI+Z65+++Z01'"
    "SEQ+Z01'CCI+++Z15'SEQ+Z75'CCI+Z61++ZG1'"
    "NAD+Z09+++Jäger:::::Z01'NAD+Z04+++Jäger:::::Z01+Poststraße 3+Köln++50667+DE'"
)


def message(body, reference="1", kind="UTILMD:D:11A:UN:S2.2"):
    count = body.replace("??", "").replace("?'", "").count("'") + 3
    return f"UNH+{reference}+{kind}'BGM+E01+D{reference}'{body}UNT+{count}+{reference}'"


def envelope(*messages):
    return f"{UNB}{''.join(messages)}UNZ+{len(messages)}+R1'".encode("latin-1")


def plain(edifact):
    """Segments in EDIFACT notation as plain text."""
    text = next(read_interchange(envelope(message(edifact, kind="ORDERS:D:09B:UN:1.4c"))).messages()).text
    return text[text.index("D1") + 2 :]


def notation(text):
    """Plain text in EDIFACT notation, without release characters."""
    return "".join("+".join(map(":".join, each)) + "'" for each in segments(text))


def send(declaration, value):
    """The whole interchange for one declared message, number V2, answering V1. It is validated."""
    return write_interchange(HEADER, [render(validator(), LF, NB, declaration, value, NOW, "V2", "V1")[0]])


@cache
def validator():
    return Validator(packs.installed())


def verdicts(data):
    """What our own validator says of each Vorgang."""
    interchange = read_interchange(data)
    return [
        validator().check(interchange.header, each, vorgang, validator().guide(each, NOW.date()))
        for each in interchange.messages()
        for vorgang in each.vorgaenge()
    ]


def receive(declaration, data):
    [received] = read_interchange(data).messages()
    [vorgang] = received.vorgaenge()
    return declaration.read(vorgang.text)


def with_service_characters(data, service):
    """`data`, which uses the default service characters and no UNA, with other ones."""
    component, element, _, release, _, terminator = service
    separators = {":": component, "+": element, "'": terminator}
    characters, text = iter(data.decode("latin-1")), f"UNA{service}"
    for character in characters:
        if character in separators:
            text += separators[character]
        else:
            value = next(characters) if character == "?" else character
            text += release + value if value in (component, element, release, terminator) else value
    return text.encode("latin-1")
