"""The configuration file. Everything wrong with it is named before anything starts."""

import os
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

import httpx
import msgspec
from msgspec import Meta, Struct, field

from makoflow.as4.names import KeyReference, TlsVersion
from makoflow.as4.reach import Reach
from makoflow.errors import SetupError
from makoflow.formats import Parties
from makoflow.formats.identifiers import is_mp_id
from makoflow.fristen import Calendar, Sparte
from makoflow.routes import Role

Name = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_-]{1,64}\Z")]
File = Annotated[str, Meta(min_length=1)]

MAX_CONFIG_BYTES = 8 * 2**20

# Any other client property could undo a guarantee.
_CLIENT_PREFIXES = ("security.", "ssl.", "sasl.", "enable.ssl.", "enable.sasl.")


class _Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


def _check_mp_id(mp_id: str) -> None:
    if not is_mp_id(mp_id):
        raise ValueError(f"mp_id {mp_id!r} is not 13 digits")


def check_url(url: str) -> None:
    if re.search(r"\s", url):
        raise ValueError("the URL has a space or a line break; remove it, or write it as %20")
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        # The cause may quote a part of a password.
        raise ValueError("the URL is invalid; check its host and port, and %-encode any password") from None
    if parsed.scheme not in ("http", "https") or not parsed.host or not 0 < (parsed.port or 1) < 2**16:
        raise ValueError("the URL must be http:// or https:// with a host and a valid port")


def check_issuer_url(url: str) -> None:
    """Whoever could alter an OIDC issuer's keys on their way could sign any token."""
    check_url(url)
    if (parsed := httpx.URL(url)).scheme != "https" and parsed.host not in ("localhost", "127.0.0.1", "::1"):
        raise ValueError("an issuer's URL must be https://, unless it is on loopback")


def issuers_sparte(mp_id: str) -> Sparte | None:
    """BDEW issues the IDs that start with 99 and DVGW those with 98. A GLN can be of either Sparte."""
    return "strom" if mp_id.startswith("99") else "gas" if mp_id.startswith("98") else None


class Party(_Section, frozen=True, kw_only=True):
    mp_id: str
    roles: Annotated[list[Role], Meta(min_length=1)]
    tenant: Name = "default"
    sparte: Sparte | None = None
    as4: File | None = None
    """The directory of its certificates and keys."""

    def __post_init__(self) -> None:
        _check_mp_id(self.mp_id)

    @property
    def serves(self) -> Sparte:
        return self.sparte or issuers_sparte(self.mp_id) or "strom"


class Partner(_Section, frozen=True, kw_only=True):
    mp_id: str
    tenant: Name | None = None
    """Without one, the entry is for every tenant."""
    transport: Literal["rest", "as4"] = "rest"
    url: str | None = None
    token: str | None = None
    roles: list[Role] = []
    """Without them, a condition of the AHB on this partner's role is undecided and refuses nothing."""
    sparte: Sparte | None = None
    certificates: list[File] = []
    key_reference: KeyReference = "x509-ski"
    tls: TlsVersion = "1.2"
    bundle: bool = True

    def __post_init__(self) -> None:
        _check_mp_id(self.mp_id)
        if self.url is not None:
            check_url(self.url)
        if self.token is not None and self.transport != "rest":
            raise ValueError('token is only for transport = "rest"')
        if self.token is not None and not re.fullmatch("[!-~]+", self.token):
            raise ValueError("token must be ASCII without spaces")
        if self.token is not None and self.url is not None and httpx.URL(self.url).userinfo:
            raise ValueError("give either a token or a user in the URL, since a request can carry only one")


class As4(_Section, frozen=True, kw_only=True):
    trust: Annotated[list[File], Meta(min_length=1)]
    """The roots, and any sub-CAs and CRL signers."""
    crls: list[File] = []
    check_revocation: bool = True
    listen: str = "127.0.0.1:8443"
    tls: Literal["1.2", "1.3", "off"] = "1.2"
    """Of the listener."""
    unknown_senders: Literal["accept", "refuse"] = "accept"
    key_password: str | None = None
    key_loader: str | None = None


class Api(_Section, frozen=True, kw_only=True):
    requests_per_second: Annotated[int, Meta(ge=1)] = 1000
    """For each caller, at each gateway."""
    webhook_http_hosts: list[Annotated[str, Meta(pattern=r"\A[A-Za-z0-9._:\[\]-]+\Z")]] = []
    """Each HOST or HOST:PORT that a webhook may reach without TLS, and at any address."""

    def __post_init__(self) -> None:
        Reach(self.webhook_http_hosts)


class Network(_Section, frozen=True, kw_only=True):
    allow: list[str] = []
    """Besides public addresses, where a URL may lead that does not stand in this file."""

    def __post_init__(self) -> None:
        self.reach()

    def reach(self, *more: str) -> Reach:
        return Reach([*self.allow, *more])


class Oidc(_Section, frozen=True, kw_only=True):
    issuer: str
    audience: Annotated[str, Meta(min_length=1)]
    jwks_url: str | None = None
    """Without it, the issuer's discovery document names it."""
    tenant_claim: Annotated[str, Meta(min_length=1)] = "tenant"
    scope_claim: Annotated[str, Meta(min_length=1)] = "scope"
    scope_prefix: str = ""

    def __post_init__(self) -> None:
        check_issuer_url(self.issuer)
        if self.jwks_url is not None:
            check_issuer_url(self.jwks_url)


class Kafka(_Section, frozen=True, kw_only=True):
    bootstrap: Annotated[str, Meta(min_length=1)] | None = None
    prefix: Annotated[str, Meta(pattern=r"\A[A-Za-z0-9._-]{0,100}\Z")] = ""
    partitions: Annotated[int, Meta(ge=1, le=256)] | None = None
    client: dict[str, Any] = {}

    def __post_init__(self) -> None:
        properties = self.client_properties()
        for name, value in properties.items():
            if not name.startswith(_CLIENT_PREFIXES):
                raise ValueError(f"client.{name} is no TLS or SASL setting")
            if name.startswith("ssl.ca.") and value == "":
                raise ValueError(
                    f"client.{name} is empty; name the CA, or leave it out to trust the system's"
                )
        if properties and not self.bootstrap:
            raise ValueError("client settings need bootstrap")
        if properties and not properties.get("security.protocol"):
            # librdkafka would ignore the others, and connect in the clear.
            raise ValueError('client settings need client.security.protocol, such as "SSL" or "SASL_SSL"')

    def partition_count(self) -> int:
        return self.partitions or (24 if self.bootstrap else 4)

    def client_properties(self) -> dict[str, Any]:
        """TOML reads an unquoted `ssl.ca.location` as nested tables."""
        return dict(_dotted(self.client))


class Database(_Section, frozen=True, kw_only=True):
    url: Annotated[str, Meta(min_length=1)] | None = None
    """Of PostgreSQL. Without it, each projection has a SQLite file."""


class Schemas(_Section, frozen=True, kw_only=True):
    registry_url: str | None = None

    def __post_init__(self) -> None:
        if self.registry_url is not None:
            check_url(self.registry_url)


class Fristen(_Section, frozen=True, kw_only=True):
    one_off_days: list[date] = []

    def calendar(self) -> Calendar:
        return Calendar(self.one_off_days)


class Xml(_Section, frozen=True, kw_only=True):
    xsd_directory: Annotated[str, Meta(min_length=1)] | None = None
    versions: dict[str, Annotated[list[Annotated[str, Meta(pattern=r"\A[!-~]+\Z")]], Meta(min_length=1)]] = {}
    """By root element, the format versions that are read. The first is written."""
    acknowledged_time: Literal["created", "received"] = "created"
    """Which time of a document its acknowledgement gives as DateTimeReceivingDocument."""


class Config(_Section, frozen=True, kw_only=True):
    party: Annotated[list[Party], Meta(min_length=1)]
    partner: list[Partner] = []
    as4: As4 | None = None
    api: Api = field(default_factory=Api)
    network: Network = field(default_factory=Network)
    oidc: Oidc | None = None
    kafka: Kafka = field(default_factory=Kafka)
    database: Database = field(default_factory=Database)
    schemas: Schemas = field(default_factory=Schemas)
    fristen: Fristen = field(default_factory=Fristen)
    xml: Xml = field(default_factory=Xml)
    family: dict[str, dict[str, Any]] = {}

    def __post_init__(self) -> None:
        listed: list[tuple[str, str, str | None]] = [("party", each.mp_id, None) for each in self.party]
        listed += [("partner", each.mp_id, each.tenant) for each in self.partner]
        for (name, mp_id, tenant), count in Counter(listed).items():
            if count > 1:
                raise ValueError(f"{name} {mp_id} is listed twice")
            if tenant and all(party.tenant != tenant for party in self.party):
                raise ValueError(f"partner {mp_id} is for the tenant {tenant}, which no [[party]] has")
        if bool(self.as4) != any(party.as4 for party in self.party):
            raise ValueError("[as4] and a [[party]] with `as4` need each other")
        for partner in self.partner:
            if partner.transport == "as4" and not self.as4:
                raise ValueError(f'partner {partner.mp_id} has transport = "as4", which needs [as4]')

    def known_parties(self) -> Parties:
        roles = {each.mp_id: each.roles for each in self.partner}
        roles |= {each.mp_id: each.roles for each in self.party}
        sparten: dict[str, str] = {each.mp_id: each.sparte for each in self.partner if each.sparte}
        return Parties(roles, sparten | {each.mp_id: each.serves for each in self.party})


def load_config(path: Path, *, partners: bool = True) -> Config:
    """Without `partners`, nothing need be set that only reaching them takes."""
    with _tables(path) as tables:
        if not partners:
            tables.pop("partner", None)
            if isinstance(as4 := tables.get("as4"), dict):
                as4.pop("key_password", None)
        return msgspec.convert(_from_environment(tables), Config)


def load_fristen(path: Path) -> Fristen:
    """Only that section, which needs none of the secrets."""
    with _tables(path) as tables:
        return msgspec.convert(tables.get("fristen", {}), Fristen)


def load_parties(path: Path) -> Parties:
    """Only who has which role and Sparte, which needs none of the secrets."""
    with _tables(path) as tables:
        if "party" not in tables:
            raise ValueError("it has no [[party]]")
        keys = ("mp_id", "tenant", "roles", "sparte")
        kept = {
            name: [
                {key: each[key] for key in keys if key in each}
                for each in msgspec.convert(tables.get(name, []), list[dict[str, Any]])
            ]
            for name in ("party", "partner")
        }
        return msgspec.convert(_from_environment(kept), Config).known_parties()


@contextmanager
def _tables(path: Path) -> Iterator[dict[str, Any]]:
    try:
        with path.open("rb") as file:
            if len(data := file.read(MAX_CONFIG_BYTES + 1)) > MAX_CONFIG_BYTES:
                raise ValueError(f"it is larger than {MAX_CONFIG_BYTES >> 20} MiB; is it the right file?")
        yield tomllib.loads(data.decode("utf-8-sig"))
    except OSError as error:
        raise SetupError("config_invalid", f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise SetupError("config_invalid", f"{path} is not UTF-8; save it as UTF-8") from error
    except RecursionError:
        raise SetupError("config_invalid", f"{path} nests its tables or arrays too deeply") from None
    except ValueError as error:
        raise SetupError("config_invalid", f"{path}: {error}") from error


def _from_environment(value: Any) -> Any:
    """Replaces each string `env:NAME`, so that secrets can stay out of the file."""
    match value:
        case dict():
            return {key: _from_environment(each) for key, each in value.items()}
        case list():
            return [_from_environment(each) for each in value]
        case str() if value.startswith("env:"):
            if value[4:] not in os.environ:
                raise ValueError(f"the environment variable {value[4:]} is not set")
            return os.environ[value[4:]]
    return value


def _dotted(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        yield from _dotted(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]
