"""The registry, the database, the rule packs and the data directory."""

import os
import shutil
from collections.abc import Iterator
from datetime import date, datetime
from functools import partial
from pathlib import Path

from sqlalchemy import text

from makoflow.clock import Clock
from makoflow.config import Config
from makoflow.formats.rules import packs
from makoflow.fristen import berlin_day
from makoflow.processors import expiry
from makoflow.processors.partners import EXPIRY_WARNING
from makoflow.projections.database import open_database, usable
from makoflow.runtime.doctor.findings import CLOCK_SKEW, Finding, Verdict, attempt
from makoflow.schemas import HttpRegistry

_IMPORT = "run `makoflow rules import`"
_ABOUT_DATABASE = (
    "SELECT clock_timestamp(), current_setting('transaction_read_only') = 'on', "
    "has_schema_privilege(current_schema(), 'CREATE')"
)
_GIB = 2**30


def registry(config: Config) -> Verdict:
    if not config.schemas.registry_url:
        return "skipped", "none is configured, so schema ids come from the topic `schemas`"
    HttpRegistry(config.schemas.registry_url).check()
    return "ok", "it answers"


def database(config: Config, clock: Clock) -> Verdict:
    if not config.database.url:
        return "skipped", "none is configured, so each projection has a SQLite file in the data directory"
    engine = open_database(config.database.url)
    try:
        with usable(engine), engine.connect() as connection:
            before = clock()
            theirs, is_read_only, may_create = connection.execute(text(_ABOUT_DATABASE)).one()
            skew = max(before - theirs, theirs - clock())
    finally:
        engine.dispose()
    if is_read_only:
        return "failed", "PostgreSQL takes no writes; name the primary in [database] url"
    if not may_create:
        return "failed", "this user may not create tables; grant it CREATE on the first schema in its path"
    if skew > CLOCK_SKEW:
        return "warning", f"PostgreSQL's clock and this one differ by {skew.total_seconds():.0f} s; check NTP"
    return "ok", "PostgreSQL takes writes, and its clock agrees with this one"


def rules(now: datetime) -> Iterator[Finding]:
    yield (today := attempt("rules", partial(_rules_today, berlin_day(now))))
    if today.status == "ok":
        yield attempt("format change", partial(_next_rules, now))


def _rules_today(today: date) -> Verdict:
    if not (rulebook := packs.load(packs.directory())).entries:
        return "failed", f"{packs.directory()} has no rule pack; {_IMPORT}, or set MAKOFLOW_RULES_DIR"
    rulebook.check_coverage(today)
    for entry in rulebook.entries:
        entry.guide()  # a damaged one shows only when it is decoded
    return "ok", f"{rulebook.version(today)} is in force, and every message type has rules"


def _next_rules(now: datetime) -> Verdict:
    end = expiry.of_rules(packs.load(packs.directory()), now)
    day = berlin_day(end.until)
    if end.until <= now:
        return "warning", f"formats changed on {day}, and the newest is the {end.name}; {_IMPORT}"
    lacking = f"there is no pack yet for the change on {day}"
    if end.until - now < EXPIRY_WARNING:
        return "warning", f"{lacking}; {_IMPORT}, and restart every role before that day"
    return "ok", f"the {end.name} lasts another {(day - berlin_day(now)).days} days; {lacking}"


def data_directory(directory: Path) -> Verdict:
    nearest = next(each for each in (directory, *directory.absolute().parents) if os.path.lexists(each))
    if not nearest.is_dir():
        return "failed", f"{nearest} is no directory; choose another --data-dir"
    inside = list(directory.iterdir()) if nearest == directory and os.access(directory, os.R_OK) else []
    for each in (nearest, *inside):
        # A volume's root has a `lost+found` of root's.
        if each.name != "lost+found" and each.exists() and not os.access(each, os.R_OK | os.W_OK):
            return "failed", f"this user cannot write to {each}; change its owner, or --data-dir"
    free = shutil.disk_usage(nearest).free / _GIB
    if free < 1:
        return "warning", f"{nearest} has only {free:.1f} GiB free; make room, as a full disk stops a worker"
    return (
        "ok",
        f"{directory} {'is writable' if nearest == directory else 'can be made'}, {free:.0f} GiB free",
    )
