"""The scorecard's figures and intervals, and the track record in prompts."""

from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import pytest

from tests.support.data import generate_bars
from tests.support.decisions import build_decision
from tradingagents.domain.base_rate import QUANTILES, Forecast
from tradingagents.domain.settlement import Settlement, compute_hit_probability
from tradingagents.evaluation import clustered
from tradingagents.evaluation.scorecard import score_decisions
from tradingagents.learning.track_record import format_track_record
from tradingagents.services.scorecard import build_scorecard

START = date(2023, 1, 2)


def build_settlement(day_offset, total_return, **fields):
    day = START + timedelta(day_offset)
    recorded = build_decision(day=day, **{"range_90": (-0.05, 0.05), "base_rate": 0.5, "model": "small"} | fields)
    known_at = datetime.combine(day + timedelta(7), time(21), UTC)
    return Settlement(recorded, known_at, total_return, total_return - 0.01, -0.1, day + timedelta(1))


@pytest.fixture
def stored(application):
    for settlement in (
        build_settlement(0, 0.03, confidence=0.8),
        build_settlement(7, -0.07, action="SELL", confidence=1.0, base_rate=0.4),
        build_settlement(14, -0.03, confidence=0.6, model="<script>[/bold]"),
        build_settlement(21, 0.01, action="HOLD", confidence=0.6),
        build_settlement(0, -0.5, policy="rules"),
    ):
        application.memory.decisions.add_settlement(settlement)


@pytest.mark.usefixtures("stored")
def test_figures_filters_and_views(run):
    result = run("scorecard", "--policy", "desk", "--json").json
    assert (result["decision_count"], result["has_too_few"]) == (4, True)
    assert result["hit_rate"] == result["coverage"] == {"estimate": 0.75, "low": None, "high": None}
    assert (result["base_rate"], result["edge"]["estimate"]) == pytest.approx((0.475, 0.275))
    assert result["excess_return"]["estimate"] == pytest.approx((0.02 + 0.08 - 0.04) / 3)
    assert result["calibration"]["brier"] == pytest.approx((0.04 + 0 + 0.36 + 0.16) / 4)
    bins = [
        (item["low"], item["decision_count"], item["hit_rate"]["estimate"]) for item in result["calibration"]["bins"]
    ]
    assert bins == [(0.6, 2, 0.5), (0.8, 2, 1)]
    assert [(group["model"], group["decision_count"]) for group in result["groups"]] == [
        ("<script>[/bold]", 1),
        ("small", 3),
    ]
    page = Path(result["report"]).read_text(encoding="utf-8")
    assert ("<script>" in page, "&lt;script&gt;" in page, "<polyline" in page) == (False, True, True)
    assert run("scorecard", "--since", "2023-01-16", "--json").json["decision_count"] == 2
    output = run("scorecard").out
    assert ("too few decisions to tell" in output, "<script>[/bold]" in output) == (True, True)
    assert [run("scorecard", *flags).status for flags in (("--policy", "dsk"), ("--since", "soon"))] == [2, 2]


def test_empty_home_has_an_empty_scorecard_and_stays_empty(settings, run):
    result = run("scorecard", "--json").json
    assert (result["decision_count"], result["hit_rate"], result["report"]) == (0, None, None)
    assert "too few to tell" in run("scorecard").out
    assert not (settings.memory_path / "memory.sqlite").exists()


def test_hold_is_judged_on_the_move_from_the_close_like_its_base_rate():
    hold = build_settlement(0, 0.001, action="HOLD")
    gapped_hold = replace(hold, entry_gap=0.2)
    assert (hold.was_right, gapped_hold.was_right) == (True, False)
    assert gapped_hold.summary.endswith("From the decision's close it was +20.1%.")
    assert not replace(build_settlement(0, -0.001), entry_gap=0.2).was_right


def test_format_1_settlement_is_measured_again_or_omitted(application):
    known_at, decisions = datetime(2024, 2, 12, 21, tzinfo=UTC), application.memory.decisions
    originals = [Settlement(build_decision(ticker), known_at, 0.26, 0.25, 0.0) for ticker in ("AMD", "GONE")]
    for settlement in originals:
        decisions.add_settlement(settlement)
    result = build_scorecard(application).to_json()
    stock, benchmark = (
        bars["Close"]["2024-02-12"] / bars["Open"]["2024-02-06"] for bars in map(generate_bars, ("AMD", "SPY"))
    )
    assert (result["decision_count"], result["excess_return"]["estimate"]) == (1, pytest.approx(stock - benchmark))
    assert ("measured again from" in result["notes"][0], "left out" in result["notes"][1]) == (True, True)
    assert decisions.list_settlements() == originals
    assert format_track_record(application.memory, "desk", known_at) == ""


@pytest.mark.usefixtures("stored")
def test_track_record_has_only_the_policy_and_what_was_known(application):
    bank, close = application.memory, datetime(2023, 1, 16, 21, tzinfo=UTC)
    assert format_track_record(bank, "desk", close) == (
        "2 of 2 settled decisions were right (100%); mean confidence 90%; the base rate of the same actions was 45%; "
        "BUYs and SELLs averaged +5.0% over the benchmark. These are too few to tell skill from luck."
    )
    assert format_track_record(bank, "desk", close - timedelta(seconds=1)).startswith("1 of 1 ")
    bank.decisions.add_settlement(build_settlement(1, -0.1))
    assert format_track_record(bank, "desk", close).startswith("2 of 3 ")
    assert format_track_record(bank, "finmem", close) == ""


def test_base_rate_of_each_action():
    # Log returns are uniform on [-0.1, 0.1], so 60% of them are within 0.6 usual moves of 0.1.
    quantiles = {name: float(np.expm1(0.2 * level - 0.1)) for name, level in QUANTILES.items()}
    forecast = Forecast(7, quantiles, 0.55, None, -0.02, -0.1, 0, 0, 0)
    rates = [compute_hit_probability(action, forecast, 0.1) for action in ("BUY", "SELL", "HOLD")]
    assert rates == pytest.approx([0.55, 0.45, 0.6], abs=0.001)


def test_copies_of_a_decision_on_one_day_do_not_narrow_the_intervals():
    returns = np.random.default_rng(0).normal(0, 0.04, 20).tolist()
    single, copied = (
        score_decisions(
            [
                build_settlement(7 * week, value, ticker=f"T{copy}")
                for week, value in enumerate(returns)
                for copy in range(count)
            ]
        )
        for count in (1, 30)
    )
    for name in ("hit_rate", "excess_return"):
        assert vars(getattr(copied, name)) == pytest.approx(vars(getattr(single, name)))
    assert score_decisions([build_settlement(0, 0.02, ticker=f"T{copy}") for copy in range(100)]).has_too_few


def test_perfect_record_has_a_wide_interval():
    scores = score_decisions([build_settlement(7 * week, 0.02) for week in range(10)])
    # Wilson's lower bound for 10 of 10 is 10 / (10 + t^2), with t = 2.262 at 9 degrees of freedom.
    assert scores.hit_rate
    assert (scores.hit_rate.low, scores.hit_rate.high) == pytest.approx((0.6615, 1), abs=1e-4)
    assert scores.verdicts[0] == "The hit rate is above the base rate."


@pytest.mark.parametrize(("day_count", "horizon", "ticker_count"), [(84, 7, 10), (360, 30, 5), (350, 7, 1)])
def test_intervals_hold_the_true_value_under_overlap_and_a_common_factor(day_count, horizon, ticker_count):
    generator, trial_count = np.random.default_rng(0), 400
    periods = clustered.assign_periods(
        [(START + timedelta(day), horizon) for day in range(day_count) for _ in range(ticker_count)]
    )
    held_counts = np.zeros(2)
    for _ in range(trial_count):
        shape = (day_count + horizon, ticker_count)
        prices = np.cumsum(generator.normal(size=(shape[0], 1)) + generator.normal(size=shape), axis=0)
        returns = (prices[horizon:] - prices[:-horizon]).ravel()
        intervals = clustered.estimate_mean(returns, periods), clustered.estimate_share(1.0 * (returns > 0), periods)
        held_counts += [
            (item.low or 0) < truth < (item.high or 0) for item, truth in zip(intervals, (0, 0.5), strict=True)
        ]
    assert held_counts / trial_count == pytest.approx([0.95, 0.95], abs=0.035)
