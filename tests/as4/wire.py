"""Requests and answers as a partner might make them, rightly or wrongly."""

import gzip
import re
from base64 import b64encode
from hashlib import sha256

from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature
from lxml import etree

from makoflow.as4 import mime, names
from makoflow.as4.certificates import Certificate
from makoflow.as4.encryption import encrypt
from makoflow.as4.messages import Incoming, header, inflate
from makoflow.as4.signature import signed_envelope
from tests.as4.world import message
from tests.samples import anmeldung, interchange

PAYLOAD = interchange("R1", anmeldung())
PART = "payload@makoflow"


def find(root, path):
    return root.xpath(path, namespaces=names.PREFIXES)


def error_of(body):
    (code,) = find(etree.fromstring(body), "//eb:Error/@errorCode")
    return code


def is_receipt(status, body):
    return status == 200 and len(find(etree.fromstring(body), "//eb:Receipt")) == 1


def resigned(envelope, signer):
    """With digests and a signature that fit whatever it now says."""
    root = etree.fromstring(envelope, etree.XMLParser(resolve_entities=False))

    def canonical(element):
        return etree.tostring(element, method="c14n", exclusive=True, with_comments=False)

    by_id = {f"#{each}": each.getparent() for each in find(root, "//@wsu:Id")}
    for value in find(root, "//ds:SignedInfo/ds:Reference/ds:DigestValue"):
        if (element := by_id.get(value.getparent().get("URI"))) is not None:
            value.text = b64encode(sha256(canonical(element)).digest())
    for value in find(root, "//ds:Signature[ds:SignedInfo]/ds:SignatureValue"):
        r, s = decode_dss_signature(signer.key.sign(canonical(find(value, "../ds:SignedInfo")[0])))
        value.text = b64encode(r.to_bytes(32) + s.to_bytes(32))
    return etree.tostring(root)


class Request:
    """Each change returns the request, and `*request` gives its Content-Type and body."""

    def __init__(self, world, sent=None, payload=PAYLOAD, *, signer=None, recipient=None, compressed=None):
        self.message, self.signer = sent or message(), signer or world.signer()
        self.plain = self.part = None
        encryption = ""
        if payload is not None:
            self.plain = mime.Part(PART, gzip.compress(payload) if compressed is None else compressed)
            encryption, self.part = encrypt(self.plain, recipient or world.recipient(), "x509-ski")
        content = header(self.message, payload is not None)
        self.envelope, self.digests = signed_envelope(content, self.signer, self.plain, encryption)

    def sub(self, pattern, replacement):
        changed = re.sub(pattern, replacement, self.envelope.decode(), count=1, flags=re.DOTALL).encode()
        assert changed != self.envelope
        self.envelope = changed
        return self

    def without(self, *tags):
        for tag in tags:
            self.sub(f"<{tag}[ >].*?</{tag}>", "")
        return self

    def with_part(self, data, name=PART):
        self.part = None if data is None else mime.Part(name, data)
        return self

    def resigned(self):
        self.envelope = resigned(self.envelope, self.signer)
        return self

    def __iter__(self):
        return iter(mime.join(self.envelope, self.part))


def opened(content_type, body, keys, trusted=lambda chain: Certificate(chain[0])):
    """The listener's steps without its sockets: the message, its payload and its signature."""
    incoming = Incoming(content_type, body)
    signature = incoming.signature()
    signature.verify(trusted(signature.chain))
    compressed = incoming.open(signature, keys)
    return incoming.message, None if compressed is None else inflate(compressed, 2**24), signature


def flipped(data, at, bit=1):
    return data[:at] + bytes([data[at] ^ bit]) + data[at:][1:]
