"""The fields that `screen` filters and sorts by, each computed for a stock only when it is asked for."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd
import stockstats

from tradingagents.advisory.screening_expression import Value
from tradingagents.domain.base_rate import QUANTILES, STANDARD_HORIZONS
from tradingagents.domain.market import Situation
from tradingagents.domain.state import States, encode_state
from tradingagents.domain.variables import VARIABLES
from tradingagents.forecasting.base_rates import BaseRateModel
from tradingagents.infrastructure.storage import to_seconds
from tradingagents.market_data.earnings_calendar import EarningsCalendar
from tradingagents.market_data.market import Market, MarketCutoff
from tradingagents.market_data.stock import Stock

_EARNINGS_FIELDS = {
    "days_to_earnings": "calendar days to the next release, announced or estimated",
    "earnings_is_estimate": "1 if that date is estimated, and 0 if it is announced",
    "days_since_earnings": "calendar days since the last release",
    "last_surprise": "the last release's surprise",
    "last_reaction": "the return over the sessions that the last release affected",
}
_FORECAST_FIELDS = {
    f"{name}_{horizon}d": f"{description} over {horizon} days"
    for horizon in STANDARD_HORIZONS
    for name, description in (
        *((name, f"the {level:.0%} point of the forecast return") for name, level in QUANTILES.items()),
        ("share_rose", "the probability of a rise"),
    )
}
_LESSON_FIELDS = {
    "lessons": "the number of lessons whose condition holds",
    "bullish_lessons": "those of a higher return",
    "bearish_lessons": "those of a lower return",
    "volatility_lessons": "those of larger or smaller moves",
}
FIELD_DESCRIPTIONS = (
    {"ticker": "the ticker, as text", "sector": "the sector, as text", "close": "the close, as quoted on that day"}
    | {variable.name: variable.label for variable in VARIABLES}
    | _EARNINGS_FIELDS
    | _FORECAST_FIELDS
    | _LESSON_FIELDS
)
FIELD_TYPES: dict[str, type] = {name: str if name in ("ticker", "sector") else float for name in FIELD_DESCRIPTIONS}

_RETURN_DAYS = {"1d": 1, "1w": 7, "2w": 14, "1m": 30, "2m": 61, "3m": 91, "6m": 182, "1y": 365}
# Wilder's average gives earlier bars a weight below 1e-12.
_RSI_BARS = 400


class StockFields:
    """The fields of one stock at `cutoff`. They use nothing that became known later.

    Args:
        market: Supplies the earnings, the sector, the VIX and the news, if a field needs them.
        cutoff: The instant and the prices. Its stock needs no context.
        get_model: Returns the base-rate model, if a field needs it.
    """

    def __init__(self, market: Market, cutoff: MarketCutoff, get_model: Callable[[], BaseRateModel]) -> None:
        self._market, self._cutoff, self._get_model = market, cutoff, get_model
        self._history, self._row = cutoff.stock.history, cutoff.row
        self._values: dict[str, Value] = {}

    def get_value(self, name: str) -> Value:
        """Return the field `name`, a key of FIELD_TYPES, or None if its data is missing.

        Raises:
            InputError: A file that the field needs is invalid.
        """
        if name not in self._values:
            value = self._compute_value(name)
            self._values[name] = None if isinstance(value, float) and not math.isfinite(value) else value
        return self._values[name]

    def _compute_value(self, name: str) -> Value:
        if name == "ticker":
            return self._history.ticker
        if name == "sector":
            return profile.sector if (profile := self._market.get_profile(self._history.ticker)) else None
        if name == "close":
            return round(self._cutoff.stock.get_quoted_close(self._row), 8)
        if name in _EARNINGS_FIELDS:
            return self._earnings.get(name)
        if name in _FORECAST_FIELDS:
            return self._forecasts[name]
        if name in _LESSON_FIELDS:
            return self._lesson_counts[name]
        if name == "news_tone":
            return self._situation.variables.get(name)
        if (value := self._compute_common_indicator(name)) is not None:
            return float(np.round(value, 4))
        return self._stock.get_variables(self._row).get(name)

    def _compute_common_indicator(self, name: str) -> float | None:
        """Return what `Stock.get_variables` has for `name`, at a twentieth of the cost, or None for other names."""
        history, row = self._history, self._row
        closes, (prefix, _, suffix) = history.columns["close"][: row + 1], name.rpartition("_")
        if prefix == "return":
            start_day = history.days[row] - np.timedelta64(_RETURN_DAYS[suffix], "D")
            start, prices = np.searchsorted(history.days, start_day, side="right") - 1, history.columns["adj_close"]
            return float(prices[row] / prices[start] - 1) if start >= 0 else math.nan
        if prefix == "above_sma":
            return float(closes[-1] / closes[-int(suffix) :].mean() - 1) if len(closes) >= int(suffix) else math.nan
        if name == "rsi" and not any(jump.row <= row for jump in self._cutoff.stock.blocking_jumps):
            return float(stockstats.wrap(pd.DataFrame({"close": closes[-_RSI_BARS:]}))["rsi_14"].iloc[-1])
        return None

    @cached_property
    def _stock(self) -> Stock:
        return self._market.get_stock(self._history.ticker, self._cutoff.as_of)

    @cached_property
    def _situation(self) -> Situation:
        anchor, until = self._history.get_close_time(self._row), self._market.get_evidence_time(self._cutoff)
        facts = self._market.fetch_evidence(self._stock, anchor, until).get_facts_at(anchor, until)
        return self._stock.get_situation(self._row, facts, anchor)

    @cached_property
    def _earnings(self) -> dict[str, Value]:
        source, until = self._market.context_source, self._market.get_evidence_time(self._cutoff)
        releases = source.get_releases(self._history, until) if source else None
        outlook = EarningsCalendar(self._history, releases).get_outlook(self._row, until) if releases else None
        values: dict[str, Value] = {}
        today = self._history.exchange.get_local_date(until)
        if outlook and outlook.next_date:
            values["days_to_earnings"] = (outlook.next_date - today).days
            values["earnings_is_estimate"] = int(outlook.is_estimate)
        if outlook and outlook.past_reactions:
            last = outlook.past_reactions[-1]
            values["days_since_earnings"] = (today - last.date).days
            values |= {"last_surprise": last.surprise, "last_reaction": last.move}
        return values

    @cached_property
    def _forecasts(self) -> dict[str, float]:
        states, now = States.from_bytes([encode_state(self._situation)]), to_seconds(self._cutoff.as_of)
        forecasts = self._get_model().forecast_states([self._history.ticker], states, now, STANDARD_HORIZONS)
        values: dict[str, float] = {}
        for horizon, forecast in forecasts.items():
            numbers = *np.expm1(forecast.quantiles[0]).tolist(), forecast.share_rose.item()
            values |= {
                f"{name}_{horizon}d": number for name, number in zip((*QUANTILES, "share_rose"), numbers, strict=True)
            }
        return values

    @cached_property
    def _lesson_counts(self) -> dict[str, int]:
        lessons = self._get_model().list_lessons(to_seconds(self._cutoff.as_of), self._situation)
        effects = [lesson.effect for lesson in lessons if lesson.measure == "return"]
        return {
            "lessons": len(lessons),
            "bullish_lessons": sum(effect > 0 for effect in effects),
            "bearish_lessons": sum(effect < 0 for effect in effects),
            "volatility_lessons": len(lessons) - len(effects),
        }
