from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from tests.support.server import Response, serve_http
from tradingagents.api.role_memory import FinancialSituationMemory
from tradingagents.domain.errors import InputError
from tradingagents.graph.trading_graph import TradingAgentsGraph
from tradingagents.services.memory import add_advice, search_memory

ADVICE = [("Inflation and rates are rising", "Prefer short duration"), ("A strong earnings beat", "Do not chase")]


@pytest.fixture
def open_remote_application(data, open_application, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    config = {"llm_provider": "rules", "embedding_provider": "openai", "embedding_model": "other"}
    return lambda url: open_application(config | {"embedding_url": url})


def build_embeddings(request):
    # 384 dimensions, like the local model, so that only the model's name reveals the change.
    vectors = [[float("rates" in text), 0.1, *[0.0] * 382] for text in request.json["input"]]
    return Response({"data": [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]})


def test_rejects_other_embedding_model_until_reindex(application, open_remote_application):
    add_advice(application, "bull", ADVICE)
    with serve_http(build_embeddings) as url:
        remote_application = open_remote_application(url)
        with pytest.raises(InputError, match=r"all-MiniLM-L6-v2.*openai:other.*memory reindex"):
            FinancialSituationMemory("bull", remote_application)
        assert remote_application.memory.rebuild_index() == 2
        (match,) = search_memory(remote_application, "bull", "rates", 1)
    assert (match["recommendation"], match["similarity_score"]) == ("Prefer short duration", pytest.approx(1))


def test_embedding_requests_run_concurrently(open_remote_application):
    barrier = Barrier(2, timeout=20)

    def wait_for_both_requests(request):
        barrier.wait()
        return build_embeddings(request)

    with serve_http(wait_for_both_requests) as url, ThreadPoolExecutor(2) as pool:
        index = open_remote_application(url).memory.index
        first, second = pool.map(index.get_vectors, [["rates"], ["earnings"]])
    assert (first[0, 0], second[0, 0]) == pytest.approx((1.01**-0.5, 0))


def test_two_applications_in_one_process_share_memory(settings, open_application):
    applications = [open_application(settings) for _ in range(2)]
    graphs = [TradingAgentsGraph(config=application) for application in applications]

    def analyze_and_settle(graph, ticker):
        graph.propagate(ticker, "2024-02-15")
        return graph.reflect("2024-03-01").settlements

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(analyze_and_settle, graphs, ["nvda", "NVDA"])
    assert len(first + second) == 1
    for application in applications:
        assert application.memory.decisions.count_by_status() == {"settled": 1, "pending": 0}
    assert len(search_memory(open_application(settings), "bull", "an uptrend", 9)) == 1


def test_does_not_request_embeddings_from_chat_provider(data, open_application, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/unused")
    model.script = lambda request: None if request.path == "/v1/chat/completions" else Response({}, 404)
    application = open_application(model.config | {"depth": "quick"})
    add_advice(application, "bull", ADVICE, known_at="2024-02-01")
    TradingAgentsGraph(config=application).propagate("NVDA", "2024-02-15")
    assert {request.path for request in model.requests} == {"/v1/chat/completions"}
    assert "Do not chase" in model.prompts["bull researcher"]
