"""A partner's messages by each way in, until it has every acknowledgement."""

import re
from contextlib import contextmanager
from datetime import UTC, datetime, time, timedelta

from benchmarks.wide.installation import AS4_LF, PATIENCE_SECONDS
from makoflow.clock import system_clock
from makoflow.fristen import BERLIN, berlin_day
from tests.redispatch.samples import DP, activation
from tests.samples import LF, NB
from tests.waiting import eventually

ACKNOWLEDGED = rb"BGM\+312.*?RFF\+TN:(\w+)"


def process_of(malo):
    return f"{NB}.{LF}.partner.vorgang.{malo}"


@contextmanager
def answered(inbox, pattern, wanted):
    """Ends once `pattern` has found each of `wanted` in what arrives from now on."""
    seen, missing = len(inbox), {each.encode() for each in wanted}

    def has_all():
        nonlocal seen
        for arrival in inbox[seen:]:
            seen += 1
            missing.difference_update(
                re.findall(pattern, arrival if isinstance(arrival, bytes) else arrival[1])
            )
        return not missing

    yield
    eventually(has_all, PATIENCE_SECONDS)


def _acknowledged(bench, interface, send, sender, inbox, large=2000):
    malos = bench.inputs.malos(bench.pick(1, large))
    data, size = bench.inputs.anmeldungen(malos, sender), f"{len(malos):,} in one interchange"
    with (
        bench.row("Anmeldung to APERAK", interface, size),
        answered(inbox, ACKNOWLEDGED, malos),
    ):
        send(data)
    return malos


def anmeldungen(bench):
    """The processes that now wait for the ERP."""
    site = bench.site
    malos = _acknowledged(bench, "client", site.erp.send_interchange, LF, site.inbox.received)
    eventually(lambda: any(site.erp.processes(location=malos[-1])))
    return list(map(process_of, malos))


def faults(bench):
    """How many have become dead letters."""
    site, malos = bench.site, bench.inputs.malos(bench.pick(1, 1000))
    data, refusal = bench.inputs.anmeldungen(malos, faulty=True), rb"ERC\+Z29.*?RFF\+TN:(\w+)"
    with (
        bench.row("Invalid Vorgang to APERAK", "REST", f"{len(malos):,} in one interchange"),
        answered(site.inbox.received, refusal, malos),
    ):
        site.post(data).raise_for_status()
    return len(malos)


def _documents(bench):
    site, names = bench.site, [bench.inputs.reference() for _ in range(bench.pick(1, 200))]
    today = berlin_day(system_clock())
    start, end = (datetime.combine(today + timedelta(n), time(), BERLIN).astimezone(UTC) for n in (1, 2))
    tomorrow = {
        "period": f"{start:%FT%RZ}/{end:%FT%RZ}",
        "quantities": ["1.500"] * ((end - start) // timedelta(minutes=15)),
    }
    files = [activation(each, sender=(DP, "A39"), receiver=(NB, "A18"), **tomorrow) for each in names]
    accepted = rb'(?s)ReceivingDocumentIdentification v="(\w+)".*ReasonCode v="A01"'
    with (
        bench.row("Redispatch order to acknowledgement", "REST", f"{len(files)} orders"),
        answered(site.inbox.received, accepted, names),
    ):
        for data in files:
            site.post(data).raise_for_status()


def _bulk(bench):
    """Four months fill a record. Their MaLos are unknown, so no sum of a later row has them."""
    site, malos = bench.site, bench.inputs.malos(bench.pick(1, 4))
    data, _ = bench.inputs.months(malos)
    with (
        bench.row("Meter values to APERAK", "`inbound-bulk`", f"{len(malos)} months"),
        answered(site.inbox.received, rb"BGM\+31[23].*?RFF\+AGO:D(\w+)", malos),
    ):
        site.produce(data, "inbound-bulk")


def run(bench):
    site = bench.site
    bench.once(anmeldungen)
    _acknowledged(bench, "AS4", site.send_as4, AS4_LF, site.as4_inbox.received[AS4_LF], 500)
    _acknowledged(bench, "`inbound`", site.produce, LF, site.inbox.received)
    _bulk(bench)
    bench.once(faults)
    _documents(bench)
