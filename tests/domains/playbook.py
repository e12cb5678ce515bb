"""Plays rows between two installations. All games run side by side, a call each per round."""

from datetime import timedelta
from itertools import count

from makoflow.catalogue import Catalogue
from makoflow.domains.answer_codes import trees_of
from makoflow.domains.shapes.chart import NEW
from makoflow.domains.shapes.drafts import codes_of
from makoflow.errors import Refusal
from makoflow.manual.particulars import CODED, pins_for
from makoflow.process_ids import ProcessId
from makoflow.testing import Market, berlin
from tests.domains import bodies
from tests.domains.samples import PARTIES, sample

ROWS = list(
    dict.fromkeys(each.row for each in Catalogue.installed().workflows.values() if hasattr(each, "row"))
)
_PLACES = count(1)
_PINNED = ("kategorie", "grund", "ergaenzung", "abonnement")
_MACHINERY = ("pid", "nummer", "datum", "tree", "bezug_vorgang")
_WATERMARK = timedelta(seconds=30)


def new_market(now=None):
    sides = [[mp_id for (side, _, _), mp_id in PARTIES.items() if side == each] for each in (0, 1)]
    parties = {mp_id: [role] for (_, _, role), mp_id in PARTIES.items()}
    return Market(parties, now=now or berlin("2027-01-04 10:00"), together=sides, roles_known=True)


class Game:
    """One process at both its sides."""

    def __init__(self, market, row, steps):
        self.market, self.row, self.steps = market, row, bodies.consistent(row, steps)
        self.place, self.failure, self.sent, self.bodies = next(_PLACES), None, [], []
        self.parties, self.ids, self.facts, self.phase = (
            bodies.parties(row, self.steps),
            [None, None],
            {},
            NEW,
        )

    def view(self, side):
        return self.market[self.parties[side]].process(self.ids[side])

    def status(self, side):
        """What the row says that it should be."""
        return self.row.labels[side].get(self.phase, self.phase)

    def timeline(self, side):
        return self.market[self.parties[side]].timeline(self.ids[side])

    def _attempts(self, step):
        """An ERP knows which code fits its case. We try one after another."""
        if (given := bodies.special(self, step)) is not None:
            yield given
            return
        pins = {name: self.facts[name] for name in _PINNED if name in self.facts and not step.opens}
        pins |= pins_for(self.row, step) | {k: v for k, v in step.defaults.items() if type(v) is str}
        trees = trees_of(step.message.pid) if step.verdict or step.message.pid in CODED else ()
        is_gas = self.parties[step.by].startswith("98")
        trees = [each for each in trees if each.startswith(("G", "E_1", "E_2", "E_3")) == is_gas] or trees
        for tree in trees or [None]:
            for code in (sorted(codes_of(tree, step.verdict)) or ["A01"])[:2] if tree else [None]:
                coded = {"code": code, "tree": tree} if tree else {}
                try:
                    whole = sample(
                        step.message,
                        self.parties[step.by],
                        self.parties[1 - step.by],
                        self.place,
                        **pins | coded,
                    )
                except Refusal as error:
                    self.failure = self.failure or str(error)
                    continue
                known = {*_MACHINERY, *step.defaults, *(step.quotes or ())[:1]}
                # What the answer repeats of the request is left for makoflow to fill in.
                known |= {
                    name for name in bodies.REPEATED if name in whole and whole[name] == self.facts.get(name)
                }
                fields = {name: value for name, value in whole.items() if name not in known}
                if sum(each.name == step.name for each in self.row.steps) > 1:
                    fields["pid"] = step.message.pid
                fields = bodies.adapted(self, step, fields | ({"code": code} if tree else {}))
                yield fields
                if tree:
                    yield fields | {"tree": tree}

    def play(self):
        """Yields whenever the market must run."""
        for step in self.steps:
            erp, workflow = self.market[self.parties[step.by]], self.row.workflow(step.by)
            for fields in self._attempts(step):
                addressed = {"party": self.parties[0], "partner": self.parties[1]} if step.opens else {}
                try:
                    process, call = erp.submit(workflow, step.name, self.ids[step.by], fields | addressed)
                except Refusal as refusal:
                    self.failure = f"{step.name} {step.message.name}: {refusal}"
                    continue
                yield
                if not (outcome := erp.outcome(call)):
                    self.failure = f"{step.name}: {[each.reason for each in erp.dead_letters()]}"
                    return
                if not outcome.code:
                    self.failure = None
                    break
                self.failure = f"{step.name} {step.message.name}: {outcome.code}: {outcome.text}"
            if self.failure:
                return
            if step.opens:
                reference = ProcessId.parse(process).reference + "-1" * (step.message.type == "IFTSTA")
                self.ids = [process, str(ProcessId(*self.parties[::-1], "partner", "vorgang", reference))]
                self.facts = {**step.defaults, **fields}
            self.phase = step.to or self.phase
            self.sent.append(step.message.name)
            self.bodies.append(fields)


def play_all(market, games):
    running = {game.play(): game for game in games}
    while running:
        running = {each: game for each, game in running.items() if next(each, "over") is None}
        market.settle()
    market.advance(_WATERMARK)


def lapse_all(market, games):
    """Moves the clock past each game's Frist, and yields the game just before and just after."""
    dues = {}
    for game in games:
        known = [due for side in (0, 1) if (due := game.view(side).due)]
        dues.setdefault((min(known), max(known)), []).append(game)
    moments = sorted({(first, False) for first, _ in dues} | {(last + _WATERMARK, True) for _, last in dues})
    for moment, is_after in moments:
        market.advance(max(moment, market.now))
        for (first, last), waiting in dues.items():
            if moment == (last + _WATERMARK if is_after else first):
                yield from ((game, is_after) for game in waiting)
