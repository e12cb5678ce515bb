"""Who has changed what, for every change that is no process's event."""

from datetime import datetime

from msgspec import Struct

from makoflow.streams.broker import Record
from makoflow.streams.task import Cluster

AUDIT = "audit"
EVERY_TENANT = "*"


class Change(Struct, frozen=True, kw_only=True):
    at: datetime
    author: str
    tenant: str
    action: str
    """Such as `partner.change`."""
    subject: str


def note(cluster: Cluster, author: str, tenant: str, action: str, *subjects: str) -> None:
    """Call it before the change, so that none can go unrecorded."""
    changes = [
        Change(at=cluster.clock(), author=author, tenant=tenant, action=action, subject=each)
        for each in subjects
    ]
    for stored in [
        cluster.broker.append(Record(AUDIT, tenant.encode(), cluster.codec.encode(each))) for each in changes
    ]:
        stored.result()
