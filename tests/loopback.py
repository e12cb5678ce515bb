"""What the tests' HTTP servers share."""

from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from threading import Thread


class QuietHandler(BaseHTTPRequestHandler):
    """It prints neither its requests nor that a client has hung up."""

    def handle(self):
        with suppress(OSError):
            super().handle()

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(server):
    with server:
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
