"""What a user might write: `programs.py NAME COUNT FILE` prints how many results were right.

Each program imports only what it needs, since that is part of its time.
"""

import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path


def fristen(count, data):
    from makoflow.fristen import Calendar, antwort_rule

    calendar, first = Calendar(), datetime(2027, 1, 5, 9, tzinfo=UTC)
    for received in (first + timedelta(minutes=7 * n) for n in range(count)):
        due = antwort_rule(55001).shape_for(None).due(received, calendar, None)
        yield due.hour == 11 and due.weekday() < 5 and timedelta() < due - received < timedelta(8)


def _vorgaenge(data):
    from makoflow.formats import read_interchange

    interchange = read_interchange(data)
    [message] = interchange.messages()
    return ((interchange.header, message, each) for each in message.vorgaenge())


def trees(count, data):
    from makoflow.formats import from_tree, to_tree

    for header, message, vorgang in _vorgaenge(data):
        yield vorgang.text in from_tree(to_tree(header, message, vorgang))


def typed(count, data):
    from makoflow.domains.gpke.messages import ANMELDUNG

    for _, message, vorgang in _vorgaenge(data):
        anmeldung = ANMELDUNG.read_vorgang(message, vorgang)[0]
        yield anmeldung.malo in ANMELDUNG.write(anmeldung, number="V1")[1]


def documents(count, data):
    from makoflow.formats.redispatch import read_document

    return (sum(read_document(each).series[0].quantities) == 12 for each in data.split(b"\0"))


def market(count, data):
    from makoflow.domains.gpke.messages import ANMELDUNG
    from makoflow.testing import Market, berlin

    lf, nb = "9900357000003", "9900259000002"
    both = Market({lf: ["LF"], nb: ["NB"]}, now=berlin("2027-01-04 10:00"))
    for _, message, vorgang in _vorgaenge(data):
        anmeldung = ANMELDUNG.read_vorgang(message, vorgang)[0]
        process = both[lf].start("lieferbeginn-lf", nb, anmeldung)
        (asked,) = both[nb].processes(location=anmeldung.malo)
        both[nb].call(asked.id, "reject", {"code": "A02"})
        yield both[lf].process(process).status == "rejected"


if __name__ == "__main__":
    name, count, file = sys.argv[1:]
    print(sum(globals()[name](int(count), Path(file).read_bytes())))
