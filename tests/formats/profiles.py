"""Load profiles written out by hand."""

from datetime import UTC, datetime, timedelta

from tests.samples import LF, MALO, NB

QUARTER = timedelta(minutes=15)
DECEMBER = datetime(2026, 11, 30, 23, tzinfo=UTC)


def dtm(qualifier, at):
    return f"DTM+{qualifier}:{at:%Y%m%d%H%M}?+00:303'"


def register(quantities, start=DECEMBER, obis="1-1?:1.29.0", line=1):
    """A quantity is a number, or all that follows `QTY+`, with `|` before the segments after its times."""
    parts = [f"LIN+{line}'PIA+5+{obis}:SRW'"]
    for index, quantity in enumerate(quantities):
        quantity, _, rest = quantity.partition("|")
        begin = start + index * QUARTER
        parts += (
            f"QTY+{'' if ':' in quantity else '220:'}{quantity}'",
            dtm(163, begin),
            dtm(164, begin + QUARTER),
            rest,
        )
    return "".join(parts)


def profile(registers, malo=MALO, reference="1", release="2.5"):
    message = (
        f"UNH+{reference}+MSCONS:D:04B:UN:{release}'BGM+Z48+D{reference}+9'DTM+137:202711040900?+00:303'"
        f"RFF+Z13:13025'NAD+MS+{LF}::293'NAD+MR+{NB}::293'UNS+D'NAD+DP'LOC+172+{malo}'"
        f"{dtm(163, DECEMBER)}{dtm(164, DECEMBER + timedelta(days=31))}{registers}"
    )
    count = message.count("'") + 1
    return f"{message}UNT+{count}+{reference}'"


def interchange(*messages, reference="R1"):
    unb = f"UNA:+.? 'UNB+UNOC:3+{LF}:500+{NB}:500+270104:0900+{reference}++TL'"
    return f"{unb}{''.join(messages)}UNZ+{len(messages)}+{reference}'".encode("latin-1")
