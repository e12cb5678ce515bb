"""Who is asking, and whether they may."""

from collections.abc import Awaitable, Callable, Collection
from typing import Literal

from fastapi import Request
from limits import RateLimitItemPerSecond
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from msgspec import Struct

from makoflow.errors import Refusal
from makoflow.gateway.api_keys import ApiKeys
from makoflow.processors.records import SCOPES, Scope

Need = Scope | Literal["deliver"]
"""`deliver` is `write`, and the one thing that a partner's key may do."""


class Caller(Struct, frozen=True):
    name: str
    """As the author of its changes, such as `key:erp`."""
    tenant: str
    scope: Scope
    partner: str | None = None


TokenReader = Callable[[str], Awaitable[Caller | None]]


def scope_for(need: Need) -> Scope:
    return "write" if need == "deliver" else need


def caller(request: Request) -> Caller:
    found: Caller = request.state.caller
    return found


class Access:
    def __init__(
        self, keys: ApiKeys, tenants: Collection[str], per_second: int, tokens: TokenReader | None = None
    ) -> None:
        self._keys = keys
        self._tenants = tenants
        self._tokens = tokens
        self._rate = RateLimitItemPerSecond(per_second)
        self._limiter = FixedWindowRateLimiter(MemoryStorage())

    async def admit(self, request: Request, need: Need) -> None:
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        found = await self._identify(secret.strip()) if scheme.lower() == "bearer" else None
        if found is None or found.tenant not in self._tenants:
            raise Refusal("unauthorized", "send a valid API key or token as `Authorization: Bearer KEY`")
        if not self._limiter.hit(self._rate, found.tenant, found.name):
            raise Refusal("rate_limited", f"each caller may make {self._rate.amount} requests a second")
        if found.partner and need != "deliver":
            raise Refusal("forbidden", "this key may only deliver interchanges")
        scope = scope_for(need)
        if SCOPES.index(found.scope) < SCOPES.index(scope):
            raise Refusal("forbidden", f"this takes the scope {scope}, and the caller has {found.scope}")
        request.state.caller = found

    async def _identify(self, secret: str) -> Caller | None:
        if named := self._keys.find(secret):
            name, key = named
            return Caller(f"key:{name}", key.tenant, key.scope, key.partner)
        return await self._tokens(secret) if self._tokens else None
