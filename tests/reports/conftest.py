import shutil

import pytest

from tests.support.model import build_completion, build_valid_reply
from tradingagents.services.analysis import analyze_tickers
from tradingagents.services.memory_build import build_memory

_OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def analysis(settings, model, open_application):
    """A real run with a small memory, in which every role quotes a price that is not in its prompt."""
    application = open_application(settings.with_changes(**model.config, samples=2))
    build_memory(application, application.create_context(), ["NVDA", "AMD"], "2022-06-01", "2024-01-01", interval=14)
    text_fields = dict.fromkeys(("argument", "rationale"), "The stock closed at $777.77.")
    model.script = lambda request: build_completion(build_valid_reply(request, **text_fields, target_weight=0.9))
    return analyze_tickers(application, application.create_context(), "NVDA", "2024-02-15").records[0]


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if chromium is None:
        pytest.skip("Chromium is not on PATH")
    api = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    with api.sync_playwright() as playwright:
        instance = playwright.chromium.launch(executable_path=chromium, args=_OFFLINE_FLAGS)
        yield instance
        instance.close()
