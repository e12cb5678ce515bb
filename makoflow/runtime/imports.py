"""Submitting what a party already has, and following it until it is in effect."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from uuid import uuid4

from msgspec import Struct

from makoflow.config import Party
from makoflow.domains.locations.bilanzierung_file import read_bilanzierungen
from makoflow.domains.locations.stocks import read_stocks
from makoflow.domains.mabis.daten import PROFILES, ProfileRecorded
from makoflow.domains.shapes.series import VALID
from makoflow.errors import Refusal
from makoflow.formats.identifiers import is_malo, kind_of
from makoflow.formats.messages.mscons import MessRegister, MessReihe
from makoflow.formats.messages.mscons_series import as_bytes
from makoflow.formats.quarter_hour_file import read_quarter_hours
from makoflow.formats.series import STATUSES
from makoflow.fristen import berlin_day
from makoflow.process_ids import LOCATION, ProcessId
from makoflow.processors.installation import Installation
from makoflow.processors.records import IMPORT, INBOUND, OUTCOMES, RECEIVED, Command, Outcome
from makoflow.processors.stock import ABANDONED, COMPLETE, SLICE, SLICE_COMMANDS, pack
from makoflow.streams.broker import Record
from makoflow.streams.task import Cluster


def importing_party(installation: Installation, mp_id: str | None) -> Party:
    meant = [party for party in installation.parties.values() if mp_id in (None, party.mp_id)]
    if len(meant) != 1:
        raise Refusal("party_unknown", f"--party must name one of {', '.join(installation.parties)}")
    return meant[0]


class Cargo(Struct, frozen=True):
    """A file that has passed its checks."""

    party: str
    workflow: str
    commands: Mapping[ProcessId, Struct]
    unit: str
    summary: str
    warnings: Collection[str] = ()
    kinds: Collection[str] = ()
    """Of the locations against which messages are checked from then on."""


def locations(data: bytes, owner: Party, *, partial: bool = False) -> Cargo:
    """What is not in a `partial` file may exist all the same, so it starts no checks."""
    stocks = read_stocks(data, owner.mp_id, owner.roles, owner.serves)
    found = stocks.by_location
    summary = f"{len(found):,} locations of {owner.mp_id} in {stocks.rows:,} rows"
    commands = {ProcessId.of_location(owner.mp_id, location): stock for location, stock in found.items()}
    malos = {location: stock for location, stock in found.items() if is_malo(location)}
    alone, warnings = sum(not each.linked for each in malos.values()), [*stocks.warnings]
    if 0 < alone < len(malos) and not partial:
        warnings.append(f"MaLos without a MeLo: {alone:,}. So this file starts no checks of MeLos")
    # A MeLo that the file has left out would get Z10.
    kinds = () if partial else set(map(kind_of, malos if alone else found))
    return Cargo(owner.mp_id, LOCATION, commands, "locations", summary, warnings, kinds)


def balancing(data: bytes, owner: Party) -> Cargo:
    found = read_bilanzierungen(data, owner.roles)
    commands = {ProcessId.of_location(owner.mp_id, malo): rows for malo, rows in found.items()}
    return Cargo(owner.mp_id, LOCATION, commands, "MaLos", f"the Bilanzierung of {len(found):,} MaLos")


def profiles(data: bytes, owner: Party, now: datetime, nb: str | None = None) -> Cargo:
    """They are entered as if the NB had sent them at `now`."""
    table, party, nb, commands = read_quarter_hours(data), owner.mp_id, nb or owner.mp_id, {}
    doubts = [doubt for name, wh in table.wh.items() if (doubt := _check_scale(name, wh))]
    for name, wh in table.wh.items():
        status = bytes([STATUSES.index("187")]) * len(wh)
        reihe = MessReihe(values=as_bytes(wh), scale=3, status=status, start=table.start, step_seconds=900)
        kind, day = PROFILES.name.replace("-", "_"), berlin_day(table.start)
        process = ProcessId(party, nb, "own" if nb == party else "partner", kind, f"import_{name}")
        commands[process] = ProfileRecorded(
            version=now.isoformat(timespec="microseconds"),
            status=VALID,
            location=name,
            at=now,
            pid=13010,
            profil=name,
            gueltig_ab=day,
            register=[MessRegister(reihe=reihe)],
        )
    summary = f"{len(commands):,} profiles of {nb} from {day} on"
    return Cargo(party, PROFILES.name, commands, "profiles", summary, doubts)


def _check_scale(name: str, wh: Sequence[int]) -> str | None:
    from makoflow.projections.mabis.scale import Scale  # it loads SQLAlchemy

    scale = Scale(sum(wh), len(wh))
    text = f"{name} {scale}; give kWh per quarter hour for 1,000,000 kWh a year, and not W or kW"
    if scale.is_wrong:
        raise Refusal("import_invalid", f"nothing is imported, because {text}")
    return f"at this rate, {text}" if scale.is_doubtful else None


class Import:
    """Once it is constructed, it is stored and runs whether or not anybody follows it."""

    def __init__(self, cluster: Cluster, cargo: Cargo) -> None:
        self._total = len(cargo.commands)
        self._cluster = cluster
        self._name = f"import-{uuid4().hex}".encode()
        self._heard = Counter[bytes]()
        broker, at = cluster.broker, cluster.clock()
        commands = (
            (
                process.key,
                cluster.codec.encode(Command(at=at, cause="import", opens=cargo.workflow, body=body)),
            )
            for process, body in cargo.commands.items()
        )
        record = cluster.blobs.spill(Record(INBOUND, cargo.party.encode(), pack(commands, cargo.kinds)), 0)
        ends = broker.end_offsets([(OUTCOMES, number) for number in range(cluster.partitions)])
        stamp = {IMPORT: self._name, RECEIVED: cluster.clock().isoformat().encode()}
        record.headers = record.storable_headers() | stamp
        broker.append(record).result()
        self._reader = broker.reader()
        for partition, offset in ends.items():
            self._reader.assign(partition, offset)

    @property
    def complete(self) -> bool:
        """Every location has its rows, and every partition of intake checks against them."""
        return self._heard[COMPLETE] >= self._cluster.partitions

    @property
    def done(self) -> int:
        """About how many locations have taken their rows."""
        return min(self._total, self._heard[SLICE] * SLICE_COMMANDS // self._cluster.partitions)

    def follow(self, timeout: float) -> bool:
        """False if there was nothing to read. Raises the `Refusal` for which intake has given up."""
        records = self._reader.read(1000, timeout)
        for record in records:
            if record.key == self._name:
                self._hear(self._cluster.codec.decode(record.value))
        return bool(records)

    def _hear(self, outcome: Outcome) -> None:
        if outcome.digest == ABANDONED:
            raise Refusal(outcome.code or "", outcome.text or "")
        self._heard[outcome.digest] += 1

    def close(self) -> None:
        self._reader.close()
