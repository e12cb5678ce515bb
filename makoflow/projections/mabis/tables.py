"""Billing's tables.

No input is ever overwritten. Each has `since`, its rank among its partition's inputs, so the sums as they
stood at any filing can be computed again. Unlike an offset, a rank survives a restore.
"""

from typing import Any

from sqlalchemy import BigInteger, Column, Double, Index, Integer, LargeBinary, MetaData, Table

from makoflow.projections.database import Text

METADATA = MetaData()


def _input() -> list[Column[Any]]:
    """`stream` is the party, a dot, and the MaLo or profile."""
    return [Column("stream", Text), Column("partition", Integer), Column("since", BigInteger)]


RANKS = Table(
    "mabis_ranks", METADATA, Column("partition", Integer, primary_key=True), Column("rank", BigInteger)
)
MEMBERS = Table(
    "mabis_members",
    METADATA,
    *_input(),
    Column("party", Text),
    Column("first", Integer),
    Column("end", Integer),
    Column("group", Text),
    Column("profile", Text),
    Column("forecast", BigInteger),
    Column("until", BigInteger),
    Index("mabis_members_by_stream", "stream"),
)
PARTS = Table(
    "mabis_parts",
    METADATA,
    *_input(),
    Column("register", Integer),
    Column("first", Integer),
    Column("end", Integer),
    Column("version", Double),
    Column("date", Double),
    Column("number", Text),
    Column("partner", Text),
    Column("data", LargeBinary),
    Index("mabis_parts_by_stream", "stream", "first"),
)
CANCELLED = Table(
    "mabis_cancelled",
    METADATA,
    *_input(),
    Column("partner", Text),
    Column("number", Text),
    Index("mabis_cancelled_by_stream", "stream"),
)
SUMS = Table(
    "mabis_sums",
    METADATA,
    Column("party", Text, primary_key=True),
    Column("month", Text, primary_key=True),
    Column("group", Text, primary_key=True),
    Column("partition", Integer, primary_key=True),
    # Each quarter hour's Wh, and then how many MaLos have given them, as 64-bit integers.
    Column("data", LargeBinary),
)
# Each row is a change in the number of a MaLo's values that enter no sum.
STRAYS = Table(
    "mabis_strays",
    METADATA,
    Column("party", Text),
    Column("month", Text),
    Column("location", Text),
    Column("register", Integer),
    Column("change", Integer),
    Index("mabis_strays_by_month", "party", "month"),
)
REFUSED = Table(
    "mabis_refused",
    METADATA,
    Column("party", Text),
    Column("month", Text),
    Column("location", Text),
    Column("number", Text),
    Column("cause", Text),
    Index("mabis_refused_by_month", "party", "month"),
)
# Zählpunkte, versions, their statuses, transfers and prices: few, and read as they came.
FACTS = Table(
    "mabis_facts",
    METADATA,
    Column("party", Text),
    Column("kind", Text),
    Column("month", Text),
    Column("process", Text),
    Column("sequence", Integer),
    Column("body", LargeBinary),
    Index("mabis_facts_by_month", "party", "kind", "month"),
)
