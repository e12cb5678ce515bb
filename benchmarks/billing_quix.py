"""The sums of `billing` as a plain Quix Streams job. It runs in an environment of its own.

Each MaLo's state has its Bilanzkreis and its values, so that a correction can replace them. The changes are
grouped by Bilanzkreis and added up. It knows one month, no switch within it, and checks nothing.
"""

import json
import sys
from array import array
from io import BytesIO
from pathlib import Path
from time import process_time

from fastavro import parse_schema, schemaless_reader
from quixstreams import Application

bootstrap, topic, directory, first, size, messages = sys.argv[1:]
schemas = {int(each): parse_schema(schema) for each, schema in json.loads(sys.stdin.read()).items()}
began, totals, done = [], {}, []


def decode(data):
    began[:] = began or [process_time()]
    return schemaless_reader(BytesIO(data[5:]), schemas[int.from_bytes(data[1:5])], None)["body"]


def change(body, state):
    if "periods" in body:
        state.set("bilanzkreis", body["periods"][-1]["bilanzkreis"])
        return None
    reihe = body["message"]["lokationen"][0]["register"][0]["reihe"]
    start, values = int(reihe["start"].timestamp()) // 900 - int(first), array("q", reihe["values"]).tolist()
    known = state.get("values") or [0] * int(size)
    delta = [new - old for new, old in zip(values, known[start:], strict=False)]
    known[start : start + len(values)] = values
    state.set("values", known)
    return {"bilanzkreis": state.get("bilanzkreis"), "start": start, "delta": delta}


def add(row, state):
    sums, span = state.get("sums") or [0] * int(size), slice(row["start"], row["start"] + len(row["delta"]))
    sums[span] = [old + new for old, new in zip(sums[span], row["delta"], strict=True)]
    state.set("sums", sums)
    totals[row["bilanzkreis"]] = sums
    done.append(None)
    if len(done) == int(messages):
        app.stop()


app = Application(
    bootstrap,
    consumer_group="quix",
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    state_dir=Path(directory),
    loglevel="ERROR",
)
frame = app.dataframe(app.topic(topic, key_deserializer="bytes", value_deserializer="bytes"))
frame = frame.apply(decode).apply(change, stateful=True).filter(bool).group_by("bilanzkreis")
frame.update(add, stateful=True)
app.run()
print(json.dumps({"seconds": process_time() - began[0], "totals": totals}))
