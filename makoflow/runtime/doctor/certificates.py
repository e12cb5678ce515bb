"""AS4's certificates and CRLs, judged as a message would be. A CRL that is fetched is not kept."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial

from makoflow.as4.certificates import USES, Certificate, newest
from makoflow.as4.trust import Trust
from makoflow.clock import Clock
from makoflow.errors import MakoflowError, Refusal
from makoflow.processors import expiry
from makoflow.processors.installation import Installation
from makoflow.processors.partners import EXPIRY_WARNING
from makoflow.runtime.as4 import open_trust
from makoflow.runtime.doctor.findings import Finding, Verdict, attempt, some

_RENEW = "put a successor beside it"
_ASK = "get the partner's new one, and add it with `makoflow partner set`"


def examine(installation: Installation, clock: Clock) -> Iterator[Finding]:
    try:
        trust = open_trust(installation.config, clock, None)
    except MakoflowError as error:
        yield Finding("certificates", "failed", str(error))
        return
    if not trust:
        yield Finding("certificates", "skipped", "AS4 is not configured")
        return
    now, ends = clock(), expiry.of_keyring(trust.credentials.keyring)
    own, authorities, crls = (
        [each for each in ends if each.kind == kind] for kind in ("own", "trust", "crl")
    )
    with asyncio.Runner() as loop:
        yield attempt("own certificates", lambda: loop.run(_own(trust, own)))
        yield attempt("partners' certificates", lambda: loop.run(_partners(trust, installation)))
    yield attempt("authorities", partial(_ending, authorities, now, "add its successor to [as4] trust"))
    if installation.config.as4 and not installation.config.as4.check_revocation:
        yield Finding("CRLs", "warning", "no certificate is checked; remove [as4] check_revocation = false")
    elif crls:
        # A CRL is meant to be short-lived.
        yield attempt("CRLs", partial(_ending, crls, now, "replace its file in [as4] crls", timedelta()))


async def _own(trust: Trust, ends: Sequence[expiry.Expiry]) -> Verdict:
    problems = []
    for mp_id, identity in trust.credentials.keyring.identities.items():
        for use in USES:
            try:
                await trust.check(tuple(identity.chains[identity.current(use, trust.clock())]))
            except MakoflowError as error:
                problems.append(f"{use} of {mp_id}: {error.text}")
    if problems:
        return "failed", f"{some(problems)}; {_RENEW}, or mend [as4] trust or crls"
    return _ending(ends, trust.clock(), _RENEW)


async def _partners(trust: Trust, installation: Installation) -> Verdict:
    now, directory, problems, ends = trust.clock(), installation.directory, [], []
    entries = (
        directory.entry(party.mp_id, mp_id, now)
        for party in installation.parties.values()
        for mp_id in directory.mp_ids(party.tenant)
    )
    by_as4 = {(each.mp_id, *each.certificates): each for each in entries if each and each.transport == "as4"}
    for entry in by_as4.values():
        ours = [each for each in entry.certificates if each.serves("encryption")]
        try:
            await _require_one(trust, entry.mp_id, newest(ours, now), entry.certificates)
        except MakoflowError as error:
            problems.append(f"{entry.mp_id}: {error.text}")
        else:
            name = f"encryption certificate of {entry.mp_id}"
            ends.append(expiry.Expiry("partner", name, max(each.until for each in ours)))
    if problems:
        return "failed", f"{some(problems)}; {_ASK}, or mend [as4] trust or crls"
    return _ending(ends, now, _ASK) if ends else ("skipped", "no partner is reached by AS4")


async def _require_one(
    trust: Trust, mp_id: str, valid: Sequence[Certificate], others: Sequence[Certificate]
) -> None:
    failure: MakoflowError = Refusal("certificate_expired", "it has no valid encryption certificate")
    for certificate in valid:
        try:
            certificate.require("encryption", mp_id)
            await trust.check((certificate.der, *(each.der for each in others if each.is_ca)))
            return
        except MakoflowError as error:
            failure = error
    raise failure


def _ending(
    expiries: Iterable[expiry.Expiry], now: datetime, remedy: str, notice: timedelta = EXPIRY_WARNING
) -> Verdict:
    """One that has ended fails the check of whatever needs it."""
    by_end = sorted(expiries, key=lambda each: each.until)
    if soon := [each for each in by_end if each.until < now + notice]:
        ends = [f"{each.name} {'ends' if each.until > now else 'ended'} on {each.until:%F}" for each in soon]
        return "warning", f"{some(ends)}; {remedy}"
    return "ok", f"the first to end is {by_end[0].name}, on {by_end[0].until:%F}"
