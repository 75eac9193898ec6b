import gc
import runpy
import sys
from datetime import date
from pathlib import Path
from types import FunctionType, ModuleType

import numpy as np
import pytest
from pydantic import BaseModel

from tests.support.data import generate_bars, write_prices
from tests.support.model import build_completion
from tradingagents import Backtest, Decision, HistoricalMemoryBuilder, InputError, audit
from tradingagents.application import Application
from tradingagents.domain.errors import BudgetError
from tradingagents.market_data.prices import PriceHistory
from tradingagents.policies.own.inspection import compute_code_digest
from tradingagents.policies.own.loader import CutoffLoader
from tradingagents.policies.own.policy import OwnPolicy
from tradingagents.policies.own.user_code import PolicyError

START, END = "2024-02-12", "2024-02-16"
SOURCE = """
LIMIT = 0.1
def scale(value, factor=1.0): return value * factor
def create_policy(offset):
    return lambda context: min(scale(LIMIT) + offset, 1)
policy = create_policy(0.2)
"""


class Answer(BaseModel):
    weight: float


class AskingPolicy:
    def __init__(self):
        self.call_count = 0

    def decide(self, context):
        self.call_count += 1
        return context.ask_model(f"Call {self.call_count}", Answer).weight * self.call_count


def run_backtest(policy, config=None):
    with Backtest("NVDA", START, END, [policy], config=config) as backtest:
        return backtest.run()


def list_weights(result):
    return result.to_frame("decisions")["target_weight"].tolist()


def define_policy(source):
    namespace = {}
    exec(source, namespace)
    return namespace["policy"]


def walk_objects(root):
    pending, visited = [root], {}
    while pending:
        value = pending.pop()
        if id(value) in visited or isinstance(value, (type, ModuleType)):
            continue
        visited[id(value)] = value
        if isinstance(value, FunctionType):
            pending += value.__closure__ or ()
        else:
            pending += [value.base] if isinstance(value, np.ndarray) else gc.get_referents(value)
    return list(visited.values())


def test_context_references_no_store_and_no_later_price(data):
    bars = generate_bars("NVDA")
    row_counts = []

    def inspect_context(context):
        assert context.prices.index[-1].date() == context.date
        assert context.prices["adj_close"].iloc[-1] == context.prices["close"].iloc[-1]
        assert context.evidence["news"].items
        assert context.forecast.get_forecast(30).horizon == 30
        row_counts.append(len(context.prices))
        for value in walk_objects(context):
            assert not isinstance(value, (Application, PriceHistory, CutoffLoader))
            if isinstance(value, np.ndarray):
                assert max(value.shape, default=0) <= len(context.prices)
            if type(value) is date:
                assert value <= context.date
        context.prices.iloc[:] = -1.0
        return 0.0

    run_backtest(inspect_context)
    assert row_counts[0] == len(bars.loc[:START])


def test_target_weight_is_traded_without_sizing(data):
    result = run_backtest(lambda context: 0.9, {"cost_bps": 0, "max_position": 0.1})
    assert set(list_weights(result)) == {0.9}
    trade = result.to_frame("trades").iloc[0]
    assert trade["shares"] * trade["price"] == pytest.approx(90_000)


@pytest.mark.parametrize("value", [float("nan"), "0.1", 1.5, -0.1, None, True, Decision("buy", 0.5, 0.1, "")])
def test_invalid_return_value_is_an_error(application, value):
    with pytest.raises(PolicyError, match=f"for NVDA on {START}, returned"):
        run_backtest(lambda context: value, application)


@pytest.mark.parametrize(("old", "new"), [("0.1", "0.3"), ("1.0", "2.0"), ("0.2", "0.4"), ("value *", "value +")])
def test_digest_covers_globals_defaults_closures_and_helpers(old, new):
    digests = [compute_code_digest(define_policy(source)) for source in (SOURCE, SOURCE, SOURCE.replace(old, new))]
    assert None not in digests
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.parametrize(
    "source",
    [
        "def policy(context): return float(open('weight').read())",
        "seen = []\ndef policy(context): return len(seen)",
        "count = 0\ndef policy(context):\n global count\n count += 1",
        "import random\ndef policy(context): return random.random()",
        "def policy(context): return len(context.memory)",
        "class policy:\n def decide(self, context): return 0",
    ],
)
def test_state_or_untracked_input_has_no_digest(source):
    assert compute_code_digest(define_policy(source)) is None


def test_resumes_only_unchanged_code(application, monkeypatch):
    policy = define_policy(SOURCE)
    expected = list_weights(run_backtest(policy, application))
    with monkeypatch.context() as patch:
        patch.delattr(OwnPolicy, "_call_user_policy")
        assert list_weights(run_backtest(define_policy(SOURCE), application)) == expected
    backtest = Backtest("NVDA", START, END, [policy], config=application)
    policy.__globals__["LIMIT"] = 0.5
    assert list_weights(backtest.run()) == pytest.approx([0.7] * len(expected))


def test_stateful_instance_resumes_from_cached_replies(data, model):
    model.script = lambda request: build_completion({"weight": 0.1})
    policy = AskingPolicy()
    with pytest.raises(BudgetError):
        run_backtest(policy, model.config | {"max_total_tokens": 3000})
    with Backtest("NVDA", START, END, [policy], config=model.config) as backtest:
        estimate, weights = backtest.estimate(), list_weights(backtest.run())
    assert weights[:3] == pytest.approx([0.1, 0.2, 0.3])
    assert len(model.requests) == len(weights) == estimate.calls


def test_model_call_without_key_is_an_input_error(data):
    with pytest.raises(InputError, match="ask_model has no model"):
        run_backtest(AskingPolicy)


def test_cli_shows_policy_traceback(data, run, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("failing_policy.py").write_text("def divide(context):\n    return 1 / 0\n")
    arguments = ["backtest", "NVDA", "--start", START, "--end", END, "--jobs", 2, "--policy"]
    result = run(*arguments, "failing_policy:divide,sma")
    assert result.status == 1
    for text in (f"NVDA on {START}", "line 2, in divide", "ZeroDivisionError"):
        assert text in " ".join(result.err.split())
    assert run(*arguments, "failing_policy:missing").status == 2


def test_audit_compares_context_and_decision(application, monkeypatch):
    assert audit("NVDA", START, application, policy=AskingPolicy).leaks == []
    load_prices = CutoffLoader.load_prices
    monkeypatch.setattr(
        CutoffLoader, "load_prices", lambda self: load_prices(self).assign(total=len(self._cutoff.stock.history))
    )
    leaks = audit("NVDA", START, application, policy=lambda context: 0.1).leaks
    assert {(leak.source, leak.role) for leak in leaks} == {("prices", "context.prices 1")}


def test_example_runs_without_key(data, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["own_policy.py", "2024-02-01", END, "NVDA", "AMD"])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "own_policy.py"), run_name="__main__")
    assert END in capsys.readouterr().out


def test_prices_exclude_later_split_and_dividend(data):
    quoted = generate_bars("NVDA")
    bars = quoted.assign(**{"Stock Splits": 0.0})
    bars[["Open", "High", "Low", "Close", "Adj Close"]] /= 3
    bars["Volume"] *= 3
    bars.loc["2024-04-01", "Stock Splits"] = 3.0
    bars.loc[:"2024-03-14", "Adj Close"] *= 0.99
    write_prices(data, "NVDA", bars)
    frames = []
    run_backtest(lambda context: frames.append(context.prices) or 0)
    for column, expected_column in (("close", "Close"), ("adj_close", "Close"), ("volume", "Volume")):
        assert frames[0][column].tolist() == pytest.approx(quoted.loc[:START, expected_column].tolist())
    assert audit("NVDA", START, policy=lambda context: 0.1).leaks == []


def test_memory_is_cut_at_the_date(application):
    HistoricalMemoryBuilder(application).build(["AMD"], "2023-09-01", "2024-05-01", interval=7)
    contexts = []
    run_backtest(lambda context: contexts.append((context, context.memory)) or 0, application)
    context, memories = contexts[0]
    assert memories
    assert all(memory.known_at.date() <= context.date for memory in memories)
    with pytest.raises(InputError, match="decision has ended"):
        _ = context.prices
