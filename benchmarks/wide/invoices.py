"""Invoices between two own parties: billed, refused, insisted on and paid."""

from datetime import timedelta

from benchmarks.wide.installation import AT_ONCE, at_once, own
from makoflow.clock import system_clock
from makoflow.fristen import berlin_day
from tests.domains.invoices import COMDIS, invoice

_BILLER, _PAYER = own("NB"), own("LF")


def run(bench):
    site, inputs = bench.site, bench.inputs
    numbers = [inputs.reference() for _ in range(bench.pick(1, 250))]
    count, due = len(numbers), berlin_day(system_clock()) + timedelta(30)
    bodies = [invoice(net=100 + n, zahlungsziel=due, nummer=each) for n, each in enumerate(numbers)]
    size = f"{count}, {AT_ONCE} at a time"

    def avis(pid, status, **line):
        lines = [{"nummer": each, **line} for each in numbers]
        with (
            bench.row(f"REMADV {pid}, until the biller has it", "client", f"one for {count} invoices"),
            site.gaining(count, "rechnung-sender", status, _PAYER) as invoices,
        ):
            site[_PAYER].start("avis-sender", _BILLER, {"pid": pid, "rechnungen": lines})
        return invoices

    with (
        bench.row("INVOIC, until the payer has it", "client", size),
        site.gaining(count, "rechnung-receiver", "received", _BILLER),
    ):
        at_once(lambda body: site[_BILLER].start("rechnung-sender", _PAYER, body), bodies)
    disputed = avis(33003, "disputed", gruende=[{"code": "A09"}])
    with (
        bench.row("COMDIS, until the payer has it", "client", size),
        site.gaining(count, "rechnung-receiver", "reopened", _BILLER),
    ):
        at_once(lambda each: site.erp.call("rechnung-sender", each.id, "insist", COMDIS), disputed)
    assert {each.reference for each in avis(33001, "accepted")} == set(numbers)
