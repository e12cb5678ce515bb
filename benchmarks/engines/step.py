"""The step of both Python peers. It imports nothing of makoflow's."""

import json
import sys
from datetime import UTC, datetime
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from time import time

from fastavro import parse_schema, schemaless_reader, schemaless_writer

_NEW = {"workflow": "supplying", "version": 1, "sequence": 0, "deadlines": {}, "body": {"prognose": 0}}


def read_job():
    return json.loads(Path(sys.argv[1]).read_text())


@lru_cache(maxsize=256)
def _edifact(seconds):
    return f"{datetime.fromtimestamp(seconds, UTC):%Y%m%d%H%M}"


def _parsed(text):
    """Times stay numbers, as in Java. Making objects of them would cost a sixth of the step."""
    return parse_schema(
        json.loads(text, object_hook=lambda kind: kind["type"] if "logicalType" in kind else kind)
    )


class Step:
    def __init__(self, job):
        self._aperak, self._window = job["aperak"], job["window_micros"]
        self._format_version = job["format_version"]
        self._writers = {
            name: (b"\0" + each["id"].to_bytes(4), _parsed(each["schema"]))
            for name, each in job["schemas"].items()
        }
        self._readers = dict(self._writers.values())

    def _decode(self, data):
        buffer = BytesIO(data)
        return schemaless_reader(buffer, self._readers[buffer.read(5)], None)

    def _encode(self, name, record):
        prefix, schema = self._writers[name]
        buffer = BytesIO()
        buffer.write(prefix)
        schemaless_writer(buffer, schema, record)
        return buffer.getvalue()

    def run(self, key, data, rows):
        """The events, and the key and value of the outbox record. `rows` are those of this process."""
        command = self._decode(data)
        origin, order = command["origin"], command["body"]
        stream = self._decode(stored) if (stored := rows.get(b"")) else dict(_NEW)
        if command["opens"]:
            first = stream.get("digest")
        else:
            first = (seen := rows.get(origin["number"].encode())) and self._decode(seen)["digest"]
        if first:
            if first != origin["digest"]:
                raise ValueError(f"the number {origin['number']} was already used for other content")
            return (), *self._acknowledge(key, origin, None)

        if command["opens"]:
            stream["digest"] = origin["digest"]
        else:
            rows.put(origin["number"].encode(), self._encode("Seen", {"digest": origin["digest"]}))
        due = command["at"] + self._window
        if previous := stream["deadlines"].get("answer"):
            rows.cancel(previous.to_bytes(8))
        rows.wake(due.to_bytes(8))

        sequence, prognose = stream["sequence"], stream["body"]["prognose"] + order["prognose"]
        event = {
            "sequence": sequence + 1,
            "workflow": stream["workflow"],
            "version": stream["version"],
            "format_version": self._format_version,
            "tenant": "default",
            "at": command["at"],
            "cause": command["cause"],
            "traceparent": command["traceparent"],
            "status": "taken",
            "location": order["malo"],
            "due": due,
            "unacknowledged": False,
            "author": command["author"],
            "received": origin["name"],
            "sent": ["APERAK 312"],
            "body": {"order": order},
        }
        taken = self._encode("Taken", event)
        event.update(sequence=sequence + 2, status="counted", received=None, sent=[])
        event["body"] = {"prognose": prognose}
        # The tuple names the union's branch, which spares fastavro a validation of the whole record.
        supply = {"status": "counted", "order": ("benchmarks.engines.Order", order), "prognose": prognose}
        stream.update(sequence=sequence + 2, deadlines={"answer": due}, body=supply)
        rows.put(b"", self._encode("Stream", stream))
        return (taken, self._encode("Counted", event)), *self._acknowledge(key, origin, key.decode())

    def _acknowledge(self, key, origin, process):
        party, partner, _ = key.decode().split(".", 2)
        text = self._aperak % (
            origin["digest"].hex().upper(),
            _edifact(int(time())),
            origin["interchange"],
            _edifact(origin["prepared"] // 10**6),
            origin["document"],
            origin["vorgang"],
            party,
            partner,
        )
        member = {"name": "APERAK 312", "due": origin["due"], "process": process}
        return f"{party}.{partner}".encode(), self._encode("Outgoing", {"members": [member], "text": text})
