"""Changing and showing a tenant's partners, for the API and the command line alike."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

import httpx
from msgspec.structs import asdict, replace

from makoflow.as4.certificates import Certificate
from makoflow.config import check_url
from makoflow.errors import Refusal
from makoflow.formats.identifiers import is_mp_id
from makoflow.processors.audit import note
from makoflow.processors.directory import CONTACT, Contact, Entry, config_key, require_holder
from makoflow.processors.installation import Installation
from makoflow.streams.broker import Record, batches_to_end
from makoflow.streams.task import Cluster
from makoflow.streams.topics import CONFIG

MAX_CERTIFICATES = 24
EXPIRY_WARNING = timedelta(days=30)


def catch_up(installation: Installation, cluster: Cluster) -> None:
    """From where the directory is, since it ignores whatever lies before that."""
    directory, partition = installation.directory, (CONFIG, 0)
    start = max(directory.offset + 1, cluster.broker.start_offsets([partition])[partition])
    for batch in batches_to_end(cluster.broker, {partition: start}):
        for record in batch:
            directory.observe(cluster.codec, record)


class Partners:
    def __init__(self, installation: Installation, cluster: Cluster, tenant: str, author: str = "") -> None:
        self._author = author
        self.parties = list(installation.parties_of(tenant))
        if not self.parties:
            raise Refusal("tenant_unknown", f"no [[party]] has the tenant {tenant}; choose one with --tenant")
        self._installation = installation
        self._directory = installation.directory
        self._cluster = cluster
        self._tenant = tenant

    def mp_ids(self) -> list[str]:
        return self._directory.mp_ids(self._tenant)

    def change(self, mp_id: str, given: Contact, *, drop_certificates: bool = False) -> None:
        """Adds the partner if need be. Its certificates are added to those that have not expired."""
        if not is_mp_id(mp_id):
            raise Refusal("parameter_invalid", "a partner's MP-ID has 13 digits")
        if given.url:
            _check_public_url(given.url)
        if given.token_env and not re.fullmatch("[A-Z_][A-Z0-9_]*", given.token_env):
            # It may be the token itself, so it is neither stored nor quoted.
            raise Refusal("body_invalid", "give the name of an environment variable, such as PARTNER_TOKEN")
        if given.transport == "as4" and not any(
            self._installation.parties[each].as4 for each in self.parties
        ):
            raise Refusal("body_invalid", "AS4 needs [as4], and a [[party]] with an `as4` directory")
        require_holder(list(map(Certificate, given.certificates)), mp_id)
        catch_up(self._installation, self._cluster)
        old, now = self._directory.contact(self._tenant, mp_id) or Contact(), self._cluster.clock()
        kept = [each for each in old.certificates if not drop_certificates and Certificate(each).until >= now]
        if len(certificates := list(dict.fromkeys(kept + given.certificates))) > MAX_CERTIFICATES:
            raise Refusal("too_large", f"a partner may have {MAX_CERTIFICATES} certificates at most")
        if given.transport or given.url is not None:
            old = self._rerouted(mp_id, old, given, now)
        fields = {name: value for name, value in asdict(given).items() if value is not None}
        self._write(mp_id, replace(old, **fields | {"certificates": certificates}))

    def _rerouted(self, mp_id: str, old: Contact, given: Contact, now: datetime) -> Contact:
        """A token is for one URL, and a URL for one transport."""
        transport = self._directory.transport(self._tenant, mp_id)
        entries = (self._directory.entry(party, mp_id, now) for party in self.parties)
        if not given.transport and any(each and each.transport != transport for each in entries):
            raise Refusal("body_invalid", f"{mp_id} has switched to AS4, so give the URL's transport too")
        if given.transport in (None, transport) and given.url in (None, old.url):
            return replace(old, routed=now)
        return replace(old, routed=now, url=None, token_env=None)

    def reset(self, mp_id: str) -> None:
        """Forgets what was set at run time, which leaves the partner as it is configured, if it is."""
        catch_up(self._installation, self._cluster)
        if not self._directory.contact(self._tenant, mp_id):
            raise Refusal("not_found", f"nothing was set for {mp_id[:20]} at run time")
        self._write(mp_id, None)

    def _write(self, mp_id: str, contact: Contact | None) -> None:
        note(
            self._cluster, self._author, self._tenant, "partner.change" if contact else "partner.reset", mp_id
        )
        value = self._cluster.codec.encode(contact) if contact else None
        self._cluster.broker.append(Record(CONFIG, config_key(CONTACT, self._tenant, mp_id), value)).result()
        catch_up(self._installation, self._cluster)

    def view(self, mp_id: str) -> dict[str, Any] | None:
        """Without secrets."""
        now = self._cluster.clock()
        found = {party: self._directory.entry(party, mp_id, now) for party in self.parties}
        if not (entries := {party: entry for party, entry in found.items() if entry}):
            return None
        entry = entries[self.parties[0]]
        return {
            "roles": entry.roles,
            "sparte": entry.sparte,
            "routes": [
                {"party": party, **_route(each), "paused": self._directory.is_paused(party, mp_id)}
                for party, each in entries.items()
            ],
            "bundle": entry.bundle,
            "key_reference": entry.key_reference,
            "tls": entry.tls,
            "certificates": [shown(each) for each in entry.certificates if not each.is_ca],
            "changed_at_run_time": bool(self._directory.contact(self._tenant, mp_id)),
        }

    def expiries(self) -> Iterator[tuple[str, datetime]]:
        """For each partner with an encryption certificate, when its last one ends."""
        for mp_id in self.mp_ids():
            entry = self._directory.entry(self.parties[0], mp_id, self._cluster.clock())
            certificates: Sequence[Certificate] = entry.certificates if entry else ()
            if ends := [each.until for each in certificates if each.serves("encryption")]:
                yield mp_id, max(ends)


def _check_public_url(url: str) -> None:
    try:
        check_url(url)
    except ValueError as error:
        raise Refusal("body_invalid", str(error)) from None
    if httpx.URL(url).userinfo:
        raise Refusal("body_invalid", "the URL is stored in Kafka, so it must hold no user or password")


def _route(entry: Entry) -> dict[str, Any]:
    # A URL's query may hold a key, as its user may.
    url = entry.url and str(httpx.URL(entry.url).copy_with(userinfo=b"", query=None, fragment=None))
    return {"transport": entry.transport, "url": url, "source": entry.source}


def shown(certificate: Certificate) -> dict[str, Any]:
    return {
        "use": certificate.use,
        "subject": certificate.name,
        "serial": f"{certificate.x509.serial_number:x}",
        "valid_from": certificate.since,
        "valid_until": certificate.until,
        "urls": certificate.urls,
    }
