"""`make fuzz`, or `python -m tests.fuzz DIRECTORY [libFuzzer's options]`. Needs atheris."""

import json
import random
import sys
from datetime import date
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["makoflow"]):
    from makoflow.cli import report_json, report_text
    from makoflow.formats import EdifactError, InvalidTree, from_tree, inspect, read_interchange, to_tree

from makoflow.formats.rules import packs
from makoflow.formats.syntax import SEGMENT, trim
from tests.formats.specimens import load_profile, mscons, utilmd
from tests.formats.wire import ANMELDUNG, UNB

DAY = date(2027, 1, 4)
ODD_VALUES = (
    "", "0", "-1", "1.5", "1,5", "-", ".", "9" * 36, "²", "ä", "??", "?:", "303", "304", "102", "610", "24",
    "202701040900?+00", "999912312359-19", "000101010000?+19", "100001010000?+19", "202702300000?+00",
    "20270104", "2400", "41373559241", "9900357000003", "1-1?:1.8.0", "DE00056266802AO6G56M11SN51G21M24S",
)  # fmt: skip
GUIDES = [entry.guide() for entry in packs.installed().entries if (entry.valid_until or DAY) >= DAY]


def check(data):
    report = inspect(data, DAY if len(data) % 4 else None)
    json.dumps(report_json.row("file", report.valid, report) | {"trees": report_json.trees(data, DAY)})
    lines = list(report_text.lines("file", report.valid, report, data, DAY, everything=True))
    assert all(line.isprintable() for line in lines)
    assert sum(line.lstrip().startswith("! error (") for line in lines) >= len(report.findings)
    try:
        interchange = read_interchange(data)
    except EdifactError:
        assert not report.valid
        return
    for message in interchange.messages():
        for vorgang in message.vorgaenge():
            tree = to_tree(interchange.header, message, vorgang, DAY)
            texts = (message.head + vorgang.text).split(SEGMENT)
            assert from_tree(tree) == SEGMENT.join(map(trim, texts))
            check_damaged(tree, random.Random(data))


def check_damaged(tree, chance):
    node = tree
    while "segments" in node and chance.random() < 0.9:
        node = chance.choice(node["segments"])
    node = chance.choice([node, node.get("values", node)])
    value = chance.choice([None, 1, [], {}, [[]], "\x1c", "€", "UNZ", *ODD_VALUES[:5]])
    node[chance.choice([*node, "x_0.0", "x_1131", "9.9", 7])] = value
    try:
        text = from_tree(tree)
    except InvalidTree as error:
        if not error.text.isprintable():
            raise
    else:
        assert (
            text.replace("\xa0", " ").replace("\xad", " ").translate({28: 32, 29: 32, 31: 32}).isprintable()
        )


def written(line, case, pid, chance):
    """A segment for that line of the MIG, mostly with codes that the Anwendungsfall lists."""
    usage, parts = case.lines.get(line.number), {}
    for index, element in enumerate(line.elements):
        listed = usage.elements.get(index) if usage else None
        codes = [code for code, _ in listed or () if code] or list(element.codes)
        value = ""
        if pid in codes:
            value = pid
        elif listed or element.required:
            usual = ["202701040900?+00"] * 40 if element.id == "2380" else ["1"] * 20
            value = chance.choice(codes or [*usual, *ODD_VALUES[1:]])
        parts.setdefault(element.position, []).append(value)
    return "+".join([line.tag, *map(":".join, parts.values())])


def grown(line, case, pid, chance):
    yield written(line, case, pid, chance)
    for child in line.children:
        if child.number in case.lines:
            for _ in range(1 if child.required else chance.choice([0, 1, 1, 1, 2])):
                yield from grown(child, case, pid, chance)


def sealed(segments):
    """With the counts and references that get a message past the envelope."""
    body = [each for each in segments if each[:3] not in ("UNA", "UNB", "UNH", "UNT", "UNZ", "")]
    unh = next((each for each in segments if each.startswith("UNH+")), "UNH+1+")
    kind = unh.split("+", 2)[-1]
    unb = UNB[:-1] + "++TL" * kind.startswith("MSCONS")
    return "'".join([unb, f"UNH+1+{kind}", *body, f"UNT+{len(body) + 2}+1", "UNZ+1+R1", ""]).encode("latin-1")


def mutate(data, max_size, seed):
    chance = random.Random(seed)
    if (way := chance.random()) < 0.3:
        return atheris.Mutate(data, max_size)
    guide = chance.choice(GUIDES)
    pid, case = chance.choice(list(guide.cases.items()))
    if way < 0.4:
        return sealed(list(grown(guide.root, case, pid, chance)))[:max_size]
    segments = data.decode("latin-1").split("'")
    for _ in range(chance.randint(1, 3)):
        at, other = chance.randrange(len(segments)), chance.randrange(len(segments))
        match chance.randrange(6):
            case 0:
                segments[at] = ""
            case 1:
                segments[at:at] = segments[other : other + chance.randint(1, 6)]
            case 2:
                segments[at], segments[other] = segments[other], segments[at]
            case 3:
                segments.insert(at, written(chance.choice(list(guide.root.walk())), case, pid, chance))
            case _:
                parts = [each.split(":") for each in segments[at].replace("?+", "\0").split("+")]
                components = chance.choice(parts[1:] or parts)
                components[chance.randrange(len(components))] = chance.choice(ODD_VALUES)
                segments[at] = "+".join(map(":".join, parts)).replace("\0", "?+")
    return sealed(segments)[:max_size]


def main(folder, *options):
    (corpus := Path(folder) / "corpus").mkdir(parents=True, exist_ok=True)
    seeds = [
        utilmd(ANMELDUNG, ANMELDUNG.replace("V1", "V2")),
        b"UNA:+,? '" + mscons(load_profile("1,5", "0", "2"), load_profile("3", reference="2")),
        mscons(load_profile(*"123456")).replace(b"'", b"'\r\n"),
    ]
    for index, data in enumerate(seeds):
        (corpus / f"seed-{index}").write_bytes(data)
    limits = ["-max_len=6000", "-len_control=0", "-timeout=20", f"-artifact_prefix={folder}/"]
    atheris.Setup([sys.argv[0], str(corpus), *limits, *options], check, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
