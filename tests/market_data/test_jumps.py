from datetime import date

import numpy as np
import pytest

from tests.support.data import generate_bars, write_prices
from tradingagents.domain.errors import InputError
from tradingagents.forecasting.volatility import compute_risk_table
from tradingagents.graph.trading_graph import TradingAgentsGraph
from tradingagents.market_data.calendar import get_exchange
from tradingagents.market_data.jumps import find_jumps
from tradingagents.market_data.market import NO_EARNINGS_NOTE
from tradingagents.market_data.prices import PriceHistory, complete_bars
from tradingagents.market_data.stock import Stock

DAY = "2023-03-15"


def generate_split_bars(ratio, volatility=0.02):
    """Return bars whose prices are divided, and whose volumes are multiplied, by `ratio` from DAY on."""
    bars = generate_bars("ACME", volatility=volatility)
    bars.loc[DAY:, ["Open", "High", "Low", "Close", "Adj Close"]] /= ratio
    bars.loc[DAY:, "Volume"] *= ratio
    return bars


def create_stock(bars, benchmark=None):
    def create_history(frame):
        renamed = frame.rename(columns=lambda name: name.lower().replace(" ", "_"))
        return PriceHistory("ACME", complete_bars(renamed), get_exchange("ACME"), "test")

    return Stock(create_history(bars), None if benchmark is None else create_history(benchmark), compute_risk_table)


@pytest.mark.parametrize("columns", [slice(None), ["Close"]])
@pytest.mark.parametrize(("ratio", "name"), [(2, "2-for-1"), (3, "3-for-1"), (20, "20-for-1"), (0.1, "1-for-10")])
def test_detects_unadjusted_split(ratio, name, columns):
    (jump,) = create_stock(generate_split_bars(ratio, 0.01).loc[:, columns]).jumps
    assert (str(jump.day), jump.cause, jump.blocks_outcomes) == (DAY, f"{name} split", True)


def test_detects_spin_off_at_non_split_ratio():
    (jump,) = create_stock(generate_split_bars(1 / 1.6, 0.01)).jumps
    assert (jump.cause, jump.blocks_outcomes) == ("split or spin-off", True)


def test_accepts_halving_with_volume_spike_or_wide_range():
    high_volume, wide_range = generate_split_bars(2), generate_split_bars(2)
    high_volume.loc[DAY, "Volume"] *= 11
    for bars, high in ((high_volume, 1.12), (wide_range, 1.5)):
        bars.loc[DAY, "High"] *= high
        assert create_stock(bars).jumps == ()


@pytest.mark.parametrize(("split", "jump_count"), [(0, 0), (1, 0), (np.nan, 1), (1.319, 1)])
def test_only_a_recorded_absence_of_a_split_confirms_the_move(split, jump_count):
    bars = generate_split_bars(2)
    bars.loc[DAY, "Split"] = split
    assert len(create_stock(bars).blocking_jumps) == jump_count


def test_adjusted_close_confirms_only_the_move_that_the_close_shows():
    bars = generate_split_bars(2)
    bars.loc[:"2022-06-01", "Adj Close"] *= 0.99
    assert create_stock(bars).jumps == ()
    spin_off = generate_split_bars(1, 0.01).assign(Split=0)
    spin_off.loc[DAY:, "Adj Close"] *= 1.6
    assert [str(jump.day) for jump in create_stock(spin_off).blocking_jumps] == [DAY]


def test_analysis_is_refused_only_while_it_looks_back_across_the_jump(application, data):
    write_prices(data, "ACME", generate_split_bars(2))
    market = application.market
    for day in (date(2023, 3, 14), date(2024, 3, 14)):
        assert market.build_view(market.get_cutoff("ACME", day)).notes == (NO_EARNINGS_NOTE,)
    for day in (date(2023, 3, 15), date(2024, 3, 13)):
        with pytest.raises(InputError, match=f"ACME: .* on {DAY} .* Split column"):
            market.build_view(market.get_cutoff("ACME", day))


def test_figures_outside_the_lookback_do_not_depend_on_the_jump():
    bars = generate_split_bars(2)
    stock = create_stock(bars)
    for row, other_row, other_bars in ((stock.jumps[0].row - 1, -1, bars[:"2023-03-14"]), (-1, -1, bars[DAY:])):
        other = create_stock(other_bars)
        assert stock.get_indicators(row) == other.get_indicators(other_row)
        assert stock.get_sigmas(row) == other.get_sigmas(other_row)


def test_benchmark_returns_across_its_jump_are_omitted():
    stock = create_stock(generate_split_bars(1), benchmark=generate_split_bars(2))
    row = stock.history.dates.index(date(2023, 3, 31))
    assert [name for name in stock.get_indicators(row) if "benchmark" in name] == ["benchmark_return_1w"]
    assert DAY in stock.list_warnings(row)[0]


def test_score_is_refused_only_across_the_jump(data, run):
    write_prices(data, "ACME", generate_split_bars(2))
    refused = run("memory", "score", "ACME", "--start", "2023-01-03", "--end", "2023-03-01")
    assert (refused.status, DAY in refused.err) == (2, True)
    scored = run("memory", "score", "--all", "--start", "2022-10-03", "--end", "2022-12-01")
    assert (scored.status, DAY in scored.err) == (0, False), scored.err


def test_detection_has_no_look_ahead():
    stock = create_stock(generate_split_bars(2))
    (jump,) = stock.jumps
    assert find_jumps(stock.history.bars[:DAY]) == (jump,)
    assert [stock.list_warnings(jump.row + days) for days in (-1, 0, 240, 260)] == [
        (),
        (jump.warning_text,),
        (jump.warning_text,),
        (),
    ]


def test_drops_only_outcomes_that_cross_the_jump():
    stock = create_stock(generate_split_bars(2))
    rows = stock.jumps[0].row + np.array([-6, -5, -1, 0])
    assert [outcome is None for outcome in stock.compute_outcomes(rows, 7)] == [False, True, True, False]
    with_benchmark_jump = create_stock(generate_split_bars(1), benchmark=generate_split_bars(2)).compute_outcomes(
        rows, 7
    )
    assert [outcome.excess_return is None for outcome in with_benchmark_jump] == [False, True, True, False]


def test_builder_reports_outcomes_across_jump_as_skipped(application, data, run):
    write_prices(data, "ACME", generate_split_bars(2))
    result = run("memory", "build", "ACME", "--start", "2023-03-01", "--end", "2023-03-15", "--interval", 7, "--json")
    assert [result.json[key] for key in ("samples", "skipped", "unfinished")] == [1, 3, 0]
    assert f"{DAY} looks like an unadjusted 2-for-1 split" in result.json["skips"][0]["reason"]
    assert "Warning: ACME" in result.err
    episodes = application.memory.episodes
    assert [[outcome.horizon for outcome in episode.outcomes] for episode in episodes] == [[7]]


def test_no_decision_settles_across_jump(application, data):
    write_prices(data, "ACME", generate_split_bars(2))
    graph = TradingAgentsGraph(config=application)
    for ticker in ("ACME", "AMD"):
        graph.propagate(ticker, "2023-03-14")
    assert [settlement.recorded.ticker for settlement in graph.reflect("2023-12-01").settlements] == ["AMD"]
