"""What `[family.mabis]` can be told."""

from makoflow.domains.shapes import settings
from makoflow.domains.shapes.settings import Werktage


class Settings(settings.Settings, frozen=True, kw_only=True):
    werktage_after_activation: Werktage = 2
    """The BIKO refuses a series that comes sooner after its Zählpunkt's activation. An NZR may after one."""
    refuse_before_first_werktag: bool = True
    """Whether the BIKO refuses a series that comes after its month, but before the Erstaufschlag begins."""
    kbka_settles_bka_version: bool = True
    """Whether a version that the BKA has settled, and no other has replaced, gets the KBKA's status too."""
