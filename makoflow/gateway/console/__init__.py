"""The clerk's console: static files that are a client of /v1, and so need no key themselves."""

from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

STATIC = Path(__file__).with_name("static")

_POLICY = (
    "default-src 'self'",
    "base-uri 'none'",
    "object-src 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # With no policy to make them, the browser refuses every string that would become markup or code.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Opener-Policy": "same-origin",
    # After an upgrade, no old module may meet a new one.
    "Cache-Control": "no-cache",
}


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        return response


def install(app: FastAPI) -> None:
    async def to_console() -> Response:
        # Relative, so that a proxy's scheme and path prefix are kept.
        return RedirectResponse("console/")

    for path in ("/", "/console"):
        app.get(path, include_in_schema=False)(to_console)
    app.mount("/console", _Files(directory=STATIC, html=True))
