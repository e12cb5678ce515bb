"""Reading, checking and writing NOMINT, NOMRES, ALOCAT and SSQNOT."""

import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import pairwise
from random import Random

import pytest

from makoflow.cli.inspect import run
from makoflow.formats import Header, InvalidMessage, contrl, from_tree, inspect, read_interchange, to_tree
from makoflow.formats.dvgw.declarations import DVGW
from makoflow.formats.dvgw.fields import Dvgw, GasMenge, GasPosition
from makoflow.formats.dvgw.quantities import by_key, energy
from makoflow.formats.rules import packs
from makoflow.formats.validation.validator import Validator
from makoflow.formats.writer import write_interchange
from makoflow.processors.sending import render
from tests.gabi_gas.wire import (
    DAY,
    LONG_DAY,
    MGV,
    NB,
    SHORT_DAY,
    allocated,
    alocat,
    edited,
    nominated,
    nomint,
    nomres,
    ssqnot,
)

NOW = datetime(2027, 1, 7, 9, tzinfo=UTC)
JANUARY = "202701010500202702010500"
QUANTITY = f"DTM+2:{DAY}:719'QTY+Z03:100:KW1'"


def read(data):
    report = inspect(data)
    assert report.findings == []
    (message,) = report.dvgw
    return message


def written(pid, message):
    text, _ = render(Validator(packs.installed()), NB, MGV, DVGW[pid], message, NOW, "N1")
    return write_interchange(Header(sender=NB, receiver=MGV, reference="R1", prepared=NOW), [text])


def allocation(*mengen, gastag=date(2027, 1, 8), **fields):
    given = {"bilanzkreis": "BK1", "netzkonto": "NK1", "zeitreihentyp": "14G"} | fields
    return Dvgw(gastag=gastag, positionen=[GasPosition(mengen=list(mengen), **given)])


def menge(*werte, einheit="KW1", **more):
    return GasMenge(art="exit", einheit=einheit, werte=list(map(Decimal, werte)), **more)


@pytest.mark.parametrize(
    ("day", "quantity", "kwh"),
    [
        (SHORT_DAY, "1000:KW1", "23000"),
        (DAY, "1000:KW1", "24000"),
        (LONG_DAY, "0.1:KW1", "2.5"),
        (SHORT_DAY, "1000:KW2", "1000"),
        ("202703270500202703290400", "1000:KW2", "2000"),
    ],
)
def test_a_rate_is_multiplied_by_its_duration(day, quantity, kwh):
    assert energy(read(alocat(allocated(f"Z03:{quantity}", day), day=day))) == {"exit": Decimal(kwh)}


def test_energy_is_taken_as_it_is_and_entry_stays_apart_from_exit():
    message = read(nomint(nominated("Z03:1000:KWH"), nominated("Z02:10:KW1")))
    assert energy(message) == {"exit": 1000, "entry": 240}


def test_an_alocat_is_written_in_the_layout():
    expected = alocat(at="202701070900").partition(b"'")[2].rpartition(b"UNZ")[0]
    assert expected in written(70005, allocation(menge(100)))


def test_any_release_is_read_and_kept():
    assert read(edited(nomint(), "DVGW17", "DVGW18")).release == "DVGW18"


def test_several_pairs_under_one_loc_and_a_decimal_comma_are_read():
    pairs = (
        "DTM+2:202701080500202701080600:719'QTY+Z03:1,5:KW1'DTM+2:202701080600202701080700:719'QTY+Z03:2:KW1'"
    )
    (position,) = read(b"UNA:+,? '" + edited(alocat(), QUANTITY, pairs)).positionen
    assert (position.zeitreihentyp, position.mengen[0].werte) == ("14G", [Decimal("1.5"), 2])


def test_the_references_may_come_in_any_order():
    data = edited(nomint(), "RFF+Z13", "RFF+AGO:N0'DTM+9:202701070800:203'RFF+Z13")
    assert (read(data).original, read(data).original_datum) == ("N0", NOW - timedelta(hours=1))


def test_a_position_with_two_points_has_two_keys():
    data = edited(nomint(), "NAD+ZEU", f"LOC+172+P_2::332'{QUANTITY}NAD+ZEU")
    assert list(by_key(read(data))) == ["2027-01-08_P1_BK1_BK2", "2027-01-08_P%5F2_BK1_BK2"]


def test_a_months_positions_for_one_day_each_count_once():
    data = alocat(*(allocated(bilanzkreis=f"B{n}") for n in range(323)), day=JANUARY)
    assert len(by_key(read(data))) == 323


FAULTS = {
    "wrong carrier": (edited(nomint(), "ORDERS", "ORDRSP"), "12", "must name ORDERS:D:07A"),
    "BDEW's directory": (edited(nomint(), "07A:UN:DVGW17", "09B:UN:1.4b"), "12", "is a NOMINT"),
    "unknown BGM code": (edited(nomint(), "BGM+01G", "BGM+AAG"), "12", "none of NOMINT"),
    "no time zone": (edited(nomint(), "DTM+Z05:0:805'", ""), "13", "DTM+Z05"),
    "local time": (edited(nomint(), "Z05:0", "Z05:1"), "12", "DTM+Z05"),
    "impossible date": (nomint(at="202702300900"), "12", "format 203"),
    "no number": (nomint(nominated("Z03:viel:KW1")), "37", "not a number"),
    "no label": (nomres(nominated()), "13", "IMD"),
    "no UNS": (edited(nomint(), "UNS+S'", ""), "13", "UNS"),
    "another PID's code": (edited(nomint(), "70030", "70031"), "Z39", "must be one of 55G"),
    "PID of 90xxx": (edited(nomint(), "70030", "90001"), "Z31", "NOMINT DVGW17 has no PID 90001"),
    "KW2 in a NOMINT": (nomint(nominated("Z03:1:KW2")), "Z39", "KW1, KWH"),
    "KWH in an ALOCAT": (alocat(allocated("Z03:1:KWH")), "Z39", "KW1, KW2"),
    "a rate in an SSQNOT": (ssqnot("ZY0:1:KW1"), "Z39", "KWH"),
    "part of a kWh": (ssqnot("ZY2:1.5:KWH"), "Z35", "whole kWh"),
    "RLM after 2015": (ssqnot(status="A2G", pid=70096), "Z41", "before 2015-10-01"),
    "negative": (nomint(nominated("Z03:-1:KW1")), "Z35", "negative"),
    "too large": (nomint(nominated(f"Z03:{10**12}:KW1")), "Z35", "12 digits"),
    "no Bilanzkreis": (edited(nomint(), "NAD+ZEU+BK1::332'", ""), "Z29", "NAD+ZEU"),
    "no Netzkonto": (edited(alocat(), "NAD+ZSH+NK1::332'", ""), "Z29", "NAD+ZSH"),
    "neither NB nor VHP": (alocat(pid=70015), "Z29", "NAD+ZSO or NAD+VHP"),
    "no Zeitreihentyp": (edited(alocat(), "STS+14G::332'", ""), "Z29", "STS"),
    "no Clearingnummer": (alocat(code="X6G", pid=70009), "Z29", "RFF+ANX"),
    "a calendar day": (nomint(day="202701072300202701082300"), "Z41", "06:00 Berlin"),
    "24 hours on the short day": (nomint(day="202703270500202703280500"), "Z41", "06:00 Berlin"),
    "two days": (nomint(day="202701080500202701100500"), "Z41", "has 2 gas days"),
    "backwards": (nomint(day="202701090500202701080500"), "Z34", "ends before"),
    "another day": (nomint(nominated(period=SHORT_DAY)), "Z41", "outside"),
    "empty period": (nomint(nominated(period="202701080500202701080500")), "Z34", "does not end after"),
    "half an hour": (nomint(nominated(period="202701080500202701080530")), "Z41", "on the hour"),
    "KW2 for an hour": (alocat(allocated("Z03:1:KW2", "202701080500202701080600")), "Z41", "whole gas days"),
    "overlap": (alocat(allocated(), allocated(period="202701080700202701080800")), "Z41", "overlaps"),
    "too many keys": (
        alocat(*(allocated(period=JANUARY, bilanzkreis=f"B{n}") for n in range(323)), day=JANUARY),
        "Z40",
        "9999 positions",
    ),
    "too many values": (edited(alocat(), QUANTITY, "QTY+Z03'" * 100_001), "Z40", "100000 values"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_refused_with_its_cause(fault):
    data, code, cause = FAULTS[fault]
    report = inspect(data)
    (finding,) = report.findings
    assert (finding.code, finding.message, report.dvgw) == (code, "1", [])
    assert cause in finding.text


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (allocation(menge(*[1] * 24), gastag=date(2027, 3, 27)), "has 24 values for 23 hours"),
        (allocation(menge()), "has 0 values"),
        (allocation(), "has no quantity"),
        (allocation(menge("NaN")), "no number"),
        (allocation(menge("1E+999999999")), "12 digits"),
        (allocation(menge("0.0000001")), "6 decimals"),
        (allocation(menge(1), netzkonto=None), "see the field positionen.netzkonto"),
        (allocation(menge(1), punkt="P1"), "LOC"),
        (allocation(menge(1), bilanzkreis="B\x1cK"), "outside ISO 8859-1"),
        (Dvgw(gastag=date(2027, 1, 8), positionen=[]), "see the field positionen"),
    ],
)
def test_what_breaks_the_layout_is_not_written(message, cause):
    with pytest.raises(InvalidMessage, match=cause):
        written(70005, message)


def test_a_users_text_stays_text():
    text = "B'K+1:?ü"
    assert read(written(70005, allocation(menge(1), bilanzkreis=text))).positionen[0].bilanzkreis == text


def test_an_alocat_has_the_short_contrl_window():
    assert [contrl.first_type(each) for each in (alocat(), nomint(), ssqnot())] == [
        "ALOCAT",
        "NOMINT",
        "SSQNOT",
    ]


@pytest.mark.parametrize("seed", range(25))
def test_random_quantities_keep_their_energy_over_the_wire_and_by_gas_day(seed):
    random = Random(seed)
    first, start, hours = random.choice(
        [
            (date(2027, 3, 26), datetime(2027, 3, 26, 5, tzinfo=UTC), (24, 23, 24)),
            (date(2026, 10, 23), datetime(2026, 10, 23, 4, tzinfo=UTC), (24, 25, 24)),
        ]
    )
    day_of_hour = [first + timedelta(days=day) for day, count in enumerate(hours) for _ in range(count)]
    mengen, millionths = [], {}
    for art in ("entry", "exit"):
        cuts = sorted(random.sample(range(len(day_of_hour) + 1), 6))
        for begin, end in pairwise(cuts):
            values = [random.randrange(10**18) for _ in range(random.choice([1, end - begin]))]
            for hour in range(begin, end):
                key = day_of_hour[hour], art
                millionths[key] = millionths.get(key, 0) + values[(hour - begin) % len(values)]
            beginn, ende = (start + timedelta(hours=each) for each in (begin, end))
            werte = [Decimal(each).scaleb(-6) for each in values]
            mengen.append(GasMenge(art=art, einheit="KW1", werte=werte, beginn=beginn, ende=ende))
    random.shuffle(mengen)
    position = GasPosition(bilanzkreis="BK1", netzkonto="NK1", zeitreihentyp="14G", mengen=mengen)
    sent = Dvgw(gastag=first, letzter_gastag=day_of_hour[-1], positionen=[position])

    parts = by_key(read(written(70005, sent)))

    assert parts == by_key(DVGW[70005].completed(sent, "N1", NOW))
    found = {(part.gastag, art): kwh for part in parts.values() for art, kwh in energy(part).items()}
    assert {key: int(kwh.scaleb(6)) for key, kwh in found.items()} == millionths


def test_a_damaged_message_gets_findings_and_never_an_exception():
    random, valid = Random(5), 0
    sound = [
        nomint(head="RFF+AGO:N0'DTM+9:202701070800:203'"),
        nomres(nominated(label="16G")),
        alocat(code="X6G", pid=70009, head="RFF+ANX:C1'"),
        ssqnot(),
    ]
    spare = [each for data in sound for each in data.decode().split("'")[2:-3]]
    for _ in range(1500):
        data = random.choice(sound)
        old = random.choice(data.decode().split("'")[1:-3])
        other, cut = random.choice(spare), random.randrange(len(old))
        new = random.choice(
            [
                other,
                f"{old}'{other}",
                f"{old}'{other[: cut + 3]}",
                old[:cut],
                old[:cut] + "9" + old[cut + 1 :],
            ]
        )
        report = inspect(edited(data, f"'{old}'", f"'{new}'"))
        assert report.valid == bool(report.dvgw)
        valid += all(map(by_key, report.dvgw)) and report.valid
    assert 50 < valid < 750


def test_inspect_names_the_segments_and_sums_the_energy(tmp_path, capsys):
    (file := tmp_path / "a.edi").write_bytes(nomint(nominated(period=SHORT_DAY), day=SHORT_DAY))
    assert run([str(file)]) == 0
    text = capsys.readouterr().out
    assert "Message 1: NOMINT DVGW17" in text
    assert "Menge (Z03 = Exit; KW1 = kWh/h)" in text
    assert "Quantity 2027-03-27_P1_BK1_BK2 exit: 23000 kWh" in text
    assert run([str(file), "--json"]) == 0
    row = json.loads(capsys.readouterr().out)
    assert row["pids"] == ["70030"]
    assert row["quantities"] == [
        {"key": "2027-03-27_P1_BK1_BK2", "label": None, "art": "exit", "kwh": "23000"}
    ]


def test_the_json_tree_is_lossless():
    interchange = read_interchange(alocat())
    (message,) = interchange.messages()
    tree = to_tree(interchange.header, message, next(message.vorgaenge()))
    assert tree["name"] == "Endgültige Allokation (Bilanzierungsbrennwert)"
    assert from_tree(tree) == message.text
