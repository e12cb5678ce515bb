"""Against a stand-in that speaks the two calls of Confluent's REST API that we use."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from makoflow.errors import Refusal, SetupError, Unavailable
from makoflow.schemas import HttpRegistry
from makoflow.streams.broker import read_topic
from makoflow.streams.memory import MemoryBroker
from tests.samples import LF, NB, anmeldung, interchange, seen


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            schema = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["schema"]
            server.subjects.append(self.path)
            self.reply(200, {"id": server.ids.setdefault(schema, 100 + len(server.ids))})

        def do_GET(self):
            found = [
                schema for schema, number in server.ids.items() if self.path == f"/api/schemas/ids/{number}"
            ]
            self.reply(200 if found else 404, {"schema": "".join(found)})

        def reply(self, status, body):
            self.send_response(server.status or status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.ids, server.subjects, server.status = {}, [], None
        server.url = f"http://127.0.0.1:{server.server_port}/api"
        Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def test_with_a_registry_its_ids_are_on_the_wire_and_known_schemas_need_it_no_more(server, new_market):
    market = new_market({NB: ["NB"]}, config={"schemas": {"registry_url": server.url}})
    server.status = 503

    market[NB].receive(interchange("R1", anmeldung()))

    broker = market[NB].cluster.broker
    first = next(each for each in read_topic(broker, "events") if each.key.endswith(b".V1"))
    schema_id = int.from_bytes(first.value[1:5])
    server.status = None
    name = json.loads(HttpRegistry(server.url).schema(schema_id))["name"]
    assert name == "makoflow.domains.shapes.Anmeldung.event.Received"
    assert f"/api/subjects/{name}/versions" in server.subjects
    assert (seen(market, LF), list(read_topic(broker, "schemas"))) == ([("312", "V1")], [])


@pytest.mark.parametrize(("status", "error"), [(409, SetupError), (500, Unavailable)])
def test_a_refusal_is_final_and_an_outage_is_not(server, status, error):
    server.status = status

    with pytest.raises(error):
        HttpRegistry(server.url).register(['{"name": "a.B"}'])


def test_an_id_that_the_registry_lacks_is_refused(server):
    with pytest.raises(Refusal, match="no schema has the id 7"):
        HttpRegistry(server.url).schema(7)


def test_a_registry_that_never_answered_commits_the_installation_to_nothing(server, new_market):
    server.status, broker = 503, MemoryBroker()
    with pytest.raises(Unavailable, match="registry_url"):
        new_market({NB: ["NB"]}, config={"schemas": {"registry_url": server.url}}, broker=lambda: broker)

    assert new_market({NB: ["NB"]}, broker=lambda: broker)[NB].processes() == []
