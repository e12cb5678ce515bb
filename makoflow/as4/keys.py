"""Every use of a signing or encryption key. A hardware module needs only these two methods."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from makoflow.errors import Refusal

CURVE = ec.BrainpoolP256R1()
ECDSA = ec.ECDSA(SHA256())


class PrivateKey(Protocol):
    """Both may be called from several threads."""

    def sign(self, data: bytes) -> bytes:
        """ECDSA over the SHA-256 of `data`, in DER."""

    def agree(self, peer: ec.EllipticCurvePublicKey) -> bytes:
        """The shared secret of ECDH."""


KeyLoader = Callable[[Path, str | None], PrivateKey]
"""From a `.key` file and the configured password. The file may hold anything, such as a key's label."""


class FileKey:
    def __init__(self, path: Path, password: str | None) -> None:
        try:
            key = load_pem_private_key(path.read_bytes(), password.encode() if password else None)
        except TypeError:
            cause = "is not encrypted, but" if password else "is encrypted, but no"
            raise Refusal("key_invalid", f"{path} {cause} [as4] key_password is set") from None
        except ValueError, UnsupportedAlgorithm:
            raise Refusal(
                "key_invalid", f"{path} is no private key in PEM, or has another password"
            ) from None
        if not isinstance(key, ec.EllipticCurvePrivateKey):
            raise Refusal("key_invalid", f"{path} is no key on an elliptic curve")
        self._key = key

    def sign(self, data: bytes) -> bytes:
        return self._key.sign(data, ECDSA)

    def agree(self, peer: ec.EllipticCurvePublicKey) -> bytes:
        return self._key.exchange(ec.ECDH(), peer)
