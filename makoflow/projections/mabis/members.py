"""To which sum a MaLo belongs when."""

from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from makoflow.formats.zeitreihentypen import ZEITREIHENTYPEN
from makoflow.projections.mabis.months import EARLIEST, LATEST, quarter_of

PROFILE, WITHDRAWAL, FEED_IN = range(3)
"""The registers, numbered as in OBIS."""


class Group(NamedTuple):
    """The finest grain of any Summenzeitreihe. None is unknown or, in a selection, any."""

    zeitreihentyp: str | None = None
    bilanzierungsgebiet: str | None = None
    bilanzkreis: str | None = None
    lf: str | None = None
    spannungsebene: str | None = None
    aggregation: str | None = None

    @property
    def register(self) -> int | None:
        """The one that is summed."""
        if not (typ := ZEITREIHENTYPEN.get(self.zeitreihentyp or "")):
            return None
        return PROFILE if not typ.is_metered else FEED_IN if typ.feeds_in else WITHDRAWAL

    def excludes(self, group: Group) -> bool:
        return any(wanted and given and wanted != given for wanted, given in zip(self, group, strict=True))

    def unknown_in(self, group: Group) -> list[str]:
        return [
            name for name, want, given in zip(self._fields, self, group, strict=True) if want and not given
        ]


@lru_cache(maxsize=16384)
def group_named(name: str) -> Group:
    return msgspec.json.decode(name, type=Group)


VACANT = msgspec.json.encode(Group("-")).decode()
"""The group of a profile MaLo on days without a supplier. No selection takes it."""


class Member(NamedTuple):
    first: int
    end: int
    group: str
    profile: str | None
    """The stream of the profile."""
    forecast: int | None
    """Wh a year."""


def profile_stream(party: str, owner: str, name: str) -> str:
    """Each NB has profiles of its own, under the same few names."""
    return f"{party}.{owner}.{name}"


def profile_text(stream: str) -> str:
    _, owner, name = stream.split(".", 2)
    return f"the profile {name} of {owner}"


def members_of(party: str, assignments: dict[str, Any]) -> list[Member]:
    """Where an LF's period meets one of the Bilanzierung."""
    periods = assignments["periods"]
    data = assignments.get("in_force") or assignments.get("bilanzierung") or [{}]
    nb = next((each["mp_id"] for each in periods if each["role"] == "NB"), party)
    starts = [
        EARLIEST,
        *(min(max(quarter_of(each["beginn"]), EARLIEST), LATEST) for each in data[1:]),
        LATEST,
    ]
    members = [
        member
        for period in periods
        if period["role"] == "LF"
        for each, first, end in zip(data, starts, starts[1:], strict=False)
        for member in _member(party, nb, period, each, first, end)
    ]
    vacant = [
        Member(*span, VACANT, None, None)
        for each, first, end in zip(data, starts, starts[1:], strict=False)
        # A metered MaLo's values show such days. Nothing else would show a profile MaLo's.
        if each.get("profil")
        for span in _unsupplied(members, first, end)
    ]
    return sorted(members + vacant, key=lambda each: each.first)


def _unsupplied(members: list[Member], first: int, end: int) -> list[tuple[int, int]]:
    """No member reaches across `first` or `end`."""
    inside = sorted(bound for each in members if first <= each.first < end for bound in each[:2])
    bounds = [first, *inside, end]
    return [(low, high) for low, high in zip(bounds[::2], bounds[1::2], strict=True) if low < high]


def _member(
    party: str, nb: str, period: dict[str, Any], data: dict[str, Any], first: int, end: int
) -> Iterator[Member]:
    first = max(first, EARLIEST, quarter_of(period["beginn"]))
    end = min(end, LATEST, quarter_of(period["ende"]) if period["ende"] else LATEST)
    if first < end:
        group = Group(
            data.get("zeitreihentyp") or None,
            data.get("bilanzierungsgebiet") or None,
            data.get("bilanzkreis") or period["bilanzkreis"],
            period["mp_id"],
            data.get("spannungsebene"),
            data.get("aggregation") or None,
        )
        profile = profile_stream(party, data.get("nb") or nb, data["profil"]) if data.get("profil") else None
        forecast = int(Decimal(data["prognose"]).scaleb(3)) if profile else None
        yield Member(first, end, msgspec.json.encode(group).decode(), profile, forecast)
