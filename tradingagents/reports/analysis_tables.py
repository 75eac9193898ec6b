"""The tables in the reports of an analysis."""

from collections.abc import Sequence

from tradingagents.domain.base_rate import Forecast
from tradingagents.domain.decision import Usage
from tradingagents.domain.descriptions import TIMING_LABELS
from tradingagents.domain.market import MarketView
from tradingagents.domain.run import RunRecord
from tradingagents.domain.text import format_change, format_price
from tradingagents.reports.formatting import format_cost
from tradingagents.reports.table import Table

_QUANTILE_LABELS = {"q95": "High (95%)", "q75": "75%", "q50": "Median", "q25": "25%", "q05": "Low (5%)"}
# Each indicator's label and format spec. An empty spec formats a price.
_INDICATORS = {
    "return_1w": ("Past week", "+z.1%"),
    "return_1m": ("Past month", "+z.1%"),
    "return_3m": ("Past 3 months", "+z.1%"),
    "return_1y": ("Past year", "+z.1%"),
    "low_52w": ("52-week low", ""),
    "high_52w": ("52-week high", ""),
    "sma_50": ("50-day average", ""),
    "sma_200": ("200-day average", ""),
    "rsi_14": ("RSI (14)", ".1f"),
    "atr_14": ("ATR (14)", ""),
    "volatility_1m": ("Volatility, month", ".0%"),
    "volatility_1y": ("Volatility, year", ".0%"),
}


def build_range_table(forecasts: Sequence[Forecast], close: float) -> Table:
    """Return the price and the return from `close` at each quantile, with a column for each of `forecasts`."""

    def format_level(total_return: float) -> str:
        # CSS applies the line break on narrow screens only.
        return f"{format_price(close * (1 + total_return))}\n({format_change(total_return)})"

    rows = [
        (label, *(format_level(forecast.quantiles[key]) for forecast in forecasts))
        for key, label in _QUANTILE_LABELS.items()
    ]
    return Table("Expected range", ("Price after", *(f"{forecast.horizon} days" for forecast in forecasts)), rows)


def build_reaction_table(view: MarketView) -> Table:
    """Return the past earnings releases in `view`, newest first. It has no rows without earnings data."""
    rows: list[tuple[str, ...]] = [
        (str(reaction.date), TIMING_LABELS[reaction.timing], *map(format_change, (reaction.surprise, reaction.move)))
        for reaction in reversed(view.earnings.past_reactions if view.earnings else ())
    ]
    return Table("Past earnings", ("Date", "Timing", "EPS surprise", "Price move"), rows)


def format_indicators(view: MarketView) -> dict[str, str]:
    """Return the formatted indicators of `view`, by label."""
    return {
        label: format(view.indicators[key], format_spec) if format_spec else format_price(view.indicators[key])
        for key, (label, format_spec) in _INDICATORS.items()
        if key in view.indicators
    }


def build_cost_table(record: RunRecord) -> Table:
    """Return the model usage and cost of each role in `record`, with a total row."""

    def format_usage_cells(usage: Usage) -> tuple[str, ...]:
        counts = (usage.calls, usage.cached_calls, usage.input_tokens, usage.output_tokens)
        return *(f"{count:,}" for count in counts), format_cost(usage.cost_usd)

    turns = {turn.role: turn for turn in record.transcript}
    rows = [
        (turns[role].title, turns[role].model or "skipped", *format_usage_cells(usage))
        for role, usage in record.usage_by_role.items()
    ]
    headings = ("Role", "Model", "Calls", "Cached", "Tokens in", "Tokens out", "Cost")
    return Table("Cost", headings, [*rows, ("Total", "", *format_usage_cells(record.usage))])
