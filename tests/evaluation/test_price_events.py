"""Backtests across splits, crashes and suspensions."""

from datetime import date

import numpy as np
import pytest
from pytest import approx

from tests.support.data import generate_bars, write_prices
from tradingagents.api.backtest import Backtest
from tradingagents.domain.errors import InputError

PRICE_COLUMNS = ["Open", "High", "Low", "Close"]
DAY = "2023-03-15"


def run_policy(settings, start, end, policy="buy-and-hold", ticker="ACME", every=20):
    with Backtest(ticker, start, end, policy, config=settings.with_changes(cost_bps=0), every=every) as backtest:
        return backtest.run().policies[0]


def generate_halved_bars():
    bars = generate_bars("ACME").drop(columns="Adj Close")
    bars.loc[DAY:, PRICE_COLUMNS] /= 2
    return bars


@pytest.mark.parametrize("seed", range(4))
def test_as_traded_and_adjusted_files_give_the_same_results(settings, application, data, seed):
    generator = np.random.default_rng(seed)
    adjusted = generate_bars(f"S{seed}").assign(Split=0.0)
    as_traded = adjusted.copy()
    for day in generator.choice(adjusted["2023-02-01":"2023-05-31"].index, 2, replace=False):
        ratio, is_before = generator.choice([1.5, 2, 3, 7, 0.5, 0.1]), adjusted.index < day
        adjusted.loc[day, "Split"] = as_traded.loc[day, "Split"] = ratio
        as_traded.loc[is_before, PRICE_COLUMNS] *= ratio
        as_traded.loc[is_before, "Volume"] /= ratio
    files = {"ADJ": adjusted, "COL": as_traded.drop(columns="Adj Close"), "IMP": as_traded.drop(columns="Split")}
    market, figures = application.market, []
    for ticker, bars in files.items():
        write_prices(data, ticker, bars)
    for ticker in files:
        views = [market.build_view(market.get_cutoff(ticker, date(2023, month, 20))) for month in (1, 4, 6)]
        result = run_policy(settings, "2023-01-03", "2023-06-30", ("rules", "vol-target")[seed % 2], ticker)
        figures.append(
            [value for view in views for value in (*view.indicators.values(), *view.situation.sigmas)]
            + [value for fill in result.fills for value in (fill.day.toordinal(), fill.shares, fill.price)]
            + list(result.equity)
        )
    assert figures[1] == approx(figures[0])
    assert figures[2] == approx(figures[0])


@pytest.mark.parametrize(
    ("start", "end", "policy"),
    [("2023-03-01", DAY, "buy-and-hold"), ("2023-11-01", "2023-12-01", "sma"), ("2024-02-01", "2024-04-01", "rules")],
)
def test_backtest_that_depends_on_suspect_jump_is_refused(settings, data, start, end, policy):
    write_prices(data, "ACME", generate_halved_bars())
    with pytest.raises(InputError, match=f"ACME: .* on {DAY} .* Split column"):
        run_policy(settings, start, end, policy)


@pytest.mark.parametrize(
    ("start", "end", "policy"),
    [
        ("2023-02-01", "2023-03-14", "vol-target"),
        (DAY, "2023-04-28", "buy-and-hold"),
        ("2023-04-14", "2023-05-31", "vol-target"),
    ],
)
def test_backtest_that_does_not_depend_on_suspect_jump_matches_clean_prices(settings, data, start, end, policy):
    write_prices(data, "ACME", generate_halved_bars())
    write_prices(data, "CLEAN", generate_bars("ACME"))
    assert run_policy(settings, start, end, policy).equity == approx(
        run_policy(settings, start, end, policy, "CLEAN").equity
    )


@pytest.mark.parametrize("evidence", ["split column", "adjusted close"])
def test_confirmed_fall_counts_as_a_loss(settings, data, evidence):
    bars = generate_halved_bars()
    if evidence == "split column":
        bars.loc[DAY, "Split"] = 1
    else:
        bars["Adj Close"] = bars["Close"] * np.where(bars.index < "2022-06-01", 0.99, 1)
    write_prices(data, "ACME", bars)
    expected = bars["Close"]["2023-03-31"] / bars["Open"]["2023-03-02"] - 1
    assert run_policy(settings, "2023-03-01", "2023-03-31").performance.total_return == approx(expected)


def test_annual_figures_do_not_depend_on_whether_a_suspension_has_rows(settings, data):
    bars = generate_bars("ACME")
    suspension = bars["2023-03-01":"2023-09-15"].index
    write_prices(data, "ACME", bars.drop(suspension))
    bars.loc[suspension, [*PRICE_COLUMNS, "Adj Close"]] = bars["Close"]["2023-02-28"]
    bars.loc[suspension, "Volume"] = 0
    write_prices(data, "ROWS", bars)
    without_rows, with_rows = (
        run_policy(settings, "2023-01-03", "2024-01-03", ticker=ticker, every=300) for ticker in ("ACME", "ROWS")
    )
    total_return = bars["Close"]["2024-01-03"] / bars["Open"]["2023-01-04"] - 1
    assert without_rows.performance.annual_return == approx(total_return, rel=0.002)
    for name in ("annual_return", "volatility", "sharpe"):
        assert getattr(without_rows.performance, name) == approx(getattr(with_rows.performance, name), rel=0.02)
