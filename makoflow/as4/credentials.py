"""Our own keys and what we trust, from files that may change while we run."""

import os
import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from time import monotonic

import structlog
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ec
from msgspec import Struct

from makoflow.as4.certificates import USES, Certificate, Use, newest, read_certificates, to_path
from makoflow.as4.keys import CURVE, ECDSA, FileKey, KeyLoader, PrivateKey
from makoflow.as4.names import TlsVersion
from makoflow.as4.revocation import read_crls
from makoflow.as4.signature import Signer
from makoflow.as4.tls import Contexts, load_contexts, unsupported
from makoflow.errors import Refusal, SetupError

log = structlog.get_logger()

RELOAD_SECONDS = 2.0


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
        key = _key_of(certificate, use, path.with_suffix(".key"), sources)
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


def _key_of(certificate: Certificate, use: Use, path: Path, sources: Sources) -> PrivateKey:
    try:
        if _belongs(key := sources.load_key(path, sources.password), certificate, use):
            return key
    except Refusal:
        raise
    except Exception as error:
        # A loader is foreign code, whose words may quote a PIN.
        cause = isinstance(error, OSError) and error.errno and os.strerror(error.errno)
        raise Refusal("key_invalid", f"cannot load {path}: {cause or type(error).__name__}") from None
    raise Refusal("key_invalid", f"{path} is not the key of {path.stem}.crt")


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
        self.crls = [each for path in sources.crls for each in read_crls(path)]
        self.identities = {mp_id: Identity(mp_id, sources, self.authorities) for mp_id in sources.identities}
        self._contexts: dict[Path, Contexts] = {}
        for identity in self.identities.values():
            for certificate in identity.certificates["tls"]:
                file, chain = identity.files[certificate], identity.chains[certificate]
                self._contexts[file] = load_contexts(file, chain, sources.password, self.authorities)

    def context(self, file: Path, version: TlsVersion, *, server: bool) -> ssl.SSLContext:
        """It demands a chain to our roots. `Trust` then checks who holds it, and that it is not revoked."""
        if (context := self._contexts[file].get((version, server))) is None:
            raise unsupported(version)
        return context


class Credentials:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._seen, self._looked = self._look(), monotonic()
        try:
            self._keyring = Keyring(sources)
        except Refusal as error:
            raise SetupError(error.code, error.text) from None

    def _look(self) -> list[object]:
        seen: list[object] = []
        for path in self._sources.files():
            with suppress(OSError):
                status = path.stat()
                seen.append((path, status.st_ctime_ns, status.st_size))
        return seen

    @property
    def keyring(self) -> Keyring:
        """Files that are wrong, or half copied, leave the previous ones in force."""
        if monotonic() - self._looked > RELOAD_SECONDS:
            self._looked = monotonic()
            if (seen := self._look()) != self._seen:
                self._seen = seen
                try:
                    self._keyring = Keyring(self._sources)
                    log.info("certificates_reloaded")
                except Refusal as error:
                    log.error("certificates_not_reloaded", cause=error.text)
        return self._keyring
