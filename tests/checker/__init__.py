"""Judges a market that has come to rest by what its partners, its ERPs and its topics show.

It shares no code with makoflow: records are read with fastavro, and interchanges with regular expressions.
"""

from tests.checker.evidence import Finding, Site, Topics
from tests.checker.interchanges import Interchanges
from tests.checker.processes import Processes, disagreements
from tests.checker.refusals import Refusals

__all__ = ["Finding", "Site", "check"]


def check(sites, now):
    topics = [Topics(site.read) for site in sites]
    wires = [Interchanges(site, each) for site, each in zip(sites, topics, strict=True)]
    parties = {party: wire for wire in wires for party in wire.parties}
    findings, phases = [], {}
    for site, each, wire in zip(sites, topics, wires, strict=True):
        processes = Processes(parties, phases)
        findings += processes.replay(each)
        refusals = Refusals(each, processes)
        findings += refusals.of_letters()
        findings += refusals.of_calls(site, wire.calls)
        findings += wire.judge(processes, refusals.excused, parties)
        findings += processes.at_rest(site, now)
    return findings + list(disagreements(phases))
