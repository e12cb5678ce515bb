"""Damaged requests and answers, and what must hold for each.

An input is a byte of flags, a Content-Type, a line feed and a body.
"""

import asyncio
from collections import Counter
from contextlib import suppress
from copy import deepcopy
from datetime import UTC, datetime
from types import SimpleNamespace

from lxml import etree

from makoflow.as4 import mime, names
from makoflow.as4.client import Client, Failure
from makoflow.as4.faults import Code, Fault
from makoflow.as4.messages import Incoming, pack
from makoflow.as4.server import Server, _Exchange
from makoflow.as4.signals import write_error, write_receipt
from tests.as4.wire import PAYLOAD, error_of, flipped, is_receipt, resigned
from tests.as4.world import DAY, message
from tests.samples import NB

ANSWER, RESIGN = 1, 2
AT = datetime(2027, 1, 4, 9, tzinfo=UTC)
MARKET, SWITCH = message(id="a@test", at=AT), message(id="b@test", at=AT, purpose=names.REQUEST_SWITCH)
ODD_TEXTS = (
    "", " ", "#", "#body", "#token", "#messaging", "body", "cid:", "cid:%ff", "cid:payload%40makoflow", "0",
    "00", "zz", "AA==", "MAA=", "ä", "\x85", "\u2028", "\U0010ffff", "<&\"'>]]>", "x" * 300, "#default S eb",
    "true", "warning", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "2027-01-04", "٩" * 13, NB,
    names.ONE_CERTIFICATE, names.C14N, *names.TEST, *names.CONFIRM_SWITCH,
)  # fmt: skip
ODD_BYTES = (
    b"\r\n", b"\r\n\r\n", b"--", b"\0", b"\xff", b'"', b";", b"<!--x-->", b"<?x?>", b"<![CDATA[x]]>", b"&#0;",
    b"<!DOCTYPE a>", b' xmlns=""', b' xmlns:a="b"', b'; start="<payload@makoflow>"', b"; boundary*=x''%ff",
    b"; start*0*=idna''%ff; start*=a", b"; boundary*0=a; boundary*=b", b"; start*=%00''a", b"*", b"*1*",
    b"; boundary*=hex''a", b"=?utf-8?b?/w==?=", b"\r\n Content-ID: <\xff>", b"From ",
)  # fmt: skip
ODD_TAGS = (
    f"{{{names.C14N}}}InclusiveNamespaces", f"{{{names.DS11}}}DEREncodedKeyValue", f"{{{names.EB}}}Error", "a"
)  # fmt: skip
ODD_ATTRIBUTES = "Id", f"{{{names.WSU}}}Id", f"{{{names.SOAP}}}mustUnderstand", "PrefixList", "SuppPubInfo"


def _input(flags, content_type, body):
    return bytes([flags]) + content_type.encode(errors="surrogateescape") + b"\n" + body


def _fields(data):
    content_type, _, body = data[1:].partition(b"\n")
    return int.from_bytes(data[:1]), content_type.decode(errors="surrogateescape"), body


def _with_envelope(content_type, body, change):
    with suppress(Fault, etree.LxmlError, ValueError):
        envelope, part = mime.split(content_type, body)
        return mime.join(change(bytes(envelope)), part)
    return content_type, body


def _rearranged(envelope, chance):
    root = etree.fromstring(envelope, etree.XMLParser(resolve_entities=False))
    one, other = chance.choices(list(root.iter("*"))[1:] or [etree.SubElement(root, "a")], k=2)
    text = chance.choice(ODD_TEXTS)
    match chance.randrange(8):
        case 0:
            one.getparent().remove(one)
        case 1:
            chance.choice([one.addnext, other.append])(deepcopy(one))
        case 2:
            other.addprevious(one)
        case 3:
            one.text = text
        case 4:
            one.tag = other.tag
        case 5:
            etree.SubElement(one, chance.choice(ODD_TAGS), PrefixList=text).text = other.text
        case 6:
            one.attrib.pop(chance.choice([*one.attrib, "a"]), None)
        case _:
            one.set(chance.choice(one.keys() * 5 + list(ODD_ATTRIBUTES)), text)
    return etree.tostring(root)


def mutated(data, chance):
    flags, content_type, body = _fields(data)
    flags = flags & ANSWER | chance.choice([0, RESIGN])
    if chance.random() < 0.6:
        return _input(flags, *_with_envelope(content_type, body, lambda each: _rearranged(each, chance)))
    data = _input(flags, content_type, body)
    at = chance.randrange(1, chance.choice([len(data), min(len(data), 250)]))
    match chance.randrange(4):
        case 0:
            return flipped(data, at, 1 << chance.randrange(8))
        case 1:
            return data[:at] + data[at + chance.choice([1, 2, 40, len(data)]) :]
        case 2:
            return _input(flags, content_type + chance.choice(ODD_BYTES).decode("latin-1"), body)
        case _:
            return data[:at] + chance.choice(ODD_BYTES) + data[at:]


def _answered(exchange, fault):
    answered = exchange.message and exchange.message.id
    assert error_of(write_error(answered, fault, AT, exchange.signer)) == fault.ebms
    return fault.ebms


class Target:
    """Our server and our client, entered just behind their sockets."""

    def __init__(self, world):
        world.clock.set(world.pki.root.certificate.not_valid_before_utc + DAY)
        self.outcomes = Counter()
        self._trust = world.trust(NB)
        self._server = Server(self._trust, self._take, None, 2**20)
        self._signers = world.signer(), world.signer(NB)
        self._runner = asyncio.Runner()
        self._client = self._runner.run(self._open_client())
        self._packed = packed = pack(MARKET, PAYLOAD, self._signers[0], world.recipient())
        others = [
            pack(MARKET, PAYLOAD, self._signers[0], world.recipient(), "token-reference"),
            pack(SWITCH, None, self._signers[0], world.recipient()),
        ]
        signature = Incoming(packed.content_type, packed.body).signature()
        receipt = write_receipt(MARKET.id, signature, AT, self._signers[1])
        error = write_error(MARKET.id, Fault(Code.Other, "no"), AT, None)
        self.seeds = [_input(0, each.content_type, each.body) for each in (packed, *others)]
        self.seeds += [_input(ANSWER, names.SOAP_XML, each) for each in (receipt, error)]
        self.seeds.append(_input(ANSWER, *mime.join(receipt, None)))

    async def _open_client(self):
        return Client(self._trust)

    def close(self):
        self._runner.run(self._client.__aexit__())
        self._runner.close()

    def check(self, data):
        flags, content_type, body = _fields(data)
        if is_resigned := bool(flags & RESIGN):
            signer = self._signers[flags & ANSWER]
            content_type, body = _with_envelope(content_type, body, lambda each: resigned(each, signer))
        check = self._answer if flags & ANSWER else self._request
        self.outcomes[self._runner.get_loop().run_until_complete(check(content_type, body, is_resigned))] += 1

    async def _take(self, received):
        self._received = received
        return received.receipt(AT)

    async def _request(self, content_type, body, is_resigned):
        chunks, exchange = [b"", body], _Exchange()

        async def readany():
            return chunks.pop()

        request = SimpleNamespace(
            transport=None,
            headers={"Content-Type": content_type},
            content_length=len(body),
            content=SimpleNamespace(readany=readany),
        )
        try:
            receipt = await self._server._receive(request, exchange)
        except Fault as fault:
            return _answered(exchange, fault)
        taken = self._received.message, self._received.payload
        assert is_receipt(200, receipt)
        if is_resigned:
            assert (taken[0].sender, taken[0].receiver) == (MARKET.sender, MARKET.receiver)
            assert taken[1] in (PAYLOAD, None)
        else:
            assert taken in ((MARKET, PAYLOAD), (SWITCH, None))
        return "taken"

    async def _answer(self, content_type, body, is_resigned):
        try:
            proof = await self._client._proof(MARKET, self._packed, 200, content_type, body)
        except Failure as failure:
            text, step = failure.text, failure.step
        else:
            assert is_resigned or proof.at == AT
            return "proven"
        assert text.isprintable()
        return step
