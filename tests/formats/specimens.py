"""Whole interchanges of our own, valid in January 2027."""

from tests.formats.wire import ANMELDUNG, LF, NB, envelope, message

SENT = "DTM+137:202701040900?+00:303'"
PARTIES = f"NAD+MS+{LF}::293'NAD+MR+{NB}::293'"


def utilmd(*vorgaenge):
    return envelope(message(SENT + PARTIES + "".join(vorgaenge or [ANMELDUNG])))


def load_profile(*numbers, location="41373559241", reference="1"):
    """One message, with a value for each quarter of an hour."""
    times = [
        f"202701{1 + each // 96:02}{each // 4 % 24:02}{each % 4 * 15:02}?+00:303'" for each in range(999)
    ]
    values = "".join(
        f"QTY+220:{number}'DTM+163:{times[index]}DTM+164:{times[index + 1]}"
        for index, number in enumerate(numbers)
    )
    body = (
        f"{SENT}RFF+Z13:13025'{PARTIES}UNS+D'NAD+DP'LOC+172+{location}'"
        f"DTM+163:{times[0]}DTM+164:{times[len(numbers)]}LIN+1'PIA+5+1-1?:1.29.0:SRW'{values}"
    )
    text = message(body, reference, "MSCONS:D:04B:UN:2.5")
    return text.replace(f"BGM+E01+D{reference}", f"BGM+Z48+D{reference}+9")


def mscons(*messages):
    return envelope(*messages).replace(b"+R1'UNH", b"+R1++TL'UNH")
