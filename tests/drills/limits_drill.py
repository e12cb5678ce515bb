"""Each input limit of docs/limits.md, on real processes under caps. `-s` shows the figures.

Costs are CPU seconds, which a busy machine changes little.
"""

import gzip
import os
import random
import socket
import subprocess
import sys
import zlib
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from itertools import count, repeat
from time import sleep
from types import SimpleNamespace

import psutil
import pytest

from makoflow.formats.identifiers import check_digit
from makoflow.streams.broker import read_topic
from makoflow.streams.embedded.node import free_ports
from makoflow.streams.kafka import KafkaBroker
from tests.as4.wire import Request, error_of, is_receipt
from tests.as4.world import World
from tests.limits.capped import MIB, CappedSite, cap, forget_peak, peak_mib, utilmd_of
from tests.meter_values import lastgang
from tests.partner import Inbox
from tests.processes import KEY, as4_tables
from tests.redispatch.samples import activation
from tests.samples import LF, MALO, MELO, NB, anmeldung, interchange
from tests.waiting import eventually

QUICK_SECONDS = 5
START = "/v1/workflows/lieferbeginn-lf/start"
LAUGHS = '<!DOCTYPE a [<!ENTITY e0 "ha">' + "".join(
    f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12)
)
LAUGHS += "]>"

_numbers = count()


@pytest.fixture(scope="module")
def site(tmp_path_factory, bootstrap):
    directory, prefix, (port,) = tmp_path_factory.mktemp("site"), f"limits{os.getpid()}.", free_ports(1)
    world = World(directory / "pki")
    tables = as4_tables(world.directory, port, {NB: "NB"}, {}, tls="off")
    with (
        Inbox() as inbox,
        closing(KafkaBroker(bootstrap, prefix)) as broker,
        CappedSite(directory, {LF: inbox.url}, bootstrap=bootstrap, prefix=prefix, parties=tables) as site,
    ):
        site.world, site.as4_port, site.broker, site.inbox = world, port, broker, inbox
        site.run("gateway", "intake", "outbox")
        yield site
        assert [each.poll() for each in site.roles.values()] == [None] * 3


@contextmanager
def measured(process):
    cost, cpu = SimpleNamespace(), psutil.Process(process.pid).cpu_times
    forget_peak(process)
    seconds, mib = sum(cpu()[:2]), peak_mib(process)
    yield cost
    cost.seconds, cost.mib = round(sum(cpu()[:2]) - seconds, 2), peak_mib(process) - mib
    print(f" [{cost.seconds} s, {cost.mib} MiB]", end="")


def assert_linear(cost_of, size):
    """A quarter of the size, and then all of it. The square would take sixteen times as much."""
    small, large = cost_of(size // 4), cost_of(size)
    assert large.seconds < 8 * max(small.seconds, 0.25)
    assert large.mib < 8 * max(small.mib, 32)


def post(port, path, body, **headers):
    """The answer may come before all is sent."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        with suppress(ConnectionError):
            connection.request("POST", path, body, {"Authorization": f"Bearer {KEY}", **headers})
        response = connection.getresponse()
        return response.status, response.read()


def xml(inside="", before=""):
    text = activation(f"X{next(_numbers)}", sender=(LF, "A18"), receiver=(NB, "A18")).decode()
    text = text.replace("<ActivationDocument", before + "<ActivationDocument")
    return text.replace("</ActivationDocument>", inside + "</ActivationDocument>").encode()


def cases(table):
    return pytest.mark.parametrize("case", table.values(), ids=table.keys())


@cases(
    {
        "an announced terabyte": ("/v1/interchanges", lambda: b"", 2**40, 413, "134217728 bytes"),
        "256 MiB unannounced": (
            "/v1/interchanges",
            lambda: repeat(bytes(MIB), 256),
            0,
            413,
            "134217728 bytes",
        ),
        "no UNB in a KiB": ("/v1/interchanges", lambda: b" " * 128 * MIB, 0, 400, "first kilobyte"),
        "XML": ("/v1/interchanges", lambda: xml(" " * 8 * MIB), 0, 413, "8388608 bytes"),
        "XML's heading": ("/v1/interchanges", lambda: xml(before=" " * 20_000), 0, 400, "16384 bytes"),
        "a call": (START, lambda: bytes(4 * MIB + 1), 0, 413, "4194304 bytes"),
        "nested JSON": (START, lambda: b'{"a":' + b"[" * (4 * MIB - 5), 0, 400, "body_invalid"),
        "JSON of lists": (START, lambda: b'{"a":[' + b"[]," * MIB + b"[]]}", 0, 400, "body_invalid"),
        "a long number": (START, lambda: b'{"a":' + b"9" * 3 * MIB + b"}", 0, 400, "body_invalid"),
        "another body": ("/v1/dead-letters/rerun", lambda: bytes(2**17 + 1), 0, 413, "131072 bytes"),
        "a URL": ("/v1/interchanges?" + "a" * 8192, lambda: b"", 0, 400, "8192 bytes"),
    }
)
def test_rest_refuses(site, case):
    path, body, announced, expected, words = case
    with measured(site.roles["gateway"]) as cost:
        status, answer = post(site.port, path, body(), **({"Content-Length": announced} if announced else {}))

    assert (status, words in answer.decode()) == (expected, True), answer
    assert (cost.seconds < QUICK_SECONDS, cost.mib < 300) == (True, True)


@pytest.mark.parametrize("line", [b"a" * 1000, b"a: b\r\n" * 200], ids=["one header", "many"])
@pytest.mark.parametrize("listener", ["port", "as4_port"])
def test_headers_without_an_end_are_cut_off(site, listener, line):
    with (
        measured(site.roles["gateway"]) as cost,
        socket.create_connection(("127.0.0.1", getattr(site, listener)), 30) as connection,
    ):
        connection.sendall(b"POST /v1/interchanges HTTP/1.1\r\nx: ")
        with pytest.raises(ConnectionError):
            connection.sendall(line * 100_000)
        assert b" 400 " in connection.recv(20)

    assert (cost.seconds < QUICK_SECONDS, cost.mib < 50) == (True, True)


def bomb(gibibytes):
    packer = zlib.compressobj(wbits=31)
    first, block = (packer.compress(bytes(MIB)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + block * int(1024 * gibibytes)


def by_as4(site, request, **headers):
    kind, body = request
    return post(site.as4_port, "/as4", body, **{"Content-Type": kind, **headers})


@cases(
    {
        "a bomb of 16 GiB": (lambda world: Request(world, compressed=bomb(16)), 413, "0303"),
        "a bomb that looks small": (lambda world: Request(world, compressed=bomb(0.4)), 413, "0303"),
        "a bomb in members": (
            lambda world: Request(world, compressed=gzip.compress(bytes(100 * MIB)) * 16),
            413,
            "0303",
        ),
        "a million members": (
            lambda world: Request(world, compressed=gzip.compress(b"") * 10**6),
            400,
            "0303",
        ),
        "an envelope": (lambda world: Request(world).sub("<eb:Messaging", " " * MIB + r"\g<0>"), 413, "0009"),
        "entities": (lambda world: Request(world).sub(r"<\w+:Envelope", LAUGHS + r"\g<0>"), 400, "0009"),
        "256 MiB unannounced": (lambda world: ("multipart/related", repeat(bytes(MIB), 256)), 413, "0004"),
    }
)
def test_as4_refuses(site, case):
    request, expected, code = case
    with measured(site.roles["gateway"]) as cost:
        status, answer = by_as4(site, request(site.world))

    assert (status, error_of(answer)) == (expected, f"EBMS:{code}")
    assert (cost.seconds < QUICK_SECONDS, cost.mib < 400) == (True, True)


def refusal_of(site, data):
    """What intake takes for it. The partner is told, and the operator gets the letter."""
    answers = len(site.inbox.received)
    with measured(site.roles["intake"]) as cost:
        assert site.post(data).status_code == 202
        eventually(lambda: len(site.inbox.received) > answers, 120)
    *_, letter = read_topic(site.broker, "dead-letters")
    cost.letter = letter.value
    return cost


def edifact(body):
    return interchange(f"R{next(_numbers)}", body)


@cases(
    {
        "a segment": (lambda: edifact(anmeldung(name="x" * 60 * MIB)), "8192 characters"),
        "segments": (lambda: edifact(anmeldung() + "SEQ'" * 30 * MIB), "999999 segments"),
        "a head": (lambda: edifact("DTM+1'" * 900_000 + anmeldung()), "8 KiB"),
        "a number": (lambda: edifact(anmeldung("x" * 36)), "35 characters"),
        "XML's elements": (lambda: xml("<a/>" * 2_000_000), "100000 elements"),
        "XML's depth": (lambda: xml("<a>" * 90_000 + "</a>" * 90_000), "depth"),
        "XML's entities": (lambda: xml("<a>&e12;</a>", LAUGHS), "DTD"),
    }
)
def test_intake_refuses(site, case):
    cost = refusal_of(site, case[0]())

    assert case[1].encode() in cost.letter, cost.letter[:500]
    assert (cost.seconds < 2 * QUICK_SECONDS, cost.mib < 800) == (True, True)


@cases(
    {
        "repeats in one Vorgang": (lambda n: edifact(anmeldung() + "NAD+Z09+++M:::::Z01'" * n), 999_000),
        "stray segments": (lambda n: edifact(anmeldung() + "XYZ'" * n), 999_000),
        "XML's elements": (lambda n: xml('<a v="1"/>' * n + "<"), 99_000),
        "XML's attributes": (lambda n: xml("<a " + "".join(f'a{k}="" ' for k in range(n)) + "/><"), 680_000),
    }
)
def test_intake_is_linear_in(site, case):
    assert_linear(lambda size: refusal_of(site, case[0](size)), case[1])


def test_rest_is_linear(site):
    def cost_of(size):
        data = edifact(anmeldung()).ljust(size)
        with measured(site.roles["gateway"]) as cost:
            assert site.post(data).status_code == 202
        return cost

    assert_linear(cost_of, 128 * MIB)


def test_as4_is_linear(site):
    def cost_of(size):
        data = edifact(anmeldung())
        packed = gzip.compress(data + random.Random(size).randbytes(size - len(data)), 0)
        with measured(site.roles["gateway"]) as cost:
            assert is_receipt(*by_as4(site, Request(site.world, compressed=packed)))
        return cost

    assert_linear(cost_of, 128 * MIB)


def test_a_call_is_linear(site):
    def cost_of(size):
        body = {"partner": LF, **lastgang(MELO, "2026-01-01 00:00", ["1.234"] * (size // 8))}
        with measured(site.roles["gateway"]) as cost:
            answer = site.client.post("/v1/workflows/lastgang-messlokation-sender/start", json=body)
        assert answer.status_code == 202, answer.text
        return cost

    assert_linear(cost_of, 4 * MIB - 1000)


def command(directory, *arguments):
    """With what deploy/k8s gives the pod `admin`."""
    if not (config := directory / "makoflow.toml").exists():
        config.write_text(f'[[party]]\nmp_id = "{NB}"\nroles = ["NB"]\n')
    with (directory / "output").open("wb") as output:
        line = [sys.executable, "-m", "makoflow", *arguments]
        process = cap(subprocess.Popen(line, cwd=directory, stdout=output, stderr=output), 2048 * MIB, 120)
        # `ru_maxrss` would start at this process's own.
        mib = 0
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            with suppress(TypeError):  # one that has ended has no peak
                mib = peak_mib(process)
            sleep(0.02)
    _, status, usage = ended
    process.returncode = os.waitstatus_to_exitcode(status)
    cost = SimpleNamespace(seconds=round(usage.ru_utime + usage.ru_stime, 1), mib=mib)
    print(f" [{cost.seconds} s, {cost.mib} MiB]", end="")
    cost.code, cost.text = process.returncode, " ".join((directory / "output").read_text().split())
    return cost


def on_file(directory, arguments, content):
    """A number stands for a file of that many zeros."""
    with (path := directory / "file").open("wb") as file:
        file.truncate(content) if isinstance(content, int) else file.write(content)
    try:
        return command(directory, *arguments, "file")
    finally:
        path.unlink()


def locations(rows):
    bases = map(str, range(5 * 10**9, 5 * 10**9 + rows))
    return ("malo;lf\n" + "".join(f"{base}{check_digit(base)};{LF}\n" for base in bases)).encode()


def profiles(values):
    start = datetime(2026, 1, 1, tzinfo=UTC)
    rows = (
        f"{(start + timedelta(minutes=15 * n)).isoformat()}{';28,5' * 100}\n" for n in range(values // 100)
    )
    return ("beginn" + "".join(f";P{n}" for n in range(100)) + "\n" + "".join(rows)).encode()


LOCATIONS, PROFILES = ("import", "locations", "--check"), ("import", "profiles", "--check")
RULES, CONFIG = ("rules", "import", "--valid-from", "2027-04-01"), ("run", "intake", "--config")


@cases(
    {
        "inspect": (("inspect",), lambda: 8 * 2**30, "128 MiB"),
        "CSV's bytes": (LOCATIONS, lambda: 8 * 2**30, "256 MiB"),
        "CSV's rows": (LOCATIONS, lambda: b"malo\n" + b"1\n" * 100 * MIB, "1,000,000 rows"),
        "CSV's blank lines": (LOCATIONS, lambda: b"malo\n" + b"\n" * 255 * MIB, "blank lines"),
        "CSV's cells": (LOCATIONS, lambda: b"malo;lf\n" + b";" * 255 * MIB, "longer than 1 MiB"),
        "a location's rows": (LOCATIONS, lambda: b"malo\n" + f"{MALO}\n".encode() * 50_000, "1,000 rows"),
        "profiles' values": (PROFILES, lambda: profiles(4_000_100), "4,000,000 values"),
        "a rule archive": (RULES[:2], lambda: bomb(16), "is not the source distribution"),
        "rule entities": (RULES, lambda: f"{LAUGHS}<AHB>&e12;</AHB>".encode(), "DOCTYPE"),
        "rule XML": (RULES, lambda: b"<AHB>" + b"<a/>" * 64 * MIB + b"</AHB>", "MiB"),
        "a configuration's size": (CONFIG, lambda: 8 * 2**30, "MiB"),
        "nested TOML": (CONFIG, lambda: b"a = " + b"[" * 100_000, "config_invalid"),
        "dotted TOML": (CONFIG, lambda: b"a" + b".a" * 100_000 + b" = 1", "config_invalid"),
    }
)
def test_a_command_refuses(tmp_path, case):
    arguments, content, words = case

    cost = on_file(tmp_path, arguments, content())

    assert (cost.code in (1, 2), words in cost.text, "Traceback" in cost.text) == (True, True, False), (
        cost.text[-300:]
    )
    assert cost.seconds < 4 * QUICK_SECONDS


def partners(size):
    tables = (f'[[partner]]\nmp_id = "{9900000000000 + n}"\nurl = "https://a.example"\n' for n in range(size))
    return f'[[party]]\nmp_id = "{NB}"\nroles = ["NB"]\n{"".join(tables)}'.encode()


@cases(
    {
        "inspect": (("inspect", "--json", "--on", "2027-01-04"), lambda n: utilmd_of("R", n), 128 * MIB),
        "locations": (LOCATIONS, locations, 1_000_000),
        "profiles": (PROFILES, profiles, 4_000_000),
        "a configuration": ((*LOCATIONS, "one.csv", "--config"), partners, 60_000),
    }
)
def test_a_command_is_linear(tmp_path, case):
    arguments, content, size = case
    (tmp_path / "one.csv").write_bytes(locations(1))

    def cost_of(size):
        cost = on_file(tmp_path, arguments, content(size))
        assert cost.code == 0, cost.text[-300:]
        return cost

    assert_linear(cost_of, size)
