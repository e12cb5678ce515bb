"""OIDC bearer tokens, checked against the keys that their issuer publishes."""

import asyncio
from contextlib import suppress
from math import inf
from time import monotonic
from typing import Any

import httpx
import jwt
import msgspec
from msgspec import Struct

from makoflow.config import Oidc, check_issuer_url
from makoflow.errors import Refusal, Unavailable
from makoflow.gateway.access import Caller
from makoflow.processors.records import SCOPES
from makoflow.streams.complaints import Complaints

# With a symmetric one, whoever has read the published key could sign.
_ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
_LEEWAY_SECONDS = 30
_FRESH_SECONDS = 300
_USABLE_SECONDS = 3600
"""While the issuer is unreachable."""
_PAUSE_SECONDS = 10
"""Between two fetches, since anyone can send a token that names an unknown key."""
_FETCH_SECONDS = 5
_MAX_DOCUMENT_BYTES = 2**20
_MAX_SUBJECT = 255
# PyJWT lets the others through for a field of the wrong type or size.
_MALFORMED = (jwt.PyJWTError, ValueError, TypeError, OverflowError, RecursionError)


class _Discovery(Struct):
    issuer: str
    jwks_uri: str


class _KeySet(Struct):
    keys: list[dict[str, Any]]


class Tokens:
    def __init__(self, settings: Oidc) -> None:
        self._settings = settings
        self._keys = _IssuerKeys(settings)

    async def __call__(self, token: str) -> Caller | None:
        """None for what is no JWT."""
        try:
            unverified = jwt.decode_complete(token, options={"verify_signature": False})
        except _MALFORMED:
            return None
        header, settings = unverified["header"], self._settings
        if header.get("alg") not in _ALGORITHMS:
            raise _refused(f"its algorithm is none of {', '.join(_ALGORITHMS)}")
        if unverified["payload"].get("iss") != settings.issuer:
            raise _refused("it is of another issuer")
        cause = "the issuer has no such key"
        for key in await self._keys.named(header.get("kid")):
            try:
                claims = jwt.decode(
                    token,
                    key,
                    _ALGORITHMS,
                    {"require": ["exp", "sub"], "enforce_minimum_key_length": True},
                    audience=settings.audience,
                    issuer=settings.issuer,
                    leeway=_LEEWAY_SECONDS,
                )
            except _MALFORMED as error:
                cause = str(error)[:200]
            else:
                return self._caller(claims)
        raise _refused(cause)

    def _caller(self, claims: dict[str, Any]) -> Caller:
        settings, subject = self._settings, claims["sub"]
        if not (0 < len(subject) <= _MAX_SUBJECT and subject.isprintable()):
            raise _refused(f"its subject must be 1 to {_MAX_SUBJECT} printable characters")
        if not isinstance(tenant := _claim(claims, settings.tenant_claim), str):
            raise _refused(f"its claim {settings.tenant_claim} must name one tenant")
        granted = _claim(claims, settings.scope_claim)
        words = granted.split() if isinstance(granted, str) else granted if isinstance(granted, list) else []
        names = {settings.scope_prefix + scope: scope for scope in SCOPES}
        if not (scopes := [scope for name, scope in names.items() if name in words]):
            raise Refusal(
                "forbidden", f"the token's claim {settings.scope_claim} has none of {', '.join(names)}"
            )
        return Caller(f"oidc:{subject}", tenant, scopes[-1])


def _refused(cause: str) -> Refusal:
    return Refusal("unauthorized", f"the token is refused: {cause}")


def _claim(claims: Any, name: str) -> Any:
    """A dot leads into an object, unless a claim has that very name, as one that is named by a URL does."""
    if not isinstance(claims, dict):
        return None
    first, dot, rest = name.partition(".")
    return _claim(claims.get(first), rest) if dot and name not in claims else claims.get(name)


class _IssuerKeys:
    def __init__(self, settings: Oidc) -> None:
        self._settings = settings
        self._keys: list[jwt.PyJWK] = []
        self._fetched = self._tried = -inf
        self._is_failing = False
        self._fetching: asyncio.Task[None] | None = None
        self._complaints = Complaints("gateway")

    async def named(self, key_id: str | None) -> list[jwt.PyJWK]:
        """All of them for a token that names none."""
        if found := self._cached(key_id, _FRESH_SECONDS):
            return found
        if not self._fetching and monotonic() - self._tried >= _PAUSE_SECONDS:
            self._fetching = asyncio.create_task(self._refresh())
        # An issuer that is known to fail holds up nobody whose key we have.
        if self._fetching and not (self._is_failing and self._cached(key_id, _USABLE_SECONDS)):
            await asyncio.shield(self._fetching)
        if not (found := self._cached(key_id, _USABLE_SECONDS)) and self._is_failing:
            raise Unavailable("issuer_unavailable", "the token's issuer does not give its keys; try again")
        return found

    def _cached(self, key_id: str | None, seconds: float) -> list[jwt.PyJWK]:
        keys = self._keys if monotonic() - self._fetched < seconds else []
        return [key for key in keys if key_id in (None, key.key_id)]

    async def _refresh(self) -> None:
        try:
            async with asyncio.timeout(_FETCH_SECONDS):
                self._keys = await self._fetch()
            self._fetched, self._is_failing = monotonic(), False
        except (httpx.HTTPError, OSError, ValueError, RecursionError) as error:
            self._is_failing = True
            self._complaints.log("oidc_keys_stale", Unavailable("issuer_unavailable", repr(error)[:300]))
        finally:
            self._tried, self._fetching = monotonic(), None

    async def _fetch(self) -> list[jwt.PyJWK]:
        issuer, url = self._settings.issuer, self._settings.jwks_url
        # A new client reads the trusted certificates from disk.
        async with await asyncio.to_thread(httpx.AsyncClient) as client:
            if url is None:
                found = await _get(
                    client, f"{issuer.rstrip('/')}/.well-known/openid-configuration", _Discovery
                )
                if found.issuer != issuer:
                    raise ValueError(f"the discovery document is of the issuer {found.issuer}")
                check_issuer_url(url := found.jwks_uri)
            published = await _get(client, url, _KeySet)
        keys = []
        for each in published.keys:
            # One of a kind that we do not know must not spoil the others.
            with suppress(KeyError, *_MALFORMED):
                if each.get("use", "sig") == "sig" and "d" not in each:
                    keys.append(jwt.PyJWK(each))
        return [key for key in keys if key.algorithm_name in _ALGORITHMS]


async def _get[T](client: httpx.AsyncClient, url: str, kind: type[T]) -> T:
    body = bytearray()
    async with client.stream("GET", url) as response:
        async for chunk in response.raise_for_status().aiter_bytes():
            if len(body := body + chunk) > _MAX_DOCUMENT_BYTES:
                raise ValueError(f"{url} exceeds {_MAX_DOCUMENT_BYTES} bytes")
    return msgspec.json.decode(body, type=kind)
