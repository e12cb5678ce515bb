"""A market partner's REST endpoint, on loopback."""

from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from time import perf_counter


class Inbox:
    """Keeps every complete body, whatever status `respond` then chooses."""

    def __init__(self, respond=lambda data: 204):
        self.received, self.times, self.authorization, self.respond = [], [], None, respond
        self.content_types = []
        inbox = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def handle(self):
                with suppress(ConnectionError):
                    super().handle()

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

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/inbox"

    def __enter__(self):
        Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
