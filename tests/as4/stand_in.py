"""A server on loopback that answers as a test says: a partner's endpoint, or a CRL distribution point."""

from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        with suppress(OSError):
            super().handle()

    def do_POST(self):
        request = self.headers["Content-Type"], self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.server.requests.append(request)
        if answer := self.server.respond(*request):
            status, headers, body = answer
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def do_GET(self):
        self.do_POST()

    def log_message(self, *arguments):
        pass


@contextmanager
def stand_in(respond, tls=None):
    """From a Content-Type and a body, `respond` gives status, headers and body, or None to hang up."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.requests, server.respond = [], respond
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/"
        Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
