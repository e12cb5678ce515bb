"""A month of events for metered MaLos, as the workflows write them, and its sums."""

from datetime import date, timedelta

import numpy as np

from makoflow.domains.locations.records import Assignments, Bilanzierung, Period, Values
from makoflow.formats.identifiers import check_digit
from makoflow.formats.messages.mscons import MessLokation, MessRegister, MessReihe, Mscons
from makoflow.process_ids import LOCATION, ProcessId
from makoflow.processors.records import EVENTS, Event
from makoflow.projections.mabis.months import month_named, start_of
from makoflow.streams.broker import Record
from tests.samples import LF, MSB, NB

MONTH, KREISE, BG = month_named("2026-12"), 50, "11YN-BEISPIEL--1"
START, DATED = start_of(MONTH.first), start_of(MONTH.end)
METERED = Bilanzierung(beginn=date(2020, 1, 1), zeitreihentyp="LGS", bilanzierungsgebiet=BG, aggregation="NB")


def malo(number):
    return (base := str(5 * 10**9 + number)) + check_digit(base)


class Load:
    """Each MaLo has a size of its own, from 5 to 500 kWh a quarter hour, and random values below that."""

    def __init__(self, cluster):
        self.cluster, self.random = cluster, np.random.default_rng(1)
        self.sums = np.zeros((KREISE, MONTH.size), np.int64)
        self.first_days, self.malos, self._last = {}, 0, None

    def _append(self, number, sequence, body):
        process = ProcessId.of_location(NB, malo(number))
        event = Event(
            sequence=sequence,
            workflow=LOCATION,
            version=1,
            format_version="FV2610",
            tenant="default",
            at=DATED,
            cause=f"process {NB}.{MSB}.partner.vorgang.M{number}",
            traceparent=None,
            status="known",
            location=None,
            due=None,
            unacknowledged=False,
            received=None,
            sent=[],
            body=body,
        )
        self._last = self.cluster.broker.append(Record(EVENTS, process.key, self.cluster.codec.encode(event)))
        if number % 500 == 0:
            self._last.result()

    def _values(self, number, sequence, wh):
        reihe = MessReihe(values=wh.tobytes(), scale=3, status=b"\1" * len(wh), start=START, step_seconds=900)
        lokation = MessLokation(
            meldepunkt=malo(number),
            beginn=START,
            ende=start_of(MONTH.first + len(wh)),
            register=[MessRegister(position=1, obis="1-1:1.29.0", reihe=reihe)],
        )
        datum = DATED + timedelta(minutes=sequence)
        message = Mscons(
            pid=13025, kategorie="Z48", nummer=f"M{number}-{sequence}", datum=datum, lokationen=[lokation]
        )
        self._append(number, sequence, Values(message, f"{NB}.{MSB}.partner.vorgang.M{number}", MSB, False))

    def grow(self, malos):
        """All assignments come first, so that the values must look them up."""
        numbers, self.malos = range(self.malos, malos), malos
        for number in numbers:
            period = Period(role="LF", mp_id=LF, beginn=date(2025, 1, 1), bilanzkreis=f"BK{number % KREISE}")
            self._append(number, 1, Assignments([period], bilanzierung=[METERED]))
        for number in numbers:
            wh = self.random.integers(0, int(5000 * 100 ** self.random.random()), MONTH.size, "<i8")
            self.sums[number % KREISE] += wh
            self.first_days[number] = wh[:96].copy()
            self._values(number, 2, wh)
        self._last.result()

    def correct(self, numbers, sequence):
        """The first day of each."""
        for number in numbers:
            wh = self.random.integers(0, 5000, 96, "<i8")
            self.sums[number % KREISE, :96] += wh - self.first_days[number]
            self.first_days[number] = wh
            self._values(number, sequence, wh)
        self._last.result()
