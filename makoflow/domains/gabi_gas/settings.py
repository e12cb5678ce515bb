"""`[family.gabi-gas]`. docs/gabi-gas.md explains each."""

from typing import Annotated

from msgspec import Meta

from makoflow.fristen.gas import BalancingFristen


class Settings(BalancingFristen, frozen=True, kw_only=True):
    nomres_minutes: Annotated[int, Meta(ge=0, le=24 * 60)] = 120
    expect_next_day: bool = True
