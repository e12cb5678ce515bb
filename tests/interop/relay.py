"""The wire between two AS4 peers on loopback, with the mishaps that a test asks for."""

from collections import deque
from contextlib import contextmanager
from functools import partial
from http.server import ThreadingHTTPServer

import httpx

from tests.loopback import QuietHandler, serving


def faithfully(forward, body):
    return forward(body)


def twice(forward, body):
    """The sender gets the answer to the duplicate."""
    forward(body)
    return forward(body)


def losing_the_answer(forward, body):
    forward(body)
    return httpx.Response(504)


def altered(forward, body):
    """One bit of the payload's ciphertext, which ends the message but for the last boundary."""
    at = body.rindex(b"\r\n--") - 1
    return forward(body[:at] + bytes([body[at] ^ 1]) + body[at + 1 :])


class Relay:
    def __init__(self, target):
        self.url = None
        self.mishaps = deque()
        """One for each of the next requests."""
        self.exchanges = []
        """Each body that the target got, with its answer."""
        self._target = target

    def _forward(self, content_type, body):
        headers = {"Content-Type": content_type}
        answer = httpx.post(self._target, content=body, headers=headers, timeout=60, trust_env=False)
        self.exchanges.append((body, answer))
        return answer

    def carry(self, content_type, body):
        way = self.mishaps.popleft() if self.mishaps else faithfully
        return way(partial(self._forward, content_type), body)


class _Handler(QuietHandler):
    protocol_version = "HTTP/1.1"

    def _chunks(self):
        while size := int(self.rfile.readline(), 16):
            yield self.rfile.read(size + 2)[:-2]
        self.rfile.readline()

    def do_POST(self):
        size = self.headers["Content-Length"]
        body = self.rfile.read(int(size)) if size else b"".join(self._chunks())
        answer = self.server.relay.carry(self.headers["Content-Type"], body)
        self.send_response(answer.status_code)
        self.send_header("Content-Type", answer.headers.get("Content-Type", "text/plain"))
        self.send_header("Content-Length", str(len(answer.content)))
        self.end_headers()
        self.wfile.write(answer.content)


@contextmanager
def relayed(target):
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), _Handler)) as server:
        server.relay = relay = Relay(target)
        relay.url = f"http://127.0.0.1:{server.server_port}/as4"
        yield relay
