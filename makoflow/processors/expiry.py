"""When certificates, CRLs and the rule packs end. Whatever has a successor counts with that one's end."""

from collections.abc import Iterable, Iterator
from datetime import date, datetime
from typing import Literal, NamedTuple

from makoflow.as4.credentials import Keyring
from makoflow.as4.revocation import next_update
from makoflow.formats.rules.packs import Rulebook, version_name
from makoflow.fristen import berlin_day, berlin_time
from makoflow.processors.installation import Installation
from makoflow.processors.partners import Partners
from makoflow.streams.task import Cluster

Kind = Literal["own", "partner", "trust", "crl", "rules"]


class Expiry(NamedTuple):
    kind: Kind
    name: str
    """For people. It is no label for a metric."""
    until: datetime


def of_keyring(keyring: Keyring) -> list[Expiry]:
    """Our own certificates, the authorities that we trust, and the CRLs that are given as files.

    A fetched CRL is left out, since it is renewed only when a certificate is checked.
    """
    own = (
        Expiry("own", f"{use} certificate of {mp_id}", each.until)
        for mp_id, identity in keyring.identities.items()
        for use, certificates in identity.certificates.items()
        for each in certificates
    )
    trusted = (Expiry("trust", each.name, each.until) for each in keyring.authorities)
    crls = (Expiry("crl", each.issuer.rfc4514_string(), next_update(each)) for each in keyring.crls)
    return _latest([*own, *trusted, *crls])


def of_partners(installation: Installation, cluster: Cluster) -> Iterator[Expiry]:
    """Their encryption certificates. Those set at run time count once the directory has caught up."""
    for tenant in sorted({party.tenant for party in installation.parties.values()}):
        for mp_id, until in Partners(installation, cluster, tenant).expiries():
            yield Expiry("partner", f"encryption certificate of {mp_id}", until)


def of_rules(rulebook: Rulebook, now: datetime) -> Expiry:
    """The first gap, or else the changeover after the newest pack, whose own end is left open."""
    today = berlin_day(now)
    if gap := min(rulebook.gaps(today), key=lambda each: each[1], default=None):
        return Expiry("rules", f"rules for {gap[0]}", berlin_time(gap[1]))
    newest = max(entry.valid_from for entry in rulebook.entries)
    changeovers = date(newest.year, 4, 1), date(newest.year, 10, 1), date(newest.year + 1, 4, 1)
    following = next(day for day in changeovers if day > newest)
    return Expiry("rules", f"rule pack {version_name(newest)}", berlin_time(following))


def _latest(expiries: Iterable[Expiry]) -> list[Expiry]:
    by_end = sorted(expiries, key=lambda each: each.until)
    return list({(each.kind, each.name): each for each in by_end}.values())
