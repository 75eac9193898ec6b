import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.data import generate_bars, write_prices, write_series
from tradingagents import Backtest, HistoricalMemoryBuilder, InputError, load_backtest
from tradingagents.domain.errors import JobCancelledError
from tradingagents.evaluation import simulation
from tradingagents.evaluation.period import BacktestPeriod
from tradingagents.evaluation.risk_free import load_risk_free_rate
from tradingagents.reports.backtest_tables import build_tables

PERIOD = ("2023-12-18", "2024-01-19")


def hold_cash(context):
    return 0.0


def hold_in_december(context):
    return 0.3 if context.date.month == 12 else 0.0


def run_backtest(settings, policies, tickers="AMD"):
    with Backtest(tickers, *PERIOD, policies, every=5, config=settings) as backtest:
        return backtest.run()


def test_cash_earns_the_rate_and_has_no_excess_return(settings):
    record = run_backtest(settings.with_changes(risk_free_rate=0.0438), [hold_cash])
    (result,) = record.policies
    expected = [1e5 * 1.0438 ** ((day - record.days[0]).days / 365.25) for day in record.days]
    assert result.equity == pytest.approx(expected, rel=1e-12)
    assert result.same_exposure.equity == pytest.approx(expected, rel=1e-12)
    assert (result.performance.sharpe, result.performance.alpha) == (None, pytest.approx(0, abs=1e-9))
    assert any("4.38% a year, from the risk_free_rate setting" in note for note in record.notes)


def test_series_applies_from_publication_and_only_to_dollars(data, application):
    days = pd.bdate_range("2024-01-02", "2024-02-29")
    write_series(data, "DTB3", pd.Series(np.where(days < "2024-02-06", 2.0, 5.0), days))
    write_prices(data, "SAP.DE")

    def load_rate(ticker, fixed_rate=None):
        start, end = pd.to_datetime(["2024-02-06", "2024-02-09"]).date
        period = BacktestPeriod.from_market(application.market, [ticker], start, end, 1)
        return load_risk_free_rate(application.market, fixed_rate, period)

    # The value of February 6 is published after the close of February 7.
    assert load_rate("AMD").daily_returns == pytest.approx(np.array([1.02, 1.02, 1.05]) ** (1 / 365.25) - 1)
    assert (load_rate("AMD").source, load_rate("SAP.DE").source) == ("DTB3", None)
    assert (load_rate("SAP.DE", 0.03).mean_rate, load_rate("AMD", 0).mean_rate) == pytest.approx((0.03, 0))


def test_resumed_run_pays_interest_once(settings, tmp_path, monkeypatch):
    config, run_step = settings.with_changes(risk_free_rate=0.05), simulation._run_trading_step
    expected = run_backtest(config.with_changes(home=tmp_path / "other"), [hold_in_december]).policies

    def cancel_in_january(step, engine, tickers, day):
        if day.month == 1:
            raise JobCancelledError
        run_step(step, engine, tickers, day)

    with monkeypatch.context() as patch, pytest.raises(JobCancelledError):
        patch.setattr(simulation, "_run_trading_step", cancel_in_january)
        run_backtest(config, [hold_in_december])
    assert run_backtest(config, [hold_in_december]).policies == expected


def test_frames_and_breakdowns_match_price_files(settings):
    record = run_backtest(settings.with_changes(risk_free_rate=0.05), [hold_in_december, "rules"], "AMD TSLA")
    result, bars = record.policies[0], generate_bars("AMD")
    assert load_backtest(record.id, settings) == load_backtest(settings.results_path / record.id) == record
    assert {"prices/AMD", "prices/SPY", "context/TSLA", "risk_free"} <= record.provenance.data_hashes.keys()

    decisions = record.to_frame("decisions").query("policy == 'hold_in_december' and ticker == 'AMD'")
    assert decisions["target_weight"].iloc[[0, -1]].tolist() == pytest.approx([0.3, 0])
    exit_close = bars["Close"]["2024-01-02"]
    assert decisions["date"].iloc[1] == pd.Timestamp("2023-12-26")
    assert decisions["forward_return"].iloc[1] == pytest.approx(exit_close / bars["Open"]["2023-12-27"] - 1)
    assert np.isnan(decisions["forward_return"].iloc[-1])
    forecasts = record.to_frame("forecasts").query("policy == 'rules' and ticker == 'AMD'")
    assert forecasts["realized_return"].iloc[1] == pytest.approx(exit_close / bars["Close"]["2023-12-26"] - 1)

    equity = record.to_frame("equity")
    closes = pd.DataFrame({name: generate_bars(name)["Adj Close"][slice(*PERIOD)] for name in ("AMD", "TSLA", "SPY")})
    assert list(equity) == ["hold_in_december", "rules", "SPY"]
    assert equity["SPY"].tolist() == pytest.approx((1e5 * closes["SPY"] / closes["SPY"].iloc[0]).tolist())
    basket = closes[["AMD", "TSLA"]].pct_change().mean(axis=1).to_numpy()[1:]
    mixed = result.exposure * basket + (1 - result.exposure) * np.array(record.risk_free.daily_returns)
    assert result.same_exposure.performance.total_return == pytest.approx(np.prod(1 + mixed) - 1)

    assert result.by_year[2023].total_return == pytest.approx(equity.loc["2023-12-29", result.name] / 1e5 - 1)
    for policy in record.policies:
        profit = sum(item.profit for item in policy.by_ticker.values())
        assert 1e5 + profit + policy.interest == pytest.approx(policy.equity[-1], rel=1e-12)
    trades = record.to_frame("trades").query("policy == 'hold_in_december' and date > '2023-12-19'")
    traded_value = (trades["shares"] * trades["price"]).sum()
    assert result.turnover == pytest.approx(traded_value / np.mean(result.equity) * 365.25 / 32)
    assert [row[0] for row in build_tables(record)[0].rows] == ["hold_in_december", "rules", "SPY (benchmark)"]
    assert [item.against for item in record.baseline_comparisons[::2]] == ["same exposure", "SPY"]
    with pytest.raises(InputError, match="decisions, equity"):
        record.to_frame("orders")


def test_record_of_format_1_loads():
    path = Path(__file__).parent / "backtest_v1.json"
    record, stored = load_backtest(path), json.loads(path.read_bytes())
    assert record.to_frame("equity")["rules"].tolist() == stored["policies"][0]["equity"]
    assert len(record.to_frame("trades")) == sum(len(policy["fills"]) for policy in stored["policies"]) > 0
    assert (record.to_frame("decisions").empty, record.risk_free.mean_rate, record.provenance) == (True, 0, None)
    assert [row[0] for row in build_tables(record)[0].rows] == ["rules", "buy-and-hold"]
    with pytest.raises(InputError, match="no backtest"):
        load_backtest("unknown")


def test_estimate_names_missing_evidence(data, model, run):
    start, end = "2024-02-08", "2024-02-13"
    options = ("--provider", model.config["llm_provider"], "--backend-url", model.config["backend_url"])
    with Backtest("NVDA", start, end, "desk", config=model.config) as backtest:
        sentences = backtest.list_missing_evidence()
    assert {"No news for 2 of 4 decisions.", "No earnings dates for 4 of 4 decisions."} <= set(sentences)
    assert not any("filings" in sentence for sentence in sentences)
    result = run("backtest", "NVDA", "--start", start, "--end", end, *options, "--model", "test")
    assert (result.status, model.requests) == (2, [])
    assert "No news for 2 of 4 decisions." in result.err


def test_episode_frame_has_each_outcome(settings):
    with HistoricalMemoryBuilder(settings) as builder:
        builder.build("AMD", "2023-06-05", "2023-06-30", horizons=[7], interval=7)
        frame = builder.to_frame()
    closes = generate_bars("AMD")["Adj Close"]
    row = frame.iloc[0]
    assert (row["ticker"], row["horizon"]) == ("AMD", 7)
    assert row["total_return"] == pytest.approx(closes[row["date"] + pd.Timedelta(days=7)] / closes[row["date"]] - 1)
