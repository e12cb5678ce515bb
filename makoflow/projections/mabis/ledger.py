"""One party's month as its users see it: series by name, their versions, and what is behind them."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import Connection

from makoflow.errors import Refusal
from makoflow.formats.zeitreihentypen import ZEITREIHENTYPEN
from makoflow.projections.mabis import facts
from makoflow.projections.mabis.facts import Version, Zaehlpunkt, kwh
from makoflow.projections.mabis.members import Group
from makoflow.projections.mabis.months import Month, start_of
from makoflow.projections.mabis.settlement import Gap, Settlement
from makoflow.projections.mabis.shares import Inputs, Share, cut_of

NOW = "now"
"""In place of a version: the series as it would be filed now."""
NAMED_GAPS = 20


class Series(NamedTuple):
    name: str
    selection: Group | None
    """None for one that is not a sum of MaLos."""
    zaehlpunkt: Zaehlpunkt | None
    versions: list[Version]


def posten(share: Share, point: Zaehlpunkt | None) -> dict[str, Any]:
    """As an entry of a clearing list, which has a metered MaLo's energy and a profile MaLo's forecast."""
    member, group = share.member, share.group
    entry: dict[str, Any] = {
        "malo": share.location,
        "beginn": start_of(member.first).date(),
        "ende": start_of(member.end).date(),
        "bilanzkreis": group.bilanzkreis,
        "bilanzierungsgebiet": group.bilanzierungsgebiet,
        "zeitreihentyp": group.zeitreihentyp,
        "regelzone": point and point.beschreibung.regelzone,
    }
    if not member.profile or member.forecast is None:
        entry["energie"] = share.kwh
    else:
        entry |= {
            "profil": member.profile.split(".", 2)[2],
            "jahresprognose": Decimal(member.forecast) / 1000,
        }
        # A checker that has imported the profile does not know the builder's version, so none is compared.
        if point and point.own:
            version = datetime.fromtimestamp(max(each.version for each in share.parts), UTC)
            entry |= {
                "profil_version": f"{version:%Y%m%d%H%M%S}+00",
                "profil_art": "Z04" if ZEITREIHENTYPEN[point.beschreibung.zeitreihentyp].feeds_in else "Z02",
                "profil_verfahren": "E01",
            }
    return entry


def gap_text(gap: Gap) -> str:
    first, end = (start_of(each).isoformat(" ", "minutes") for each in (gap.first, gap.end))
    return f"{gap.location} from {first} to {end}: {gap.cause}"


class Ledger:
    def __init__(self, connection: Connection, party: str, month: Month) -> None:
        self.month, self.party, self.connection = month, party, connection
        self.settlement = Settlement(connection, party, month)
        known = defaultdict(list)
        for each in facts.versions(connection, party, month):
            known[each.zaehlpunkt, each.partner].append(each)
        self.series = [
            Series(each.id, each.selection, each, known[each.id, each.partner])
            for each in facts.zaehlpunkte(connection, party, month)
        ]
        self.series += self._without_zaehlpunkt()

    def _without_zaehlpunkt(self) -> list[Series]:
        """A supplier's or an NB's MaLos that no Zählpunkt takes, by Bilanzkreis."""
        taken = [each.selection for each in self.series if each.selection and each.selection.bilanzkreis]
        # What is unknown of a group must not select the others too.
        left = {
            Group(*(part or "?" for part in group[:3]))._replace(aggregation=group.aggregation or "?")
            for group in self.settlement.groups
            if all(each.excludes(group) for each in taken)
        }
        return sorted(Series("/".join(filter(None, each)), each, None, []) for each in left)

    def named(self, name: str) -> Series:
        """At a BIKO, a Zählpunkt's series is the one that it has received."""
        if not (found := [each for each in self.series if each.name == name]):
            text = f"{self.month.name} has no series {name[:80]}; `makoflow mabis show` lists them"
            raise Refusal("series_unknown", text)
        return max(found, key=lambda each: len(each.versions))

    def version(self, series: Series, which: str) -> Version:
        """By its time, or by its number from 1."""
        for number, each in enumerate(series.versions, 1):
            if which in (str(number), each.version):
                return each
        text = f"{series.name} has {len(series.versions)} versions, and none is {which[:30]}"
        raise Refusal("version_unknown", text)

    def selection(self, series: Series) -> Group:
        if not series.selection:
            raise Refusal(
                "series_not_summed", f"{series.name} is not a sum of MaLos; name one of its versions"
            )
        return series.selection

    def values(self, series: Series, which: str = NOW) -> list[Decimal]:
        """Raises a `Refusal` that names what is lacking."""
        if which != NOW:
            return kwh(self.version(series, which).reihe)
        if (values := self.settlement.run(selection := self.selection(series)).kwh) is None:
            gaps = list(islice(self.settlement.gaps(selection), NAMED_GAPS + 1))
            more = ["and more, which `makoflow mabis gaps` lists"] if gaps[NAMED_GAPS:] else []
            lines = [f"{series.name} lacks", *map(gap_text, gaps[:NAMED_GAPS]), *more]
            raise Refusal("values_missing", "\n  ".join(lines))
        return values

    def inputs(self, series: Series, which: str) -> Inputs | None:
        """None for a version that was received, or filed by the ERP from inputs of its own."""
        if not series.selection or which == NOW:
            return self.settlement.inputs if series.selection else None
        digest = self.version(series, which).digest
        if (cut := cut_of(digest)) is None:
            return None
        inputs = Inputs(self.connection, self.party, self.month, cut)
        if inputs.digest(series.selection) != digest:
            raise Refusal(
                "digest_differs", f"the stored inputs are not those that version {which} was filed from"
            )
        return inputs

    def shares(self, series: Series, which: str, span: tuple[int, int] | None = None) -> Iterator[Share]:
        if not (inputs := self.inputs(series, which)):
            raise Refusal("inputs_unknown", f"that version of {series.name} was not summed here")
        return inputs.shares(self.selection(series), span)

    def moved(self, series: Series, old: str, new: str) -> Iterator[tuple[str, Decimal, Decimal]]:
        """Each MaLo whose values differ between two versions that were both summed here, with its energy."""
        sides: list[dict[str, tuple[Decimal, int]]] = []
        for which in (old, new):
            if not (inputs := self.inputs(series, which)):
                return
            sides.append(side := dict[str, tuple[Decimal, int]]())
            for each in inputs.shares(self.selection(series)):
                energy, mark = side.get(each.location, (Decimal(0), 0))
                given = each.member.first, each.member.forecast, each.values.astype("i8").tobytes()
                side[each.location] = energy + each.kwh, hash((mark, given))
        for location in sorted(sides[0].keys() | sides[1].keys()):
            before, after = (side.get(location, (Decimal(0), 0)) for side in sides)
            if before != after:
                yield location, before[0], after[0]

    def summary(self, series: Series) -> dict[str, Any]:
        point, run = series.zaehlpunkt, self.settlement.run(series.selection) if series.selection else None
        if run and not run.malos and point and not point.own:
            # A checker without a stock has nothing to set against it.
            run = None
        return {
            "name": series.name,
            "art": point and point.beschreibung.art,
            "partner": point and point.partner,
            "malos": run.malos if run else None,
            "kwh": sum(run.kwh) if run and run.kwh else None,
            "versions": [
                {
                    "version": each.version,
                    "status": each.status,
                    "check": each.check,
                    "kwh": sum(kwh(each.reihe)),
                }
                for each in series.versions
            ],
        }

    def filing(self, series: Series, *, force: bool = False) -> dict[str, Any] | None:
        """The call that files the series as it stands. None if its last version has the same values."""
        if not (point := series.zaehlpunkt) or not point.own:
            raise Refusal("series_not_ours", f"{series.name} is no Zählpunkt that {self.party} has activated")
        selection = self.selection(series)
        for other in self.series:
            twin = other.zaehlpunkt
            if twin and twin.own and twin.id != point.id and other.selection == selection:
                raise Refusal(
                    "series_twice", f"{twin.id} stands for the same MaLos; deactivate one of the two"
                )
        values, said = self.values(series), point.beschreibung
        last = next((each for each in reversed(series.versions) if each.counts), None)
        if not force and last and kwh(last.reihe) == values:
            return None
        if not force and not self.settlement.run(selection).malos:
            raise Refusal("series_empty", "no MaLo belongs to it; --force files zeros")
        if not force and (doubts := self.settlement.doubts(selection)):
            remedy = "replace a profile that is not for 1,000,000 kWh, or else file this series with --force"
            raise Refusal("profile_doubtful", "\n  ".join([remedy, *doubts]))
        usual = f"1-1:{2 if ZEITREIHENTYPEN[said.zeitreihentyp].feeds_in else 1}.29.0"
        return {
            "party": self.party,
            "partner": point.partner,
            "zaehlpunkt": point.id,
            "monat": self.month.name,
            "art": said.art,
            "obis": next((each for each in said.obis if each.endswith(usual[3:])), usual),
            "werte": list(map(str, values)),
            "digest": self.settlement.inputs.digest(selection),
        }
