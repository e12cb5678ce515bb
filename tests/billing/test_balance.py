from datetime import date

import pytest

from makoflow.projections.mabis.balance import counted
from makoflow.projections.mabis.facts import Beschreibung, Version, Zaehlpunkt


def point(name, art):
    said = Beschreibung(date(2026, 1, 1), art, "RZ", "LGS", None, "BK", None, None, None, [])
    return Zaehlpunkt(name, "BKV", "BIKO", False, said)


POINTS = [
    point("A", "BK-SZR-A"),
    point("whole", "BK-SZR-B-RZ"),
    point("north", "BK-SZR-B-BG"),
    point("south", "BK-SZR-B-BG"),
]


@pytest.mark.parametrize(("checked", "names"), [("whole", "A whole"), ("north", "A north south")])
def test_a_bk_szr_b_counts_once_on_the_level_that_the_bkv_checks(checked, names):
    known = [Version(checked, "1", "abrechnungsdaten", "1-1:1.29.0", None, [], check="confirmed")]

    assert [each.id for each in counted(POINTS, known, "BK", None)] == names.split()
