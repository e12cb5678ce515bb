"""A server on loopback that answers as a test says: a partner's endpoint, or a CRL distribution point."""

from contextlib import contextmanager
from http.server import ThreadingHTTPServer

from tests.loopback import QuietHandler, serving


class _Handler(QuietHandler):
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


@contextmanager
def stand_in(respond, tls=None):
    """From a Content-Type and a body, `respond` gives status, headers and body, or None to hang up."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.requests, server.respond = [], respond
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/"
        with serving(server):
            yield server
