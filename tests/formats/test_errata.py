"""Valid messages that the default source, as it stands, would have us refuse or warn of."""

from datetime import date

import pytest

from makoflow.formats import inspect
from makoflow.formats.rules import packs
from tests.formats.wire import LF, NB, envelope

TODAY = date(2027, 1, 4)
MALO, MELO = "41373559241", "DE00014559929E00856996N5139699L01"
DTM = "DTM+137:202701040900?+00:303'"
PARTIES = f"NAD+MS+{LF}::293'NAD+MR+{NB}::293'"


def faults(identifier, body):
    count = body.count("'") + 2
    report = inspect(envelope(f"UNH+1+{identifier}'{body}UNT+{count}+1'"), TODAY)
    return [(each.code, each.place) for each in (*report.findings, *report.warnings)]


def test_a_positive_contrl_may_name_a_receiver_with_a_bdew_code():
    assert faults("CONTRL:D:3:UN:2.0b", f"UCI+R0+{NB}:500+{LF}:500+7'") == []


@pytest.mark.parametrize(
    ("reason", "found"), [("ZG9", []), ("ZH0", []), ("ZH1", []), ("E01", [("Z39", "STS+7")])]
)
def test_55038_has_more_reasons_than_zg5(reason, found):
    vorgang = (
        f"IDE+24+V1'DTM+92:202701312300?+00:303'STS+7++{reason}+ZW4'LOC+Z16+{MALO}'RFF+Z13:55038'"
        f"NAD+VY+{NB}::293'"
    )
    assert faults("UTILMD:D:11A:UN:S2.2", f"BGM+E02+D1'{DTM}{PARTIES}{vorgang}") == found


@pytest.mark.parametrize(
    ("code", "found"), [("GABi-RLMmT", []), ("GABi-RLMoT", []), ("RLMNEV", [("Z39", "CCI+++Z17")])]
)
def test_a_fallgruppe_is_read_whole(code, found):
    body = (
        f"BGM+E03+D1'{DTM}NAD+MS+{LF}::9'NAD+MR+{NB}::9'IDE+24+V1'"
        f"DTM+92:202702010500?+00:303'DTM+157:202702010500?+00:303'STS+7++ZF0'LOC+172+{MALO}'RFF+Z13:44123'"
        f"SEQ+Z01'CCI+++ZC0'CCI+++Z17:{code}'"
    )
    assert faults("UTILMD:D:11A:UN:G1.2", body) == found


@pytest.mark.parametrize("status", ["A02:E_0286", "Z74"])
def test_a_failed_umbau_gives_a_code_of_the_ebd_or_of_the_ahb(status):
    body = (
        f"BGM+Z09+D1'{DTM}NAD+MR+{NB}::293'NAD+MS+{LF}::293'CNI+1'LOC+172+{MELO}'"
        f"STS+Z15+Z13+{status}'RFF+Z13:21025'"
    )
    assert faults("IFTSTA:D:18A:UN:2.1", body) == []


def test_a_failed_msb_switch_gives_a_code_of_its_list():
    body = (
        f"BGM+Z09+D1'{DTM}NAD+MR+{NB}::293'NAD+MS+{LF}::293'CNI+1'LOC+172+{MELO}'"
        "STS+Z10+Z13+Z66:S_0057'RFF+Z13:21011'RFF+ACW:V0'RFF+ADY:1'"
    )
    assert faults("IFTSTA:D:18A:UN:2.1", body) == []


def test_an_msb_in_strom_is_refused_by_the_ebd_for_strom():
    body = f"BGM+Z14+D1'{DTM}RFF+ON:O1'RFF+Z13:19101'AJT+A01+E_0443'{PARTIES}UNS+S'"
    assert faults("ORDRSP:D:10A:UN:1.4c", body) == []


def test_a_condition_ends_where_the_next_one_begins():
    conditions = packs.installed().in_force("UTILMD Strom", TODAY).guide().conditions
    assert [conditions[key].split()[-1] for key in ("301", "960")] == ["vorhanden", "Netzlokations-ID"]
