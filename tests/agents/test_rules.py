import pandas as pd
import pytest

from tradingagents.graph.trading_graph import TradingAgentsGraph


@pytest.fixture
def graph(settings):
    with TradingAgentsGraph(config=settings) as graph:
        yield graph


def test_rules_match_their_documentation(graph):
    actions = set()
    for day in pd.date_range("2023-01-03", "2024-06-01", freq="28D"):
        state, action = graph.propagate("TSLA", day)
        briefing, decision = state["run"].briefing, state["run"].decision
        score = len(briefing.market.situation.bullish) - len(briefing.market.situation.bearish)
        assert action == ("BUY" if score >= 2 else "SELL" if score <= -2 else "HOLD")
        assert "not by a language model" in state["final_trade_decision"]
        if action == "BUY":
            stop = briefing.market.close * (1 + briefing.base_rate.get_forecast(7).bad_case_drawdown)
            assert decision.stop_loss == pytest.approx(stop, abs=0.01)
            assert decision.target_weight == pytest.approx(
                0.024 / -briefing.base_rate.get_forecast(30).bad_case_drawdown, abs=1e-3
            )
        actions.add(action)
    assert actions == {"BUY", "HOLD", "SELL"}
