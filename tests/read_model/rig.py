"""Events made by hand, and a projection that counts."""

from sqlalchemy import Column, MetaData, String, Table, insert, select

from makoflow.process_ids import ProcessId
from makoflow.processors.records import Event
from makoflow.projections import Projection, Stored
from makoflow.projections.checkpoints import Checkpoints
from makoflow.projections.read_model import ReadModel
from makoflow.testing import berlin
from tests.samples import LF, NB, anmeldung, interchange

NOW = berlin("2027-01-04 10:00")
COUNTS = Table("counts", MetaData(), Column("process", String))


class Counting(Projection):
    name, tables, events = "counting", (COUNTS,), ("Received",)
    broken = ()

    def apply(self, connection, partition, events):
        connection.execute(insert(COUNTS), [{"process": each.process.reference} for each in events])
        if any(each.process.reference in self.broken for each in events):
            raise KeyError("Frau Muster")


def counted(engine):
    with engine.connect() as connection:
        return sorted(connection.scalars(select(COUNTS)))


def twelve(nb):
    nb.receive(interchange("R1", "".join(anmeldung(f"V{n:02}") for n in range(12))))
    return [f"V{n:02}" for n in range(12)]


def work(role):
    while role.step():
        pass


def stored(reference, partner=LF, kind="vorgang", type="Received", **fields):
    defaults = {"sequence": 1, "workflow": "w", "version": 1, "format_version": "", "tenant": "default"}
    defaults |= {
        "at": NOW,
        "cause": "test",
        "status": "open",
        "unacknowledged": False,
        "sent": [],
        "body": {},
    }
    defaults |= dict.fromkeys(("traceparent", "location", "due", "received"))
    return Stored(ProcessId(NB, partner, "partner", kind, reference), type, Event(**defaults | fields))


def project(engine, events, partition=0):
    Checkpoints(ReadModel(), engine, "topic", 2)
    with engine.begin() as connection:
        ReadModel().apply(connection, partition, events)
