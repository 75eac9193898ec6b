import threading
from contextlib import closing

import pytest

from tests.support.faults import build_error_response
from tests.support.server import Response, serve_http
from tradingagents.domain.errors import StorageError, UnavailableError
from tradingagents.infrastructure import adaptive_rate_limit
from tradingagents.memory import chroma_server
from tradingagents.memory.embedder_factory import create_embedder
from tradingagents.settings import load_settings


@pytest.fixture
def unresponsive_url():
    released = threading.Event()
    with serve_http(lambda request: released.wait(30) and Response({}, 500)) as url:
        yield url
        released.set()


def create_remote_embedder(monkeypatch, provider, url, timeout_seconds):
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    config = {"embedding_provider": provider, "embedding_url": url, "llm_timeout": timeout_seconds}
    return create_embedder(load_settings(config))


def test_chroma_operation_times_out(unresponsive_url, monkeypatch):
    monkeypatch.setattr(chroma_server, "OPERATION_TIMEOUT_SECONDS", 0.3)
    with (
        closing(chroma_server.ChromaServer(unresponsive_url, "memory", "model")) as server,
        pytest.raises(StorageError, match=r"did not respond within 0\.3 s.*chroma_url"),
    ):
        server.clear()


@pytest.mark.parametrize("provider", ["openai", "ollama"])
def test_remote_embedder_times_out(unresponsive_url, monkeypatch, provider):
    with pytest.raises(UnavailableError, match=r"did not respond within 0\.3 s.*embedding_url"):
        create_remote_embedder(monkeypatch, provider, unresponsive_url, 0.3).embed_texts(["A sell-off"])


def test_remote_embedder_outlasts_rate_limit(monkeypatch):
    monkeypatch.setattr(adaptive_rate_limit, "INITIAL_PAUSE_SECONDS", 0.001)
    monkeypatch.setattr(adaptive_rate_limit, "MIN_INTERVAL_SECONDS", 0.001)
    responses = [build_error_response(429, "Slow down")] * 6 + [Response({"data": [{"embedding": [3.0, 4.0]}]})]
    with serve_http(lambda request: responses.pop(0)) as url:
        (vector,) = create_remote_embedder(monkeypatch, "openai", url, 30).embed_texts(["A sell-off"])
    assert vector.tolist() == pytest.approx([0.6, 0.8])
