"""The checks that every request passes before it reaches a route, and the headers of every response."""

import ipaddress
import re
from collections.abc import Collection
from urllib.parse import parse_qs, quote

from fastapi import HTTPException, Request
from starlette.datastructures import MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tradingagents.web.rendering import STYLE_HASH, get_session, is_api_request, render_error, render_sign_in
from tradingagents.web.security_sessions import SESSION_SECONDS, Authenticator, is_same_secret

MAX_BODY_BYTES = 2**20
MAX_UPLOAD_BYTES = 10 * 2**20
BODY_LIMIT_MESSAGE = (
    f"The request is too large. The limit is {MAX_BODY_BYTES >> 20} MiB, or {MAX_UPLOAD_BYTES >> 20} MiB for an upload."
)
SIGN_IN_PATH = "/sign-in"

_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
_WILDCARD_HOSTS = ("0.0.0.0", "::")
_HOST_HEADER = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9._-]+))(?::(?P<port>[0-9]{1,5}))?")
_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
_RESPONSE_HEADERS = {
    # The hash is that of the style sheet which reports and the sign-in page embed.
    "Content-Security-Policy": (
        f"default-src 'none'; script-src 'self'; style-src 'self' 'sha256-{STYLE_HASH}'; "
        "img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    # With no-referrer, browsers send `Origin: null` with a form.
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def get_cookie_name(host_header: str) -> str:
    """Return the session cookie's name for `host_header`. It has the port, since all ports share their cookies."""
    match = _HOST_HEADER.fullmatch(host_header.lower())
    return f"tradingagents_session_{(match and match['port']) or 'default'}"


class SecurityMiddleware:
    """Checks `Host`, `Origin`, the credentials and the body's size, and handles signing in.

    Args:
        app: Receives the requests that pass, with their session, or None for a bearer token, in `state.session`.
        authenticator: Verifies the credentials.
        hosts: The names that `Host` may have besides loopback. A wildcard address allows every IP address.
    """

    def __init__(self, app: ASGIApp, authenticator: Authenticator, hosts: Collection[str]) -> None:
        self._app = app
        self._authenticator = authenticator
        self._hosts = {*_LOOPBACK_HOSTS, *(host.lower() for host in hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Handle one ASGI connection."""
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _RESPONSE_HEADERS.items():
                    headers.setdefault(name, value)
                headers.setdefault("Cache-Control", "private, no-cache" if "etag" in headers else "no-store")
            await send(message)

        app = RequestBodyLimitMiddleware(self._dispatch_request, _get_body_limit(Request(scope)))
        if (response := self._check_headers(Request(scope))) is not None:
            return await response(scope, receive, send_with_headers)
        return await app(scope, receive, send_with_headers)

    def _check_headers(self, request: Request) -> Response | None:
        headers = request.headers
        host = headers.get("host", "").lower()
        if not self._is_allowed_host(host):
            return render_error(request, 400, "The Host header is not allowed. To add a name: serve --allow-host NAME")
        origin = headers.get("origin")
        is_foreign_origin = origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}")
        # A cross-origin GET for an image or a script has no Origin header. Only a link may come from another origin.
        is_foreign_site = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if is_foreign_origin or (is_foreign_site and headers.get("sec-fetch-dest") != "document"):
            return render_error(request, 403, "Requests from another origin are not allowed.")
        if int(headers.get("content-length", 0)) > _get_body_limit(request):
            return render_error(request, 413, BODY_LIMIT_MESSAGE)
        return None

    def _is_allowed_host(self, host_header: str) -> bool:
        if not (match := _HOST_HEADER.fullmatch(host_header)):
            return False
        name = match["ipv6"] or match["name"]
        # DNS rebinding needs a domain name, so any IP address is safe on a server that listens on all of them.
        return name in self._hosts or (not self._hosts.isdisjoint(_WILDCARD_HOSTS) and _is_ip_address(name))

    async def _dispatch_request(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self._authenticate_request(Request(scope, receive))
        await (self._app if response is None else response)(scope, receive, send)

    async def _authenticate_request(self, request: Request) -> Response | None:
        path = request.scope["path"]
        session = self._authenticator.find_session(request.cookies.get(get_cookie_name(request.headers["host"]), ""))
        if request.method == "POST" and path == SIGN_IN_PATH:
            form = parse_qs((await request.body()).decode(errors="replace"))
            return self._sign_in(request, form.get("token", [""])[0].strip(), "/")
        if request.method == "GET" and not is_api_request(request) and "token" in request.query_params:
            # Leading slashes are collapsed, because `//name` would redirect to another host.
            location = "/" if path == SIGN_IN_PATH else "/" + quote(path.lstrip("/"))
            response = self._sign_in(request, request.query_params["token"], location)
            return RedirectResponse(location, 303) if session else response
        scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            if self._authenticator.is_token(credentials.strip()):
                return None
        elif session:
            request.state.session = session
            return None
        return render_sign_in(request)

    def _sign_in(self, request: Request, token: str, location: str) -> Response:
        if not (self._authenticator.is_token(token) or self._authenticator.redeem_ticket(token)):
            return render_sign_in(request, "That token is invalid, or the link has expired.")
        response = RedirectResponse(location, 303)
        response.set_cookie(
            get_cookie_name(request.headers["host"]),
            self._authenticator.create_session().cookie,
            max_age=SESSION_SECONDS,
            httponly=True,
            samesite="lax",
            secure=request.scope["scheme"] == "https",
        )
        return response


async def verify_csrf_token(request: Request) -> None:
    """Raise HTTPException 403 if `request` has a session and an unsafe method, and lacks the session's CSRF token."""
    if request.method in _SAFE_METHODS or (session := get_session(request)) is None:
        return
    token = request.headers.get("x-csrf-token") or (await request.form()).get("csrf_token")
    if not isinstance(token, str) or not is_same_secret(token, session.csrf_token):
        raise HTTPException(403, "The CSRF token is missing or invalid. Reload the page, and submit the form again.")


def _get_body_limit(request: Request) -> int:
    is_multipart = request.headers.get("content-type", "").lower().startswith("multipart/form-data")
    is_upload = is_multipart and not is_api_request(request) and request.scope["path"] != SIGN_IN_PATH
    return MAX_UPLOAD_BYTES if is_upload else MAX_BODY_BYTES


def _is_ip_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
