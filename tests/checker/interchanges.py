"""What came in has its outcome and its acknowledgement, and what was decided has gone out once."""

from collections import Counter, defaultdict
from datetime import datetime
from hashlib import blake2b

from tests.checker.evidence import Finding, micros, miscounted
from tests.checker.wire import Business, contents, envelope

_OF_GAS = "98"


def _fingerprint(data):
    return blake2b(data, digest_size=12).digest()


class Interchanges:
    def __init__(self, site, topics):
        self.calls = {}
        """The latest receipt of each."""
        self._inbound, in_house = set(), []
        for record in (each for topic in ("inbound", "inbound-bulk") for each in topics.read(topic)):
            headers = record.headers or {}
            value = topics.value(record.value, headers)
            if "process" in headers:
                stamp, key = headers.get("received"), record.key.decode()
                at = micros(datetime.fromisoformat(stamp.decode())) if stamp else topics.head(value)["at"]
                self.calls[key] = max(at, self.calls.get(key, at))
            elif value:
                self._inbound.add(_fingerprint(value))
                in_house += [value] * (headers.get("transport") == b"in-house")
        self._stored = {envelope(each): each for each in (*site.stored, *in_house)}
        # What a partner keeps after its duplicate check.
        self._sent, self._altered = {}, []
        for data in (*site.sent, *in_house):
            if self._sent.setdefault(key := envelope(data), data) != data:
                self._altered.append(key)
        self.parties = {each[1] for each in self._stored} | {each[0] for each in self._sent}

    def judge(self, processes, excused, parties):
        """`parties` leads from each MP-ID of the market to its site's interchanges."""
        for key in self._altered:
            yield Finding("doubled", f"the interchange {key} was sent with two contents")
        for key in self._sent:
            if key[1] in parties and key not in parties[key[1]]._stored:
                yield Finding("lost", f"the interchange {key} was given up before its receiver had it")
        receipts = yield from self._outgoing(processes.sent)
        for key, data in self._stored.items():
            if _fingerprint(data) not in self._inbound:
                yield Finding("lost", f"the interchange {key} was acknowledged, and is not stored")
            given = receipts.pop(key, Counter())
            yield from _incoming(key, list(contents(data)), given, processes.received, excused[key])

    def _outgoing(self, decided):
        """Returns how often each interchange was acknowledged: by what, and whether that refuses."""
        receipts, seen, known = defaultdict(Counter), Counter(), set()
        for (party, partner, reference), data in self._sent.items():
            parts = list(contents(data))
            for part in parts:
                if type(part) is Business:
                    seen[party, partner, part.name] += 1
                else:
                    receipts[partner, party, part.interchange][part.by, part.refuses] += 1
            # The Vorgänge of one message share its number.
            for part in set(parts):
                if (mark := hash((party, partner, part))) in known:
                    yield Finding("doubled", f"{party} has sent {partner} {part} again, in {reference}")
                known.add(mark)
        for key in sorted(seen.keys() | decided.keys()):
            if seen[key] != decided[key]:
                text = f"{key} was decided {decided[key]} times and seen {seen[key]} times"
                yield miscounted(seen[key], decided[key], text)
        return receipts


def _incoming(key, parts, given, received, excused):
    names = Counter(each.name for each in parts if type(each) is Business)
    refused = given["APERAK", True] + given["ACK", True]
    if refused > excused or given["CONTRL", True]:
        yield Finding("lost", f"the valid interchange {key} was refused, in whole or in part: {dict(given)}")
        return
    if (outcomes := sum(received[*key, name] for name in names) + refused) != names.total():
        text = f"{key} has the Vorgänge {dict(names)} and {outcomes} outcomes"
        yield miscounted(outcomes, names.total(), text)
    aperaks = sum(type(each) is not Business and each.by == "APERAK" for each in parts)
    if (heard := received[*key, "APERAK"]) != aperaks:
        yield miscounted(heard, aperaks, f"{key} has {aperaks} APERAKs, and {heard} have reached a process")
    for by, owed in _owed(key[1], parts, names, given).items():
        if (found := given[by, False] + given[by, True]) != owed:
            yield miscounted(found, owed, f"{key} is owed {owed} of {by}, and has got {found}")


def _owed(receiver, parts, names, given):
    """Strom has an APERAK for each Vorgang. Gas has one only to refuse, and a CONTRL for all but a CONTRL."""
    if not all(each.isdigit() for each in names) or any(getattr(each, "by", "") == "ACK" for each in parts):
        return {"ACK": names.total()}
    if not receiver.startswith(_OF_GAS):
        return {"APERAK": names.total(), "CONTRL": 0}
    is_contrl = any(getattr(each, "by", "") == "CONTRL" for each in parts)
    return {"APERAK": given["APERAK", True], "CONTRL": int(not is_contrl)}
