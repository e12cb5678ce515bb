"""An example body for a call."""

from msgspec.structs import fields, replace

from makoflow.catalogue import AnyWorkflow
from makoflow.domains.mabis.list_sender import ListSender
from makoflow.domains.shapes.chart import Step
from makoflow.domains.shapes.play import SEND
from makoflow.formats.messages import LISTE
from makoflow.fristen import berlin_day
from makoflow.manual.particulars import start_of
from makoflow.manual.rehearsal import Rehearsal
from makoflow.manual.samples import Json, Samples, least
from makoflow.manual.specimens import example_of
from makoflow.workflow import START, Context


def of_step(rehearsal: Rehearsal, step: Step, call: str) -> Json:
    body, partner, state = rehearsal.turn(step)
    if call == SEND:
        # The process that owes the message has told this one what it is about.
        known = state.facts.keys() - {each.name for each in fields(step.body) if each.required}
        return {name: value for name, value in body.items() if name not in known}
    return {"partner": partner} | body if call == START else body


def of_type(workflow: AnyWorkflow, call: str, context: Context) -> Json:
    """For a call that is no step of a row."""
    struct, samples = workflow.calls[call], Samples(context.sparte, berlin_day(context.at))
    body = least(struct, samples)
    if call == START:
        if issubclass(workflow, ListSender):
            between = replace(context, party=samples.own_id, partner=samples.mp_id)
            whole = example_of(LISTE[workflow.kind.pid], between, {})
            body = {name: value for name, value in whole.items() if name in struct.__struct_fields__} | body
        body |= start_of(workflow.name, samples)
    return {"partner": samples.mp_id} | body if call == START or call in workflow.addressed else body
