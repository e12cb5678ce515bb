"""Walks every route of the running application, as each caller who must get nothing from it."""

from typing import NamedTuple

import pytest
from msgspec import Struct

from makoflow.manual.samples import KEYS, REGELZONE
from makoflow.runtime import roles
from tests.api.running import bearer, detail, installation, processes
from tests.domains.balancing import ZP
from tests.meter_values import lastgang
from tests.partner import Inbox
from tests.samples import LF, MALO, MSB, NB, OTHER_LF, anmeldung, anmeldungen, interchange
from tests.waiting import eventually

BIKO, BKV, OTHER_NB = "9900000000011", "9900000000028", "9900000000035"
PROCESS, SPARE = (f"{NB}.{OTHER_LF}.partner.vorgang.{number}" for number in ("SECRET", "SPARE"))
STRANGER = bearer("other-key")
PUBLIC = ("/healthz", "/readyz", "/metrics", "/openapi.json", "/")
# They move with the clock, or with any tenant's events.
MOVING = ("now", "progress", "next", "cursor", "as_of")


class Visit(Struct, frozen=True):
    """A request that succeeds for the owner."""

    shows: str | None = None
    """What only the owner finds in the answer."""
    options: dict = {}
    path: dict = {}
    is_own: bool = False
    """Another tenant may make the same request, which then concerns its own affairs."""


class World(NamedTuple):
    client: object
    visits: dict[str, Visit]
    names: dict[str, str]
    listener: Inbox

    def request(self, route, headers=None, **changes):
        (method, path), visit = route.split(), self.visits[route]
        options = visit.options | changes
        return self.client.request(
            method, path.format_map(self.names | visit.path), headers=headers, **options
        )

    def routes(self, *, reading):
        return [each for each in self.visits if each.startswith("GET") == reading]

    def owners_view(self):
        answers = {route: self.request(route) for route in self.routes(reading=True)}
        return {
            route: _still(each.json()) if "json" in each.headers["Content-Type"] else each.status_code
            for route, each in answers.items()
        }


def _still(value):
    if isinstance(value, dict):
        return {name: _still(each) for name, each in value.items() if name not in MOVING}
    return [*map(_still, value)] if isinstance(value, list) else value


def _visits(letters, hook_url):
    """The changes stand in an order in which the owner can make them all."""
    message, of_nb = "GET /v1/processes/{process}/messages/{sequence}", {"params": {"party": NB}}
    series = {"params": {"party": NB, "series": ZP}}
    values = {"party": MSB, "partner": NB, **lastgang(MALO, "2026-12-02 00:00", ["1"] * 96)}
    return {
        "GET /v1/me": Visit(NB),
        "GET /v1/workflows": Visit(),
        "GET /v1/workflows/{name}": Visit(),
        "GET /v1/outcomes": Visit(MSB, {"params": {"key": "values"}}),
        "GET /v1/processes": Visit(PROCESS, {"params": {"q": MALO}}),
        "GET /v1/processes/{process}": Visit(MALO),
        message: Visit(MALO),
        f"{message}/raw": Visit(MALO),
        # Only AS4 gives one, so the owner is told just that.
        f"{message}/receipt": Visit("AS4"),
        "GET /v1/processes/{process}/evidence": Visit("process.json"),
        "GET /v1/locations/{location}": Visit(PROCESS),
        "GET /v1/locations/{location}/values": Visit("47.11"),
        "GET /v1/mabis": Visit(NB),
        "GET /v1/mabis/{month}": Visit(ZP, of_nb),
        "GET /v1/mabis/{month}/values": Visit('"kwh"', series),
        "GET /v1/mabis/{month}/gaps": Visit('"items"', series),
        "GET /v1/events": Visit(PROCESS, {"params": {"limit": 1000}}),
        "GET /v1/dead-letters": Visit(letters[0]),
        "GET /v1/dead-letters/{letter}/raw": Visit("UNB"),
        "GET /v1/partners": Visit(OTHER_LF),
        "GET /v1/partners/{mp_id}": Visit("/inbox"),
        "GET /v1/queues": Visit("paused"),
        "GET /v1/webhooks": Visit("wh_"),
        "GET /v1/audit": Visit("key:test"),
        # The figures take Kafka, so tests/kpis/test_role.py has their tenants.
        "GET /v1/kpis": Visit(),
        "POST /v1/interchanges": Visit(options={"content": interchange("MORE", anmeldungen("M"), OTHER_LF)}),
        "POST /v1/workflows/{workflow}/start": Visit(None, {"json": values}, {"workflow": "lastgang-sender"}),
        "POST /v1/workflows/{workflow}/{process}/{call}": Visit(options={"json": {"code": "A02"}}),
        "POST /v1/processes/{process}/resend": Visit(None, {"json": {}}, {"process": SPARE}),
        "POST /v1/processes/{process}/close": Visit(None, {"json": {"reason": "x"}}, {"process": SPARE}),
        "POST /v1/dead-letters/rerun": Visit(options={"json": {"ids": letters[:1]}}),
        "POST /v1/dead-letters/discard": Visit(options={"json": {"ids": letters[1:]}}),
        "PATCH /v1/partners/{mp_id}": Visit(options={"json": {"roles": ["LF", "ESA"]}}, is_own=True),
        "DELETE /v1/partners/{mp_id}": Visit(is_own=True),
        "POST /v1/partners/{mp_id}/retry": Visit(is_own=True),
        "POST /v1/partners/{mp_id}/resume": Visit(is_own=True),
        "POST /v1/partners/{mp_id}/pause": Visit(is_own=True),
        "POST /v1/webhooks": Visit(options={"json": {"url": hook_url, "after": ""}}, is_own=True),
        "DELETE /v1/webhooks/{webhook}": Visit(),
    }


def _seed(client, inbox):
    """Something of every kind, for the tenant `default`."""

    def post(path, **options):
        response = client.post(f"/v1/{path}", **options)
        assert response.is_success, response.text
        return response

    post("interchanges", content=interchange("SECRET", anmeldung("SECRET"), OTHER_LF))
    values = {"party": MSB, "partner": NB, **lastgang(MALO, "2026-12-01 00:00", ["47.11"] * 96)}
    post("workflows/lastgang-sender/start", json=values, headers={"Idempotency-Key": "values"})
    point = {"zaehlpunkt": ZP, "beginn": "2027-03-01", "art": "BK-SZR-A", "regelzone": REGELZONE, **KEYS}
    post("workflows/zp-aktivierung-sender/start", json={"partner": BIKO, "obis": ["1-1:1.29.0"], **point})
    (asked,) = eventually(lambda: processes(client, workflow="zp-aktivierung-receiver")["items"])
    post(f"workflows/zp-aktivierung-receiver/{asked['id']}/confirm", json={"pruefer": BKV})
    for reference in ("L1", "L2"):
        post("interchanges", content=interchange(reference, anmeldung(), OTHER_LF)[:250])
    letters = eventually(lambda: (found := client.get("/v1/dead-letters").json()["items"])[1:] and found)
    detail(client, PROCESS, "delivered")
    client.patch(f"/v1/partners/{OTHER_LF}", json={"bundle": False}).raise_for_status()
    post(f"partners/{OTHER_LF}/pause")
    eventually(lambda: client.installation.directory.is_paused(NB, OTHER_LF))
    post("interchanges", content=interchange("SPARE", anmeldungen("SPARE"), OTHER_LF))
    detail(client, SPARE, "consulted")
    webhook = post("webhooks", json={"url": inbox.url, "workflows": ["sperrung-lf"]}).json()["id"]
    return [each["id"] for each in letters], webhook


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    own = {NB: "NB", MSB: "MSB", BIKO: "BIKO", BKV: "BKV"}
    parties = [{"mp_id": mp_id, "roles": [role]} for mp_id, role in own.items()]
    with Inbox() as inbox, Inbox() as listener:
        tables = {
            "party": [*parties, {"mp_id": OTHER_NB, "roles": ["NB", "MSB"], "tenant": "other"}],
            "partner": [{"mp_id": OTHER_LF, "url": inbox.url, "tenant": "default"}],
            "api": {"webhook_http_hosts": ["127.0.0.1"]},
        }
        directory, workers = tmp_path_factory.mktemp("tenants"), (*roles.WORKERS, "mabis")
        with installation(directory, lambda url: tables, workers=workers) as client:
            letters, webhook = _seed(client, inbox)
            names = {"process": PROCESS, "sequence": 1, "location": MALO, "mp_id": OTHER_LF}
            names |= {"workflow": "lieferbeginn-nb", "call": "reject", "name": "sperrung-lf"}
            names |= {"month": "2027-03", "letter": letters[0], "webhook": webhook}
            world = World(client, _visits(letters, listener.url), names, listener)
            for route, visit in world.visits.items():
                if visit.shows:
                    _await_shown(world, route, visit.shows)
            client.keys.put("reader", "reader-key", "default", scope="read")
            client.keys.put("partner", "partner-key", "default", OTHER_LF)
            yield world


def _await_shown(world, route, text):
    eventually(lambda: text in world.request(route).text, 20)


def test_every_route_is_walked_here_or_is_known_to_be_public(world):
    routes = {
        f"{method} {route.path}"
        for route in world.client.app.routes
        if route.path not in PUBLIC and not route.path.startswith("/console")
        for method in getattr(route, "methods", ["ANY"])
    }

    assert routes == world.visits.keys()


@pytest.mark.parametrize("authorization", ["", "Bearer", "Bearer wrong", "Basic a2V5", "key"])
def test_no_route_answers_without_credentials(world, authorization):
    codes = {world.request(route, {"Authorization": authorization}).json()["code"] for route in world.visits}

    assert codes == {"unauthorized"}


def test_a_read_key_changes_nothing(world):
    codes = {
        world.request(route, bearer("reader-key")).json()["code"] for route in world.routes(reading=False)
    }

    assert codes == {"forbidden"}


def test_a_partners_key_only_delivers(world):
    others = world.visits.keys() - {"POST /v1/interchanges"}

    assert {world.request(route, bearer("partner-key")).json()["code"] for route in others} == {"forbidden"}


def test_another_tenants_admin_sees_nothing_of_what_the_owner_sees(world):
    for route in world.routes(reading=True):
        ours, theirs = world.request(route), world.request(route, STRANGER)

        assert ours.is_success or route.endswith("/receipt"), route
        assert theirs.status_code in (200, 202, 404, 422), route
        if shown := world.visits[route].shows:
            assert (shown in ours.text, shown in theirs.text) == (True, False), route
        # The catalogue is the same for all, and its examples have these IDs.
        if theirs.is_success and not route.startswith("GET /v1/workflows"):
            assert [each for each in (NB, OTHER_LF, MALO, ZP) if each in theirs.text] == [], route


def test_another_tenants_admin_changes_nothing_with_the_requests_that_work_for_the_owner(world):
    client, changes = world.client, world.routes(reading=False)
    before = eventually(lambda: (view := world.owners_view()) == world.owners_view() and view)

    for route in changes:
        answer = world.request(route, STRANGER)
        assert answer.is_success if world.visits[route].is_own else answer.status_code in (404, 422), route
    # This passes through every worker and the stranger's webhook, behind whatever those requests have begun.
    own = interchange("OWN", anmeldung("OWN"), LF, OTHER_NB)
    client.post("/v1/interchanges", content=own, headers=STRANGER).raise_for_status()
    eventually(lambda: any(b"consulted" in each for each in world.listener.received))

    assert world.owners_view() == before
    assert [each for each in world.listener.received if NB.encode() in each] == []
    assert [route for route in changes if not world.request(route).is_success] == []
    client.post(f"/v1/partners/{OTHER_LF}/resume").raise_for_status()
    assert eventually(lambda: not client.installation.directory.is_paused(NB, OTHER_LF))
    assert client.installation.directory.is_paused(OTHER_NB, OTHER_LF)
