"""The ASGI application: the API, the pages and the static files behind the security checks."""

import importlib
import logging
import pkgutil
from collections.abc import AsyncGenerator, Callable, Collection
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tradingagents import __version__
from tradingagents.domain.errors import InputError, ModelError, StorageError, TradingAgentsError, UnavailableError
from tradingagents.domain.redaction import redact_text, register_secrets
from tradingagents.domain.text import truncate_text
from tradingagents.jobs.queue import JobNotFoundError, QueueFullError
from tradingagents.settings import Settings
from tradingagents.web import api, api_jobs
from tradingagents.web.rendering import JsonResponse, render_error
from tradingagents.web.security import BODY_LIMIT_MESSAGE, SecurityMiddleware, verify_csrf_token
from tradingagents.web.security_sessions import Authenticator
from tradingagents.web.state import ServerState

_DIRECTORY = Path(__file__).parent
# The first matching class applies.
_STATUS_CODES: dict[type[Exception], int] = {
    JobNotFoundError: 404,
    QueueFullError: 429,
    InputError: 400,
    ModelError: 502,
    UnavailableError: 503,
    StorageError: 503,
    TradingAgentsError: 409,
}
_MAX_VALIDATION_ERRORS = 5
_LOGGER = logging.getLogger(__name__)


def create_app(read_settings: Callable[[], Settings], token: str, hosts: Collection[str] = ()) -> FastAPI:
    """Return the ASGI application. Its lifespan runs the job queue.

    Args:
        read_settings: Returns the current settings. It is called again after the settings page saves.
        token: The secret that a client sends, or signs in with.
        hosts: The names that the `Host` header may have besides loopback.

    Raises:
        InputError: A setting is invalid.
    """
    register_secrets([token])
    app = FastAPI(
        title="TradingAgents",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        dependencies=[Depends(verify_csrf_token)],
        default_response_class=JsonResponse,
        generate_unique_id_function=lambda route: route.name,
        lifespan=_run_queue,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.server = ServerState(read_settings)
    app.state.authenticator = Authenticator(token)
    app.state.flash_messages = {}
    app.state.is_stopping = False
    app.add_middleware(_UnexpectedErrorMiddleware)
    app.add_middleware(SecurityMiddleware, authenticator=app.state.authenticator, hosts=hosts)
    for error_type in (TradingAgentsError, HTTPException, RequestValidationError):
        app.add_exception_handler(error_type, _render_exception)
    app.include_router(api_jobs.router)
    app.include_router(api.router)
    for module_info in pkgutil.iter_modules([str(_DIRECTORY / "pages")], f"{__package__}.pages."):
        if router := getattr(importlib.import_module(module_info.name), "router", None):
            app.include_router(router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=_DIRECTORY / "static"), "static")
    return app


@asynccontextmanager
async def _run_queue(app: FastAPI) -> AsyncGenerator[None]:
    try:
        await run_in_threadpool(app.state.server.start)
        yield
    finally:
        await run_in_threadpool(app.state.server.close)


def _render_exception(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        response = render_error(
            request, error.status_code, BODY_LIMIT_MESSAGE if error.status_code == 413 else str(error.detail)
        )
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, RequestValidationError):
        return render_error(request, 422, "; ".join(map(_format_problem, error.errors()[:_MAX_VALIDATION_ERRORS])))
    status_code = next(code for error_type, code in _STATUS_CODES.items() if isinstance(error, error_type))
    return render_error(request, status_code, str(error))


def _format_problem(problem: dict[str, Any]) -> str:
    # The input is omitted, since a form field can hold a key.
    field_name = ".".join(map(str, problem["loc"][1:] or problem["loc"]))
    return truncate_text(redact_text(f"{field_name}: {problem['msg'].removeprefix('Value error, ')}"), 300)


class _UnexpectedErrorMiddleware:
    # Starlette's handler for Exception runs outside all middleware, so its response would lack the security headers.
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_responded = False

        async def send_message(message: Message) -> None:
            nonlocal has_responded
            has_responded = True
            await send(message)

        try:
            await self._app(scope, receive, send_message)
        except Exception as error:
            if has_responded or scope["type"] != "http":
                raise
            _LOGGER.exception("%s %r failed", scope["method"], scope["path"])
            message = f"Unexpected {type(error).__name__}. The server's log has the traceback."
            await render_error(Request(scope), 500, message)(scope, receive, send)
