"""Allocations and Mehr-/Mindermengen as versions of shape G."""

from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from makoflow.domains.shapes.chart import FAILED
from makoflow.domains.shapes.versions import Added, StatusChanged, Versions, version_at
from makoflow.formats.dvgw.fields import Dvgw
from makoflow.formats.dvgw.quantities import energy
from makoflow.workflow import Context


class VersionAdded(Added, frozen=True, kw_only=True):
    message: Dvgw
    kwh: dict[str, Decimal]
    counts: str | None = None
    """The number of the message that counts from now on. It is another's if this one was overtaken."""


class VersionRefused(Struct, frozen=True):
    nummer: str
    counts: str | None


def added(versions: Versions, message: Dvgw, stage: int, status: str, context: Context) -> VersionAdded:
    """The stage decides, then the message's date, and within one minute the order of arrival."""
    position = message.positionen[0]
    rank = f"{stage} {version_at(message.datum or context.at)} {context.sequence:06}"
    event = VersionAdded(
        version=f"{rank} {message.pid} {message.nummer}",
        status=status,
        location=position.bilanzkreis or position.netzkonto or position.nachgelagert,
        at=context.at,
        message=message,
        kwh=energy(message),
    )
    return replace(event, counts=_counting(versions.after(event)))


def refused(versions: Versions, nummer: str) -> VersionRefused:
    return VersionRefused(nummer, _counting(after(versions, VersionRefused(nummer, None))))


def after(versions: Versions, event: object) -> Versions:
    if not isinstance(event, VersionRefused):
        return versions.after(event)
    ids = (each.id for each in versions.items if _number(each.id) == event.nummer)
    return versions.after(StatusChanged(version=next(ids, ""), status=FAILED))


def stage_reached(versions: Versions) -> int:
    return int(versions.latest.id[0]) if versions.latest else 0


def has_pid(versions: Versions, pid: int) -> bool:
    return any(each.status != FAILED and each.id.split(" ")[3] == str(pid) for each in versions.items)


def _counting(versions: Versions) -> str | None:
    return _number(versions.latest.id) if versions.latest else None


def _number(version: str) -> str:
    return version.split(" ", 4)[4]
