"""The partners and the ERP. Each repeats what is not acknowledged, and sometimes what is."""

import random
from collections import Counter
from contextlib import suppress
from itertools import count
from queue import Empty, PriorityQueue
from threading import Event, Thread
from time import monotonic, sleep

import httpx
import msgspec

from makoflow.formats.identifiers import check_digit
from tests.processes import KEY
from tests.samples import CONFIRM, NB, anmeldung, interchange

FRIST_SECONDS = 12
_PARTNERS, _POSTS_A_SECOND, _DUPLICATES = 12, 12, 0.05


def _first_in(partition, keys, place):
    return next(value for value, key in keys if place(key.encode()) == partition)


def partner_ids(partitions, place):
    """As many for each partition of `outbox`."""
    ids = [(base := f"99003570{n:04}") + check_digit(base) for n in range(1000)]
    keys = ((id, f"{NB}.{id}") for id in ids)
    return [_first_in(number % partitions, keys, place) for number in range(_PARTNERS)]


class Load:
    """`place` gives a key's partition. All get the same share, so that a pause shows in each."""

    def __init__(self, seen, gateways, partners, place, options):
        self.vorgaenge, self.surprises, self.last_offer = Counter(), Counter(), 0
        self._seen, self._gateways, self._partners, self._place = seen, gateways, partners, place
        self._rate, self._seed, self._partitions, self._stop = (
            options.rate,
            options.seed,
            options.partitions,
            Event(),
        )
        self._objections, self._confirmed = PriorityQueue(), set()
        self._http = httpx.Client(headers={"Authorization": f"Bearer {KEY}"}, timeout=15, trust_env=False)
        work = [(self._post, number) for number in range(len(partners))]
        work += [(self._confirm, 0), (self._offer, 0), (self._offer, 1), (self._object, 0), (self._object, 1)]
        self._threads = [Thread(target=self._run, args=each, daemon=True) for each in work]

    def start(self):
        for thread in self._threads:
            thread.start()

    def stop(self):
        self._stop.set()

    def has_ended(self):
        return not any(thread.is_alive() for thread in self._threads)

    def _run(self, work, number):
        try:
            work(number, random.Random(f"{self._seed} {work.__name__} {number}"))
        except Exception as error:
            self.surprises[f"the load has ended with {error!r}"] += 1

    def _request(self, chance, method, path, **options):
        while True:
            with suppress(httpx.TransportError):
                url = f"http://{chance.choice(self._gateways)}/v1/{path}"
                response = self._http.request(method, url, **options)
                if response.status_code not in (429, 503):
                    if not response.is_success:
                        self.surprises[f"{method} has got {response.status_code} {response.text[:200]}"] += 1
                    return response
            sleep(0.3)

    def _post(self, number, chance):
        interval, partner = _PARTNERS / _POSTS_A_SECOND, self._partners[number]
        began = monotonic() + number / _POSTS_A_SECOND
        size = max(1, round(self._rate / _POSTS_A_SECOND))
        for turn in count():
            if self._stop.wait(began + turn * interval - monotonic()):
                return
            references = (f"R{number}T{turn}N{n}" for n in count())
            keys = ((each, f"{NB}.{partner}.{each}") for each in references)
            reference = _first_in(number % self._partitions, keys, self._place)
            malos = ((base := f"5{number:02}{turn * size + n:07}") + check_digit(base) for n in range(size))
            body = "".join(anmeldung(f"{reference}V{n}", malo) for n, malo in enumerate(malos))
            data = interchange(reference, body, partner)
            for repeat in range(1 + (chance.random() < _DUPLICATES)):
                if self._request(chance, "POST", "interchanges", content=data).is_success and not repeat:
                    self._seen.stored.append(data)
                    self.vorgaenge[number] += size

    def _call(self, chance, path, key, body):
        for _ in range(1 + (chance.random() < _DUPLICATES)):
            headers = {"Idempotency-Key": key}
            response = self._request(chance, "POST", f"workflows/{path}", json=body, headers=headers)
            if response.is_success:
                self._seen.calls.add(f"default/{key}")
        return response

    def _started(self, chance, response):
        """The id comes with the outcome."""
        while response.status_code == 202 and not self._stop.wait(2):
            response = self._request(chance, "GET", response.headers["Location"].removeprefix("/v1/"))
        return response.json().get("id")

    def _confirm(self, _, chance):
        wanted = {"workflow": "lieferbeginn-nb", "waiting": "erp", "order": "recent", "limit": 5}
        while not self._stop.wait(1):
            for each in self._request(chance, "GET", "processes", params=wanted).json().get("items", ()):
                if (process := each["id"]) not in self._confirmed and not self._stop.is_set():
                    self._confirmed.add(process)
                    body = msgspec.to_builtins(CONFIRM)
                    self._call(chance, f"lieferbeginn-nb/{process}/confirm", f"confirm-{process}", body)

    def _offer(self, number, chance):
        for turn in count():
            if self._stop.wait(1):
                return
            body, began = {"partner": self._partners[0], "seconds": FRIST_SECONDS}, monotonic()
            response = self._call(chance, "offering/start", f"offer-{number}-{turn}", body)
            self.last_offer, process = monotonic(), self._started(chance, response)
            if process and chance.random() < 0.5:
                self._objections.put((began + FRIST_SECONDS + chance.uniform(-3, 1), process))

    def _object(self, _, chance):
        """At the last moment, or just after it."""
        while not self._stop.is_set():
            with suppress(Empty):
                at, process = self._objections.get(timeout=0.2)
                if not self._stop.wait(at - monotonic()):
                    self._call(chance, f"offering/{process}/object", f"object-{process}", {})
