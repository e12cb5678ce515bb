"""The configuration, the catalogue and the rules, checked against each other."""

from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import msgspec

from makoflow.catalogue import Catalogue
from makoflow.config import Config, Party, issuers_sparte
from makoflow.errors import SetupError
from makoflow.formats.redispatch import Profile
from makoflow.formats.rules import packs
from makoflow.formats.validation.validator import Validator
from makoflow.fristen import Sparte
from makoflow.processors.directory import Directory


class Installation:
    def __init__(self, config: Config, catalogue: Catalogue) -> None:
        self.config = config
        self.catalogue = catalogue
        self.parties = {party.mp_id: party for party in config.party}
        self.directory = Directory(config)
        self._known = {party.mp_id: self.directory.known(party.tenant) for party in config.party}
        self.calendar = config.fristen.calendar()
        xsds = config.xml.xsd_directory
        self.xml = Profile(config.xml.versions, Path(xsds) if xsds else None)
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

    @cached_property
    def rulebook(self) -> packs.Rulebook:
        """Loaded on first use, so that a command that touches no message needs no rules."""
        return packs.installed()

    @cached_property
    def _validators(self) -> dict[str, Validator]:
        return {party: Validator(self.rulebook, known) for party, known in self._known.items()}

    def validator(self, party: str) -> Validator:
        """It knows the partners of that own party's tenant."""
        return self._validators[party]

    def parties_of(self, tenant: str) -> dict[str, Party]:
        return {mp_id: party for mp_id, party in self.parties.items() if party.tenant == tenant}

    def roles(self, party: str) -> Mapping[str, Collection[str]]:
        """Of our own parties, and of each partner of that one's tenant."""
        return self._known[party].roles

    def partners_sparte(self, party: str, partner: str) -> Sparte:
        """A GLN without a configured Sparte is taken to be of our own party's."""
        known = cast("Sparte | None", self._known[party].sparten.get(partner))
        return known or issuers_sparte(partner) or self.parties[party].serves
