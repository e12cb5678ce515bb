"""Each tenant's partners: the configuration, under what the topic `config` has come to say of them."""

import os
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any, Literal

from msgspec import Struct

from makoflow.as4.certificates import Certificate, newest, read_certificates
from makoflow.as4.names import KeyReference, TlsVersion
from makoflow.clock import micros
from makoflow.config import Config, Partner, check_url
from makoflow.errors import Refusal, SetupError
from makoflow.formats import Parties
from makoflow.fristen import Sparte
from makoflow.routes import Role
from makoflow.schemas import Codec
from makoflow.streams.broker import Record

CONTACT, ANNOUNCED, SWITCHED, PAUSED, RETRY = "partner", "announced", "switched", "paused", "retry"
"""A key in `config` is one of these, its owner, the partner and perhaps more, joined by slashes.
The owner of the first two is a tenant, and of the others an own party."""
ALL = "*"


class Contact(Struct, frozen=True, kw_only=True):
    """What was set at run time. For what is None, the configuration holds."""

    transport: Literal["rest", "as4"] | None = None
    url: str | None = None
    token_env: str | None = None
    roles: list[Role] | None = None
    sparte: Sparte | None = None
    certificates: list[bytes] = []
    """In DER, besides the configured ones."""
    key_reference: KeyReference | None = None
    tls: TlsVersion | None = None
    bundle: bool | None = None
    routed: datetime | None = None
    """When the transport or the URL was set. That overrides what the partner had said before."""


class Announced(Struct, frozen=True):
    url: str
    valid_from: datetime
    received: datetime

    def key(self, tenant: str, partner: str) -> bytes:
        return config_key(ANNOUNCED, tenant, partner, str(micros(self.valid_from)))


class Since(Struct, frozen=True):
    at: datetime


def config_key(*parts: str) -> bytes:
    return "/".join(parts).encode()


class Entry(Struct, frozen=True, kw_only=True):
    """A partner with everything applied."""

    mp_id: str
    transport: Literal["rest", "as4"]
    url: str | None
    source: Literal["configuration", "operator", "partin", "certificate"] | None
    """Of the URL."""
    token: str | None
    roles: Sequence[Role]
    sparte: Sparte | None
    certificates: Sequence[Certificate]
    key_reference: KeyReference
    tls: TlsVersion
    bundle: bool


class Directory:
    """Threads may share it, and may each `observe` the topic."""

    def __init__(self, config: Config) -> None:
        self.offset = -1
        """Of the last record observed."""
        self.touched: dict[str, int] = {}
        """By partner, or `ALL`, the offset of its last change."""
        self._config = config
        self._observing = Lock()
        self._tenants = {party.mp_id: party.tenant for party in config.party}
        self._rows: dict[tuple[str, ...], Any] = {}
        self._announced: defaultdict[tuple[str, str], dict[str, Announced]] = defaultdict(dict)
        self._certificates: dict[tuple[str, str], list[Certificate]] = {}
        self._configured: dict[tuple[str, str], tuple[Partner, list[Certificate]]] = {}
        self._roles: dict[str, dict[str, Sequence[str]]] = {each: {} for each in self._tenants.values()}
        self._sparten: dict[str, dict[str, str]] = {each: {} for each in self._roles}
        # An entry for one tenant comes after that for all.
        for partner in sorted(config.partner, key=lambda each: bool(each.tenant)):
            entry = partner, _certificates_of(partner)
            for tenant in [partner.tenant] if partner.tenant else self._roles:
                self._configured[tenant, partner.mp_id] = entry
        for tenant, mp_id in (*self._configured, *((t, p) for t in self._roles for p in self._tenants)):
            self._compose(tenant, mp_id)

    def known(self, tenant: str) -> Parties:
        """Own parties and partners. It follows later changes."""
        return Parties(self._roles[tenant], self._sparten[tenant])

    def observe(self, codec: Codec, record: Record) -> None:
        kind, *names = record.key.decode().split("/")
        with self._observing:
            if kind in (CONTACT, ANNOUNCED, SWITCHED, PAUSED, RETRY) and record.offset > self.offset:
                self._apply(codec.decode(record.value) if record.value else None, kind, *names)
                self.touched[names[1]] = self.offset = record.offset

    def _apply(self, value: Any, kind: str, owner: str, partner: str, *more: str) -> None:
        if kind == ANNOUNCED:
            self._announced[owner, partner] = self._announced[owner, partner] | {more[0]: value}
        else:
            self._rows[kind, owner, partner] = value
        if kind == CONTACT and owner in self._roles:
            self._compose(owner, partner)

    def _compose(self, tenant: str, mp_id: str) -> None:
        contact = self.contact(tenant, mp_id)
        configured, certificates = self._configured.get((tenant, mp_id), (None, []))
        known = {each.der: each for each in certificates}
        added = [Certificate(each) for each in (contact.certificates if contact else ()) if each not in known]
        self._certificates[tenant, mp_id] = [*known.values(), *added]
        roles, sparte = None, None
        if own := next((each for each in self._config.party if each.mp_id == mp_id), None):
            roles, sparte = own.roles, own.serves
        elif contact or configured:
            given = contact or Contact(), configured or Partner(mp_id=mp_id)
            roles, sparte = _first(given, "roles"), _first(given, "sparte")
        _put(self._roles[tenant], mp_id, roles)
        _put(self._sparten[tenant], mp_id, sparte)

    def contact(self, tenant: str, mp_id: str) -> Contact | None:
        contact: Contact | None = self._rows.get((CONTACT, tenant, mp_id))
        return contact

    def switched(self, party: str, mp_id: str) -> Since | None:
        since: Since | None = self._rows.get((SWITCHED, party, mp_id))
        return since

    def transport(self, tenant: str, mp_id: str) -> str:
        """As it is set or configured, whatever a path switch has made of it."""
        configured, _ = self._configured.get((tenant, mp_id), (Partner(mp_id=mp_id), []))
        return (self.contact(tenant, mp_id) or Contact()).transport or configured.transport

    def mp_ids(self, tenant: str) -> list[str]:
        return sorted(
            mp_id
            for mp_id in list(self._roles[tenant])
            if (tenant, mp_id) in self._configured or self.contact(tenant, mp_id)
        )

    def pauses(self) -> list[tuple[str, str]]:
        """Party and partner, each of which may be `ALL`."""
        return [(key[1], key[2]) for key, value in list(self._rows.items()) if key[0] == PAUSED and value]

    def is_paused(self, party: str, partner: str) -> bool:
        return any(self._rows.get((PAUSED, own, other)) for own in (party, ALL) for other in (partner, ALL))

    def entry(self, party: str, mp_id: str, now: datetime, *, by_as4: bool = False) -> Entry | None:
        """As it stands for that own party. With `by_as4`, as it would after a path switch."""
        tenant = self._tenants.get(party, "")
        contact, (configured, _) = (
            self.contact(tenant, mp_id),
            self._configured.get((tenant, mp_id), (None, [])),
        )
        if not (contact or configured):
            return None
        given = contact, configured = contact or Contact(), configured or Partner(mp_id=mp_id)
        certificates, transport = self._certificates.get((tenant, mp_id), []), _first(given, "transport")
        url, token = contact.url, contact.token_env and os.environ.get(contact.token_env)
        source: Any = "operator"
        if url is None and transport == configured.transport:
            url, token, source = configured.url, token or configured.token, "configuration"
        switched = self.switched(party, mp_id)
        if transport == "rest" and (by_as4 or (switched and _is_after(switched.at, contact.routed))):
            transport, url = "as4", None
        if transport == "as4":
            own = newest([each for each in certificates if each.mp_id == mp_id], now)
            named = [url for each in own for url in each.urls if _is_endpoint(url)]
            announced = [
                each
                for each in self._announced.get((tenant, mp_id), {}).values()
                if each.url in named
                and each.valid_from <= now
                and _is_after(max(each.valid_from, each.received), contact.routed)
            ]
            if announced:
                url, source = max(announced, key=lambda each: each.valid_from).url, "partin"
            elif not url and named:
                url, source = named[0], "certificate"
        if url == configured.url:
            # Whoever repeats it does not take away its right to a private address.
            source = "configuration"
        return Entry(
            mp_id=mp_id,
            transport=transport,
            url=url or None,
            source=source if url else None,
            token=token if transport == "rest" else None,
            roles=_first(given, "roles"),
            sparte=_first(given, "sparte"),
            certificates=certificates,
            key_reference=_first(given, "key_reference"),
            tls=_first(given, "tls"),
            bundle=_first(given, "bundle"),
        )


def _first(given: tuple[Contact, Partner], name: str) -> Any:
    return getattr(given[1], name) if (value := getattr(given[0], name)) is None else value


@cache
def _is_endpoint(url: str) -> bool:
    try:
        check_url(url)
    except ValueError:
        return False
    return url.startswith("https://")


def _is_after(instant: datetime, other: datetime | None) -> bool:
    return other is None or instant >= other


def _put[V](table: dict[str, V], key: str, value: V | None) -> None:
    if value is None:
        table.pop(key, None)
    else:
        table[key] = value


def require_holder(certificates: Sequence[Certificate], mp_id: str) -> None:
    for each in certificates:
        if not each.is_ca and each.mp_id != mp_id:
            raise Refusal(
                "certificate_invalid", f"the certificate {each.name} does not have {mp_id} as its OU"
            )


def _certificates_of(partner: Partner) -> list[Certificate]:
    try:
        certificates = [each for path in partner.certificates for each in read_certificates(Path(path))]
        require_holder(certificates, partner.mp_id)
    except Refusal as error:
        raise SetupError("config_invalid", f"partner {partner.mp_id}: {error.text}") from None
    return certificates
