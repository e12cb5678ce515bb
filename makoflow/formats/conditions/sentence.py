"""Reads a clause such as `in derselben SG8 das CCI+++ZA6 CAV+E02 nicht vorhanden`, word by word.

German word order is free, so the parts are collected and then put together by the MIG's structure.
"""

import re
from collections.abc import Callable

from msgspec import Struct

from makoflow.formats.conditions import joins, values
from makoflow.formats.conditions.query import MESSAGE, SELF, VORGANG, Mention, lineages, resolve
from makoflow.formats.conditions.values import Predicate, like
from makoflow.formats.rules.model import Guide

TIMES = {"ein": 1, "zwei": 2, "drei": 3, "vier": 4, "fünf": 5}
_CODE = r"(?:[0-9][-0-9]+[0-9]|[A-Z]_[0-9]{4}|[A-Z0-9]{1,3}|[0-9]+)(?![\w+])"
_CODES = f"{_CODE}(?:(?:/|, | oder ){_CODE})*"
_BOUND = r"[0-9]+\.[0-9]+\.[0-9]{4}|[0-9]{12}\?\+00|[0-9]+"
_GERMAN_TIME = r"(?:,? 0?0:00(?: Uhr)? gesetzlicher deutscher Zeit)?"
_LOCATION = "|".join(values.LOCATIONS)
_FILLERS = (
    "Wenn in im m innerhalb das der die dem den des ein eine einem einer mit und von aus bei ist hat es "
    "vorhanden enthalten enthält angegeben verweist referenziert übermittelt dort noch mindestens "
    "welche welches auf ID OBIS-Kennzahl "
    "Wert Code Codes Angabe Zeitpunkt Meldepunkt Artikelnummer Artikel-ID Gruppen-/Artikel-ID einmal "
    "Gruppenartikel-ID/Artikel-ID Produkteigenschaft Objektcode fälliger Betrag = ,"
)
_USUAL_ELEMENT = {"LIN": "7140", "PIA": "7140", "LOC": "3225", "MOA": "5004", "DTM": "2380"}
_ANY_VALUE = Predicate(bool)

_PREDICATES: tuple[tuple[str, Callable[..., Predicate]], ...] = (
    (f"(nicht größer|[<>≤≥]) ({_BOUND}){_GERMAN_TIME}", values.compared),
    (r"([0-9]-[0-9]+:[0-9.]+(?:/[-0-9:.]+)*)", values.one_of),
    (r"<> (\w+)", lambda code: Predicate(code.__ne__, compares=True)),
    (r"ein Code vorhanden ist welcher nicht der Code (\w+)", lambda code: Predicate(code.__ne__)),
    ("im Format (n[0-9]+(?:-n[0-9]+)*)", lambda form: like(values.digit_groups(form))),
    ("genau ([0-9]+) Stellen|([0-9]+)-stelliger", lambda *counts: like(f".{{{''.join(counts)}}}")),
    (f"die ID (?:einer|der) ({_LOCATION})", lambda kind: like(values.LOCATIONS[kind])),
    (f"das Format der ({_LOCATION})(?:s-ID)?", lambda kind: like(values.LOCATIONS[kind])),
    (f"an vierter Stelle (?:ein )?({_CODES})", lambda codes: like(f"...[{''.join(values.items(codes))}].*")),
    ("die letzten beiden Stellen mit dem Wert ([0-9]{2})", lambda end: like(f".*{end}")),
    (
        "mit ([0-9]-[0-9][-0-9/, ]*[0-9])(?:-AGS(?:-KG)?)?(?: beginnt| enthalten| angegeben|$)",
        lambda starts: like(f"(?:{'|'.join(values.items(starts))})(?:-.*)?", "7140"),
    ),
    (
        f"OBIS-Kennzahl (?:für|der Werteart) ({'|'.join(values.OBIS_KINDS)})",
        lambda kind: like(values.OBIS_KINDS[kind], "7140"),
    ),
    (
        r"sich lt\. Codeliste OBIS um eine OBIS mit zugeordneter Zählzeit handelt",
        lambda: like(values.OBIS_WITH_ZAEHLZEIT, "7140"),
    ),
)
_TOKENS = [
    (kind, re.compile(f"(?:{pattern})(?![\\w+]) ?"))
    for kind, pattern in (
        *[(make, pattern) for pattern, make in _PREDICATES],
        ("more", f"mehr als ({'|'.join(TIMES)})(?:e|mal)?"),
        ("exactly", "(zwei|drei|vier|fünf)mal"),
        ("same", "(?:diese[mrs]|de[rms]selben|desselben|selben)"),
        ("other", "(?:weiteren?|anderen?)"),
        ("none", "kein(?:e|em|er)?(?= SG| andere)"),
        ("not", "nicht|keiner"),
        ("some", "ein(?:e|em|er)?(?= SG)"),
        ("vorgang", "im Vorgang"),
        ("message", "Nachricht"),
        ("segment", "Segments?"),
        ("group", "SG[0-9]*"),
        ("element", "DE([0-9]{4})"),
        ("mention", r"([A-Z]{3})((?:\+[^ ,]*)?)"),
        ("codes", _CODES),
        ("filler", "|".join(sorted(map(re.escape, _FILLERS.split()), key=len, reverse=True))),
        # A code's name without parentheses.
        (
            "name",
            "vorgelagerte (?:Mess|Netz)lokation|(?:Referenz auf die )?Lokationsbündelstruktur"
            "|Mengenumwerterdaten",
        ),
    )
]


class Clause(Struct):
    mention: Mention
    scope: str | None
    negated: bool
    count: Callable[[int], bool] | None
    other: bool
    """Not the site's own group."""
    keys: list[joins.Key]
    """What the mentioned group must share with the site's."""
    elements: list[str]
    """The data elements that it names."""


def read_clause(guide: Guide, text: str) -> Clause | None:
    text, keys = joins.extract(text)
    if (tokens := _tokens(guide, text)) is None:
        return None
    kinds = [kind for kind, _ in tokens]
    scope, mentions = _mentions(guide, tokens)
    if keys or "other" in kinds or (not scope and {"none", "some", "vorgang", "more", "exactly"} & {*kinds}):
        scope = VORGANG
    if not mentions and "element" in kinds and scope in (None, SELF):
        scope, mentions = SELF, {0: Mention("")}
    if not mentions or not _attach_values(guide, tokens, mentions):
        return None
    if not (mention := resolve(guide, list(mentions.values()), scoped=scope not in (None, VORGANG))):
        return None
    count = None
    for kind, match in tokens:
        if kind in ("more", "exactly"):
            count = TIMES[match[1]].__lt__ if kind == "more" else TIMES[match[1]].__eq__
    negations = kinds.count("none") + kinds.count("not")
    elements = [match[1] for kind, match in tokens if kind == "element"]
    return (
        None
        if negations > 1
        else Clause(mention, scope, bool(negations), count, "other" in kinds, keys, elements)
    )


_Tokens = list[tuple[object, re.Match[str]]]


def _tokens(guide: Guide, text: str) -> _Tokens | None:
    tags = {chain[0].tag for chain in lineages(guide).values()}
    tokens: _Tokens = []
    position = 0
    while position < len(text):
        for kind, pattern in _TOKENS:
            if (match := pattern.match(text, position)) and (kind != "mention" or match[1] in tags):
                break
        else:
            return None
        position = match.end()
        if kind not in ("filler", "name"):
            tokens.append((kind, match))
    return tokens


def _mentions(guide: Guide, tokens: _Tokens) -> tuple[str | None, dict[int, Mention]]:
    """The scope, and the mentions by their token's place."""
    scope, group, mentions = None, None, dict[int, Mention]()
    for place, (kind, match) in enumerate(tokens):
        same = place > 0 and tokens[place - 1][0] == "same"
        if kind == "group":
            group = match[0].strip().removeprefix("SG") and match[0].strip()
            scope = group if same and group else scope
            if place and tokens[place - 1][0] == "other":
                lines = (chain[0] for chain in lineages(guide).values())
                if opener := next((line for line in lines if line.group == group), None):
                    mentions[place] = Mention(opener.tag, group)
        elif kind in ("segment", "message"):
            scope = SELF if kind == "segment" else MESSAGE
        elif kind == "mention":
            scope = match[1] if same and not (scope or "").startswith("SG") else scope
            if match[2] or all(each.tag != match[1] for each in mentions.values()):
                mentions = {at: each for at, each in mentions.items() if each.codes or each.tag != match[1]}
                mentions[place] = Mention(match[1], group or None, list(_codes(match[2])))
            group = None
    return scope, mentions


def _codes(notation: str) -> list[tuple[int, int, Predicate]]:
    # An OBIS code has a colon of its own, which a condition does not always release.
    notation = re.sub(r"(?<=-b):", "?:", notation)
    return [
        (position, component, values.one_of(text))
        for position, element in enumerate(re.split(r"(?<!\?)\+", notation))
        for component, text in enumerate(re.split(r"(?<!\?):", element), 1)
        if text and text.lower() != "xxx"
    ]


def _has(guide: Guide, tag: str, element: str) -> bool:
    lines = (chain[0] for chain in lineages(guide).values() if tag in ("", chain[0].tag))
    return any(each.id == element and not each.unused for line in lines for each in line.elements)


def _attach_values(guide: Guide, tokens: _Tokens, mentions: dict[int, Mention]) -> bool:
    """A value belongs to the nearest data element, and that to the nearest segment that has it."""

    def nearest(place: int, among: list[int]) -> int:
        return min(among, key=lambda other: (abs(other - place), other > place))

    named = {place: match[1] for place, (kind, match) in enumerate(tokens) if kind == "element"}
    tests: list[tuple[int, str | None, Predicate]] = []
    for place, (kind, match) in enumerate(tokens):
        if callable(kind) or kind == "codes":
            predicate = kind(*match.groups("")) if callable(kind) else values.one_of(match[0].strip())
            if predicate.element or not named:
                tests.append((place, predicate.element, predicate))
            else:
                tests.append((at := nearest(place, list(named)), named[at], predicate))
    tested = {element for _, element, _ in tests}
    tests += [(place, element, _ANY_VALUE) for place, element in named.items() if element not in tested]
    for place, element, predicate in tests:
        if not (
            having := [at for at, each in mentions.items() if not element or _has(guide, each.tag, element)]
        ):
            return False
        mention = mentions[nearest(place, having)]
        mention.tests.append((element or _USUAL_ELEMENT.get(mention.tag), predicate))
    return True
