import json

import pytest

from tests.support.model import build_completion, build_valid_reply
from tradingagents.agents.replies import Order
from tradingagents.graph.trading_graph import TradingAgentsGraph
from tradingagents.llm.parsing import BadReplyError, parse_reply

BUY_FIELDS = {"rationale": "Up.", "action": "BUY", "confidence": 0.6, "would_change": "A gap.", "target_weight": 0.1}


def parse_order(**changes):
    return parse_reply(json.dumps(BUY_FIELDS | changes), Order)


@pytest.mark.parametrize("stop", [187.5, "187.5", "$187.50", "187.5 USD", "HK$187.5"])
def test_parses_price_formats(stop):
    reply, notes = parse_order(stop_loss=stop)
    assert (reply.stop_loss, notes) == (187.5, ())


@pytest.mark.parametrize("stop", [None, "N/A", "8%", "", 0, -5, True, float("nan"), 10**400, "180-185", [180]])
def test_drops_invalid_stop_with_note(stop):
    reply, notes = parse_order(stop_loss=stop)
    assert (reply.action, reply.stop_loss, [note[:8] for note in notes]) == ("BUY", None, ["No stop:"])


@pytest.mark.parametrize("action", ["HOLD", "SELL"])
def test_missing_stop_is_noted_only_for_buy(action):
    assert parse_order(action=action, stop_loss=None)[1] == ()


@pytest.mark.parametrize("confidence", [0.7, "0.7", 70, "70", "70%", "70 percent", "7/10", "70/100"])
def test_parses_confidence_formats(confidence):
    assert parse_order(confidence=confidence)[0].confidence == 0.7


@pytest.mark.parametrize(
    "changes",
    [{"confidence": value} for value in (7, 170, "high", True, None)]
    + [{"action": "BUY or SELL"}, {"action": "do not buy"}, {"target_weight": 1.5}, {"rationale": " "}],
)
def test_rejects_ambiguous_values(changes):
    with pytest.raises(BadReplyError, match=next(iter(changes))):
        parse_order(**changes)


@pytest.mark.parametrize(
    ("cited", "expected"), [(3, [3]), ([3], [3]), ("[3], [1]", [3, 1]), (None, []), (list(range(50)), list(range(20)))]
)
def test_parses_citation_formats(cited, expected):
    assert parse_order(memories=cited)[0].memories == expected


def test_truncates_long_text():
    assert 1300 < len(parse_order(rationale="word " * 1000)[0].rationale) <= 1400


def test_decision_has_only_validation_notes_also_from_cache(settings, model):
    changes = {"stop_loss": "8%", "memories": [999], "rationale": "It closed at $4321.09."}
    model.script = lambda request: build_completion(build_valid_reply(request, **changes))
    with TradingAgentsGraph(config=settings.with_changes(**model.config, depth="quick")) as graph:
        for _ in range(2):
            record = graph.propagate("NVDA", "2024-02-15")[0]["run"]
            decision = record.decision
            assert (decision.action, decision.stop_loss, decision.cited) == ("BUY", None, {})
            assert (decision.notes, len(record.transcript[-1].notes)) == (('No stop: "8%" is not a price.',), 2)
    assert len(model.requests) == 5
