"""What a location's stream is told, and what it keeps."""

from datetime import date, datetime
from decimal import Decimal
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from makoflow.formats.messages.mscons import Mscons


class Period(Struct, frozen=True, kw_only=True):
    role: str
    """LF, MSB, NB, ÜNB, LPB, or E/G for the Grundversorger."""
    mp_id: str
    beginn: date
    ende: date | None = None
    """The first day on which it no longer holds."""
    bilanzkreis: str | None = None

    def holds_on(self, day: date) -> bool:
        return self.beginn <= day and (self.ende is None or day < self.ende)


class Change(Struct, frozen=True, kw_only=True):
    """What one process has settled. A later one from the same process, for the same role, replaces it."""

    kind: Literal["assign", "end", "void", "fill"]
    """To fill is to assign without displacing anybody."""
    role: str
    mp_id: str
    day: date
    until: date | None = None
    bilanzkreis: str | None = None
    source: str
    at: datetime


class Revoke(Struct, frozen=True):
    source: str


class Stock(Struct, frozen=True):
    """A location's rows of an import. They replace those of an earlier one."""

    periods: list[Period]
    linked: list[str] = []
    since: dict[str, date] = {}
    """For a role that the rows date, the first day of which they speak. Earlier days stay as imported."""


class Bilanzierung(Struct, frozen=True, kw_only=True):
    """How a MaLo is balanced from a day on. An empty text is unknown."""

    beginn: date
    zeitreihentyp: str
    bilanzierungsgebiet: str
    aggregation: str
    """NB or ÜNB."""
    spannungsebene: str | None = None
    profil: str | None = None
    prognose: Decimal | None = None
    """kWh a year."""
    at: datetime | None = None
    """When the row was first imported."""
    bilanzkreis: str | None = None
    """This and the NB come only from Abrechnungsdaten, and go before those of the periods."""
    nb: str | None = None


class Bilanzierungen(Struct, frozen=True):
    """A MaLo's rows of an import, by their days. They replace all that is known from the first one on."""

    rows: list[Bilanzierung]


class Zeitscheibe(Struct, frozen=True, kw_only=True):
    beginn: date
    ende: date | None
    daten: Bilanzierung | None = None
    """None if the message says that there are none."""
    lf: str | None = None


class Abrechnungsdaten(Struct, frozen=True, kw_only=True):
    """What one message between us and `partner` has said of how a MaLo is balanced."""

    source: str
    partner: str
    at: datetime
    zeitscheiben: list[Zeitscheibe]
    assigns: bool = False
    """It also settles who supplies, as it does at an ÜNB."""

    @property
    def beginn(self) -> date:
        return min(each.beginn for each in self.zeitscheiben)


class Link(Struct, frozen=True):
    """A MaLo's MeLos, or a MeLo's MaLos."""

    locations: list[str]


class AskLinks(Struct, frozen=True):
    """Is answered with a `Link`."""

    process: str


class Announce(Struct, frozen=True):
    """An unanswered Anmeldung. A further one from the same process changes its day, but not its turn."""

    process: str
    mp_id: str
    beginn: date
    received: datetime
    due: datetime | None
    asks: bool
    """For its `Standing`, now and whenever that changes."""
    engaged: bool = False


class Engage(Struct, frozen=True):
    """The Anmeldung has turned to the old supplier, so none goes before it any more."""

    process: str


class Withdraw(Struct, frozen=True):
    process: str


class Standing(Struct, frozen=True):
    assigned: str | None
    """The supplier on `beginn`, the day that was announced."""
    future: list[Period]
    """The suppliers that it would displace after that day."""
    pending: Announce | None
    """The unanswered Anmeldung that came before it."""
    received: datetime
    beginn: date


class Cover(Struct, frozen=True):
    """An open Ersatzversorgung. It hears of its `Vacancy` whenever that changes."""

    process: str
    beginn: date


class Vacancy(Struct, frozen=True):
    """The days without a supplier. There are none if it ends as it begins."""

    beginn: date
    ende: date | None

    def limit[M: Struct](self, message: M) -> M:
        """A UTILMD that runs until the next supplier's start."""
        return replace(message, ende=self.ende, ende_grund="E03" if self.ende else None)


class Overlap(Struct, frozen=True):
    """An Ersatzversorgung was agreed for more than this vacancy."""

    vacancy: Vacancy


class Successor(Struct, frozen=True):
    """An MSB whose start is confirmed, and who has yet to report the change."""

    process: str
    beginn: date


class Leaving(Struct, frozen=True):
    """An MSB's confirmed end. It hears of its `Succession`, now and whenever that changes."""

    process: str
    mp_id: str
    ende: date


class Succession(Struct, frozen=True):
    """The first days of the next MSB."""

    expected: date | None
    assigned: date | None


class Notify[M: Struct](Struct, frozen=True, kw_only=True):
    message: M
    role: str
    day: date
    workflow: str
    parent: str
    skip: str
    """A partner who knows already."""
    send: bool = True
    due: datetime | None = None
    default: str | None = None
    """Whom to tell if the location has nobody in that role."""
    optional: bool = False
    """Having nobody to tell is not worth a note."""
    future: bool = False
    """Tells those whose assignment begins on `day` or later, with that date as the message's `beginn`."""
    vacancy: bool = False
    """Only if no supplier is assigned on `day`, and only until one is."""
    relayed: bool = False


class Values(Struct, frozen=True):
    """One location's part of an MSCONS."""

    message: Mscons
    process: str
    partner: str
    sent: bool


class Assignments(Struct, frozen=True):
    """An event: the periods as they stand after `change`, `revoked`, `reported` or an import."""

    periods: list[Period]
    change: Change | None = None
    revoked: str | None = None
    imported: list[Change] | None = None
    bilanzierung: list[Bilanzierung] = []
    """All imported rows, so that billing needs no earlier event. The first has always held."""
    reported: Abrechnungsdaten | None = None
    in_force: list[Bilanzierung] = []
    """Those rows with all Abrechnungsdaten, if there are any."""


class Notified(Struct, frozen=True):
    workflow: str
    processes: list[str]


class Location(Struct, frozen=True, kw_only=True):
    changes: list[Change] = []
    periods: list[Period] = []
    bilanzierung: list[Bilanzierung] = []
    linked: list[str] = []
    known: bool = False
    pending: list[Announce] = []
    covers: list[Cover] = []
    successors: list[Successor] = []
    leaving: list[Leaving] = []
    abrechnungsdaten: list[Abrechnungsdaten] = []

    @property
    def status(self) -> str:
        return "known" if self.known else "unknown"
