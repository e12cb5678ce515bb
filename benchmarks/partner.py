"""A partner's REST endpoint that takes little of the two cores. `http.server` takes three times as much."""

from socketserver import BaseRequestHandler, ThreadingTCPServer
from time import perf_counter

from httptools import HttpRequestParser

from tests.loopback import serving


class _Connection(BaseRequestHandler):
    def handle(self):
        self.body, parser = b"", HttpRequestParser(self)
        while data := self.request.recv(2**16):
            parser.feed_data(data)

    def on_body(self, data):
        self.body += data

    def on_message_complete(self):
        self.server.times.append(perf_counter())
        self.server.received.append(self.body)
        self.body = b""
        self.request.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")


class _Server(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.received, self.times, self.url = [], [], f"http://127.0.0.1:{self.server_address[1]}/inbox"


def quick_inbox():
    return serving(_Server())
