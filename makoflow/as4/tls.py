"""The TLS contexts of one own certificate."""

import ssl
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from makoflow.as4.certificates import Certificate
from makoflow.as4.names import TlsVersion
from makoflow.errors import Refusal

Contexts = dict[tuple[TlsVersion, bool], ssl.SSLContext]
"""By version, and whether it is a server's. A version that this OpenSSL cannot serve is missing."""

# Python 3.14 takes one group, and the two versions name the same curve differently.
_VERSIONS: dict[TlsVersion, tuple[ssl.TLSVersion, str]] = {
    "1.2": (ssl.TLSVersion.TLSv1_2, "brainpoolP256r1"),
    "1.3": (ssl.TLSVersion.TLSv1_3, "brainpoolP256r1tls13"),
}
_SUITES = "ECDHE+ECDSA+AESGCM:ECDHE-ECDSA-AES256-SHA384:ECDHE-ECDSA-AES128-SHA256"


def load_contexts(
    file: Path, chain: Sequence[bytes], password: str | None, authorities: Sequence[Certificate]
) -> Contexts:
    """All at once, since by their first use the files may be half replaced."""
    key, roots = file.with_suffix(".key"), b"".join(each.der for each in authorities)
    with suppress(OSError):
        return _contexts(file, key, password, roots)
    try:
        # OpenSSL reads only a file, in PEM and with the holder first.
        with NamedTemporaryFile("w", suffix=".crt") as copy:
            copy.writelines(map(ssl.DER_cert_to_PEM_cert, chain))
            copy.flush()
            return _contexts(Path(copy.name), key, password, roots)
    except OSError:
        text = f"{key} must be the key of {file.name}, in PEM and with [as4] key_password, if any"
        raise Refusal("key_invalid", text) from None


def _contexts(chain: Path, key: Path, password: str | None, roots: bytes) -> Contexts:
    contexts: Contexts = {}
    for version in _VERSIONS:
        client, server = _context(version, server=False), _context(version, server=True)
        for context in filter(None, (client, server)):
            context.load_verify_locations(cadata=roots)
            context.load_cert_chain(chain, key, lambda: password or "")
        if client and server and _agree(client, server):
            contexts |= {(version, False): client, (version, True): server}
    return contexts


def _context(version: TlsVersion, *, server: bool) -> ssl.SSLContext | None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_REQUIRED
    context.minimum_version = context.maximum_version = _VERSIONS[version][0]
    context.set_ciphers(_SUITES)
    if server:
        # A session that is resumed from a ticket has lost the client's chain.
        context.options |= ssl.OP_NO_TICKET
        context.num_tickets = 0
    try:
        context.set_ecdh_curve(_VERSIONS[version][1])
    except ValueError, ssl.SSLError:
        return None
    return context


def _agree(client: ssl.SSLContext, server: ssl.SSLContext) -> bool:
    """Whether the server can answer the client's hello. Python 3.14 can neither set nor list signatures."""
    there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
    try:
        for end in (client.wrap_bio(back, there), server.wrap_bio(there, back, server_side=True)):
            with suppress(ssl.SSLWantReadError):
                end.do_handshake()
    except ssl.SSLError:
        return False
    return True


def unsupported(version: TlsVersion) -> Refusal:
    cure = (
        "; it takes OpenSSL 3.2 or newer, and ecdsa_brainpoolP256r1tls13_sha256 among the"
        " SignatureAlgorithms of the file that OPENSSL_CONF names"
    )
    text = f"{ssl.OPENSSL_VERSION} cannot use our certificate with brainpool in TLS {version}"
    return Refusal("tls_unsupported", text + cure * (version == "1.3"))
