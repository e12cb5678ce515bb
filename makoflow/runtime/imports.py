"""Submitting a party's stock of locations, and following it until it is in effect."""

from collections import Counter
from collections.abc import Mapping
from uuid import uuid4

from makoflow.config import Party
from makoflow.domains.locations.records import Stock
from makoflow.errors import Refusal
from makoflow.formats.identifiers import kind_of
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


class Import:
    """Once it is constructed, it is stored and runs whether or not anybody follows it."""

    def __init__(self, cluster: Cluster, party: str, stocks: Mapping[str, Stock]) -> None:
        self._total = len(stocks)
        self._cluster = cluster
        self._name = f"import-{uuid4().hex}".encode()
        self._heard = Counter[bytes]()
        broker, at = cluster.broker, cluster.clock()
        commands = (
            (
                ProcessId.of_location(party, location).key,
                cluster.codec.encode(Command(at=at, cause="import", opens=LOCATION, body=stock)),
            )
            for location, stock in stocks.items()
        )
        value = pack(commands, set(map(kind_of, stocks)))
        record = cluster.blobs.spill(Record(INBOUND, party.encode(), value), 0)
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
