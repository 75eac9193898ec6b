import os
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.data import generate_bars, write_facts, write_prices
from tests.support.model import build_completion, build_valid_reply, get_prompt, get_role_name
from tests.support.server import Response
from tradingagents.agents.utils.historical_memory_builder import HistoricalMemoryBuilder
from tradingagents.data_sources.files import directory
from tradingagents.domain.errors import BudgetError, ModelError
from tradingagents.engine.briefing import BriefingBuilder
from tradingagents.evaluation.backtest import Backtest
from tradingagents.market_data import market, stock
from tradingagents.settings import get_env_name

PERIOD = ("2024-02-12", "2024-02-23")


@pytest.fixture
def model_settings(settings, model):
    return settings.with_changes(**model.config, depth="quick", llm_max_retries=0)


def run_backtest(settings, policy, ticker="AMD", **options):
    with Backtest(ticker, *PERIOD, policy, config=settings, **options) as backtest:
        return backtest.run()


def test_buy_and_hold_return_matches_price_files(settings, data):
    growth = []
    for ticker in ("A", "B", "C"):
        bars = generate_bars(ticker)
        for day in ("2023-03-10", "2023-09-08"):
            bars.loc[:day, "Adj Close"] *= 0.98
        write_prices(data, ticker, bars)
        entry = bars.loc["2023-01-04"]
        growth.append(bars["Adj Close"]["2023-12-29"] / (entry["Open"] * entry["Adj Close"] / entry["Close"]))
    config = settings.with_changes(cost_bps=0)
    with Backtest("A B C", "2023-01-01", "2023-12-31", "buy-and-hold", config=config) as backtest:
        (result,) = backtest.run().policies
    assert result.performance.total_return == pytest.approx(np.mean(growth) - 1, abs=1e-9)
    assert (result.exposure, len(result.fills), result.costs) == (pytest.approx(1), 3, 0)
    assert result.turnover == 0


def test_compare_does_not_modify_user_memory_or_account(settings, run):
    with HistoricalMemoryBuilder(settings) as builder:
        builder.build(["AMD", "TSLA"], "2022-06-01", "2024-01-01", interval=14)
    run("portfolio", "deposit", "500")
    run("memory", "export", "before.jsonl")
    period = ("--start", "2023-09-01", "--end", "2023-12-29", "--every", 5)
    result = run("backtest", "NVDA", "AMD", *period, "--policy", "rules", "--compare", "--json").json
    variants = ["rules", "rules-no-memory", "rules-no-debate", "rules-neither"]
    assert list(result["policies"]) == [*variants, "buy-and-hold", "vol-target", "sma"]
    assert [comparison["against"] for comparison in result["comparisons"][::2]] == list(result["policies"])[1:]
    equity = pd.read_csv(result["equity_csv"], index_col="date")
    closes = generate_bars("SPY")["Adj Close"]
    assert equity.pop("SPY").iloc[-1] == pytest.approx(1e5 * closes[equity.index[-1]] / closes[equity.index[0]])
    assert equity.iloc[-1].to_dict() == pytest.approx(
        {name: 1e5 * (1 + policy["total_return"]) for name, policy in result["policies"].items()}
    )
    trades = pd.read_csv(result["trades_csv"])
    fees = (trades["shares"] * trades["price"]).groupby(trades["policy"]).sum() * 5e-4
    assert fees.to_dict() == pytest.approx(
        {name: policy["costs"] for name, policy in result["policies"].items() if policy["trades"]}
    )
    run("memory", "export", "after.jsonl")
    assert Path("before.jsonl").read_bytes() == Path("after.jsonl").read_bytes()
    assert run("portfolio", "--json").json["equity"] == 500


def test_reflections_are_recalled_unless_memory_is_disabled(model_settings, model):
    for name, has_reflections in (("desk", True), ("desk-no-memory", False)):
        model.requests.clear()
        run_backtest(model_settings, name)
        assert ("] reflection AMD 2024-02-12" in model.prompts["trader"]) == has_reflections


def test_resumed_backtest_repeats_no_model_call(model_settings, model, tmp_path):
    uninterrupted = run_backtest(model_settings.with_changes(home=tmp_path / "other"), "desk").policies[0]
    call_count = len(model.requests)
    model.requests.clear()
    with pytest.raises(BudgetError):
        run_backtest(model_settings.with_changes(max_total_tokens=25_000), "desk")
    assert 0 < len(model.requests) < call_count
    for _ in range(2):
        resumed = run_backtest(model_settings, "desk").policies[0]
        assert (resumed.equity, resumed.fills, len(model.requests)) == (
            uninterrupted.equity,
            uninterrupted.fills,
            call_count,
        )
    assert resumed.usage.input_tokens == uninterrupted.usage.input_tokens


def test_failed_decision_is_counted_as_failure(model_settings, model):
    model.script = lambda request: Response({}, 500) if "on 2024-02-12" in get_prompt(request) else None
    (result,) = run_backtest(model_settings, "desk").policies
    assert (len(result.failures), result.decisions, str(result.fills[0].day)) == (1, 9, "2024-02-14")


def test_rerun_retries_days_of_outage(model_settings, model):
    model.script = lambda request: Response({}, 500) if len(model.requests) > 10 else None
    with pytest.raises(ModelError, match="5 days of failures"):
        run_backtest(model_settings, "desk")
    model.script = lambda request: None
    (result,) = run_backtest(model_settings, "desk").policies
    assert (result.failures, result.usage.cached_calls) == ((), 10)


def test_finmem_trains_then_makes_one_call_per_day(model_settings, model):
    run_backtest(model_settings, "finmem", training_days=4)
    calls_by_role = Counter(get_role_name(request) for request in model.requests)
    assert calls_by_role == {"in training": 4, "desk": 9, "reviewing several settled": 1}
    first, second = map(get_prompt, model.requests[:2])
    assert "] reflection" not in first
    assert "] reflection AMD 2024-02-06" in second


def test_masking_hides_identity_and_rescales_levels(model_settings, model, data):
    with HistoricalMemoryBuilder(model_settings) as builder:
        builder.build(["NVDA", "TSLA"], "2023-01-01", "2024-01-01")
    titles = ["Nvidia (NVDA) closed at $612.50 on February 9", "Nvidia lifts its 2024 outlook", "Chips lift Nvidia"]
    write_facts(data, "news", "NVDA", [{"published_at": "2024-02-09", "title": title} for title in titles])
    model.script = lambda request: build_completion(build_valid_reply(request, stop_loss=99.9))
    (result,) = run_backtest(model_settings.with_changes(mask=True), "desk", "NVDA").policies
    prompts, bars = "\n".join(map(get_prompt, model.requests)), generate_bars("NVDA")
    assert re.findall(r"NVDA|Nvidia|TSLA|SPY|20[12]\d|February|612", prompts) == []
    assert set(re.findall(r"Last close (\S+)", prompts)) == {"100.00"}
    stop_fill = next(fill for fill in result.fills if fill.reason == "stop")
    assert stop_fill.price <= 0.999 * bars["Close"][: str(stop_fill.day)].iloc[-2] + 1e-9


def test_estimates_usage_and_splits_metrics_at_cutoff(data, model, run):
    os.environ |= {get_env_name(key): value for key, value in model.config.items()}
    command = ("backtest", "AMD", "--start", PERIOD[0], "--end", PERIOD[1], "--cutoff", "2024-02-16", "--json")
    unconfirmed = run(*command)
    assert (unconfirmed.status, model.requests, "--yes" in unconfirmed.err) == (2, [], True)
    result = run(*command, "--yes").json
    assert int(re.search(r"about (\d+) model calls", unconfirmed.err)[1]) == pytest.approx(
        len(model.requests), rel=0.15
    )
    policy = result["policies"]["desk"]
    parts = [1 + policy[part]["total_return"] for part in ("before_cutoff", "after_cutoff")]
    assert np.prod(parts) == pytest.approx(1 + policy["total_return"])
    assert "may have memorised 2024-02-12 to 2024-02-16" in result["notes"][0]
    assert run(*command).json["policies"] == result["policies"]


def test_stocks_beyond_the_cache_size_are_computed_once(settings, monkeypatch):
    calls = Counter()

    def count_calls(module, name):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *arguments: calls.update([name]) or function(*arguments))

    monkeypatch.setattr(market, "_MAX_CACHED_STOCKS", 1)
    monkeypatch.setattr(directory, "_MAX_CACHED_PRICE_FILES", 1)
    count_calls(stock, "compute_indicators")
    count_calls(directory, "read_facts")
    run_backtest(settings, "rules", "NVDA AMD TSLA")
    # NVDA has one file each of news, posts and filings.
    assert calls == {"compute_indicators": 3, "read_facts": 3}


def test_prefetching_changes_no_result(settings, monkeypatch):
    config, prefetched_days = settings.with_changes(fresh=True), []
    with monkeypatch.context() as patch:
        patch.setattr(BriefingBuilder, "prefetch_views", lambda self, tickers, day: prefetched_days.append(day))
        expected = run_backtest(config, "rules", "NVDA AMD")
    assert prefetched_days == list(expected.days)
    assert run_backtest(config, "rules", "NVDA AMD").policies == expected.policies
