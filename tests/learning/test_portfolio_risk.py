from datetime import date

import numpy as np
import pytest

from tests.support.data import generate_bars, write_prices
from tradingagents.domain.inputs import end_of_day
from tradingagents.forecasting.joint_replay import PortfolioRiskModel
from tradingagents.learning.crises import replay_crises
from tradingagents.learning.portfolio_risk import build_risk_model, load_stocks

DAY = date(2024, 2, 15)


def test_quantiles_and_tail_of_known_scenarios():
    returns = (np.arange(1, 100) - 50) / 1000
    model = PortfolioRiskModel(("A", "B"), np.stack([returns, -returns]))
    assert model.compute_bad_case({"A": 0.5, "MISSING": 0.5}) == pytest.approx(0.5 * -0.045)
    assert model.compute_bad_case({"A": 0.5, "B": 0.5}) == model.compute_bad_case({}) == 0
    assert model.compute_tail_returns({"A": 0.5, "B": 0.1}) == pytest.approx({"A": 0.5 * -0.047, "B": 0.1 * 0.047})


def test_only_independent_holdings_diversify(data, application):
    write_prices(data, "COPY", generate_bars("NVDA"))
    model = build_risk_model(application.market, ["NVDA", "COPY", "AMD", "MISSING"], DAY, 7)
    assert model.tickers == ("AMD", "COPY", "NVDA")

    def compute_width(weights):
        return np.ptp(model.compute_quantiles(weights))

    # The daily volatility is 2%, and a normal 90% interval is 3.29 standard deviations wide.
    assert compute_width({"NVDA": 1}) == pytest.approx(3.29 * 0.02 * 5**0.5, rel=0.3)
    assert compute_width({"NVDA": 0.5, "COPY": 0.5}) == pytest.approx(compute_width({"NVDA": 1}), rel=0.03)
    independent_width = np.hypot(compute_width({"NVDA": 0.5}), compute_width({"AMD": 0.5}))
    assert compute_width({"NVDA": 0.5, "AMD": 0.5}) == pytest.approx(independent_width, rel=0.15)


@pytest.mark.parametrize("horizon", [1, 7, 45, 90])
def test_later_prices_change_nothing(data, application, horizon):
    expected = build_risk_model(application.market, ["NVDA", "AMD"], DAY, horizon)
    for ticker in ("NVDA", "AMD", "SPY"):
        write_prices(data, ticker, generate_bars(ticker).loc[: str(DAY)])
    actual = build_risk_model(application.market, ["AMD", "NVDA"], DAY, horizon)
    np.testing.assert_allclose(actual.returns, expected.returns, atol=1e-12)


def test_new_listing_is_simulated_and_delisted_stock_is_left_out(data, application):
    write_prices(data, "NEW", generate_bars("NEW", start="2023-12-01"))
    write_prices(data, "OLD", generate_bars("OLD", end="2023-06-01"))
    model = build_risk_model(application.market, ["NEW", "OLD", "NVDA"], DAY, 30)
    assert model.tickers == ("NEW", "NVDA")
    assert 0.35 < np.corrcoef(model.returns)[0, 1] < 0.7
    assert -0.25 < build_risk_model(application.market, ["NEW"], DAY, 30).compute_bad_case({"NEW": 1}) < -0.07
    assert build_risk_model(application.market, ["OLD"], DAY, 30).compute_bad_case({"OLD": 1}) == 0


def test_crisis_uses_own_prices_or_beta_and_only_after_its_end(data, application):
    benchmark = generate_bars("SPY")
    leveraged = benchmark.copy()
    leveraged.iloc[:, :5] = leveraged.iloc[:, :5] ** 2
    write_prices(data, "NEW", leveraged.loc["2023":])
    stocks, weights = load_stocks(application.market, ["NEW", "NVDA"], end_of_day(DAY)), {"NEW": 0.2, "NVDA": -0.3}
    (crisis,) = replay_crises(stocks, weights, end_of_day(DAY))
    own, market = (
        bars["Adj Close"]["2022-10-12"] / bars["Adj Close"]["2022-01-03"] for bars in (generate_bars("NVDA"), benchmark)
    )
    assert crisis.estimated == ("NEW",)
    assert crisis.portfolio_return == pytest.approx(0.2 * (market**2 - 1) - 0.3 * (own - 1), abs=1e-4)
    assert replay_crises(stocks, weights, end_of_day(date(2022, 10, 11))) == []
