"""Where each data element stands in its segment, by the UN/EDIFACT directories.

These positions are the same in every MIG, however much of a segment it leaves out.
"""

from collections import Counter
from functools import cache

_CODED = "1131:3055"
_STATUS_REASON = f"9013:{_CODED}:9012"
_ITEM = f"7140:7143:{_CODED}"
_LAYOUTS = {
    "AGR": "7431:7433",
    "AJT": "4465+1082",
    "ALC": "5463+1230:5189",
    "BGM": f"1001:{_CODED}:1000+1004+1225+4343+1373",
    "CAV": f"7111:{_CODED}:7110:7110",
    "CCI": f"7059+6313+7037:{_CODED}:7036:7036+4051",
    "CNI": "1490",
    "COM": "3148:3155",
    "CTA": "3139+3413:3412",
    "CUX": "6347:6345:6343",
    "DLI": "1073+1082",
    "DOC": f"1001:{_CODED}:1000+1004",
    "DTM": "2005:2380:2379",
    "EFI": "1508:7008",
    "EQD": "8053+8260",
    "ERC": f"9321:{_CODED}",
    "FII": f"3035+3194:3192:3192+3433:{_CODED}:3434:{_CODED}:3432+3207",
    "FTX": f"4451+4453+4441:{_CODED}+4440:4440:4440:4440:4440",
    "GEI": "9649+7365",
    "GID": "1496",
    "GIN": "7405+7402",
    "IDE": "7495+7402",
    "IMD": f"7077+7081:{_CODED}+7009:{_CODED}:7008:7008",
    "LIN": f"1082+1229+{_ITEM}",
    "LOC": f"3227+3225:{_CODED}:3224+3223",
    "MOA": "5025:5004",
    "NAD": f"3035+3039:{_CODED}+3124:3124:3124:3124:3124+3036:3036:3036:3036:3036:3045"
    "+3042:3042:3042:3042+3164+3229+3251+3207",
    "PCD": "5245:5482",
    "PGI": "5379",
    "PIA": "+".join(["4347", *[_ITEM] * 5]),
    "PRI": "5125:5118:5375:5387:5284:6411",
    "PYT": "4279",
    "QTY": "6063:6060:6411",
    "RFF": "1153:1154:1156:1056",
    "RNG": "6167+6411:6162:6152",
    "SEQ": "1229+1050",
    "STS": "+".join([f"9015:{_CODED}", f"4405:{_CODED}:4404", *[_STATUS_REASON] * 5]),
    "TAX": f"5283+5153+5289+5286+5279:{_CODED}:5278+5305",
    "UCD": "0085+0098:0104",
    "UCI": "0020+0004:0007+0010:0007+0083+0085+0013+0098:0104",
    "UCM": "0062+0065:0052:0054:0051:0057+0083+0085+0013+0098:0104",
    "UCS": "0096+0085",
    "UNB": "0001:0002+0004:0007+0010:0007+0017:0019+0020+0022+0026+0029+0031+0032+0035",
    "UNH": "0062+0065:0052:0054:0051:0057+0068+0070:0073",
    "UNS": "0081",
}

Place = tuple[int, int]
"""Element and component, each from 1."""


def layout(tag: str) -> list[list[str]]:
    """The data elements' numbers by element and component, as far as EDI@Energy uses the segment."""
    return [element.split(":") for element in _LAYOUTS[tag].split("+")] if tag in _LAYOUTS else []


def identifiers(tag: str) -> dict[Place, str]:
    """Each place's data element: `3036` where it first occurs in the segment, then `3036_2`.

    Stored JSON trees depend on these, so a layout may grow only where that renumbers nothing.
    """
    return _identifiers(tag) if tag in _LAYOUTS else {}


@cache
def _identifiers(tag: str) -> dict[Place, str]:
    seen, found = Counter[str](), {}
    for position, numbers in enumerate(layout(tag), 1):
        for component, number in enumerate(numbers, 1):
            seen[number] += 1
            found[position, component] = number if seen[number] == 1 else f"{number}_{seen[number]}"
    return found
