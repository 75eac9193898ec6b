from datetime import date
from pathlib import Path

import pandas as pd
import pytest

from tests.support.data import generate_bars, write_earnings, write_prices, write_sectors, write_series
from tests.support.vendors import parse_utc
from tradingagents.data_sources.files.context_files import read_profiles, read_releases, read_series
from tradingagents.data_sources.sectors import find_sic_sector
from tradingagents.domain.context import SecurityProfile
from tradingagents.domain.errors import InputError
from tradingagents.market_data.calendar import get_exchange
from tradingagents.market_data.market import NO_EARNINGS_NOTE

DAY = date(2024, 2, 15)


def write_file(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return Path(name)


def parse_releases(text):
    return read_releases(write_file("KO.csv", text), get_exchange("KO"))


def test_dates_and_results_are_known_from_the_documented_times():
    releases = parse_releases(
        "date,timing,announced_at\n2024-07-03,,\n2024-02-13,bmo,\n2024-04-30,amc,2024-03-28\n2024-10-23,amc,2025-01-01\n"
    )
    assert [(release.announced_at, release.known_at) for release in releases] == [
        (parse_utc("2024-01-30T05:00"), parse_utc("2024-02-13T14:29")),
        (parse_utc("2024-03-29T04:00"), parse_utc("2024-04-30T20:01")),
        (parse_utc("2024-06-19T04:00"), parse_utc("2024-07-03T17:01")),  # a half day
        (parse_utc("2024-10-23T20:01"), parse_utc("2024-10-23T20:01")),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "date,timing,eps_estimate,eps_actual,surprise_pct\n2024-04-23,amc,0.5,0.45,-10\n",
        "date,timing,eps_estimate,eps_actual\n2024-04-23,AMC,0.5,0.45\n2024-04-23,amc,0.50,0.45\n",
        "Earnings date list\ndate;timing;eps_estimate;eps_actual;surprise_pct\n"
        "23.04.2024;amc;0,5;0,45;-10 %\nSource: KO\n",
        "Earnings Date,EPS Estimate,Reported EPS,Surprise(%)\n2024-04-23 16:00:00-04:00,0.5,0.45,-10.0\n",
        "reportedDate,reportedEPS,estimatedEPS,surprise,surprisePercentage,reportTime\n"
        "2024-04-23,0.45,0.5,-0.05,-10,post-market\n",
    ],
)
def test_layouts_give_the_same_release(text):
    (release,) = parse_releases(text)
    assert (release.date, release.timing, release.eps_estimate, release.eps_actual, release.surprise) == (
        (date(2024, 4, 23), "amc", 0.5, 0.45, pytest.approx(-0.1))
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,timing\n2024-04-23,noon\n", 'line 2: timing "noon" is not a timing'),
        ("date\n2024-04-23\n2024-02-30\n", 'line 3: date "2024-02-30" is not a date'),
        ("date,timing\n,amc\n", "line 2: .* is missing"),
        ("date,timing\n2024-04-23,amc\n2024-04-23,bmo\n", "line 3: .* earlier row"),
        ("date,eps_actual\n2024-04-23,high\n", "is not a number"),
        ("date\n01/02/2024\n", "ambiguous"),
        ("day,timing\n", "needs a header with a date column"),
    ],
)
def test_invalid_release_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_releases(text)


@pytest.mark.parametrize(
    ("name", "days", "published_at"),
    [
        ("VIXCLS", ["2024-02-07", "2024-02-08", "2024-02-09"], "2024-02-10T05:00"),
        ("DTB3", ["2024-02-07", "2024-02-08", "2024-02-09"], "2024-02-13T05:00"),
        ("DGS10", ["2024-02-14", "2024-02-15", "2024-02-16"], "2024-02-21T05:00"),  # Monday is a holiday
        ("ICSA", ["2024-01-20", "2024-01-27", "2024-02-03"], "2024-02-18T05:00"),
        ("UNRATE", ["2023-11-01", "2023-12-01", "2024-01-01"], "2024-04-03T04:00"),
        ("GDP", ["2023-07-01", "2023-10-01", "2024-01-01"], "2024-07-03T04:00"),
    ],
)
def test_value_is_known_only_once_published(name, days, published_at):
    rows = "".join(f"{day},{value}\n" for day, value in zip(days, ("1.5", ".", "2.5"), strict=True))
    series, instant = (
        read_series(write_file(f"{name}.csv", f"observation_date,{name}\n{rows}")),
        parse_utc(published_at),
    )
    assert (series.get_value(instant - pd.Timedelta(seconds=1)), series.get_value(instant)) == (1.5, 2.5)
    assert series.get_value(parse_utc("2023-01-01")) is None


def test_sectors_map_to_etfs_of_us_listings():
    text = "Symbol,Name,Sector\nbrk-b,B,Financials\nKO,K,consumer defensive\nSAP.DE,S,Technology\nX,X,Other\nSPY,,\n"
    profiles = read_profiles(write_file("securities.csv", text))
    assert {ticker: profile.sector_etf for ticker, profile in profiles.items()} == {
        "BRK.B": "XLF",
        "KO": "XLP",
        "SAP.DE": None,
        "X": None,
    }


@pytest.mark.parametrize(
    ("code", "sector"),
    [
        ("3711", "Consumer Discretionary"),
        ("3721", "Industrials"),
        ("3674", "Information Technology"),
        ("2834", "Health Care"),
        ("2821", "Materials"),
        ("6798", "Real Estate"),
        ("100", "Consumer Staples"),
        ("9995", None),
        ("", None),
    ],
)
def test_sic_code_gives_sector(code, sector):
    assert find_sic_sector(code) == sector


def test_view_has_sector_market_and_published_vix(application, data):
    write_sectors(data, {"NVDA": "Technology", "NOPRICES": "Energy"})
    closes = write_prices(data, "XLK").loc[:"2024-02-15", "Adj Close"]
    write_series(data, "VIXCLS", pd.Series([14.0, 30.0], pd.to_datetime(["2024-02-14", "2024-02-15"])))
    market = application.market
    view = market.build_view(market.get_cutoff("NVDA", DAY))
    state = view.context.sector_state
    assert (view.context.sector, view.context.vix, view.context.market_state.ticker) == ("Technology", 14, "SPY")
    assert (state.return_1m, state.return_3m, state.above_sma_200, state.drawdown) == pytest.approx(
        (
            closes.pct_change(21).iloc[-1],
            closes.pct_change(63).iloc[-1],
            closes.iloc[-1] / closes.tail(200).mean() - 1,
            closes.iloc[-1] / closes.tail(252).max() - 1,
        )
    )
    assert (view.earnings, view.notes) == (None, (NO_EARNINGS_NOTE,))
    assert market.build_view(market.get_cutoff("NVDA", date(2024, 4, 1))).context.vix is None
    assert market.get_profile("NOPRICES") == SecurityProfile("Energy", "", "XLE")


def test_sector_state_does_not_span_an_unadjusted_split(application, data):
    write_sectors(data, {"NVDA": "Technology"})
    bars = generate_bars("XLK", volatility=0.005)
    bars.loc["2024-01-03":, ["Open", "High", "Low", "Close", "Adj Close"]] /= 2
    write_prices(data, "XLK", bars)
    state = application.market.build_view(application.market.get_cutoff("NVDA", DAY)).context.sector_state
    assert abs(state.return_1m) < 0.1
    assert (state.return_3m, state.drawdown) == (None, None)


def test_stock_is_cached_until_its_earnings_change(application, data):
    market = application.market
    write_earnings(data, "NVDA", [{"date": "2024-02-21"}])
    assert market.get_cutoff("NVDA", DAY).stock is market.get_cutoff("NVDA", DAY).stock
    write_earnings(data, "NVDA", [{"date": "2024-02-22"}])
    assert market.build_view(market.get_cutoff("NVDA", DAY)).earnings.next_date == date(2024, 2, 22)


def test_data_check_reports_context_files(data, run):
    write_earnings(data, "NVDA", [{"date": "2024-02-21", "timing": "amc"}])
    write_series(data, "DTB3", pd.Series([5.25], pd.to_datetime(["2024-02-14"])))
    write_sectors(data, {"NVDA": "Information Technology"})
    (data / "reference" / "notes.csv").write_text("a,b\n")
    report = run("data", "check", "--json").json
    assert report["files"]["earnings/NVDA.csv"]["releases"][0]["known_at"] == "2024-02-21T21:01:00+00:00"
    assert report["files"]["macro/DTB3.csv"]["last_value"] == 5.25
    assert report["files"]["reference/securities.csv"]["sector_etfs"] == {"Information Technology": "XLK"}
    assert [Path(file["path"]).name for file in report["unread"]] == ["notes.csv"]
    write_earnings(data, "NVDA", [{"date": "2024-02-31"}])
    assert run("data", "check").status == 2
