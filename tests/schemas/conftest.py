import json
from http.server import HTTPServer

import pytest

from tests.loopback import QuietHandler, serving


@pytest.fixture
def server():
    """A stand-in that speaks the calls of Confluent's REST API that we use."""

    class Handler(QuietHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.subjects.append(self.path)
            schema_id = body.get("id", 100 + len(server.ids))
            self.reply(200, {"id": server.ids.setdefault(body["schema"], schema_id)})

        def do_PUT(self):
            server.settings[self.path] = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.reply(200, {})

        do_DELETE = do_PUT

        def do_GET(self):
            found = [
                schema for schema, number in server.ids.items() if self.path == f"/api/schemas/ids/{number}"
            ]
            if found or self.path == "/api/subjects":
                self.reply(200, {"schema": "".join(found)})
            else:
                self.reply(404, {"error_code": 40403})

        def reply(self, status, body):
            self.send_response(server.status or status)
            self.end_headers()
            self.wfile.write(server.body or json.dumps(body).encode())

    with serving(HTTPServer(("127.0.0.1", 0), Handler)) as server:
        server.ids, server.subjects, server.settings, server.status = {}, [], {}, None
        server.body = None
        server.url = f"http://127.0.0.1:{server.server_port}/api"
        yield server
