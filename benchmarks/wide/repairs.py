"""A clerk's and an operator's repairs: holding a queue back, answering, sending again and closing."""

from benchmarks.wide.installation import AT_ONCE, PATIENCE_SECONDS, at_once
from benchmarks.wide.messages import ACKNOWLEDGED, answered, process_of
from tests.samples import LF
from tests.waiting import eventually

_AFTER_ALL = "after all of the above"


def run(bench):
    first, second, *others = map(process_of, _held_back(bench))
    _answer_and_resend(bench, first)
    assert "closed" in bench.process("Closing processes", "", "close", second, "--reason", "Telefon")
    with bench.row("Closing processes", "client", f"{len(others)}, {AT_ONCE} at a time"):
        closed = at_once(lambda each: bench.site.erp.close_process(each, "Telefon"), others)
    assert {each.status for each in closed} == {"closed_by_hand"}
    outcome = bench.get("A call's outcome", _AFTER_ALL, "/v1/outcomes", key=closed[-1].idempotency_key)
    assert outcome.json()["id"] == others[-1]


def _held_back(bench):
    """The MaLos of Anmeldungen whose APERAKs have waited in a paused queue."""
    site, count = bench.site, bench.pick(3, 252)
    malos, size = bench.inputs.malos(count), f"{count} messages wait"
    with bench.row("`outbox pause`", "REST"):
        site.client.post(f"/v1/partners/{LF}/pause").raise_for_status()
    site.post(bench.inputs.anmeldungen(malos)).raise_for_status()
    eventually(lambda: sum(each.waiting for each in site.erp.queues(LF)) >= count, PATIENCE_SECONDS)
    assert "paused" in bench.get("`outbox list`", size, "/v1/queues").text
    shown = bench.operate("`outbox list`", size, "outbox", "list", LF)
    assert all(each in shown for each in malos)
    with (
        bench.row("`outbox resume`, until all is delivered", "REST", size),
        answered(site.inbox.received, ACKNOWLEDGED, malos),
    ):
        site.client.post(f"/v1/partners/{LF}/resume").raise_for_status()
    return malos


def delivered_rejection(erp, process):
    """The process's 55003 and its bytes, once the partner has it."""
    (message,) = eventually(
        lambda: [each for each in erp.process(process).messages if each.name == "55003" and each.reference]
    )
    return message, erp.raw_message(process, message.sequence)


def _answer_and_resend(bench, process):
    site = bench.site
    assert "rejected" in bench.process(
        "`process call`", _AFTER_ALL, "call", process, "reject", "--code", "A02"
    )
    message, data = delivered_rejection(site.erp, process)
    shown = bench.process("Its bytes", _AFTER_ALL, "message", process, message.sequence, errors="replace")
    assert message.reference in shown
    bench.process("`process resend`", _AFTER_ALL, "resend", process, message.sequence)
    eventually(lambda: site.inbox.received.count(data) == 2)
    bench.operate("`outbox resend`", _AFTER_ALL, "outbox", "resend", LF, "--reference", message.reference)
    eventually(lambda: site.inbox.received.count(data) == 3)
