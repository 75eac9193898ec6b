import numpy as np
import pandas as pd
import pytest

from tests.support.data import generate_bars, write_prices
from tradingagents.evaluation.forecasts import METHODS, Forecasts
from tradingagents.evaluation.scoring import compute_pinball_loss, score_forecasts

PERIOD = ("--start", "2023-06-01", "--end", "2024-02-15")


def test_pinball_loss_matches_manual_calculation():
    assert compute_pinball_loss(np.array([1.0, -2.0]), np.zeros((2, 7))) == pytest.approx([0.5, 1.0])
    assert compute_pinball_loss(np.array([0.0]), np.array([[-1.0, 0, 0, 0, 0, 0, 2]])) == pytest.approx([0.15 / 7])


def test_scored_forecasts_equal_analysis_base_rates(data, run):
    run("memory", "build", "--all", "--start", "2022-03-01", "--end", "2024-06-01", "--interval", 14)
    result = run("memory", "score", "NVDA", "AMD", *PERIOD, "--out", "f.csv", "--json").json
    table = pd.read_csv("f.csv")
    base_rate = run("analyze", "NVDA", "--date", "2024-02-15", "--provider", "rules", "--json").json["base_rate"]
    for row in table.query("ticker == 'NVDA' and date == '2024-02-15'").to_dict("records"):
        quantiles = base_rate["horizons"][str(row["horizon"])]["quantiles"]
        assert {name: row[name] for name in quantiles} == pytest.approx(quantiles, abs=1e-8)

    weekly_forecasts = table.query("horizon == 7")
    closes = {ticker: generate_bars(ticker)["Close"] for ticker in ("NVDA", "AMD")}
    gains = np.array(
        [
            closes[ticker][pd.Timestamp(day) + pd.Timedelta(days=7) :].iloc[0] / closes[ticker][day]
            for ticker, day in zip(weekly_forecasts["ticker"], weekly_forecasts["date"], strict=True)
        ]
    )
    scores = result["horizons"]["7"]
    assert scores["forecasts"] == len(weekly_forecasts) == 76
    assert scores["pinball"] == pytest.approx(
        compute_pinball_loss(np.log(gains), np.log1p(weekly_forecasts.iloc[:, 3:].to_numpy())).mean()
    )
    assert scores["baselines"]["history"]["skill"] == 0


def test_volatility_models_have_skill_and_empty_memory_has_no_gain(data, run):
    for ticker, volatility in (("CALM", 0.005), ("WILD", 0.04)):
        write_prices(data, ticker, generate_bars(ticker, "2016-01-04", volatility=volatility))
    result = run("memory", "score", "CALM", "WILD", "--start", "2018-01-01", "--end", "2023-12-31", "--json").json
    scores = result["horizons"]["7"]
    assert min(scores["skill"], scores["baselines"]["ewma"]["skill"], scores["baselines"]["har"]["skill"]) > 0.1
    assert "memory adds nothing measurable at 7, 30, 90 days" in result["verdicts"][0]


def test_coverage_and_brier_score_match_manual_calculation():
    rows = np.tile([-3.0, -2, -1, 0, 1, 2, 3, 0.75], (4, 1))
    days = ["2024-01-03", "2024-01-10", "2024-01-17", "2024-01-24"]
    forecasts = Forecasts(7, ["AMD"] * 4, days, np.array([-3.0, 2.5, 3, 4]), dict.fromkeys(METHODS, rows))
    score = score_forecasts([forecasts], 7).horizons[0].methods["memory"]
    assert (score.coverage_90, score.brier) == (0.75, pytest.approx((0.75**2 + 3 * 0.25**2) / 4))
