"""Brings a condition's sentence into one spelling. Most of the noise comes from narrow table columns."""

import re

_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\s+", " "),
        ('["„“”]', ""),
        # A page break repeats a line.
        (r"(?<![^ ])(\S{3,}(?: \S+){0,6}|[=≥] \S+) \1(?![^ ])", r"\1"),
        (r"(?<=vorhanden)\. vorhanden", ""),
        (r" Hinweis: .*", ""),
        (r"^\[", ""),
        # Parentheses explain a code, unless they hold the reference itself.
        (r"\((SG[0-9]+ [A-Z]{3}\+\w+)\)", r" \1 "),
        *[(r"\([^()]*\)", " ")] * 2,
        (r"\((?:[A-ZÄÖÜ][a-zäöüß]+ ?)+", " "),
        (r"(?<=DE[0-9]{4}) [A-Z][^()]*\)", " "),
        (r" +", " "),
        (r"(?<=[a-zäöü])- (?=[a-zäöü])", ""),
        (r"(?<=\w)- (?=\w)", "-"),
        (r" ?/ ?", "/"),
        (r"(?<=\w[+:]) (?=[A-Z0-9])", ""),
        (r"(?<=[0-9]\.) (?=[0-9])", ""),
        (r" ?, ?", ", "),
        # A code that was cut in two.
        (r"\b(E_[0-9]{2,3}|999[0-9]{5,9}) ([0-9]{1,5})\b", r"\1\2"),
        (r"(?<=/)([A-Z]{2}) ([A-Z])\b", r"\1\2"),
        (r"\b(999[0-9]) ([0-9]{5}) ([0-9]{3}) ([0-9])\b", r"\1\2\3\4"),
        (r"/(?=CAV\+)", " "),
        (r"\b(CAV|CCI)[ =](?=[A-Z]\w[0-9]\b)", r"\1+"),
        (r"\bSG8\+(?:SEQ\+)?", "SG8 SEQ+"),
        (r"\bS(?=[0-9] )", "SG"),
        (r"(?<=DE[0-9]{4}) ?=", " = "),
        (r"\bde([rm]) selben\b", r"de\1selben"),
        (r"\bdes selben\b", "desselben"),
        (r" +", " "),
        (r"^ |[ .]+$", ""),
        (r"^wenn\b", "Wenn"),
    )
]


def normalise(text: str) -> str:
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text
