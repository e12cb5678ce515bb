"""Making an ERP's call from the command line, without the gateway."""

from contextlib import closing
from time import monotonic
from typing import Any
from uuid import uuid4

from makoflow.errors import Refusal, Unavailable
from makoflow.gateway.submissions import Submissions
from makoflow.processors.installation import Installation
from makoflow.processors.records import OUTCOMES, Outcome
from makoflow.streams.task import Cluster
from makoflow.workflow import START

_OUTCOME_SECONDS = 60


def start(installation: Installation, cluster: Cluster, workflow: str, fields: dict[str, Any]) -> Outcome:
    """Raises the call's `Refusal`."""
    submissions = Submissions(installation, cluster, installation.parties[fields["party"]].tenant)
    record, call, _ = submissions.call(
        installation.catalogue.workflows[workflow], START, None, fields, uuid4().hex
    )
    ends = cluster.broker.end_offsets([(OUTCOMES, number) for number in range(cluster.partitions)])
    cluster.broker.append(submissions.stamped(record)).result()
    give_up = monotonic() + _OUTCOME_SECONDS
    with closing(cluster.broker.reader(brief=True)) as reader:
        for partition, offset in ends.items():
            reader.assign(partition, offset)
        while monotonic() < give_up:
            for each in reader.read(1000, 0.2):
                if each.key == call.key.encode():
                    outcome: Outcome = cluster.codec.decode(each.value)
                    if outcome.code:
                        raise Refusal(outcome.code, outcome.text or "")
                    return outcome
    raise Unavailable("outcome_pending", "the call is stored, and takes effect once the workers get to it")
