import numpy as np
import pandas as pd
import pytest

from tests.support.data import generate_bars, write_earnings, write_sectors
from tradingagents.domain.base_rate import QUANTILES


def test_risk_of_imported_holdings(data, run, tmp_path):
    write_sectors(data, {"NVDA": "Technology", "AMD": "Technology"})
    write_earnings(data, "NVDA", [{"date": day, "timing": "amc"} for day in ("2023-11-21", "2024-02-21")])
    (tmp_path / "holdings.csv").write_text("Symbol,Quantity\nNVDA,300\nAMD,100\nTSLA,50\n")
    assert run("portfolio", "import", "holdings.csv", "--date", "2024-02-15", "--yes").status == 0
    arguments = "portfolio", "risk", "--what-if", "nvda=0", "--what-if", "SPY=5%"
    risk = run(*arguments, "--json").json
    weights = {row["ticker"]: row["weight"] for row in run("portfolio", "show", "--json").json["positions"]}
    assert (risk["date"], risk["weights"]) == ("2024-02-15", weights)
    bad_cases = [risk["horizons"][days]["quantiles"]["q05"] for days in ("90", "30", "7")]
    assert bad_cases[0] < bad_cases[1] < bad_cases[2] < 0
    shortfall = risk["horizons"]["30"]["expected_shortfall"]
    assert sum(row["tail_return"] for row in risk["contributions"]) == pytest.approx(shortfall)
    assert shortfall < bad_cases[1]
    assert {row["sector"]: row["weight"] for row in risk["sectors"]} == pytest.approx(
        {"Technology": weights["NVDA"] + weights["AMD"], "Unknown": weights["TSLA"]}
    )
    assert [(row["ticker"], row["date"], row["is_estimate"]) for row in risk["releases"]] == [
        ("NVDA", "2024-02-21", False)
    ]
    assert risk["what_if"]["weights"] == {"AMD": weights["AMD"], "TSLA": weights["TSLA"], "SPY": 0.05}
    assert risk["what_if"]["horizons"]["7"]["quantiles"]["q05"] > bad_cases[2]
    assert f"{bad_cases[2]:+.1%}" in run(*arguments).out


def test_empty_account_has_no_risk(data, run):
    assert "holds no position" in run("portfolio", "risk").out


@pytest.mark.parametrize("change", ["NVDA", "NVDA=ten", "NVDA=10", "NVDA=nan", "=0.1", "MISSING=0.1"])
def test_invalid_what_if_is_refused(data, run, change):
    assert run("portfolio", "risk", "--as-of", "2024-02-15", "--what-if", change).status == 2


def test_portfolio_score_matches_its_forecasts_file(data, run):
    period = "--start", "2023-09-01", "--end", "2023-10-27"
    score = run("memory", "score", "NVDA", "AMD", "MISSING", *period, "--portfolio", "--out", "out.csv", "--json").json
    table, weekly = pd.read_csv("out.csv"), score["horizons"]["7"]
    assert (len(table), weekly["forecasts"], len(score["skipped"])) == (9 * 3, 9, 1)
    closes = pd.concat([generate_bars(ticker)["Adj Close"] for ticker in ("NVDA", "AMD")], axis=1)
    days = pd.date_range("2023-09-01", periods=10, freq="7D")
    outcomes = np.log1p(closes.loc[days].pct_change().mean(axis=1).to_numpy()[1:, None])
    levels = np.array(list(QUANTILES.values()))

    def compute_loss(quantiles):
        return ((outcomes - quantiles) * (levels - (outcomes < quantiles))).mean()

    quantiles = np.log1p(table[table["horizon"] == 7][list(QUANTILES)].to_numpy())
    assert weekly["pinball"] == pytest.approx(compute_loss(quantiles), rel=1e-4)
    variance = (np.log1p(closes.pct_change().mean(axis=1)) ** 2).ewm(alpha=0.06).mean()[days[:-1]].to_numpy()
    normal = np.array([-1.6449, -1.2816, -0.6745, 0, 0.6745, 1.2816, 1.6449])
    expected = compute_loss(np.sqrt(5 * variance)[:, None] * normal)
    assert weekly["baselines"]["riskmetrics"]["pinball"] == pytest.approx(expected, rel=1e-3)
