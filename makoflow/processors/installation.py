"""The configuration and the catalogue, checked against each other."""

from typing import Any

import msgspec

from makoflow.catalogue import Catalogue
from makoflow.config import Config
from makoflow.errors import SetupError


class Installation:
    def __init__(self, config: Config, catalogue: Catalogue) -> None:
        self.config = config
        self.catalogue = catalogue
        self.parties = {party.mp_id: party for party in config.party}
        self.partners = {partner.mp_id: partner for partner in config.partner}
        self.calendar = config.fristen.calendar()
        with_settings = {name: each.settings for name, each in catalogue.families.items() if each.settings}
        if unknown := sorted(config.family.keys() - with_settings.keys()):
            raise SetupError("config_invalid", f"[family.{unknown[0]}]: no such family has settings")
        self.settings: dict[str, Any] = {}
        for name, kind in with_settings.items():
            given = config.family.get(name, {})
            if unknown := sorted(given.keys() - set(kind.__struct_encode_fields__)):
                raise SetupError("config_invalid", f"[family.{name}]: unknown field `{unknown[0]}`")
            try:
                self.settings[name] = msgspec.convert(given, kind)
            except msgspec.ValidationError as error:
                raise SetupError("config_invalid", f"[family.{name}]: {error}") from error
