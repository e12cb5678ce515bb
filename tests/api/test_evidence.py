"""The evidence of a process whose messages have travelled by AS4."""

import gzip
import io
import zipfile
from datetime import timedelta

import msgspec

from makoflow.testing import berlin
from tests.api.running import detail, installation
from tests.as4.wire import PAYLOAD, Request
from tests.as4.world import World
from tests.samples import LF, NB


def test_the_export_has_each_directions_signed_payload_and_receipt(tmp_path, monkeypatch):
    # The certificates must hold by the installation's clock and, for TLS, by the system's.
    monkeypatch.setattr("tests.as4.world.VALID", (berlin("2026-01-01 00:00"), berlin("2046-01-01 00:00")))
    monkeypatch.setattr("makoflow.as4.pki.LIFETIME", timedelta(days=7300))
    world = World(tmp_path)
    world.clock.set(berlin("2027-01-04 10:00"))
    with world.station(NB) as ours, world.station(LF, partner={"mp_id": NB, "roles": ["NB"]}) as theirs:
        certificates = [str(tmp_path / LF / "encryption.crt")]
        config = world.config(partner={"transport": "as4", "url": theirs.url, "certificates": certificates})
        _, receipt = ours.post(*Request(world))
        tables = msgspec.to_builtins(config, enc_hook=str)
        with installation(tmp_path / "up", lambda url: tables, ours.broker) as client:
            path = f"/v1/processes/{NB}.{LF}.partner.vorgang.V1"
            request, aperak = detail(client, path.rpartition("/")[2], "delivered")["messages"]
            read = zipfile.ZipFile(io.BytesIO(client.get(f"{path}/evidence").content)).read
            single = client.get(f"{path}/messages/{request['sequence']}/receipt").content
        (sent,) = theirs.records("inbound")
        (signed,) = (theirs.cluster.codec.decode(each.value) for each in theirs.records("evidence"))

    out = f"messages/{aperak['sequence']:03}-out"
    assert read("messages/001-in.edi") == gzip.decompress(read("messages/001-in.gz")) == PAYLOAD
    assert read("messages/001-in.receipt.xml") == single == receipt
    assert read(f"{out}.edi") == gzip.decompress(read(f"{out}.gz")) == sent.value
    assert (read(f"{out}.envelope.xml"), read(f"{out}.receipt.xml")) == (signed.envelope, signed.receipt)
