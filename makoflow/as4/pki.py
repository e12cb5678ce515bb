"""A throwaway PKI in the shape of the SM-PKI: a root, a sub-CA, and three key pairs for each MP-ID."""

import os
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from msgspec import Struct

from makoflow.as4.certificates import USES, Use
from makoflow.as4.keys import CURVE

LIFETIME = timedelta(days=365)
TRUST, CRLS = ("root.crt", "ca.crt"), ("root.crl", "ca.crl")

_USAGES = (
    "digital_signature content_commitment key_encipherment data_encipherment key_agreement"
    " key_cert_sign crl_sign encipher_only decipher_only"
)


class Holder(Struct, frozen=True):
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    def crl(self, at: datetime, revoked: Iterable[int] = (), lasts: timedelta = 2 * LIFETIME) -> bytes:
        entries = [x509.RevokedCertificateBuilder(serial, at).build() for serial in revoked]
        builder = x509.CertificateRevocationListBuilder(self.certificate.subject, at, at + lasts, [], entries)
        return builder.sign(self.key, SHA256()).public_bytes(Encoding.PEM)

    def save(self, stem: Path, *issuers: Holder) -> None:
        key = self.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        with open(stem.with_suffix(".key"), "wb", opener=partial(os.open, mode=0o600)) as file:
            file.write(key)
        chain = [each.certificate.public_bytes(Encoding.PEM) for each in (self, *issuers)]
        stem.with_suffix(".crt").write_bytes(b"".join(chain))


def certify(
    issuer: Holder | None,
    name: x509.Name,
    validity: tuple[datetime, datetime],
    usages: Sequence[str],
    *extensions: x509.ExtensionType,
) -> Holder:
    key = ec.generate_private_key(CURVE)
    issuer_name, signer = (issuer.certificate.subject, issuer.key) if issuer else (name, key)
    builder = x509.CertificateBuilder(
        issuer_name, name, key.public_key(), x509.random_serial_number(), *validity
    )
    for extension in (
        x509.BasicConstraints("key_cert_sign" in usages, None),
        x509.KeyUsage(**{each: each in usages for each in _USAGES.split()}),
    ):
        builder = builder.add_extension(extension, critical=True)
    for other in (
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
        *extensions,
    ):
        builder = builder.add_extension(other, critical=False)
    return Holder(builder.sign(signer, SHA256()), key)


def named(common: str, unit: str = "makoflow test") -> x509.Name:
    return x509.Name(
        [
            x509.NameAttribute(NameOID.COMMON_NAME, common),
            x509.NameAttribute(NameOID.ORGANIZATIONAL_UNIT_NAME, unit),
        ]
    )


class Pki:
    """Creates its authorities in `directory` unless they are there. They are valid from `since`."""

    def __init__(self, directory: Path, since: datetime) -> None:
        self.directory = directory
        if not (directory / "ca.key").exists():
            directory.mkdir(parents=True, exist_ok=True)
            if taken := _files_of(directory, ("root", "ca")):
                raise ValueError(f"it has a {taken[0].name} that is not of a throwaway PKI")
            validity, usages = (since, since + 2 * LIFETIME), ("key_cert_sign", "crl_sign")
            root = certify(None, named("Throwaway Root.CA"), validity, usages)
            for name, holder in (
                ("root", root),
                ("ca", certify(root, named("Throwaway Sub.CA"), validity, usages)),
            ):
                holder.save(directory / name)
                (directory / f"{name}.crl").write_bytes(holder.crl(since))
        self.root, self.ca = load(directory / "root"), load(directory / "ca")

    def issue(
        self, mp_id: str, use: Use, url: str, validity: tuple[datetime, datetime], *more: x509.ExtensionType
    ) -> Holder:
        names = [x509.UniformResourceIdentifier(url), x509.DNSName(urlsplit(url).hostname or "")]
        if use == "tls":
            both = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
            more += (x509.ExtendedKeyUsage(both),)
        usages = ("key_agreement", "key_encipherment") if use == "encryption" else ("digital_signature",)
        name = named("throwaway.EMT.MAK", mp_id)
        return certify(self.ca, name, validity, usages, x509.SubjectAlternativeName(names), *more)

    def enrol(self, mp_id: str, url: str, since: datetime) -> Path:
        """The identity's directory. If that has certificates, these become their successors."""
        (directory := self.directory / mp_id).mkdir(exist_ok=True)
        count, suffix = 1, ""
        while _files_of(directory, [use + suffix for use in USES]):
            suffix = f"-{(count := count + 1)}"
        for use in USES:
            self.issue(mp_id, use, url, (since, since + LIFETIME)).save(directory / (use + suffix), self.ca)
        return directory


def _files_of(directory: Path, stems: Iterable[str]) -> list[Path]:
    """Nothing is overwritten: it may be a real key."""
    return [path for stem in stems for path in sorted(directory.glob(f"{stem}.*"))]


def load(stem: Path) -> Holder:
    key = load_pem_private_key(stem.with_suffix(".key").read_bytes(), None)
    if not isinstance(key, ec.EllipticCurvePrivateKey):
        raise ValueError(f"{stem}.key is no key on an elliptic curve")
    return Holder(x509.load_pem_x509_certificate(stem.with_suffix(".crt").read_bytes()), key)
