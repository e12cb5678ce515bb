"""makotest as the other side of a game. Its simulator speaks UTILMD, and its builders the other formats."""

import re
from datetime import datetime
from itertools import count

import makotest

from makoflow.domains.answer_codes import trees_of
from makoflow.domains.shapes.drafts import codes_of
from makoflow.manual.paths import path_through
from tests.domains.playbook import ROWS, Game
from tests.domains.samples import DAY, malo_number, melo_number, sample

ON = DAY.isoformat()
OBLIGATIONS = {each.trigger_pid: each for each in makotest.antwort_obligations() if each.family != "mabis"}
# It answers a 44020 too, but knows neither a Frist nor a no for it.
PIDS = [*OBLIGATIONS, 44020]
UNA = b"UNA:+.? '"

_BUILDERS = {"ORDERS": makotest.build_orders, "QUOTES": makotest.build_quotes}
_MALO, _MELO = "41373559241|51238696781", "DE00056266802AO6G56M11SN51G21M24S"
# What a clerk would correct in its messages, so that the game can go on.
_MENDS = {
    r"Berlin\+\+\+DE": "Berlin++10115+DE",
    r"(CAV\+Z(?:91|F0)):[EGS]_\d+": r"\1:9900000000020",
    r"(DTM\+\w+:\d{4})\d\d:602": r"\1:602",
    r"Z17:RLMNEV": "Z17:GABi-RLMNEV",
    r"RFF\+TN:REF\d+": "RFF+TN:NUMBER",
    r"STS\+Z10\+Z13\+E17'": "STS+Z10+Z13+Z66:S_0057'",
}


class Case:
    """A request in the first row whose initiator sends it, and what is to come of it."""

    def __init__(self, market, pid, verdict):
        self.pid, self.verdict = pid, verdict
        row, self.step = next(
            (row, step) for row in ROWS for step in row.steps if step.message.pid == pid and step.by == 0
        )
        self.game = Game(market, row, path_through(row, self.step)[:-1])
        answers = [
            step
            for step in row.steps
            if step.by == 1
            and (step.quotes[1] == self.step.name if step.quotes else self.step.to in step.at)
            and (step.to or step.aside)
        ]
        expected = [step for step in answers if step.message.pid == self.answer_pid]
        is_shared = answer_pid(pid, "yes") == answer_pid(pid, "no")
        fitting = answers if is_shared or not expected else expected
        self.answer = fitting[0] if verdict == "yes" else _refusal(fitting)
        """The step with which we would answer."""

    @property
    def answer_pid(self):
        return answer_pid(self.pid, self.verdict)

    def last_sent(self, side):
        """That side's last message: its number and its interchange."""
        entry = [each for each in self.game.timeline(side) if each.event == "sent"][-1]
        number, pid = entry.data["number"].encode(), f"RFF+Z13:{entry.sent[0]}".encode()
        inbox = self.game.market.inbox[self.game.parties[1 - side]]
        return number.decode(), next(data for data in inbox if number in data and pid in data)


def _refusal(steps):
    return next((step for step in steps if step.name in ("reject", "decline", "keep-data")), steps[-1])


def answer_pid(pid, verdict):
    if pid not in OBLIGATIONS:
        return makotest.bestaetigung_pid(pid)
    return OBLIGATIONS[pid].bestaetigung_pid if verdict == "yes" else OBLIGATIONS[pid].ablehnung_pid


def due(pid, received):
    return datetime.fromisoformat(OBLIGATIONS[pid].due_at(received.isoformat()))


def faults(data):
    return [f"{each.rule_id} {each.message}" for each in makotest.validate_edifact(data, ON).errors]


def tree_of(case):
    # Its table names no tree for a 35004, and for an Anmeldung only the first, which has no yes.
    unlisted = {
        (55001, "yes"): "E_0623",
        (55077, "yes"): "E_0623",
        (44001, "yes"): "E_3007",
        (35004, "no"): "E_0524",
    }
    return unlisted.get((case.pid, case.verdict)) or getattr(OBLIGATIONS.get(case.pid), "ebd", None)


def _code(case):
    """The code, its tree and the list named on the wire. Ours, where makotest's catalogue lacks the tree."""
    named = tree_of(case)
    for each in makotest.antwort_codes(named) if named in makotest.entscheidungsbaeume() else ():
        if each.ist_zustimmung == (case.verdict == "yes") and not each.braucht_bemerkung:
            return each.code, each.tree, each.wire_codeliste
    trees = trees_of(case.answer_pid)
    for tree in [named] if named in trees else trees:
        if ours := codes_of(tree, case.answer.verdict):
            return min(ours), None, tree
    return None, None, None


def _edited(data, edits):
    text = data.decode("latin-1")
    for pattern, replacement in edits.items():
        text = re.sub(pattern, replacement, text)
    return text.encode("latin-1")


def quoting(aperak, request, number):
    """Its APERAK with the references that the AHB wants, in place of the UNH's."""
    reference = makotest.validate_edifact(request.removeprefix(UNA), ON).envelope.control_ref
    return _edited(aperak, {r"RFF\+ACE:1'": f"RFF+ACE:{reference}'", r"RFF\+AGO:1'": f"RFF+AGO:{number}'"})


class Peer:
    def __init__(self, market):
        self._market, self._simulators, self._references = market, {}, count(1)

    def wrapped(self, sender, receiver, message):
        return makotest.build_interchange(sender, receiver, f"PEER{next(self._references)}", [message], on=ON)

    def mended(self, data, number):
        """Under a new reference, as a second attempt must be."""
        envelope = makotest.validate_edifact(data, ON).envelope
        edits = _MENDS | {"NUMBER": number, rf"\+{envelope.control_ref}'": f"+PEER{next(self._references)}'"}
        return _edited(data, edits)

    def simulator(self, case, *, strict=False):
        """One for each party, as each numbers its interchanges from 1."""
        mp_id, role = case.game.parties[1], case.game.row.between[1]
        if mp_id not in self._simulators:
            self._simulators[mp_id] = makotest.MarktpartnerSim(mp_id=mp_id, rolle=role, reference_date=ON)
        self._simulators[mp_id].strict = strict
        return self._simulators[mp_id]

    def reply(self, case, *, strict=False):
        """The acknowledgement and the answer with which it meets our request. Either may be None."""
        (us, peer), (number, request) = case.game.parties, case.last_sent(0)
        simulator, request = self.simulator(case, strict=strict), request.removeprefix(UNA)
        rulebook, (code, tree, wire) = simulator.on(case.pid), _code(case)
        given = {"antwort_code": code, "references": [("TN", number)]}
        if case.pid in (55051, 44051, 44042, 44168) and case.verdict == "yes":
            # The next Frist counts from this date, and its placeholder is long past.
            given["process_dates"] = makotest.validate_edifact(request, ON).messages[0].vorgaenge[0].dates
        if case.verdict == "silence":
            rulebook.timeout()
        elif makotest.message_types_of(case.answer_pid) != ["UTILMD"]:
            return None, self.wrapped(peer, us, self._built(case, number, code, wire))
        elif tree and makotest.answer_pids(case.pid):
            (rulebook.bestaetigung if case.verdict == "yes" else rulebook.ablehnung)(ebd=tree, **given)
        else:
            rulebook.antwort(pid=case.answer_pid, wire_codeliste=wire, **given)
        reply = simulator.receive(request, received_at=self._market.now.isoformat())
        return reply.ack, reply.business

    def aperak(self, case):
        us, peer = case.game.parties
        return self.wrapped(peer, us, makotest.build_aperak_for(case.last_sent(0)[1], on=ON))

    def _built(self, case, number, code, tree):
        (us, peer), pid = case.game.parties, case.answer_pid
        [format] = makotest.message_types_of(pid)
        given = {"on": ON, "document_id": f"ANSWER{case.game.place}"}
        if format == "ORDRSP":
            given |= {17117: {"document_code": "Z52"}, 17008: {"abonnement": "Z02"}}.get(case.pid, {})
            given["references"] = [("ACW" if case.step.message.type == "ORDCHG" else "ON", number)]
            return makotest.build_ordrsp(pid, peer, us, antwort_code=code, antwort_ebd=tree, **given)
        if format in _BUILDERS:
            quoted = "AAV" if format == "QUOTES" else "AAG"
            return _BUILDERS[format](pid, peer, us, references=[(quoted, number)], **given)
        # This builder takes neither the number to quote nor a code, and writes placeholders.
        blanks = {f"REF{pid}": number, f"ADY:{pid}": "ADY:1", r"\+X(:\w+)?'": f"+{code}:{tree}'"}
        return _edited(makotest.build_iftsta(pid, peer, us, **given), blanks)

    def request(self, case):
        """Its own opening message and that message's reference, if it has a builder for it."""
        (peer, us), place = case.game.parties, case.game.place
        pid, format, number = case.pid, case.step.message.type, f"REQUEST{place}"
        if not case.step.opens or format not in ("UTILMD", "IFTSTA", *_BUILDERS):
            return None
        if format == "UTILMD":
            kategorie = "E01" if pid == 55001 else case.step.defaults.get("kategorie")
            kategorie = kategorie or sample(case.step.message, peer, us, place)["kategorie"]
            # Left alone, it gives these no location at all.
            located = [("malo", malo_number(place))] if pid in (55004, 55007, 55010, 55016) else None
            bilanzkreis = "11XBEISPIEL-BK-Q" if pid == 55001 else None
            vorgang = makotest.UtilmdTransaction(number, locations=located, bilanzkreis=bilanzkreis)
            given = {"document_code": kategorie, "transactions": [vorgang]}
            message = makotest.build_utilmd(pid, peer, us, on=ON, **given)
        else:
            message = _BUILDERS.get(format, makotest.build_iftsta)(pid, peer, us, on=ON, document_id=number)
        # Each game needs a location of its own.
        message = _edited(message, {_MALO: malo_number(place), _MELO: melo_number(place)})
        return self.wrapped(peer, us, message), number + "-1" * (format == "IFTSTA")

    def remadv(self, game, number, pid, **reasons):
        (us, peer), paid = game.parties, "0" if reasons else "119"
        amounts = {"faelliger_betrag": "119", "ueberweisungsbetrag": paid}
        invoice = {"rechnungsnummer": number, "rechnungsdatum": makotest.format_303(f"{ON}T09:00:00Z")}
        message = makotest.build_remadv(
            pid, peer, us, on=ON, document_id=f"AVIS{game.place}", **amounts, **invoice, **reasons
        )
        return self.wrapped(peer, us, message)
