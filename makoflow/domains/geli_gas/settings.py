"""`[family.geli-gas]`. docs/settings.md explains each."""

from typing import Annotated

from msgspec import Meta

from makoflow.domains.shapes import settings
from makoflow.domains.shapes.settings import Werktage


class Settings(settings.Settings, frozen=True, kw_only=True):
    replaced_frist: bool = True
    replaced_frist_werktage: Werktage = 4
    send_19101_to_msb: bool = True
    grundversorger: Annotated[str, Meta(pattern=r"\A[0-9]{13}\Z")] | None = None
