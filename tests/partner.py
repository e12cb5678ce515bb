"""A market partner's REST endpoint, on loopback."""

from http.server import ThreadingHTTPServer
from time import perf_counter

from tests.loopback import QuietHandler, serving


class Inbox:
    """Keeps every complete body, whatever status `respond` then chooses."""

    def __init__(self, respond=lambda data: 204):
        self.received, self.times, self.authorization, self.respond = [], [], None, respond
        self.content_types = []
        inbox = self

        class Handler(QuietHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self):
                size = int(self.headers["Content-Length"] or -1)
                if size < 0 or len(data := self.rfile.read(size)) < size:
                    self.close_connection = True
                    return
                inbox.times.append(perf_counter())
                inbox.received.append(data)
                inbox.content_types.append(self.headers["Content-Type"])
                inbox.authorization = self.headers["Authorization"]
                self.send_response(inbox.respond(data))
                self.send_header("Content-Length", "0")
                self.end_headers()

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._serving, self.url = serving(server), f"http://127.0.0.1:{server.server_port}/inbox"

    def __enter__(self):
        self._serving.__enter__()
        return self

    def __exit__(self, *error):
        self._serving.__exit__(*error)
