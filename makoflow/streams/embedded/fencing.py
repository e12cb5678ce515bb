"""Fencing the previous run's broker before the next one starts.

A transaction coordinator that finds a partition without a leader takes it for deleted and skips its
marker (seen in Kafka 4.4.0). The transaction then hangs, and blocks every reader for ever. A single
node meets that whenever its broker is fenced while its coordinator runs: after a kill, the new
process acts on the old one's leadership until the controller fences the old one.

So our broker is never fenced while it runs. Between runs, the controller alone does it.
"""

import re

WHILE_RUNNING = {"broker.session.timeout.ms": 2**31 - 1, "controlled.shutdown.enable": "false"}
BETWEEN_RUNS = {
    "process.roles": "controller",
    "broker.session.timeout.ms": 100,
    "broker.heartbeat.interval.ms": 50,
}

# No client of ours can ask a controller, so we read which registrations it has replayed.
JVM_OPTION = "-Dorg.slf4j.simpleLogger.log.org.apache.kafka.controller.ClusterControlManager=info"
_ACTIVE = "Performing controller activation"
_FENCED = re.compile(r"Replayed .*Broker\w*Record\(.* fenced=(true|false|1|-1),")


def is_fenced(log: str) -> bool:
    """Also true if no broker has ever registered."""
    return _FENCED.findall(log)[-1:] not in (["false"], ["-1"])


def has_settled(log: str) -> bool:
    return _ACTIVE in log and is_fenced(log)


def was_fenced_on_disk(log: str) -> bool:
    """What precedes the activation was read from disk. What follows may not have reached it."""
    return is_fenced(log.partition(_ACTIVE)[0])
