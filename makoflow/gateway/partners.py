"""The routes of the partner directory. Each is confined to the tenant of the request's key."""

from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from msgspec import Meta, Struct
from sqlalchemy import Engine

from makoflow.as4.certificates import from_file
from makoflow.as4.names import KeyReference, TlsVersion
from makoflow.errors import Refusal
from makoflow.fristen import Sparte
from makoflow.gateway.access import caller
from makoflow.gateway.bodies import read_struct
from makoflow.gateway.replies import as_json
from makoflow.gateway.routes import Limit, Routes
from makoflow.processors.directory import Contact
from makoflow.processors.installation import Installation
from makoflow.processors.partners import Partners
from makoflow.projections.partners import PartnerQueries
from makoflow.routes import Role
from makoflow.streams.task import Cluster


class PartnerChange(Struct, forbid_unknown_fields=True):
    """What is left out stays as it is."""

    transport: Literal["rest", "as4"] | None = None
    url: Annotated[str, Meta(pattern=r"^(https://.+)?$", max_length=2000)] | None = None
    """Only https. It is reached only at a public address, or at one that the operator has allowed."""
    roles: list[Role] | None = None
    sparte: Sparte | None = None
    certificates: list[str] = []
    drop_certificates: bool = False
    key_reference: KeyReference | None = None
    tls: TlsVersion | None = None
    bundle: bool | None = None


class PartnerRoute(Struct):
    party: str
    transport: str | None
    url: str | None
    source: str | None
    paused: bool


class PartnerCertificate(Struct):
    use: str | None
    subject: str
    serial: str
    valid_from: datetime
    valid_until: datetime
    urls: list[str]


class DirectoryEntry(Struct, forbid_unknown_fields=True):
    roles: list[str]
    sparte: str | None
    routes: list[PartnerRoute]
    bundle: bool
    key_reference: str | None
    tls: str | None
    certificates: list[PartnerCertificate]
    changed_at_run_time: bool


class Announcement(Struct, forbid_unknown_fields=True):
    """The partner's latest PARTIN to one own party."""

    party: str
    stream: str
    status: str
    valid_from: str | None
    partin: dict[str, Any]
    endpoint: str | None


class Partner(Struct):
    mp_id: str
    directory: DirectoryEntry | None
    announced: list[Announcement]


class PartnerPage(Struct):
    items: list[Partner]
    next: str | None


class PartnerRoutes:
    def __init__(self, installation: Installation, cluster: Cluster, engine: Engine) -> None:
        self._installation = installation
        self._cluster = cluster
        self._engine = engine

    def install(self, routes: Routes) -> None:
        routes.add("GET /v1/partners", "read", self.find_partners, returns=PartnerPage)
        routes.add("GET /v1/partners/{mp_id}", "read", self.get_partner, returns=Partner)
        routes.add(
            "PATCH /v1/partners/{mp_id}", "admin", self.change_partner, takes=PartnerChange, returns=Partner
        )
        routes.add("DELETE /v1/partners/{mp_id}", "admin", self.reset_partner, status=204)

    def find_partners(self, request: Request, after: str = "", limit: Limit = 100) -> Response:
        """The partners in the directory, and those that have sent a PARTIN."""
        tenant = caller(request).tenant
        known = PartnerQueries(self._engine, tenant).mp_ids().union(self._partners(tenant).mp_ids())
        mp_ids = sorted(each for each in known if each > after)
        items = self._views(tenant, mp_ids[:limit])
        return as_json(PartnerPage(items, mp_ids[limit - 1] if len(mp_ids) > limit else None))

    def get_partner(self, request: Request, mp_id: str) -> Response:
        """How one partner is reached, its certificates, and what it has announced."""
        (partner,) = self._views(caller(request).tenant, [mp_id])
        if not (partner.directory or partner.announced):
            raise Refusal("not_found", f"{mp_id[:20]} is not in the directory and has sent no PARTIN")
        return as_json(partner)

    async def change_partner(self, request: Request, mp_id: str) -> Response:
        """Adds a partner, or changes what the body names. `certificates` are PEM, and are added."""
        partners = self._partners(caller(request).tenant, caller(request).name)
        change = await read_struct(request, PartnerChange)

        def apply() -> Response:
            fields = msgspec.structs.asdict(change)
            texts, drop = fields.pop("certificates"), fields.pop("drop_certificates")
            certificates = [each.der for text in texts for each in from_file(text.encode())]
            partners.change(mp_id, Contact(**fields, certificates=certificates), drop_certificates=drop)
            return self.get_partner(request, mp_id)

        return await run_in_threadpool(apply)

    def reset_partner(self, request: Request, mp_id: str) -> Response:
        """Forgets what was set at run time. A configured partner remains, as it is configured."""
        self._partners(caller(request).tenant, caller(request).name).reset(mp_id)
        return Response(status_code=204)

    def _partners(self, tenant: str, author: str = "") -> Partners:
        return Partners(self._installation, self._cluster, tenant, author)

    def _views(self, tenant: str, mp_ids: list[str]) -> list[Partner]:
        partners = self._partners(tenant)
        return [
            msgspec.convert({"mp_id": mp_id, "directory": partners.view(mp_id), "announced": views}, Partner)
            for mp_id, views in PartnerQueries(self._engine, tenant).announced(mp_ids).items()
        ]
