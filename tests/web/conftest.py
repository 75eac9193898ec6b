"""A real server on loopback, with signed-in HTTP clients and browser pages."""

import shutil
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import httpx
import pytest
from fastapi import FastAPI

from tradingagents.settings import load_settings
from tradingagents.web.app import create_app
from tradingagents.web.app_server import AppServer, get_listener_url, open_listener
from tradingagents.web.security import get_cookie_name

TOKEN = "test-token-0123456789"
VIEWPORTS = {"desktop": {"width": 1280, "height": 900}, "phone": {"width": 390, "height": 800}}

_TIMEOUT_SECONDS = 90
_OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
_OFFLINE_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]


@dataclass
class RunningServer:
    url: str
    token: str
    app: FastAPI

    @property
    def state(self):
        return self.app.state.server


@contextmanager
def run_server(config=None, token=TOKEN, hosts=(), port=0):
    """Yields a RunningServer whose settings are the environment's, overridden by `config`."""
    app, ready = create_app(lambda: load_settings(config), token, hosts), threading.Event()
    app_server = AppServer(app, ready.set)
    with open_listener("127.0.0.1", port) as listener:
        thread = threading.Thread(target=app_server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            assert ready.wait(_TIMEOUT_SECONDS)
            yield RunningServer(get_listener_url(listener), token, app)
        finally:
            app_server.should_exit = True
            thread.join(_TIMEOUT_SECONDS)


@pytest.fixture
def start_server(isolated):
    """Returns a function with the parameters of `run_server`. Each server is stopped after the test."""
    with ExitStack() as exit_stack:
        yield lambda *arguments, **options: exit_stack.enter_context(run_server(*arguments, **options))


@pytest.fixture
def server_config():
    """The overrides of `server`. A test module redefines this, for example as `model.config`."""
    return {"llm_provider": "rules"}


@pytest.fixture
def server(data, server_config, start_server):
    """A server on the `data` directory, with `.url`, `.token` and `.state`."""
    return start_server(server_config)


@pytest.fixture
def open_client():
    """Returns a function that opens an httpx client for a server, with `auth` of "session", "bearer" or None."""
    with ExitStack() as exit_stack:

        def open_for_server(server, auth="session"):
            client = httpx.Client(
                base_url=server.url, timeout=_TIMEOUT_SECONDS, trust_env=False, follow_redirects=True, verify=False
            )
            if auth == "bearer":
                client.headers["Authorization"] = f"Bearer {server.token}"
            elif auth == "session":
                session = server.app.state.authenticator.create_session()
                client.cookies[get_cookie_name(server.url.removeprefix("http://"))] = session.cookie
                client.headers["X-CSRF-Token"] = session.csrf_token
            return exit_stack.enter_context(client)

        yield open_for_server


@pytest.fixture
def client(server, open_client):
    """A client with a session. It sends the CSRF header, and follows redirects."""
    return open_client(server)


@pytest.fixture
def api(server, open_client):
    """A client with the bearer token."""
    return open_client(server, "bearer")


@pytest.fixture(scope="session")
def browser():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if chromium is None:
        pytest.skip("Chromium is not on PATH")
    sync_api = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    with sync_api.sync_playwright() as playwright:
        instance = playwright.chromium.launch(executable_path=chromium, args=_OFFLINE_FLAGS)
        yield instance
        instance.close()


@pytest.fixture
def open_page(browser):
    """Returns a function that opens a signed-in blank page for a server. Relative URLs resolve against it.

    The test fails on a console error, which includes a CSP violation, or if a page overflowed horizontally when it
    was loaded or at the end. A document's own 4xx status is not an error.
    """
    pages, problems = [], []

    def open_for_server(server, viewport="desktop", **options):
        context = browser.new_context(base_url=server.url, viewport=VIEWPORTS[viewport], **options)
        context.set_default_timeout(_TIMEOUT_SECONDS * 1000)
        session = server.app.state.authenticator.create_session()
        cookie_name = get_cookie_name(server.url.removeprefix("http://"))
        context.add_cookies([{"name": cookie_name, "value": session.cookie, "url": server.url}])
        context.add_init_script(f"addEventListener('load', () => ({_OVERFLOW}) > 0 && console.error('Overflow'))")
        page, document_urls = context.new_page(), set()

        def record_message(message):
            is_document_status = "status of 4" in message.text and message.location["url"] in document_urls
            if message.type == "error" and not is_document_status:
                problems.append(f"{message.text} at {message.location['url'] or page.url}")

        page.on("request", lambda request: request.is_navigation_request() and document_urls.add(request.url))
        page.on("console", record_message)
        page.on("pageerror", lambda error: problems.append(str(error)))
        pages.append(page)
        return page

    yield open_for_server
    problems += [f"Overflow at {page.url}" for page in pages if not page.is_closed() and page.evaluate(_OVERFLOW) > 0]
    final_problems = list(problems)
    for page in pages:
        page.context.close()
    assert final_problems == []


@pytest.fixture(params=VIEWPORTS)
def page(request, server, open_page):
    """A signed-in page of `server`, once for each viewport."""
    return open_page(server, request.param)
