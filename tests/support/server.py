"""A loopback HTTP server whose responses come from a function."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    path: str
    query: dict
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def is_complete(self):
        """False if the client disconnected before it had sent the whole body."""
        return len(self.body) == int(self.headers.get("content-length", 0))


@dataclass
class Response:
    """A body that is not bytes is sent as JSON. With `seconds_per_byte`, it is sent one byte at a time."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    seconds_per_byte: float = 0


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


@contextmanager
def serve_http(respond):
    """Yields the server's address. `respond` takes a Request and returns a Response."""

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def handle_request(self):
            url = urlsplit(self.path)
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            response = respond(Request(url.path, dict(parse_qsl(url.query)), headers, body))
            payload = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
            with suppress(ConnectionError):  # the client disconnected, as some tests intend
                self.send_response(response.status)
                response_headers = {
                    "content-type": "application/json",
                    "content-length": len(payload),
                } | response.headers
                for name, value in response_headers.items():
                    self.send_header(name, str(value))
                self.end_headers()
                if not response.seconds_per_byte:
                    self.wfile.write(payload)
                    return
                for byte in payload:
                    self.wfile.write(bytes([byte]))
                    time.sleep(response.seconds_per_byte)

        do_GET = do_POST = handle_request

    server = _Server(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()
