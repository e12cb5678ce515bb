"""A real Prometheus watches a real `makoflow up`; real processes stall, lose Kafka and hand over."""

import os
import re
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from datetime import timedelta
from threading import Event
from time import monotonic, sleep

import httpx
import psutil
import yaml

from makoflow.as4.pki import LIFETIME, Pki
from makoflow.clock import system_clock
from makoflow.processors.records import INBOUND
from makoflow.runtime.cluster import connect, load_installation
from makoflow.streams.broker import Record
from makoflow.streams.embedded.node import free_ports
from tests.deploy.manifests import program
from tests.partner import Inbox
from tests.processes import KEY, Site, as4_tables
from tests.samples import LF, NB, anmeldung, interchange
from tests.waiting import eventually
from tests.watching.scraping import ALERTS, dashboard_queries, log_lines, rules, scrape, status

STALL_SECONDS = 15
HANG_ONCE = """
import pathlib, sys, time
if sys.orig_argv[3:6] == ["makoflow", "run", "intake"] and (flag := pathlib.Path({flag!r})).exists():
    from makoflow.processors.intake import Intake
    Intake.process = lambda *_: (flag.unlink(), time.sleep(600))
"""


@contextmanager
def prometheus(binary, directory, target):
    """It has the rules as they are, and a copy whose alerts begin with `Now` and do not wait."""
    hasty = [{**rule, "alert": f"Now{rule['alert']}", "for": "0s"} for rule in rules()]
    (directory / "hasty.yaml").write_text(yaml.safe_dump({"groups": [{"name": "hasty", "rules": hasty}]}))
    config = {
        "global": {"scrape_interval": "3s", "evaluation_interval": "1s"},
        "rule_files": [str(ALERTS), "hasty.yaml"],
        "scrape_configs": [{"job_name": "makoflow", "static_configs": [{"targets": [target]}]}],
    }
    (directory / "prometheus.yaml").write_text(yaml.safe_dump(config))
    (port,) = free_ports(1)
    command = [binary, "--config.file=prometheus.yaml", f"--web.listen-address=127.0.0.1:{port}"]
    command.append("--storage.tsdb.path=samples")
    with (directory / "prometheus.log").open("w") as log:
        process = subprocess.Popen(command, cwd=directory, stderr=log)
    try:
        eventually(lambda: process.poll() is not None or status(port, "/-/ready") == 200)
        assert process.poll() is None, (directory / "prometheus.log").read_text()
        with httpx.Client(base_url=f"http://127.0.0.1:{port}/api/v1", timeout=30) as client:
            yield lambda path, **query: client.get(path, params=query).raise_for_status().json()["data"]
    finally:
        process.kill()
        process.wait()


def test_prometheus_evaluates_everything_and_alerts_fire_for_their_cause(tmp_path):
    binary, now = program("prometheus"), system_clock()
    pki = Pki(tmp_path / "pki", now - LIFETIME)
    pki.enrol(NB, "https://localhost/as4", now - LIFETIME + timedelta(days=5))
    parties = as4_tables(pki.directory, *free_ports(1), {NB: "NB"}, {})
    with (
        Inbox() as inbox,
        Site(tmp_path, {LF: inbox.url}, parties=parties) as site,
        prometheus(binary, tmp_path, f"127.0.0.1:{site.port}") as ask,
    ):

        def firing():
            # That one goes by the calendar.
            found = [each for each in ask("/alerts")["alerts"] if "Rules" not in each["labels"]["alertname"]]
            assert not [each for each in found if "error" in each["annotations"]["summary"]]
            return {each["labels"]["alertname"] for each in found if each["state"] == "firing"}

        def both(*names):
            return {f"{prefix}Makoflow{name}" for name in names for prefix in ("", "Now")}

        def answers(query):
            return ask("/query", query=query.replace("$__rate_interval", "1m"))["result"]

        eventually(lambda: "NowMakoflowRoleDown" in firing())
        site.environment["MAKOFLOW_STALL_SECONDS"] = str(STALL_SECONDS)
        site.up()
        expiring = both("CertificateExpiring", "OwnCertificateEnding")
        eventually(lambda: firing() == expiring, 120)

        assert site.cli("outbox", "pause").returncode == 0
        site.post(interchange("R1", anmeldung()))
        with connect(load_installation(site.config), site.data, create=False) as cluster:
            cluster.broker.append(Record(INBOUND, b"k", b"no interchange")).result()
        eventually(lambda: firing() == expiring | both("DeadLetters") | {"NowMakoflowOutboxPaused"})
        eventually(lambda: site.processes() and all(map(answers, dashboard_queries())))

        pki.enrol(NB, "https://localhost/as4", now)
        assert site.cli("outbox", "resume").returncode == 0
        eventually(lambda: firing() == both("DeadLetters"), 120)

        broker = site.child("kafka.Kafka")
        broker.suspend()
        try:
            back_at = monotonic() + 3 * STALL_SECONDS
            eventually(lambda: "NowMakoflowSourceDown" in firing(), 120)
            sleep(max(0, back_at - monotonic()))
            assert (status(site.port, "/healthz"), answers("up")[0]["value"][1]) == (200, "1")
        finally:
            broker.resume()
        eventually(lambda: not firing() & both("SourceDown", "RoleDown"), 180)

        loaded = [rule for group in ask("/rules")["groups"] for rule in group["rules"]]
        assert [rule["health"] for rule in loaded] == ["ok"] * 2 * len(rules())
    assert not {each["event"] for each in log_lines(site)} & {"stalled", "killing", "thread_died"}


def test_up_restarts_a_child_that_hangs_and_one_that_is_frozen(tmp_path, bootstrap, prefix):
    (flag := tmp_path / "hang").touch()
    (tmp_path / "sitecustomize.py").write_text(HANG_ONCE.format(flag=str(flag)))
    with Inbox() as inbox, Site(tmp_path, {LF: inbox.url}, bootstrap=bootstrap, prefix=prefix) as site:
        path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
        site.environment |= {"MAKOFLOW_STALL_SECONDS": str(STALL_SECONDS), "PYTHONPATH": path}
        site.up()
        site.child("outbox").suspend()
        site.post(interchange("R1", anmeldung()))

        (letter,) = eventually(lambda: site.client.get("/v1/dead-letters").json()["items"], 180)
        site.client.post("/v1/dead-letters/rerun", json={"ids": [letter["id"]]}).raise_for_status()
        eventually(lambda: inbox.received)

        found = scrape(site.client)
    assert [found[f"restarts_total {role}"] for role in ("intake", "outbox", "workflows")] == [1, 1, 0]
    assert letter["code"] == "worker_died"
    lines = log_lines(site)
    killed = {each["role"]: each["cause"] for each in lines if each["event"] == "killing"}
    assert killed == {"intake": "it has stalled", "outbox": "it is frozen"}
    (stalled,) = [each for each in lines if each["event"] == "stalled"]
    assert "sitecustomize.py" in stalled["at"][-1]


def test_the_probes_answer_while_a_role_still_waits_for_kafka(tmp_path):
    (port,) = free_ports(1)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with Site(tmp_path, {}, bootstrap=f"127.0.0.1:{silent.getsockname()[1]}") as site:
            worker = site.start("run", "workflows", "--probe-addr", f"127.0.0.1:{port}")
            assert (eventually(lambda: status(port, "/healthz")), status(port, "/readyz")) == (200, 503)
            assert worker.wait(120) == 1

    assert log_lines(site)[-1]["code"] == "kafka_unavailable"


def test_sigterm_finishes_a_request_and_a_delivery_and_hands_over(tmp_path, bootstrap, prefix):
    may_answer, ports = Event(), free_ports(2)

    def partitions(port):
        with suppress(httpx.TransportError), httpx.Client(base_url=f"http://127.0.0.1:{port}") as client:
            return (found := scrape(client))["ready outbox"] and found["partitions outbox"]

    with (
        Inbox(lambda data: may_answer.wait(60) and 204) as inbox,
        Site(tmp_path, {LF: inbox.url}, bootstrap=bootstrap, prefix=prefix, partitions=1) as site,
    ):

        def outbox(port):
            return site.start("run", "outbox", "--probe-addr", f"127.0.0.1:{port}", data=tmp_path / str(port))

        site.await_ready(gateway := site.start("run", "gateway"))
        for role in ("intake", "workflows"):
            site.start("run", role)
        first = outbox(ports[0])
        eventually(lambda: partitions(ports[0]) == 1, 120)
        outbox(ports[1])
        eventually(lambda: status(ports[1], "/readyz") == 200, 120)

        body = interchange("R1", anmeldung())
        with socket.create_connection(("127.0.0.1", site.port), timeout=30) as caller:
            head = f"POST /v1/interchanges HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {KEY}\r\n"
            caller.sendall(f"{head}Content-Length: {len(body)}\r\nExpect: 100-continue\r\n\r\n".encode())
            assert b" 100 " in caller.recv(1000)
            gateway.terminate()
            eventually(lambda: status(site.port, "/readyz") != 200)
            caller.sendall(body)
            assert re.match(rb"HTTP/1.1 202", caller.recv(1000))
        assert gateway.wait(30) == 0

        (under_way,) = eventually(lambda: list(inbox.received))
        with httpx.Client(base_url=f"http://127.0.0.1:{ports[0]}") as client:
            stopped = monotonic()
            # Linux may give a signal to any thread, and prefers the one that is named.
            os.kill(psutil.Process(first.pid).threads()[1].id, signal.SIGTERM)
            eventually(lambda: client.get("/readyz").status_code == 503, 10)
        may_answer.set()
        eventually(lambda: partitions(ports[1]) == 1)
        print(f"handed over and ready after {(seconds := monotonic() - stopped):.1f} s")
        assert (first.wait(30), seconds < 3) == (0, True)
        sleep(3)

    assert inbox.received.count(under_way) == 1
