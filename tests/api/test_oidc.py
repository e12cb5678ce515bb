"""OIDC tokens, from a small issuer on loopback."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import ThreadingHTTPServer
from itertools import count
from threading import Event

import jwt
import msgspec
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from makoflow.config import Oidc
from makoflow.gateway import oidc
from tests.api.running import BODY, START, bearer, detail, installation
from tests.loopback import QuietHandler, serving
from tests.samples import LF, MSB, NB
from tests.waiting import eventually

DISCOVERY = "/.well-known/openid-configuration"
SECRET = "a secret that everybody can read in the key set"
PRIVATE = {
    "RS256": rsa.generate_private_key(65537, 2048),
    "ES256": ec.generate_private_key(ec.SECP256R1()),
    "EdDSA": ed25519.Ed25519PrivateKey.generate(),
}
_DAYS = count(1)


def published(algorithm, key_id=None):
    key = PRIVATE[algorithm].public_key()
    return jwt.get_algorithm_by_name(algorithm).to_jwk(key, as_dict=True) | {"kid": key_id or algorithm}


class Issuer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()

    def reset(self):
        symmetric = jwt.get_algorithm_by_name("HS256").to_jwk(SECRET, as_dict=True) | {"kid": "HS256"}
        self.documents = {
            DISCOVERY: {"issuer": self.url, "jwks_uri": f"{self.url}/keys"},
            "/keys": {"keys": [{"kty": "unheard of"}, symmetric, *map(published, PRIVATE)]},
        }
        self.asked, self.status, self.answering = [], 200, Event()
        self.answering.set()

    def token(self, algorithm="ES256", key_id=None, key=None, **changes):
        claims = {"iss": self.url, "aud": "makoflow", "sub": "anna", "exp": int(time.time()) + 600}
        claims |= {"tenant": "default", "scope": "openid write"} | changes
        given = json.dumps({name: value for name, value in claims.items() if value is not None}).encode()
        key = None if algorithm == "none" else jwt.Key.load(key or PRIVATE[algorithm], algorithm)
        return jwt.api_jws.encode(given, key, algorithm, {"kid": key_id or algorithm})


class _Handler(QuietHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.server.answering.wait(20)
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(json.dumps(self.server.documents[self.path]).encode())


@pytest.fixture(scope="module")
def issuer():
    with serving(Issuer()) as server:
        yield server


@pytest.fixture(scope="module")
def client(tmp_path_factory, issuer):
    parties = [
        {"mp_id": LF, "roles": ["LF"]},
        {"mp_id": NB, "roles": ["NB"]},
        {"mp_id": MSB, "roles": ["MSB"], "tenant": "other"},
    ]
    tables = {"party": parties, "oidc": {"issuer": issuer.url, "audience": "makoflow"}}
    with installation(tmp_path_factory.mktemp("oidc"), lambda url: tables) as client:
        yield client


@pytest.fixture(autouse=True)
def later(monkeypatch, issuer):
    """Moves the cache's clock. Each test begins a day after the last, so nothing is cached."""
    now = [next(_DAYS) * 86400]
    monkeypatch.setattr(oidc, "monotonic", lambda: now[0])
    issuer.reset()
    return lambda seconds: now.__setitem__(0, now[0] + seconds)


def me(client, token):
    return client.get("/v1/me", headers=bearer(token))


@pytest.mark.parametrize("algorithm", PRIVATE)
def test_a_token_gives_its_subject_tenant_and_highest_scope(client, issuer, algorithm):
    token = issuer.token(algorithm, tenant="other", scope=["admin", "read"])

    assert me(client, token).json()["caller"] == {
        "name": "oidc:anna",
        "tenant": "other",
        "scope": "admin",
        "partner": None,
    }


def test_a_change_by_token_records_its_subject(client, issuer):
    started = client.post(START, json=BODY, headers=bearer(issuer.token())).json()

    assert detail(client, started["id"])["timeline"][0]["author"] == "oidc:anna"


def test_a_token_without_the_scope_is_forbidden(client, issuer):
    assert client.post(START, json=BODY, headers=bearer(issuer.token(scope="read"))).status_code == 403
    for scope in (None, "openid administrator", {"admin": True}):
        assert me(client, issuer.token(scope=scope)).json()["code"] == "forbidden"


@pytest.mark.parametrize(
    "change",
    [
        {"exp": None},
        {"exp": 1},
        {"exp": "never"},
        {"exp": float("inf")},
        {"nbf": 2**40},
        {"aud": None},
        {"aud": "another"},
        {"iss": None},
        {"iss": "another"},
        {"sub": None},
        {"sub": 1},
        {"sub": "a\nb"},
        {"sub": "\ud800"},
        {"tenant": None},
        {"tenant": "nobody"},
        {"tenant": ["default"]},
        {"key": ec.generate_private_key(ec.SECP256R1())},
        {"key_id": "RS256"},
        {"key_id": "HS256"},
        {"algorithm": "HS256", "key": SECRET},
        {"algorithm": "none", "key_id": "ES256"},
    ],
    ids=lambda change: "-".join(change),
)
def test_a_token_with_a_fault_is_unauthorized(client, issuer, change):
    assert me(client, issuer.token(**change)).json()["code"] == "unauthorized"


def test_what_is_no_token_of_the_issuer_fetches_nothing(client, issuer):
    deep = jwt.utils.base64url_encode(b"[" * 20_000).decode()

    for text in ("wrong", "a.b.c", "e30.e30.", f"{deep}.e30.", issuer.token(iss="another")):
        assert me(client, text).status_code == 401
    assert issuer.asked == []


def test_many_tokens_with_unknown_keys_make_one_fetch(client, issuer):
    tokens = [issuer.token(key_id=str(number)) for number in range(40)]

    with ThreadPoolExecutor(8) as pool:
        statuses = {each.status_code for each in pool.map(lambda token: me(client, token), tokens)}

    assert (statuses, issuer.asked) == ({401}, [DISCOVERY, "/keys"])


def test_keys_are_cached_and_a_new_one_is_fetched_at_its_first_use(client, issuer, later):
    assert me(client, issuer.token()).status_code == 200
    issuer.documents["/keys"] = {"keys": [published("ES256", "new")]}
    later(11)

    assert (me(client, issuer.token()).status_code, len(issuer.asked)) == (200, 2)
    assert me(client, issuer.token(key_id="new")).status_code == 200
    assert me(client, issuer.token()).status_code == 401


def test_a_withdrawn_key_ends_with_the_cache(client, issuer, later):
    assert me(client, issuer.token()).status_code == 200
    issuer.documents["/keys"] = {"keys": []}

    later(301)

    assert me(client, issuer.token()).status_code == 401


def test_an_outage_is_bridged_for_an_hour_and_is_then_a_503_until_it_ends(client, issuer, later):
    assert me(client, issuer.token()).status_code == 200
    issuer.status = 500
    later(301)
    assert me(client, issuer.token()).status_code == 200
    assert me(client, issuer.token(key_id="new")).status_code == 503

    later(3600)
    answers = [me(client, issuer.token()) for _ in range(5)]

    assert {(each.status_code, each.json()["code"]) for each in answers} == {(503, "issuer_unavailable")}
    assert issuer.asked == [DISCOVERY, "/keys", DISCOVERY, DISCOVERY]
    issuer.status = 200
    later(11)
    assert me(client, issuer.token()).status_code == 200


def test_a_silent_issuer_holds_up_no_other_request(client, issuer):
    issuer.answering.clear()
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(me, client, issuer.token())
        eventually(lambda: issuer.asked)

        assert (me(client, "key").status_code, waiting.done()) == (200, False)
        issuer.answering.set()
        assert waiting.result().status_code == 200


def test_an_issuer_that_stays_silent_is_given_up(client, issuer, monkeypatch):
    monkeypatch.setattr(oidc, "_FETCH_SECONDS", 0.1)
    issuer.answering.clear()

    assert me(client, issuer.token()).status_code == 503
    issuer.answering.set()


@pytest.mark.parametrize(
    ("path", "change"),
    [
        (DISCOVERY, {"issuer": "another"}),
        (DISCOVERY, {"jwks_uri": "keys"}),
        ("/keys", {"keys": "none"}),
        ("/keys", {"padding": "x" * 2**20}),
    ],
    ids=["issuer", "url", "shape", "size"],
)
def test_an_issuer_that_answers_nonsense_is_unavailable(client, issuer, path, change):
    issuer.documents[path] |= change

    assert me(client, issuer.token()).json()["code"] == "issuer_unavailable"


def test_the_keys_url_and_the_claims_can_be_configured(tmp_path, issuer):
    settings = {
        "issuer": issuer.url,
        "audience": "makoflow",
        "jwks_url": f"{issuer.url}/keys",
        "tenant_claim": "org.id",
        "scope_claim": "realm_access.roles",
        "scope_prefix": "mako:",
    }
    claims = {"org.id": "default", "tenant": None, "realm_access": {"roles": ["admin", "mako:read"]}}
    tables = {"party": [{"mp_id": NB, "roles": ["NB"]}], "oidc": settings}

    with installation(tmp_path, lambda url: tables, workers=()) as client:
        assert me(client, issuer.token(**claims)).json()["caller"]["scope"] == "read"
    assert issuer.asked == ["/keys"]


@pytest.mark.parametrize("name", ["issuer", "jwks_url"])
def test_plain_http_beyond_loopback_is_refused_in_the_configuration(name):
    settings = {"issuer": "https://issuer.invalid", "audience": "makoflow", name: "http://issuer.invalid"}

    with pytest.raises(msgspec.ValidationError, match="must be https"):
        msgspec.convert(settings, Oidc)
