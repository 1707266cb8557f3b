"""Keeps web pages from elsewhere out. The console has no login: whoever reaches its port may read it."""

import ipaddress
from collections.abc import Collection

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler, Middleware
from yarl import URL

ANY_HOST = "*"

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def guard(allowed_hosts: Collection[str]) -> Middleware:
    names = {"localhost", *(name.lower().removesuffix(".") for name in allowed_hosts)}

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        host = _host_name(request.headers.get(hdrs.HOST, "localhost"))
        # Only a name can be rebound to this address by someone else's DNS.
        if not (host in names or ANY_HOST in names or _is_address(host)):
            raise web.HTTPForbidden(text=f"the console does not answer as {host!r}; see its option --allow-host")
        if _is_from_elsewhere(request) and not _follows_a_link(request):
            raise web.HTTPForbidden(text="the console does not answer pages of other origins")
        return await handler(request)

    return check


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
    response.headers.setdefault(
        hdrs.CACHE_CONTROL, "no-cache" if isinstance(response, web.FileResponse) else "no-store"
    )


def _host_name(authority: str) -> str:
    try:
        return (URL.build(authority=authority).raw_host or "").removesuffix(".")
    except ValueError:
        return authority


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _is_from_elsewhere(request: web.Request) -> bool:
    # The browser's own verdict comes first, since a proxy in between may have changed the Host.
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get(hdrs.ORIGIN)
    return origin is not None and origin.partition("://")[2] != request.headers.get(hdrs.HOST)


def _follows_a_link(request: web.Request) -> bool:
    """From a dashboard or a chat, say. The page that it leads to holds no data."""
    return request.path == "/" and request.headers.get("Sec-Fetch-Dest") == "document"
