"""The broker, its topics and what they hold of the installation."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from makoflow.clock import Clock
from makoflow.config import Kafka
from makoflow.errors import Denied, MakoflowError, SetupError
from makoflow.processors.installation import Installation
from makoflow.processors.partners import catch_up
from makoflow.processors.records import COMMANDS, TOPICS, record_types
from makoflow.projections.kpis import changelogs
from makoflow.projections.kpis.security import client_options
from makoflow.runtime import acls, schemas
from makoflow.runtime.cluster import prepare, reach
from makoflow.runtime.doctor.findings import CLOCK_SKEW, Finding, Verdict, attempt, some
from makoflow.schemas.codec import schema_texts
from makoflow.streams.kafka import KafkaBroker
from makoflow.streams.schema_ids import TopicRegistry
from makoflow.streams.topics import check_derived, check_topics, with_own

_REGISTER = "run `makoflow schemas register`"
_LEAST_OFFSET_RETENTION = timedelta(days=7)
_CLEANUP, _MOST_CLEANUP_MS = "transaction.abort.timed.out.transaction.cleanup.interval.ms", 2000
_LOOPBACK = ("localhost:", "127.", "[::1]:")


def examine(
    installation: Installation, data_dir: Path, roles: Sequence[str], clock: Clock
) -> Iterator[Finding]:
    kafka = installation.config.kafka
    if kafka.bootstrap:
        yield attempt("kafka security", partial(security, kafka))
    with ExitStack() as stack:
        try:
            broker = stack.enter_context(reach(installation, data_dir))
        except MakoflowError as error:
            if error.code == "kafka_missing":
                yield Finding("kafka", "skipped", f"{error.text}; the embedded one is checked while it runs")
            else:
                yield Finding("kafka", "failed", str(error))
            return
        assert isinstance(broker, KafkaBroker)
        # To ask for more than a role may see would leave denials in the broker's log.
        sees_all = not roles or acls.ADMIN in roles
        yield attempt("kafka", partial(_brokers, broker, with_settings=sees_all))
        if sees_all:
            yield attempt("takeover", partial(takeover, broker))
        checks = _Installed(installation, broker)
        yield attempt("topics", partial(checks.topics, with_kpis=sees_all or "kpis" in roles))
        if not checks.exists:
            return
        yield attempt("replicas", checks.replicas)
        for role in roles:
            yield attempt(f"rights of {role}", partial(_rights, broker, role))
        yield attempt("schemas", checks.schemas)
        yield attempt("clock", partial(checks.clock, clock))


def security(kafka: Kafka) -> Verdict:
    try:
        options = client_options(kafka.client_properties())
    except SetupError as error:
        return "warning", f"{error.text}; it cannot start with these settings"
    protocol, context = options["security_protocol"], options.get("ssl_context")
    addresses = (kafka.bootstrap or "").replace(",", " ").split()
    if not context and not all(each.startswith(_LOOPBACK) for each in addresses):
        return "warning", f'{protocol} lets the network read all data; set security.protocol = "SASL_SSL"'
    if context and not context.check_hostname:
        return "warning", "the broker's identity is not verified; remove that setting from [kafka.client]"
    return "ok", " with ".join(filter(None, (protocol, options.get("sasl_mechanism"))))


def _brokers(broker: KafkaBroker, *, with_settings: bool) -> Verdict:
    text = f"{broker.settings['bootstrap.servers']} answers; brokers up: {broker.size()}"
    minutes = with_settings and broker.setting("offsets.retention.minutes")
    if minutes and timedelta(minutes=int(minutes)) < _LEAST_OFFSET_RETENTION:
        advice = "raise offsets.retention.minutes above your longest downtime"
        return "warning", f"{text}. It forgets a stopped role's offsets after {minutes} minutes; {advice}"
    return "ok", text


def takeover(broker: KafkaBroker) -> Verdict:
    if not (interval_ms := broker.setting(_CLEANUP) or "").isdecimal():
        return "skipped", f"this user cannot read the brokers' {_CLEANUP}, which should be 1000"
    text = f"the broker looks for a killed worker's open transaction every {int(interval_ms) / 1000:g} s"
    if int(interval_ms) > _MOST_CLEANUP_MS:
        return "warning", f"{text}, so its partitions can pause for more than 15 s; set {_CLEANUP}=1000"
    return "ok", text


def _rights(broker: KafkaBroker, role: str) -> Verdict:
    acls.require(broker, role)
    return "ok", "this user has them on every topic and group"


class _Installed:
    def __init__(self, installation: Installation, broker: KafkaBroker) -> None:
        self._installation = installation
        self._broker = broker
        self._partitions = installation.config.kafka.partition_count()
        self.exists = False

    def topics(self, *, with_kpis: bool) -> Verdict:
        ids = "registry" if self._installation.config.schemas.registry_url else "topic"
        self.exists = check_topics(self._broker, TOPICS, self._partitions, ids)
        if not self.exists:
            return "warning", f"no installation has the prefix {self._broker.prefix!r} yet; {_REGISTER}"
        with suppress(Denied):  # most roles may not see them
            if with_kpis and not check_derived(self._broker, changelogs.TOPICS, self._partitions):
                return "warning", f"the topics of the KPIs do not exist; {_REGISTER}"
        return "ok", f"all exist with {self._partitions} partitions, and none is set so as to lose data"

    def replicas(self) -> Verdict:
        internal = self._broker.internal_topics()
        topics = self._broker.topics(list(with_own(TOPICS, self._partitions))) | internal
        if stuck := [
            name
            for name, each in topics.items()
            if each.in_sync < min(each.replicas, int(each.config.get("min.insync.replicas") or 1))
        ]:
            return "failed", f"too few are in sync to write to {some(stuck)}; start the brokers that are down"
        if behind := [name for name, each in topics.items() if each.in_sync < each.replicas]:
            return "warning", f"some are out of sync, of {some(behind)}; start the brokers that are down"
        if (replicas := min(each.replicas for each in topics.values())) > 1:
            unseen = "; this user may not see the cluster's own topics" * (not internal)
            return "ok", f"at least {replicas} of each partition, all in sync{unseen}"
        if any(each.config.get("flush.messages") != "1" for each in internal.values()):
            harm = "the only broker does not sync offsets and transactions, so a power cut can repeat input"
            return "warning", f"{harm}; set log.flush.interval.messages=1 there"
        return "ok", "one, synced with every write; it is as durable as its disk, so take backups"

    def schemas(self) -> Verdict:
        installation, held = self._installation, TopicRegistry(self._broker).read()
        if new := [each for each in schema_texts(record_types(installation.catalogue)) if each not in held]:
            schemas.check_installation(installation.catalogue, self._broker)
            return "warning", f"{len(new)} of this version's are not registered; {_REGISTER}"
        # With all topics and schemas there, this only reads. It brings the partners set at run time.
        catch_up(installation, prepare(installation, self._broker))
        return "ok", "all of this version's are registered"

    def clock(self, clock: Clock) -> Verdict:
        """Intake writes to `commands` every two seconds. An older record may only mean that it is stopped."""
        newest_ms = self._broker.newest_timestamp([(COMMANDS, number) for number in range(self._partitions)])
        if newest_ms is None:
            return "skipped", "no worker has written anything to compare it with"
        if (ahead := datetime.fromtimestamp(newest_ms / 1000, UTC) - clock()) > CLOCK_SKEW:
            text = f"a worker's or a broker's is {ahead.total_seconds():.0f} s ahead of this one"
            return "failed", f"{text}, so a punctual answer can count as late; check NTP on all of them"
        return "ok", "no worker's or broker's is ahead of this one"
