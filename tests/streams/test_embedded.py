import subprocess
import sys
from contextlib import closing
from functools import partial
from hashlib import sha256
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from makoflow.errors import SetupError
from makoflow.streams.broker import Record, read_topic
from makoflow.streams.embedded import EmbeddedKafka
from makoflow.streams.embedded.jars import Jar, fetch
from makoflow.streams.embedded.node import free_ports
from makoflow.streams.kafka import KafkaBroker
from makoflow.streams.topics import KEPT, ensure_topics
from tests.loopback import serving
from tests.partner import Inbox
from tests.processes import Site
from tests.samples import LF, anmeldung, delivered, interchange
from tests.secured import pkcs8
from tests.waiting import eventually

JAR = Jar("a.jar", 7, sha256(b"content").hexdigest())
OPEN_TRANSACTION = """
import os, sys
from confluent_kafka import Producer
settings = {"bootstrap.servers": sys.argv[1], "transactional.id": "x", "transaction.timeout.ms": 3000}
producer = Producer(settings)
producer.init_transactions()
producer.begin_transaction()
producer.produce("in", b"never committed")
producer.flush()
os._exit(0)
"""


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    (served := tmp_path / "mirror").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served)) as server:
        monkeypatch.setenv("MAKOFLOW_MAVEN_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("MAKOFLOW_CACHE_DIR", str(tmp_path / "cache"))
        with serving(server):
            yield served


def test_a_jar_is_fetched_once_and_again_only_if_it_is_damaged(mirror):
    (mirror / "a.jar").write_bytes(b"content")
    (path,) = fetch([JAR])
    path.write_bytes(b"cont")

    assert fetch([JAR])[0].read_bytes() == b"content"
    (mirror / "a.jar").unlink()
    assert fetch([JAR]) == [path]


@pytest.mark.parametrize(("served", "cause"), [(b"altered", "pinned checksum"), (None, "HTTP 404")])
def test_a_wrong_or_missing_jar_is_named_and_not_kept(mirror, tmp_path, served, cause):
    if served:
        (mirror / "a.jar").write_bytes(served)

    with pytest.raises(SetupError, match=f"a.jar.*{cause}"):
        fetch([JAR])

    assert list(tmp_path.glob("cache/**/*.jar")) == []


@pytest.mark.parametrize(
    ("name", "value"), [("MAKOFLOW_CACHE_DIR", __file__), ("MAKOFLOW_MAVEN_URL", "http://127.0.0.1:x/")]
)
def test_an_unusable_cache_or_mirror_is_named(mirror, monkeypatch, name, value):
    monkeypatch.setenv(name, value)

    with pytest.raises(SetupError, match=name):
        fetch([JAR])


def test_a_broker_that_cannot_start_points_to_its_log(tmp_path):
    with pytest.raises(SetupError, match=r"see .*kafka\.log"), EmbeddedKafka(tmp_path, {"node.id": "none"}):
        pass

    assert "Invalid value none" in (tmp_path / "kafka.log").read_text()


@pytest.mark.parametrize("end", ["kill", "terminate"])
def test_a_transaction_that_is_open_when_the_broker_ends_does_not_hang(tmp_path, end):
    with EmbeddedKafka(tmp_path) as kafka, closing(KafkaBroker(kafka.bootstrap)) as broker:
        ensure_topics(broker, {"in": KEPT}, 1, "topic")
        subprocess.run([sys.executable, "-c", OPEN_TRANSACTION, kafka.bootstrap], check=True)
        getattr(kafka.process, end)()
        kafka.process.wait()

        kafka.start()

        with closing(KafkaBroker(kafka.bootstrap)) as after:
            after.append(Record("in", b"", b"behind it")).result()
            assert [record.value for record in read_topic(after, "in")] == [b"behind it"]


def test_every_role_reaches_a_cluster_through_tls_and_sasl(tmp_path):
    authority, (port,) = trustme.CA(), free_ports(1)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    certificate = authority.issue_cert("127.0.0.1")
    (tmp_path / "broker.pem").write_bytes(
        pkcs8(certificate.private_key_pem) + certificate.cert_chain_pems[0].bytes()
    )
    kafka = EmbeddedKafka(
        tmp_path / "kafka",
        {
            "inter.broker.listener.name": "PLAINTEXT",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": tmp_path / "broker.pem",
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": "org.apache.kafka.common.security.plain."
            'PlainLoginModule required user_makoflow="sesame";',
        },
    )
    kafka.properties["listeners"] += f",SASL_SSL://127.0.0.1:{port}"
    client = {
        "security.protocol": "SASL_SSL",
        "ssl.ca.location": str(tmp_path / "ca.pem"),
        "sasl.mechanism": "PLAIN",
        "sasl.username": "makoflow",
        "sasl.password": "env:KAFKA_PASSWORD",
    }
    with kafka, Inbox() as inbox, Site(tmp_path, {LF: inbox.url}, bootstrap=f"127.0.0.1:{port}") as site:
        with site.config.open("a") as config:
            config.write(
                "[kafka.client]\n" + "".join(f'{key} = "{value}"\n' for key, value in client.items())
            )
        site.environment["KAFKA_PASSWORD"] = "sesame"
        site.up()

        site.post(interchange("R1", anmeldung()))

        eventually(lambda: site.processes() and inbox.received)
        assert delivered(inbox) == [("312", "V1")]
        with pytest.raises(SetupError, match=r"kafka_login_failed.*sasl\.password"):
            KafkaBroker(f"127.0.0.1:{port}", client=client).size(timeout=3)
