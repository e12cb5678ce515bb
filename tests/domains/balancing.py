"""The parties of MaBiS around one Zählpunkt, for scenarios that are written out by date."""

from makoflow.domains.mabis import MABIS
from makoflow.domains.mabis.filing import quarter_hours
from makoflow.domains.redispatch import REDISPATCH
from makoflow.formats import inspect
from makoflow.manual.samples import KEYS, REGELZONE
from tests.domains.cast import Cast
from tests.domains.samples import melo_number

ZP, OBIS = melo_number(7), "1-1:1.29.0"
_WITHOUT = {
    "BG-SZR-B": "bilanzkreis",
    "DZÜ": "bilanzkreis",
    "NZR": "bilanzkreis",
    "BK-SZR-B-RZ": "bilanzierungsgebiet",
    "Abrechnungs-SZR": "bilanzierungsgebiet",
}
_WITH = {
    "BG-SZR-B": {"spannungsebene": "E05", "umspannung": "E08"},
    "NZR": {"zeitreihentyp": "NZR", "nachbargebiet": "11YN-NACHBAR---1", "obis": [OBIS, "1-1:2.29.0"]},
    **{art: {"bilanzkreis_von": "11XREDISPATCH--1", "obis": []} for art in ("AAÜZ-LF", "AAÜZ-NB")},
    "LF-AASZR": {"obis": []},
}
_ROWS = {"AAÜZ-LF": "zp-aauez-lf", "AAÜZ-NB": "zp-aauez-nb", "LF-AASZR": "zp-aaszr"}


def description(art, **changes):
    fields = {"zaehlpunkt": ZP, "beginn": "2026-12-01", "art": art, "regelzone": REGELZONE, "obis": [OBIS]}
    fields |= KEYS | _WITH.get(art, {}) | changes
    return {name: value for name, value in fields.items() if name != _WITHOUT.get(art)}


class Balancing(Cast):
    def __init__(self, now="2026-11-16 10:00", **settings):
        roles = {"UENB": "ÜNB", "NB2": "NB", "BKV2": "BKV"}
        super().__init__(
            "NB NB2 UENB BIKO BKV LF BTR BKV2",
            now=now,
            roles=roles,
            families=[MABIS, REDISPATCH],
            mabis=settings,
        )

    def activate(self, art="BK-SZR-A", by="NB", at="BIKO", pruefer="BKV", **changes):
        """With a yes, where an answer is due."""
        row = f"{_ROWS.get(art, 'zp')}-aktivierung"
        sides = ("nb", "biko") if "aauez" in row else ("sender", "receiver")
        self.start(by, f"{row}-{sides[0]}", at, **description(art, **changes))
        for each in self.all(at, f"{row}-{sides[1]}"):
            if each.waiting:
                forwarded = {"pruefer": self.ids[pruefer]} if at == "BIKO" and art != "NZR" else {}
                self.erp(at).call(each.id, "confirm", forwarded)

    def file(self, art="BK-SZR-A", by="NB", at="BIKO", monat="2026-12", wert="1.5", **changes):
        """Returns the version."""
        fields = {
            "zaehlpunkt": ZP,
            "monat": monat,
            "art": art,
            "obis": "AUA" if art in _ROWS else OBIS,
            "werte": [wert] * quarter_hours(monat),
            "digest": f"inputs of {wert}",
        }
        process = self.start(by, "summenzeitreihe-builder", at, **fields | changes)
        return [each.data for each in self.erp(by).timeline(process) if each.event == "series_filed"][-1][
            "version"
        ]

    def versions(self, party, role, partner=None):
        """Status and check of each version, as the timeline has them, from the lowest on."""
        found = {}
        for entry in self.erp(party).timeline(self.one(party, f"summenzeitreihe-{role}", partner).id):
            if entry.event in ("series_filed", "series_received", "series_status_changed"):
                found[entry.data["version"]] = " ".join(
                    filter(None, map(entry.data.get, ("status", "check")))
                )
        return [found[version] for version in sorted(found)]

    def wire(self, receiver, pid):
        """The interchanges with that PID which the party has got."""
        found = (each.decode("latin-1") for each in self.market.inbox[self.ids[receiver]])
        return [each for each in found if f"RFF+Z13:{pid}'" in each]

    def statuses(self, receiver, pid):
        """The STS segments of each."""
        return [
            " ".join(part[4:] for part in each.split("'") if part.startswith("STS+"))
            for each in self.wire(receiver, pid)
        ]

    def check(self, letters):
        """It must also have sent nothing invalid."""
        reasons = [each.reason for each in self.erp("NB").dead_letters()]
        assert (self.letters(), self.faults()) == (letters, []), reasons

    def faults(self):
        """Of all that the parties have sent each other."""
        sent = (
            each for mp_id, inbox in self.market.inbox.items() for each in inbox if b"+APERAK:" not in each
        )
        return [finding for each in sent for finding in inspect(each, self.market.now.date()).findings]
