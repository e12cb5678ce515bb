"""What the SM-PKI's certificates say."""

import re
from base64 import b64decode
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat import asn1
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from makoflow.as4.faults import printable
from makoflow.errors import Refusal
from makoflow.formats.identifiers import is_mp_id

Use = Literal["signing", "encryption", "tls"]
USES: tuple[Use, ...] = ("signing", "encryption", "tls")
MAX_CERTIFICATES = 8
"""In one chain."""

_UNIT = NameOID.ORGANIZATIONAL_UNIT_NAME
_HOST = re.compile(r"https?://(\[.+\]|[^/:?#]+)", re.IGNORECASE)
_PEM = re.compile(rb"-----BEGIN ([A-Z0-9 ]+)-----((?:[^-]|-(?!-))*+)-----END \1-----")
_TLS_PURPOSES = {ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH}
MALFORMED = (
    ValueError,
    TypeError,
    KeyError,
    UnsupportedAlgorithm,
    x509.InvalidVersion,
    x509.DuplicateExtension,
    x509.UnsupportedGeneralNameType,
)


class Certificate:
    """Raises `Refusal` for bytes that are none."""

    def __init__(self, der: bytes) -> None:
        self.der = der
        try:
            self.x509 = parsed = x509.load_der_x509_certificate(der)
            self.key = parsed.public_key()
            self.name = printable(parsed.subject.rfc4514_string(), 200)
            self.is_root = parsed.subject == parsed.issuer
            self.since, self.until = parsed.not_valid_before_utc, parsed.not_valid_after_utc
            extensions = {type(each.value): each.value for each in parsed.extensions}
        except MALFORMED:
            raise Refusal("certificate_invalid", "this is no readable X.509 certificate") from None
        units = [str(each.value) for each in parsed.subject.get_attributes_for_oid(_UNIT)]
        self.mp_id = units[0] if len(units) == 1 and is_mp_id(units[0]) else None
        self.is_ca = x509.BasicConstraints in extensions and extensions[x509.BasicConstraints].ca
        identifier = extensions.get(x509.SubjectKeyIdentifier)
        self.ski: bytes | None = identifier and identifier.digest
        names = list(extensions.get(x509.SubjectAlternativeName, ()))
        self.urls = [each.value for each in names if isinstance(each, x509.UniformResourceIdentifier)]
        self._hosts = [str(each.value) for each in names if isinstance(each, x509.DNSName | x509.IPAddress)]
        self.crl_points: Sequence[x509.DistributionPoint] = list(
            extensions.get(x509.CRLDistributionPoints, ())
        )
        self.usage: x509.KeyUsage | None = extensions.get(x509.KeyUsage)
        self._is_for_tls = not _TLS_PURPOSES.isdisjoint(extensions.get(x509.ExtendedKeyUsage, ()))

    def serves(self, use: Use) -> bool:
        usage = self.usage
        # A TLS key may lie with whoever runs the proxy, and must not be able to sign a message.
        if self.is_ca or (self._is_for_tls and use != "tls"):
            return False
        if use == "encryption":
            return bool(self.ski) and (not usage or usage.key_agreement or usage.key_encipherment)
        return not usage or usage.digital_signature

    @property
    def use(self) -> Use:
        return "tls" if self._is_for_tls else "encryption" if self.serves("encryption") else "signing"

    def names_host(self, host: str) -> bool:
        """The SM-PKI names a server by the URL of its endpoint."""
        in_urls = [match[1].strip("[]") for url in self.urls if (match := _HOST.match(url))]
        return host.lower() in map(str.lower, self._hosts + in_urls)

    def issued(self, other: Certificate) -> bool:
        try:
            other.x509.verify_directly_issued_by(self.x509)
        except (*MALFORMED, InvalidSignature):
            return False
        return True

    def is_valid(self, at: datetime) -> bool:
        return self.since <= at <= self.until

    def require(self, use: Use, mp_id: str) -> None:
        """That the profile lets `mp_id` use it so. It says nothing of trust."""
        common = self.x509.subject.get_attributes_for_oid(NameOID.COMMON_NAME)
        if self.mp_id != mp_id:
            cause = f"does not have {mp_id} as its OU"
        elif not any("EMT.MAK" in str(each.value) for each in common):
            cause = "is none for market communication: its CN lacks EMT.MAK"
        elif not self.serves(use):
            cause = f"is not for {use}, by its key usage and subject key identifier"
        elif use != "tls" and not isinstance(getattr(self.key, "curve", None), ec.BrainpoolP256R1):
            cause = "has no key on brainpoolP256r1"
        else:
            return
        raise Refusal("certificate_invalid", f"the certificate {self.name} {cause}")

    @property
    def curve_key(self) -> ec.EllipticCurvePublicKey:
        """After `require`."""
        assert isinstance(self.key, ec.EllipticCurvePublicKey)
        return self.key


def newest(certificates: Sequence[Certificate], at: datetime) -> list[Certificate]:
    """The valid ones, the successor before its predecessor."""
    return sorted((each for each in certificates if each.is_valid(at)), key=lambda each: each.since)[::-1]


def ders_in(data: bytes, label: str) -> list[bytes]:
    """A PEM file's blocks whose label ends so, or a DER file itself. Raises `ValueError`."""
    if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        data = data.decode("utf-16").encode()
    if b"-----BEGIN" not in data:
        return [data]
    blocks = _PEM.findall(data)
    found = [b64decode(text) for name, text in blocks if name.endswith(label.encode())]
    if not found or len(blocks) < data.count(b"-----BEGIN"):
        raise ValueError
    return found


def from_file(data: bytes) -> list[Certificate]:
    """PEM with any number of certificates, or DER with one."""
    try:
        return list(map(Certificate, ders_in(data, "CERTIFICATE")))
    except ValueError:
        raise Refusal("certificate_invalid", "this PEM is cut off, or holds no certificate") from None


def read_certificates(path: Path) -> list[Certificate]:
    try:
        return from_file(path.read_bytes())
    except OSError as error:
        raise Refusal("certificate_invalid", f"cannot read {path}: {error.strerror}") from error
    except Refusal as error:
        raise Refusal(error.code, f"{path}: {error.text}; give PEM or DER") from None


@asn1.sequence
class _Wrapped:
    path: list[asn1.TLV]


def to_path(chain: Sequence[bytes]) -> bytes:
    """A PkiPath is a DER sequence with the issuer first. A chain has the holder first."""
    return _sequence(b"".join(reversed(chain)))


def from_path(data: bytes) -> tuple[bytes, ...]:
    try:
        found = asn1.decode_der(_Wrapped, _sequence(data)).path
    except ValueError:
        raise Refusal("certificate_invalid", "the token is no PkiPath") from None
    return tuple(_sequence(bytes(each.data)) for each in reversed(found))


def _sequence(content: bytes) -> bytes:
    return b"\x30" + asn1.encode_der(content)[1:]
