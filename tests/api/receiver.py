"""An ERP's webhook endpoint, on loopback."""

import json
import ssl
from datetime import UTC, datetime
from http.server import ThreadingHTTPServer
from ipaddress import ip_address

from cloudevents.core.bindings.http import HTTPMessage
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.loopback import QuietHandler


class Receiver:
    """`respond` gets the number of the request, from 1, and returns a status or writes the answer itself."""

    def __init__(self, respond, certificate):
        self.requests, self.respond = [], respond
        receiver = self

        class Handler(QuietHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self):
                headers = {name.lower(): value for name, value in self.headers.items()}
                receiver.requests.append(
                    HTTPMessage(headers, self.rfile.read(int(headers["content-length"])))
                )
                if callable(answer := receiver.respond(len(receiver.requests))):
                    answer(self)
                else:
                    self.wfile.write(b"HTTP/1.1 %d X\r\nContent-Length: 0\r\n\r\n" % answer)

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http{'s' * bool(certificate)}://127.0.0.1:{self.server.server_port}/hook"
        if certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificate)
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)

    @property
    def events(self):
        return [json.loads(each.body) for each in self.requests]

    @property
    def ids(self):
        return [each["id"] for each in self.events]


def self_signed(path):
    """For 127.0.0.1, in one file with its key."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={path.stem}")
    since, until, pem = (
        datetime(2020, 1, 1, tzinfo=UTC),
        datetime(2100, 1, 1, tzinfo=UTC),
        serialization.Encoding.PEM,
    )
    address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, since, until)
    path.write_bytes(
        builder.add_extension(address, critical=False).sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return path
