import itertools
import json
import os

import pytest

from tests.support.model import build_completion, build_valid_reply, get_prompt, get_role_name
from tests.support.server import Response
from tradingagents.domain.decision import Decision, PolicyOutput
from tradingagents.policies.consensus import select_consensus
from tradingagents.settings import get_env_name

ANALYZE = ("--date", "2024-02-15", "--depth", "quick", "--json")


def test_samples_are_separate_calls_and_majority_decides(data, model, run):
    os.environ |= {get_env_name(key): value for key, value in model.config.items()}
    decisions = itertools.cycle([("SELL", 0), ("BUY", 0.05), ("BUY", 0.1)])

    def vary_decision(request):
        if get_role_name(request) == "risk manager":
            action, weight = next(decisions)
            return build_completion(build_valid_reply(request, action=action, target_weight=weight))
        return None

    model.script = vary_decision
    first, second = (run("analyze", "AMD", *ANALYZE, "--samples", 3).json for _ in range(2))
    assert (first["action"], first["target_weight"], first["agreement"]) == ("BUY", 0.05, 2 / 3)
    assert (first["usage"]["calls"], second["usage"]["cached_calls"], len(model.requests)) == (15, 15, 15)
    assert first["usage_by_role"]["trader"]["input_tokens"] == 3000


def test_failed_ticker_does_not_stop_other_tickers(data, model, run):
    os.environ |= {get_env_name(key): value for key, value in (model.config | {"llm_max_retries": "0"}).items()}
    model.script = lambda request: Response({}, 500) if "# TSLA" in get_prompt(request) else None
    result = run("analyze", "AMD", "TSLA", "ZZZZ", "NVDA", *ANALYZE)
    actions = {line["ticker"]: line.get("action") for line in map(json.loads, result.out.splitlines())}
    assert (result.status, actions) == (1, {"AMD": "BUY", "NVDA": "BUY", "TSLA": None, "ZZZZ": None})


@pytest.mark.parametrize(
    ("held_weight", "votes", "action"),
    [
        (0, [("BUY", 0.2), ("SELL", 0)], "SELL"),
        (0.18, [("SELL", 0), ("BUY", 0.2)], "BUY"),
        (0.1, [("BUY", 0.1), ("HOLD", 0)], "HOLD"),
    ],
)
def test_tie_selects_smallest_trade(held_weight, votes, action):
    outputs = [PolicyOutput(Decision(name, 0.5, weight, "")) for name, weight in votes]
    assert select_consensus(outputs, held_weight).decision.action == action


def test_reports_reflection_usage_and_accepts_hold_without_weight(data, model, run):
    os.environ |= {get_env_name(key): value for key, value in model.config.items()}
    model.script = lambda request: build_completion(
        build_valid_reply(request, action="HOLD", target_weight=None, would_change="")
    )
    assert run("analyze", "AMD", "--date", "2024-02-01", "--depth", "quick").status == 0
    result = run("analyze", "AMD", *ANALYZE).json
    assert (result["usage"]["calls"], result["reflection_usage"]["calls"], len(model.requests)) == (5, 1, 11)
