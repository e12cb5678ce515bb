"""Dead letters and the outcomes of calls.

Every message is valid. So only one that goes on with a process may be refused, and only because it has
overtaken or crossed another; or a Redispatch document that has come when its period was over.
"""

from collections import Counter, defaultdict

from tests.checker.evidence import Finding

_UNKNOWN, _NOT_ALLOWED = "process_unknown", "not_allowed"


class Refusals:
    def __init__(self, topics, processes):
        self.excused = Counter()
        """How many Vorgänge of each interchange it was right to refuse."""
        self._topics, self._processes = topics, processes

    def of_letters(self):
        for letter in filter(None, dict(self._topics.decoded("dead-letters")).values()):
            code, name = letter["code"], letter["key"].decode("latin-1")
            if not (command := self._excusable(letter)):
                yield Finding("wrong", f"{name} has the dead letter {code}: {letter['reason']}")
                continue
            process, cause, at = self._processes.by_name.get(name), command["cause"], command["at"]
            if _is_silenced(process, at, code, letter["reason"]):
                yield Finding("late", f"{name} took silence for an answer, but {cause} was in time")
            elif code == _UNKNOWN and _was_open(process, at):
                yield Finding("late", f"{name} was received before {cause}, which did not find it")
            party, partner, _ = name.split(".", 2)
            self.excused[partner, party, cause.partition(" ")[2]] += 1

    def _excusable(self, letter):
        """Its command, if so."""
        if not letter["topic"].startswith("commands"):
            return None
        value = self._topics.value(letter["value"], letter["headers"])
        command = self._topics.schema(value).read(value)
        if command["file"] and letter["code"] == "message_invalid":
            period = command["body"].get("period")
            return command if period and period["end"] <= command["at"] else None
        is_business = command["file"] or (command["origin"] and command["origin"]["name"].isdigit())
        is_out_of_turn = letter["code"] in (_UNKNOWN, _NOT_ALLOWED) and not command["opens"]
        return command if is_business and is_out_of_turn else None

    def of_calls(self, site, receipts):
        outcomes = defaultdict(set)
        for key, each in self._topics.decoded("outcomes"):
            outcomes[key].add((each["process"], each["status"], each["code"], each["text"]))
        for key in sorted(site.calls):
            # A call that has not found its process may be repeated.
            found = {each for each in outcomes[key] if each[2] != _UNKNOWN} or outcomes[key]
            if key not in receipts:
                yield Finding("lost", f"the call {key} was acknowledged, and is not stored")
                continue
            if len(found) != 1:
                yield Finding("doubled" if found else "lost", f"the call {key} has the outcomes {found}")
                continue
            ((name, _, code, text),) = found
            if bool(code) == (key.partition("/")[2] in self._processes.calls):
                what = f"was refused with {code}, and has events" if code else "has no event"
                yield Finding("wrong" if code else "lost", f"the call {key} {what}")
            elif code and _is_silenced(self._processes.by_name.get(name), receipts[key], code, text):
                yield Finding("late", f"{name} took silence for an answer, but {key} was in time: {code}")
            elif code and site.excuses is not None and code not in site.excuses:
                yield Finding("wrong", f"the valid call {key} was refused with {code}: {text}")


def _was_open(process, at):
    return process and process.opened and process.opened <= at


def _is_silenced(process, at, code, text):
    """Whether what came in time was refused only because the workers were behind, and silence has counted."""
    if not (process and process.silent_since and at <= process.silent_since):
        return False
    if code == _UNKNOWN:
        return _was_open(process, at)
    return code == _NOT_ALLOWED and text.endswith(f"while the process is {process.silent_status}")
