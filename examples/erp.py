"""A grid operator's ERP that answers Anmeldungen: `python examples/erp.py URL`, with MAKOFLOW_API_KEY set."""

import os
import sys
from pathlib import Path

from makoflow.client import ApiError, Client
from makoflow.views import CloudEvent

WORKFLOW = "lieferbeginn-nb"
METERS = {"41373559241": "DE00056266802AO6G56M11SN51G21M24S"}
"""The grid's MaLos, each with its MeLo."""
MSB = "9900123000005"
CURSOR = Path("erp.cursor")


def answer(client: Client, event: CloudEvent) -> None:
    malo = client.process(event.subject).location
    if melo := METERS.get(malo or ""):
        call, body = "confirm", {"messlokationen": [{"melo": melo, "msb": {"mp_id": MSB}, "gmsb": MSB}]}
    else:
        call, body = "reject", {"code": "A99", "text": "Die Marktlokation ist hier nicht bekannt"}
    try:
        # After a crash the event comes again. With its id as the key, the call then changes nothing.
        result = client.call(WORKFLOW, event.subject, call, body, key=event.id)
        print(malo, call, result.status, flush=True)
    except ApiError as error:
        # A clerk has been quicker, say. The console shows whatever is still open.
        print(malo, call, "refused:", error, flush=True)


def main(url: str) -> None:
    with Client(url, os.environ["MAKOFLOW_API_KEY"]) as client:
        for event in client.events(CURSOR.read_text() if CURSOR.exists() else "", follow=True):
            # Only once makoflow has consulted the location's stock is the decision ours.
            if (event.workflow, event.type) == (WORKFLOW, "makoflow.consulted"):
                waiting = client.process(event.subject).waiting
                if waiting and waiting.on == "erp":
                    answer(client, event)
            CURSOR.with_suffix(".new").write_text(event.cursor)
            CURSOR.with_suffix(".new").replace(CURSOR)


if __name__ == "__main__":
    main(sys.argv[1])
