"""docs/limits.md gives the code's numbers."""

import re
from datetime import timedelta
from importlib import import_module
from pathlib import Path

from makoflow.fristen import Calendar, aperak_window, contrl_window
from makoflow.testing import berlin

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/limits.md").read_text("utf-8")
ROWS = dict(re.findall(r"^\| (.+?) \| (.+) \|$", PAGE, re.M))
_UNITS = {"": 1, " KiB": 2**10, " MiB": 2**20}

# A row, and a module with expressions on its names.
SOURCES = """
requests of one caller: config Api().requests_per_second
a request's line and headers: gateway.heads MAX_HEAD_BYTES
a URL: gateway.routes _MAX_URL_BYTES
an interchange: formats.reader MAX_INTERCHANGE_BYTES
a call's body: gateway.calls MAX_CALL_BYTES
any other body: gateway.bodies MAX_FORM_BYTES
an idle connection after an answer: gateway.server KEEP_SECONDS
a pause within a body: gateway.bodies STALL_SECONDS
large bodies of one caller: gateway.bodies LARGE_AT_ONCE LARGE_BYTES TURN_SECONDS
large bodies not yet stored: gateway.bodies ALL_LARGE_BYTES
other bodies not yet stored: gateway.bodies CALLER_BYTES SMALL_BYTES _REQUEST_BYTES
Kafka's confirmation: streams.broker APPEND_TIMEOUT_SECONDS
the wait for a call's outcome: gateway.calls OUTCOME_SECONDS
queries of one tenant on one route: gateway.routes THREADS
a page: gateway.routes Limit.__metadata__[0].metadata[1].le
a page of events: projections.timeline PAGE_BYTES
a search in Kafka for a message or an outcome: streams.lookup _SEARCH_SECONDS
what `q` and `reference` find: projections.search _TERM_LENGTH _MOST_OF_A_LIST
meter values in one answer: projections.values MAX_VALUES
a message's `text` and `trees`: gateway.messages MAX_SHOWN_BYTES _MAX_TREES
an evidence archive: gateway.messages MAX_EXPORT_BYTES
MaLos that a MaBiS month lists as left out: gateway.mabis MAX_LEFT_OUT
a partner's certificates: processors.partners MAX_CERTIFICATES
a tenant's webhooks: gateway.webhooks.routes MAX_WEBHOOKS
a token's subject: gateway.oidc _MAX_SUBJECT
an OIDC issuer's document: gateway.oidc _MAX_DOCUMENT_BYTES _FETCH_SECONDS
a request: as4.server _OVERHEAD_BYTES+INTERCHANGE
a payload, unpacked: gateway.as4 MAX_INTERCHANGE_BYTES
gzip members: as4.messages _MAX_GZIP_MEMBERS
an envelope: as4.soap MAX_ENVELOPE_BYTES
a MIME part's headers: as4.mime _MAX_HEADER_BYTES
a MessageId: as4.messages _MAX_ID_CHARACTERS
a signature: as4.signature _MAX_REFERENCES
a signature: as4.certificates MAX_CERTIFICATES
a pause within a request: as4.server _STALL_SECONDS
requests under way: as4.server _OVERHEAD_BYTES+INTERCHANGE
large messages: as4.server _INLINE_BYTES _TURN_SECONDS
a CRL that is fetched: as4.revocation _MAX_BYTES _FETCH_SECONDS
UNB's end: formats.reader HEADER_BYTES
a segment: formats.decoding MAX_SEGMENT_CHARACTERS
segments in a message; messages: formats.reader MAX_COUNT
what precedes a message's first Vorgang: formats.reader _MAX_HEAD_CHARACTERS
a DVGW message: formats.dvgw.guides MOST_POSITIONS
a DVGW message: formats.dvgw.checks MOST_VALUES
errors that an APERAK names: formats.aperak MAX_ERRORS
errors that a CONTRL names: formats.contrl MAX_SEGMENTS MAX_ELEMENTS
a message's date, for choosing its rules: processors.routing _OLDEST.days _NEWEST.days
an XML file: formats.redispatch.parsing MAX_DOCUMENT_BYTES
XML's sender and receiver: formats.redispatch.parsing HEADING_BYTES
XML's elements: formats.redispatch.parsing MAX_ELEMENTS
XML's elements: formats.redispatch.documents MAX_DEPTH
restarts of intake at one place of an interchange above 4 MiB: processors.intake MAX_ATTEMPTS
a MaBiS list: domains.mabis.listen PART MOST_PARTS
a value in a MaBiS sum: projections.mabis.parts MOST_WH//1000
a meter value in a call: formats.messages.mscons_parts _MOST_DIGITS
groups within groups of a JSON tree: formats.json_tree _DEEPEST
versions that a process keeps: domains.shapes.versions MOST_KEPT
faults that the check of a REMADV names: domains.invoic.tally MAX_FAULTS
unanswered Anmeldungen that a location keeps: domains.locations.workflow MAX_PENDING
a location's links: domains.locations.workflow MAX_LINKED
an attempt to reach a partner: processors.outbox.courier ATTEMPT_SECONDS 10**6/_SLOWEST_BYTES_PER_SECOND
the pause between attempts: processors.outbox.queue _LAST_RETRY_SECONDS
requests of one outbox worker: processors.outbox.courier MAX_TRIPS MAX_UNPROVEN_TRIPS MAX_FAILING_TRIPS
a bundle: processors.outbox.bundles MAX_MEMBERS
a bundle: processors.outbox.loading _TRIP_BYTES
an attempt to reach a webhook: gateway.webhooks.delivery ATTEMPT_SECONDS
a file for `inspect`: formats.inspection MAX_FINDINGS INTERCHANGE
a CSV file: formats.csv_table MAX_BYTES MAX_ROWS
a line of it: formats.csv_table MAX_LINE_BYTES
a MIG or AHB in XML: formats.rules.bdew_xml MAX_XML_BYTES
the configuration file: config MAX_CONFIG_BYTES
a location's rows: domains.locations.stocks MAX_ROWS_PER_LOCATION
a file of quarter hours: formats.quarter_hour_file MAX_VALUES
an archive of rules: formats.rules.importing _MAX_ARCHIVE_BYTES
one step of a worker: runtime.watchdog _STALL_SECONDS
deaths of a worker on one record or deadline: streams.trail MAX_DEATHS
senders for which the [watermark](architecture.md#watermarks) is behind: streams.watermarks MOST_BEHIND
the difference between the machines' clocks: streams.watermarks CLOCK_SKEW_SECONDS
a Redispatch acknowledgement: fristen.acknowledgements REDISPATCH_ACK.minutes
Overload: processors.turns PORTION BYTES_PER_UNIT OPEN_HEAVY_BYTES STANDSTILL.seconds
Overload: processors.intake HEAVY_BYTES
"""


def sources():
    for line in SOURCES.strip().splitlines():
        row, source = line.split(": ")
        module, *expressions = source.split()
        yield from ((row, module, each) for each in expressions)


def numbers(text):
    found = re.findall(r"\b(\d+(?:,\d{3})*)( [KM]iB|)", text)
    return {int(digits.replace(",", "")) * _UNITS[unit] for digits, unit in found}


def test_each_row_has_its_constants_value():
    texts = ROWS | {"Overload": PAGE.partition("## Overload")[2]}
    known = {"INTERCHANGE": import_module("makoflow.formats.reader").MAX_INTERCHANGE_BYTES}

    wrong = [
        (row, expression)
        for row, module, expression in sources()
        if eval(expression, known | vars(import_module(f"makoflow.{module}"))) not in numbers(texts[row])
    ]

    assert wrong == []


def test_every_public_maximum_has_a_row():
    listed = {(module, name) for _, module, each in sources() for name in re.findall(r"\w+", each)}
    defined = {
        (".".join(path.relative_to(ROOT / "makoflow").with_suffix("").parts), name)
        for path in ROOT.glob("makoflow/**/*.py")
        for names in re.findall(r"^([A-Z_, ]+) = ", path.read_text("utf-8"), re.M)
        for name in re.findall(r"\b(?:MAX|MOST)_\w+", names)
    }

    assert len(defined) > 30
    assert defined - listed == set()


def test_the_shortest_fristen_are_the_tables():
    received = berlin("2027-01-04 10:00")
    windows = {"a negative CONTRL for UTILMD or ORDERS": contrl_window, "an APERAK for these": aperak_window}

    for row, window in windows.items():
        (minutes,) = numbers(ROWS[row])
        assert window("strom", "UTILMD").due(received, Calendar()) == received + timedelta(minutes=minutes)
