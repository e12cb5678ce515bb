"""The configured keys and roots."""

import pkgutil
from pathlib import Path

from makoflow.as4.credentials import Credentials, Keyring, Sources
from makoflow.as4.keys import FileKey
from makoflow.as4.names import TlsVersion
from makoflow.as4.revocation import Revocation
from makoflow.as4.trust import Trust
from makoflow.clock import Clock
from makoflow.config import Config
from makoflow.errors import Refusal, SetupError


def _require_version(keyring: Keyring, version: TlsVersion) -> None:
    try:
        for identity in keyring.identities.values():
            for certificate in identity.certificates["tls"]:
                keyring.context(identity.files[certificate], version, server=True)
    except Refusal as error:
        raise SetupError(error.code, error.text) from None


def open_trust(config: Config, clock: Clock, cache: Path | None) -> Trust | None:
    """For one event loop. None without [as4]."""
    if not (settings := config.as4):
        return None
    try:
        load_key = pkgutil.resolve_name(settings.key_loader) if settings.key_loader else FileKey
    except (ImportError, AttributeError, ValueError) as error:
        raise SetupError("config_invalid", f"[as4] key_loader must be module:function ({error})") from None
    sources = Sources(
        {party.mp_id: Path(party.as4) for party in config.party if party.as4},
        list(map(Path, settings.trust)),
        list(map(Path, settings.crls)),
        settings.key_password,
        load_key,
    )
    credentials = Credentials(sources)
    if settings.tls != "off":
        _require_version(credentials.keyring, settings.tls)
    return Trust(credentials, Revocation(cache) if settings.check_revocation else None, clock)
