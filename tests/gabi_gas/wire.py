"""DVGW messages written out by hand, so that reading is not tested against our own writing."""

from itertools import count

TK, NB, MGV, BKV, NB2 = (f"980000000{each}" for each in ("0014", "0023", "0032", "0041", "0050"))
DAY = "202701080500202701090500"
SHORT_DAY, LONG_DAY = "202703270500202703280400", "202610240400202610250500"

_REFERENCES = count(1)


def interchange(sender, receiver, unh, bgm, pid, positions, number="N1", at="202701070900", day=DAY, head=""):
    message = (
        f"UNH+1+{unh}'BGM+{bgm}::332+{number}'DTM+Z05:0:805'DTM+137:{at}:203'DTM+Z01:{day}:719'"
        f"RFF+Z13:{pid}'{head}NAD+MS+{sender}::332'NAD+MR+{receiver}::332'{''.join(positions)}UNS+S'"
    )
    reference, segments = f"R{next(_REFERENCES)}", message.count("'") + 1
    unb = f"UNB+UNOC:3+{sender}:502+{receiver}:502+270107:0900+{reference}'"
    return f"{unb}{message}UNT+{segments}+1'UNZ+1+{reference}'".encode("latin-1")


def edited(data, old, new):
    """With UNT's count put right."""
    text = data.decode("latin-1")
    assert old in text
    before, _, after = text.replace(old, new).rpartition("UNT+")
    segments = before.count("'")
    return f"{before}UNT+{segments}+{after.partition('+')[2]}".encode("latin-1")


def nominated(quantity="Z03:1000:KW1", period=DAY, point="P1", label=None):
    imd = f"IMD++05G+{label}::332'" if label else ""
    pair = "NAD+ZEU+BK1::332'NAD+ZES+BK2::332'"
    return f"LIN+1'{imd}LOC+Z19+{point}::332'DTM+2:{period}:719'QTY+{quantity}'{pair}"


def allocated(quantity="Z03:100:KW1", period=DAY, bilanzkreis="BK1"):
    return (
        f"LIN+1++:Z01::332'LOC+Z99'DTM+2:{period}:719'QTY+{quantity}'STS+14G::332'"
        f"NAD+ZEU+{bilanzkreis}::332'NAD+ZSH+NK1::332'"
    )


def nomint(*positions, **more):
    return interchange(TK, NB, "ORDERS:D:07A:UN:DVGW17", "01G", 70030, positions or [nominated()], **more)


def nomres(*positions, code="08G", pid=70036, **more):
    return interchange(NB, TK, "ORDRSP:D:07A:UN:DVGW17", code, pid, positions, **more)


def alocat(*positions, code="X5G", pid=70005, **more):
    return interchange(NB, MGV, "ORDRSP:D:07A:UN:5.11a", code, pid, positions or [allocated()], **more)


def ssqnot(quantity="ZY0:500:KWH", day="202611010500202612010500", status="A1G", pid=70095, **more):
    position = f"LIN+1'LOC+Z99'DTM+2:{day}:719'QTY+{quantity}'STS+{status}::332'NAD+ZSH+NK1::332'"
    return interchange(NB, MGV, "ORDRSP:D:07A:UN:DVGW17", "BAG", pid, [position], day=day, **more)
