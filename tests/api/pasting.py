"""An integrator who pastes each example of the manual, and changes only who and where."""

import json
from itertools import count

from makoflow.catalogue import Catalogue
from makoflow.domains.gabi_gas.roles import BETWEEN
from makoflow.errors import Refusal
from makoflow.gateway.submissions import Submissions
from makoflow.manual.particulars import GAS_ONLY
from makoflow.manual.paths import path_through
from makoflow.manual.samples import MALO, MELO
from makoflow.process_ids import ProcessId
from makoflow.processors.records import OUTCOMES
from makoflow.streams.broker import read_topic
from makoflow.workflow import START
from tests.domains import bodies
from tests.domains.playbook import ROWS, Game
from tests.domains.samples import PARTIES, malo_number, melo_number

WORKFLOWS = Catalogue.installed().workflows


def _roles(workflow, example):
    """Of one that is no row."""
    if "pid" in example:
        return BETWEEN[example["pid"]][:: 1 if workflow.sends else -1]
    receivers = getattr(getattr(workflow, "kind", None), "receivers", "NB")
    return workflow.roles[0], receivers.split()[0]


class Pasting:
    """`refusals` has None for each (workflow, call, PID) whose example passed a dry run, else the reason."""

    def __init__(self, market, manual, names=WORKFLOWS):
        self.market, self.refusals = market, {}
        self._examples = {
            (name, call, message.pid): message.example
            for name in names
            for call, messages in manual.workflow(name).messages.items()
            for message in messages
        }
        self._numbers, self._waiting = count(1), {}

    def starts(self):
        for (name, call, pid), example in self._examples.items():
            if call == START:
                workflow = WORKFLOWS[name]
                if pid:
                    step = next(
                        each for each in workflow.row.steps if each.opens and each.message.name == pid
                    )
                    party, partner = bodies.parties(workflow.row, [step])
                else:
                    sparte = workflow.sparten[0]
                    ours, theirs = _roles(workflow, example)
                    party, partner = PARTIES[0, sparte, ours], PARTIES[1, sparte, theirs]
                self._submit(
                    (name, call, pid), party, None, example | {"party": party, "partner": partner}, True
                )
        self._settle()

    def answers(self):
        """Each in a process that the examples before it have brought that far."""
        games = {}
        for row in ROWS:
            steps = {self._key(row, step): step for step in reversed(row.steps) if not step.opens}
            for step in steps.values():
                path = path_through(row, step)
                way = (row, *map(id, path[:-1]), *bodies.parties(row, path))
                games.setdefault(way, (row, path, []))[2].append(step)
        running = [self._game(*game) for game in games.values()]
        while running := [each for each in running if next(each, False) is None]:
            self._settle()

    def _game(self, row, path, answers):
        parties, place, ids = bodies.parties(row, path), next(self._numbers), [None, None]

        def submit(step, dry_run):
            text = json.dumps(self._examples[key := self._key(row, step)])
            body = json.loads(text.replace(MALO, malo_number(place)).replace(MELO, melo_number(place)))
            body |= {"party": parties[0], "partner": parties[1]} if step.opens else {}
            return self._submit(key, parties[step.by], ids[step.by], body, dry_run)

        if any(step.message.pid in GAS_ONLY for step in path[1:]):
            # The start's example is for Strom.
            game = Game(self.market, row, path)
            game.steps, path = game.steps[:-1], ()
            yield from game.play()
            ids = game.ids
        for step in path[:-1]:
            if (process := submit(step, False)) and step.opens:
                reference = ProcessId.parse(process).reference + "-1" * (step.message.type == "IFTSTA")
                ids = [process, str(ProcessId(*parties[::-1], "partner", "vorgang", reference))]
            yield
        for step in answers:
            submit(step, True)
        yield

    @staticmethod
    def _key(row, step):
        return row.workflow(step.by), step.name, step.message.name

    def _submit(self, key, party, process, body, dry_run):
        erp, (name, call, _) = self.market[party], key
        if dry_run:
            self.refusals[key] = "no outcome"
        submissions = Submissions(erp.installation, erp.cluster, "default")
        try:
            record, made, process = submissions.call(
                WORKFLOWS[name], call, process, body, str(next(self._numbers)), dry_run=dry_run
            )
        except Refusal as refusal:
            self.refusals |= {key: f"{refusal.code}: {refusal.text}"} if dry_run else {}
            return None
        erp.cluster.broker.append(record).result()
        self._waiting |= {made.key.encode(): key} if dry_run else {}
        return process

    def _settle(self):
        self.market.settle()
        for side in (0, 1):
            cluster = self.market[PARTIES[side, "strom", "LF"]].cluster
            for record in read_topic(cluster.broker, OUTCOMES):
                if key := self._waiting.pop(record.key, None):
                    outcome = cluster.codec.decode(record.value)
                    self.refusals[key] = outcome.code and f"{outcome.code}: {outcome.text}"
