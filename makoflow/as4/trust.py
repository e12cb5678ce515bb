"""Whether a certificate chains to our roots and is not revoked.

OpenSSL builds the chain, since cryptography's own verifier refuses brainpool.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from hashlib import sha256
from itertools import pairwise

from cryptography import x509
from msgspec import Struct
from OpenSSL.crypto import FILETYPE_ASN1, X509, Error, X509Store, X509StoreContext, X509StoreContextError
from OpenSSL.crypto import dump_certificate as dump

from makoflow.as4.certificates import MAX_CERTIFICATES, Certificate
from makoflow.as4.credentials import Credentials, Keyring
from makoflow.as4.revocation import Revocation
from makoflow.clock import Clock
from makoflow.errors import Refusal

_RECHECK = timedelta(minutes=1)
_REMEMBERED = 4096


class _Checked(Struct):
    certificate: Certificate
    keyring: Keyring
    since: datetime
    until: datetime


class Trust:
    """For one event loop. Without `revocation`, no CRL is asked."""

    def __init__(self, credentials: Credentials, revocation: Revocation | None, clock: Clock) -> None:
        self.credentials = credentials
        self.clock = clock
        self._revocation = revocation
        self._checked: dict[bytes, _Checked] = {}

    async def check(self, chain: tuple[bytes, ...]) -> Certificate:
        """The first of `chain`. Raises `Refusal`, or `Unavailable` for want of a CRL."""
        if not 0 < len(chain) <= MAX_CERTIFICATES:
            raise Refusal("certificate_invalid", f"a chain has 1 to {MAX_CERTIFICATES} certificates")
        # The sender chooses the chain's size.
        key = b"".join([sha256(each).digest() for each in chain])
        now, keyring, known = self.clock(), self.credentials.keyring, self._checked.get(key)
        if known and known.keyring is keyring and known.since <= now <= known.until:
            return known.certificate
        path = _path(list(map(Certificate, chain)), keyring.authorities, now)
        if self._revocation:
            for certificate, issuer in reversed(list(pairwise(path))):
                signers = [issuer, *_crl_signers(certificate, path[-1], keyring.authorities, now)]
                await self._revocation.check(certificate, signers, keyring.crls, now)
        if len(self._checked) >= _REMEMBERED:
            del self._checked[next(iter(self._checked))]
        self._checked[key] = _Checked(path[0], keyring, now, min(now + _RECHECK, *(c.until for c in path)))
        return path[0]


def _path(
    chain: Sequence[Certificate], authorities: Sequence[Certificate], now: datetime
) -> list[Certificate]:
    """From the holder to a root."""
    holder, store = chain[0], X509Store()
    if not holder.is_valid(now):
        text = f"the certificate {holder.name} is valid from {holder.since:%F} to {holder.until:%F}"
        raise Refusal("certificate_expired", text)
    try:
        store.set_time(now)
        for root in filter(lambda each: each.is_root, authorities):
            store.add_cert(X509.from_cryptography(root.x509))
        given = [X509.from_cryptography(each.x509) for each in (*chain, *authorities)]
        found = X509StoreContext(store, given[0], given[1:]).get_verified_chain()
    except (X509StoreContextError, Error) as error:
        text = f"the certificate {holder.name} does not chain to a trusted root: {error}"
        raise Refusal("certificate_untrusted", text) from None
    return [holder, *(Certificate(dump(FILETYPE_ASN1, each)) for each in found[1:])]


def _crl_signers(
    certificate: Certificate, root: Certificate, authorities: Sequence[Certificate], now: datetime
) -> list[Certificate]:
    """The SM-PKI's root leaves its CRL to a signer that it has certified, and names it in what it issues."""
    named = [
        name.value
        for point in certificate.crl_points
        for name in point.crl_issuer or ()
        if isinstance(name, x509.DirectoryName)
    ]
    return [
        each
        for each in authorities
        if each.x509.subject in named
        and each.is_valid(now)
        and each.usage
        and each.usage.crl_sign
        and root.issued(each)
    ]
