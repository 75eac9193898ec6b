"""Earnings, sector prices and the VIX are point in time, and the audit and the fingerprint cover them."""

from dataclasses import replace
from datetime import date, timedelta

import pytest

from tests.support.data import generate_bars, write_earnings, write_prices, write_sectors, write_series
from tradingagents.evaluation.audit import audit
from tradingagents.evaluation.backtest import Backtest
from tradingagents.market_data.earnings_calendar import EarningsCalendar
from tradingagents.market_data.market import Market
from tradingagents.policies.debate import create_analysis_policy

DAYS = ["2022-04-20", "2022-07-20", "2022-10-19", "2023-01-25", "2023-04-19", "2023-07-19", "2023-10-18"]
DAYS += ["2024-01-24", "2024-04-23"]
RELEASE_DAY = "2024-01-24"


def write_releases(data, surprises=None):
    rows = [{"date": day, "timing": "amc", "surprise_pct": (surprises or {}).get(day, 4)} for day in DAYS]
    write_earnings(data, "TSLA", rows)


@pytest.fixture(autouse=True)
def context_files(data):
    write_releases(data)
    write_sectors(data, {"TSLA": "Consumer Discretionary"})
    write_prices(data, "XLY")
    write_series(data, "VIXCLS", generate_bars("^VIX")["Close"] / 5)


def test_result_after_the_close_changes_no_prompt_of_that_day(settings, data, open_application, tmp_path):
    def collect_prompts(day, surprise):
        write_releases(data, {RELEASE_DAY: surprise})
        application = open_application(settings.with_changes(home=tmp_path / f"{day}{surprise}"))
        context = application.create_context()
        engine = create_analysis_policy(application, context).create_engine(application, context)
        return [turn.prompt for turn in engine.run_step(["TSLA"], day).records[0].transcript]

    assert collect_prompts(date(2024, 1, 24), 40) == collect_prompts(date(2024, 1, 24), -40)
    assert collect_prompts(date(2024, 1, 25), 40) != collect_prompts(date(2024, 1, 25), -40)


@pytest.mark.parametrize("day", ["2022-03-15", "2024-01-18", RELEASE_DAY, "2024-04-05"])
def test_audit_finds_no_leak(settings, day):
    result = audit("TSLA", day, settings)
    assert result.leaks == []
    assert {"earnings", "sector", "vix"} <= set(result.checked)


def test_unannounced_release_does_not_hide_a_later_announced_one(settings, data, open_application):
    rows = [{"date": day, "timing": "amc", "announced_at": "2022-01-03"} for day in (*DAYS[:-2], "2024-01-30")]
    write_earnings(data, "TSLA", [*rows, {"date": "2023-12-15", "timing": "amc", "announced_at": "2023-12-12"}])
    cutoffs = [open_application(settings).market.get_cutoff("TSLA", date(2023, 12, day)) for day in (1, 14)]
    columns = [EarningsCalendar(item.stock.history, item.stock.context.releases).compute_columns() for item in cutoffs]
    assert [values["days_to_earnings"][item.row] for values, item in zip(columns, cutoffs, strict=True)] == [60, 1]


def get_unannounced_date(context, as_of):
    return [release.date for release in context.releases if release.announced_at > as_of][:1]


def get_unknown_surprise(context, as_of):
    return [release.surprise for release in context.releases if release.known_at > as_of][:1]


def get_next_sector_close(context, as_of):
    row = context.sector_prices.find_row(as_of)
    return context.sector_prices.columns["close"][row + 1 : row + 2]


def get_unpublished_vix(context, as_of):
    return context.vix[context.vix.index <= (as_of + timedelta(hours=12)).timestamp()].iloc[-1]


@pytest.mark.parametrize(
    ("get_future_value", "source"),
    [
        (get_unannounced_date, "earnings"),
        (get_unknown_surprise, "earnings"),
        (get_next_sector_close, "sector"),
        (get_unpublished_vix, "vix"),
    ],
)
def test_audit_detects_planted_leak(settings, monkeypatch, get_future_value, source):
    build_view = Market.build_view

    def build_leaking_view(market, cutoff, *arguments):
        name = str(get_future_value(cutoff.stock.context, cutoff.as_of))
        return replace(build_view(market, cutoff, *arguments), name=name)

    monkeypatch.setattr(Market, "build_view", build_leaking_view)
    leaks = audit("TSLA", RELEASE_DAY, settings).leaks
    assert [(leak.source, leak.change) for leak in leaks] == [(source, "removed"), (source, "scrambled")]


def test_fingerprint_covers_context_known_within_the_period(settings, data):
    def get_fingerprint():
        with Backtest("TSLA", "2024-04-08", "2024-04-19", "buy-and-hold", config=settings) as backtest:
            return backtest.job.simulations[0].fingerprint

    fingerprints = [get_fingerprint()]
    write_releases(data, {"2024-04-23": 50})
    assert get_fingerprint() == fingerprints[0]
    for change_file in (
        lambda: write_releases(data, {RELEASE_DAY: 50}),
        lambda: write_prices(data, "XLY", generate_bars("XLK")),
        lambda: write_series(data, "VIXCLS", generate_bars("^VIX")["Close"] / 4),
        lambda: write_sectors(data, {"TSLA": "Consumer Cyclical"}),
    ):
        change_file()
        fingerprints.append(get_fingerprint())
    assert len(set(fingerprints)) == 5
