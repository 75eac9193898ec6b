"""Responses: pages from templates, redirects with a one-time message, and errors."""

import json
from http import HTTPStatus
from typing import Any, cast

from fastapi import Request
from jinja2 import ChoiceLoader, PackageLoader
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

from tradingagents.domain.redaction import redact_text
from tradingagents.reports import pages
from tradingagents.web.security_sessions import Session

ENVIRONMENT = pages.REPORT_ENVIRONMENT.overlay(
    loader=ChoiceLoader([PackageLoader("tradingagents.web"), PackageLoader("tradingagents.reports")])
)
STYLE_HASH = ENVIRONMENT.globals["style_hash"]


def serialize_json(value: object) -> str:
    """Return `value` as one line of ASCII JSON, which can quote an unpaired surrogate. Raises ValueError for NaN."""
    return json.dumps(value, allow_nan=False)


class JsonResponse(JSONResponse):
    """A response whose body comes from `serialize_json`."""

    def render(self, content: Any) -> bytes:
        """Return the body for `content`."""
        return serialize_json(content).encode()


def is_api_request(request: Request) -> bool:
    """Return whether the path of `request` belongs to the HTTP API."""
    return cast(str, request.scope["path"]).startswith(("/api/", "/openapi.json"))


def get_session(request: Request) -> Session | None:
    """Return the session that authenticated `request`, or None if a bearer token or nothing did."""
    return getattr(request.state, "session", None)


def render_page(request: Request, template: str, status_code: int = 200, **values: object) -> HTMLResponse:
    """Return the page of `template`, with `values`, `request`, `csrf_token`, `is_sample` and `flash` as variables."""
    session = get_session(request)
    common_values = {
        "request": request,
        "csrf_token": session.csrf_token if session else "",
        "is_sample": request.app.state.server.is_sample,
        "flash": request.app.state.flash_messages.pop(session, ""),
    }
    return _render_html(template, status_code, common_values | values)


def redirect_to(request: Request, url: str, flash: str = "") -> RedirectResponse:
    """Return a 303 redirect to `url`. The next page of the session of `request` shows the message `flash`."""
    if flash:
        request.app.state.flash_messages[get_session(request)] = flash
    return RedirectResponse(url, 303)


def render_error(request: Request, status_code: int, message: str) -> Response:
    """Return the redacted `message` with `status_code`: as JSON for the API, and otherwise as a page."""
    message = redact_text(message)
    if is_api_request(request):
        return JsonResponse({"detail": message}, status_code)
    title = HTTPStatus(status_code).phrase
    if "route" not in request.scope and get_session(request) is None:
        # The client may not be authenticated, so it gets a page without the navigation and the assets.
        return _render_html("sign_in.html", status_code, {"title": title, "message": message, "has_form": False})
    return render_page(request, "error.html", status_code, title=title, message=message, status=status_code)


def render_sign_in(request: Request, message: str = "") -> Response:
    """Return the 401 response to `request`: JSON for the API, and otherwise the sign-in form with `message`."""
    if is_api_request(request):
        response = render_error(request, 401, "The Authorization header must have the server's token.")
    else:
        response = _render_html("sign_in.html", 401, {"title": "Sign in", "message": message, "has_form": True})
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _render_html(template: str, status_code: int, values: dict[str, object]) -> HTMLResponse:
    return HTMLResponse(ENVIRONMENT.get_template(template).render(values).encode(errors="replace"), status_code)
