"""The HTTP server that runs the ASGI application."""

import errno
import socket
from collections.abc import Callable

import uvicorn
from fastapi import FastAPI

from tradingagents.domain.errors import InputError
from tradingagents.domain.text import quote_input

_SHUTDOWN_TIMEOUT_SECONDS = 5


def open_listener(host: str, port: int) -> socket.socket:
    """Return a socket that listens on `host` and `port` (0 selects a free one). Raises InputError if it cannot."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:  # TypeError: the host is not encodable
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise InputError(f"Port {port} is in use. Stop its server, or choose another with --port.") from None
        raise InputError(f"Cannot listen on {quote_input(host)}, port {port}: {error}.") from None
    # Connections inherit this. Without it, a response that is sent in two writes waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def get_listener_url(listener: socket.socket) -> str:
    """Return the URL at which a browser on this machine reaches `listener`."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class AppServer(uvicorn.Server):
    """Serves `app`, and calls `on_ready` once it accepts requests. Start it with `run([listener])`."""

    def __init__(self, app: FastAPI, on_ready: Callable[[], object]) -> None:
        # There is no access log, because the query of a sign-in link holds the token.
        config = uvicorn.Config(
            app,
            access_log=False,
            log_config=None,
            server_header=False,
            lifespan="on",
            ws="none",
            timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
        )
        super().__init__(config)
        self._app = app
        self._on_ready = on_ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """Start the application, and listen on `sockets`."""
        await super().startup(sockets)
        if self.started:
            self._on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """End the event streams, which would delay the shutdown, then close `sockets` and the application."""
        self._app.state.is_stopping = True
        await super().shutdown(sockets)
