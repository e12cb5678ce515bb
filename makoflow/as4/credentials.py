"""Our own keys and what we trust, from files that may change while we run."""

import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from time import monotonic

import structlog
from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ec
from msgspec import Struct

from makoflow.as4.certificates import USES, Certificate, Use, newest, read_certificates, to_path
from makoflow.as4.keys import CURVE, ECDSA, FileKey, KeyLoader, PrivateKey
from makoflow.as4.names import TlsVersion
from makoflow.as4.revocation import read_crl
from makoflow.as4.signature import Signer
from makoflow.errors import Refusal, SetupError

log = structlog.get_logger()

RELOAD_SECONDS = 2.0

# Python 3.14 takes one group, and the two versions name the same curve differently.
_TLS = {
    "1.2": (ssl.TLSVersion.TLSv1_2, "brainpoolP256r1"),
    "1.3": (ssl.TLSVersion.TLSv1_3, "brainpoolP256r1tls13"),
}
_SUITES = "ECDHE+ECDSA+AESGCM:ECDHE-ECDSA-AES256-SHA384:ECDHE-ECDSA-AES128-SHA256"


class Sources(Struct, frozen=True):
    identities: Mapping[str, Path]
    """By own MP-ID, a directory of pairs such as `signing.crt` and `signing.key`, or `tls-2028.*`."""
    trust: Sequence[Path]
    crls: Sequence[Path] = ()
    password: str | None = None
    load_key: KeyLoader = FileKey

    def files(self) -> Iterator[Path]:
        yield from (*self.trust, *self.crls)
        for directory in self.identities.values():
            yield from sorted(directory.glob("*"))


class Identity:
    def __init__(self, mp_id: str, sources: Sources, authorities: Sequence[Certificate]) -> None:
        self.mp_id = mp_id
        self.certificates: dict[Use, list[Certificate]] = {use: [] for use in USES}
        self.chains: dict[Certificate, list[bytes]] = {}
        self.decryption: dict[bytes, PrivateKey] = {}
        self.files: dict[Certificate, Path] = {}
        self._signers: dict[Certificate, Signer] = {}
        directory = sources.identities[mp_id]
        for use in USES:
            for path in sorted(directory.glob(f"{use}*.crt")):
                self._add(use, path, sources, authorities)
            if not self.certificates[use]:
                raise Refusal("certificate_invalid", f"{directory} has no {use}.crt")

    def _add(self, use: Use, path: Path, sources: Sources, authorities: Sequence[Certificate]) -> None:
        certificate, *issuers = sorted(read_certificates(path), key=lambda each: each.is_ca)
        try:
            certificate.require(use, self.mp_id)
        except Refusal as error:
            raise Refusal(error.code, f"{path}: {error.text}") from None
        chain, issuers = [certificate], [each for each in (*issuers, *authorities) if not each.is_root]
        while issuer := next(
            (each for each in issuers if each not in chain and each.issued(chain[-1])), None
        ):
            chain.append(issuer)
        self.certificates[use].append(certificate)
        self.chains[certificate], self.files[certificate] = [each.der for each in chain], path
        if use == "tls":
            return
        key = sources.load_key(path.with_suffix(".key"), sources.password)
        if not _belongs(key, certificate, use):
            raise Refusal("key_invalid", f"{path.with_suffix('.key')} is not the key of {path.name}")
        if use == "signing":
            self._signers[certificate] = Signer(key, to_path(self.chains[certificate]))
        else:
            self.decryption[certificate.ski or b""] = key

    def current(self, use: Use, at: datetime) -> Certificate:
        if not (valid := newest(self.certificates[use], at)):
            raise Refusal("certificate_expired", f"our own {self.mp_id} has no valid {use} certificate")
        return valid[0]

    def signer(self, at: datetime) -> Signer:
        return self._signers[self.current("signing", at)]


def _belongs(key: PrivateKey, certificate: Certificate, use: Use) -> bool:
    with suppress(InvalidSignature, ValueError):
        if use == "signing":
            certificate.curve_key.verify(key.sign(b"probe"), b"probe", ECDSA)
            return True
        probe = ec.generate_private_key(CURVE)
        return key.agree(probe.public_key()) == probe.exchange(ec.ECDH(), certificate.curve_key)
    return False


class Keyring:
    """The files as they were at one instant."""

    def __init__(self, sources: Sources) -> None:
        self.authorities = [each for path in sources.trust for each in read_certificates(path)]
        if not any(each.is_root for each in self.authorities):
            raise Refusal("certificate_invalid", "[as4] trust names no root certificate")
        self.crls: list[x509.CertificateRevocationList] = list(map(read_crl, sources.crls))
        self.identities = {mp_id: Identity(mp_id, sources, self.authorities) for mp_id in sources.identities}
        self._password = sources.password or ""
        self._contexts: dict[tuple[Path, TlsVersion, bool], ssl.SSLContext] = {}
        for identity in self.identities.values():
            for certificate in identity.certificates["tls"]:
                self.context(identity.files[certificate], "1.2", server=False)

    def context(self, file: Path, version: TlsVersion, *, server: bool) -> ssl.SSLContext:
        """It demands a chain to our roots. `Trust` then checks who holds it, and that it is not revoked."""
        if context := self._contexts.get((file, version, server)):
            return context
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_REQUIRED
        context.minimum_version = context.maximum_version = _TLS[version][0]
        context.set_ciphers(_SUITES)
        if server:
            # A session that is resumed from a ticket has lost the client's chain.
            context.options |= ssl.OP_NO_TICKET
            context.num_tickets = 0
        try:
            context.set_ecdh_curve(_TLS[version][1])
        except ValueError, ssl.SSLError:
            raise Refusal(
                "tls_unsupported", f"{ssl.OPENSSL_VERSION} lacks brainpool in TLS {version}"
            ) from None
        context.load_verify_locations(cadata=b"".join(each.der for each in self.authorities))
        try:
            context.load_cert_chain(file, file.with_suffix(".key"), lambda: self._password)
        except OSError:
            text = f"{file} and its .key must be PEM, belong together and have [as4] key_password, if any"
            raise Refusal("key_invalid", text) from None
        self._contexts[file, version, server] = context
        return context


class Credentials:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._seen, self._looked = self._look(), monotonic()
        try:
            self._keyring = self._load()
        except Refusal as error:
            raise SetupError(error.code, error.text) from None

    def _look(self) -> list[object]:
        seen: list[object] = []
        for path in self._sources.files():
            with suppress(OSError):
                status = path.stat()
                seen.append((path, status.st_ctime_ns, status.st_size))
        return seen

    def _load(self) -> Keyring:
        try:
            return Keyring(self._sources)
        except OSError as error:
            raise Refusal("key_invalid", f"cannot read {error.filename}: {error.strerror}") from None

    @property
    def keyring(self) -> Keyring:
        """Files that are wrong, or half copied, leave the previous ones in force."""
        if monotonic() - self._looked > RELOAD_SECONDS:
            self._looked = monotonic()
            if (seen := self._look()) != self._seen:
                self._seen = seen
                try:
                    self._keyring = self._load()
                    log.info("certificates_reloaded")
                except Refusal as error:
                    log.error("certificates_not_reloaded", cause=error.text)
        return self._keyring
