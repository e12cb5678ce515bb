"""Inputs that differ in their numbers, names and layouts, and from run to run in nothing."""

from datetime import timedelta
from itertools import count, starmap
from random import Random

from makoflow.formats.identifiers import check_digit, eic_check_character
from tests.billing.test_files import BG
from tests.formats import profiles
from tests.samples import LF, MSB, anmeldung, interchange

MONTH, QUARTER_HOURS, METERED = "2026-12", 2976, 100
KREIS, OTHER_KREIS = (each + eic_check_character(each) for each in ("11XBEISPIEL-BK-", "11XANDERER--BK-"))
_NAMES = ["Müller", "O?'Neill", "Weiß-Özdemir", "Schmidt ?+ Söhne", "van der Heide", "Nguyen"]
_STREETS = ["Hauptstraße 1", "Am Alten Markt::12:a", "Ring::7"]


class Inputs:
    def __init__(self):
        self._chance, self._numbers = Random(10), count(1)

    def reference(self):
        return f"W{next(self._numbers)}"

    def malos(self, number):
        """None comes twice."""
        bases = (str(10**9 + next(self._numbers) * 2654435761 % (9 * 10**9)) for _ in range(number))
        return [base + check_digit(base) for base in bases]

    def anmeldungen(self, malos, sender=LF, *, faulty=False):
        """One interchange. A Vorgang's number is its MaLo, and a `faulty` one lacks its Lieferbeginn."""
        choice, body = self._chance.choice, []
        for malo in malos:
            text = anmeldung(malo, malo, choice(_NAMES) + choice(["", ":Eva", ":Jan:::Dr."]))
            text = text.replace(":Eva:", ":Eva").replace(":Jan:::Dr.:::::", ":Jan:::Dr.:")
            text = text.replace("Hauptstraße 1", choice(_STREETS))
            body.append(text.replace("DTM+92:202701312300?+00:303'", "") if faulty else text)
        return interchange(self.reference(), "".join(body), sender)

    def months(self, malos):
        """One interchange with each MaLo's month, and the sum of all in Wh."""
        wh = [[self._chance.randrange(40_000) for _ in range(QUARTER_HOURS)] for _ in malos]
        registers = (profiles.register([f"{each / 1000:.3f}" for each in month]) for month in wh)
        messages = map(profiles.profile, registers, malos, malos, strict=True)
        return profiles.interchange(*messages, reference=self.reference()), sum(map(sum, wh))

    def locations(self, malos):
        """The first `METERED` are in one Bilanzkreis, and the others in another."""

        def row(number, malo):
            von = f"01.{self._chance.randint(1, 12):02}.{self._chance.randint(2015, 2025)}"
            return malo, f"DE00056266802{malo:A>20}", von, LF, KREIS if number < METERED else OTHER_KREIS, MSB

        return _csv("malo;melo;von;lf;bilanzkreis;msb", starmap(row, enumerate(malos)))

    def balancing(self, malos):
        return _csv("malo;zeitreihentyp;bilanzierungsgebiet", ((each, "LGS", BG) for each in malos))

    def profiles(self, number, days):
        times = (profiles.DECEMBER + timedelta(minutes=15 * n) for n in range(96 * days))
        rows = (
            (at.isoformat(), *(f"{self._chance.uniform(15, 42):.2f}" for _ in range(number))) for at in times
        )
        return _csv(";".join(["beginn", *(f"P{n}" for n in range(number))]), rows)


def _csv(head, rows):
    return "\n".join([head, *map(";".join, rows)]).encode()
