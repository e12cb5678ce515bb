"""Finds a loop that has stopped consuming, in the cases where a restart would help."""

import os
import sys
import traceback
from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from threading import Event
from time import monotonic, sleep

import structlog

from makoflow.errors import MakoflowError, SetupError
from makoflow.runtime import logs
from makoflow.streams.broker import Broker, Partition
from makoflow.streams.pulse import RUNNING, Pulse
from makoflow.streams.topics import CONFIG

log = structlog.get_logger()

ROUNDS = 24
"""Time is counted in rounds, so that a machine that was suspended finds nobody stalled."""
_STALL_SECONDS = 120
_TRIAL_SECONDS = 3
_STRIDE = 4
"""Kafka is asked for the ends of an idle loop's input once in so many rounds."""


def stall_seconds() -> int:
    text = os.environ.get("MAKOFLOW_STALL_SECONDS", "").strip() or str(_STALL_SECONDS)
    if not (text.isascii() and text.isdigit() and 0 < float(text) <= 86400):
        raise SetupError("config_invalid", "MAKOFLOW_STALL_SECONDS must be a whole number from 1 to 86400")
    return int(text)


class _Case:
    """One loop's record of the rounds in which it should have moved."""

    def __init__(self, pulse: Pulse) -> None:
        self.beat_at, self.dry_at = pulse.beat_at, pulse.dry_at
        self.rounds = self.silent = 0
        self.behind = Counter[Partition]()


class Watchdog:
    def __init__(self, broker: Broker) -> None:
        self.failure: str | None = None
        self._broker = broker
        self._cases: dict[Pulse, _Case] = {}

    def run(self, stop: Event, seconds: float) -> None:
        while not stop.wait(seconds / ROUNDS):
            self.look()
        # A role that has failed sets `stop` itself, so nobody would follow up with a kill.
        for _ in range(ROUNDS):
            sleep(seconds / ROUNDS)
        self.failure = "its role has stopped, but it does not exit"

    def look(self) -> None:
        self._cases = {pulse: self._cases.get(pulse) or _Case(pulse) for pulse in list(RUNNING)}
        try:
            found = [(pulse, why) for pulse, case in self._cases.items() if (why := self._judge(pulse, case))]
        except MakoflowError:  # a restart mends neither an outage nor a missing right
            self._cases, found = {}, []
        pulse, why = found[0] if found else (None, None)
        if pulse and not self.failure:
            frame = sys._current_frames().get(pulse.thread)
            at = logs.places(traceback.extract_stack(frame)) if frame else []
            log.error("stalled", loop=pulse.name, cause=why, at=at)
        self.failure = f"the loop {pulse.name} {why}" if pulse else None

    def _judge(self, pulse: Pulse, case: _Case) -> str | None:
        is_silent = pulse.beat_at == case.beat_at and not pulse.may_take_long
        case.beat_at, case.silent = pulse.beat_at, case.silent + 1 if is_silent else 0
        if is_silent:
            self._broker.end_offsets([(CONFIG, 0)])
            pulse.needs()
            if case.silent < ROUNDS:
                return None
            pulse.hangs()
            return "hangs in a step"
        case.rounds += 1
        if case.rounds % _STRIDE == 0 and (dry_at := pulse.dry_at) is not case.dry_at:
            self._count_behind(case, dry_at)
        return "does not read what Kafka has for it" if case.behind and self._is_stuck(case) else None

    def _count_behind(self, case: _Case, dry_at: Mapping[Partition, int]) -> None:
        unmoved = [each for each, position in dry_at.items() if case.dry_at.get(each) == position]
        ends = self._broker.end_offsets(unmoved) if unmoved else {}
        behind = [each for each, end in ends.items() if end > dry_at[each]]
        case.behind = Counter({each: case.behind[each] + _STRIDE for each in behind})
        case.dry_at = dry_at

    def _is_stuck(self, case: _Case) -> bool:
        """Only if a new reader gets further. Behind a hanging transaction none does."""
        if not (suspects := [each for each, rounds in case.behind.items() if rounds >= ROUNDS]):
            return False
        with closing(self._broker.reader(brief=True)) as reader:
            for partition in suspects:
                reader.assign(partition, case.dry_at[partition])
            give_up = monotonic() + _TRIAL_SECONDS
            while monotonic() < give_up:
                if reader.read(1, 0.1):
                    return True
        case.behind.clear()
        return False
