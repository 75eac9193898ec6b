"""Synthetic records, and text with markup and control characters to insert into them."""

from dataclasses import fields, is_dataclass, replace
from datetime import date, timedelta

import numpy as np

from tradingagents.domain.account import Thesis, Trade
from tradingagents.domain.backtest import BacktestRecord, Comparison, Fill, Performance, PolicyResult
from tradingagents.domain.base_rate import QUANTILES
from tradingagents.domain.decision import Usage
from tradingagents.domain.score_record import ScoreRecord
from tradingagents.domain.scores import HorizonScore, Interval, MemoryScore, Score

UNTRUSTED_TEXT = (
    '=1+1 "\'></title></text></svg></p><img class="injected" src="x.png"><script class="injected">1</script>'
    "{{ 7*7 }} ![a](b.png) [c](d)\n# Heading\n\x1b[31m\u202e" + "W" * 90
)
_UNTRUSTED_FIELDS = {
    *("ticker", "tickers", "name", "currency", "benchmark", "notes", "description", "detail", "account", "model"),
    *("title", "text", "source", "form", "url", "situation", "rationale", "would_change", "summary", "findings"),
    *("argument", "unverified", "reason", "reasoning", "failures", "against", "skipped", "output_language"),
}


def replace_untrusted_text(value, text, field=""):
    """Return `value` with `text` in every field that a user, a vendor or a model controls."""
    if is_dataclass(value):
        return replace(
            value,
            **{item.name: replace_untrusted_text(getattr(value, item.name), text, item.name) for item in fields(value)},
        )
    if isinstance(value, dict):
        return {key: replace_untrusted_text(part, text, key) for key, part in value.items()}
    if isinstance(value, tuple):
        return tuple(replace_untrusted_text(part, text, field) for part in value)
    return text if isinstance(value, str) and field in _UNTRUSTED_FIELDS else value


def build_backtest_record(day_count=300, trade_count=20, policy_count=3):
    days = tuple(date(2015, 1, 1) + timedelta(days=offset) for offset in range(day_count))
    performance = Performance(0.1234, 0.05, 0.2, 0.5, None, -0.25, None, None)
    thesis = Thesis("desk", "A reason.", "A situation.")
    results = tuple(
        PolicyResult(
            *(f"policy-{index}", "rules", performance, performance, None, 1.0, 0.5, None, 0.1, 10, ("It failed.",)),
            costs=12.0,
            usage=Usage(),
            equity=tuple((1e5 * np.exp(np.random.default_rng(index).normal(0, 0.02, day_count).cumsum())).tolist()),
            fills=tuple(
                Fill(days[fill_index % day_count], f"T{fill_index}", 1.5, 10.0, "order")
                for fill_index in range(trade_count)
            ),
            closed_trades=(Trade("AMD", "long", days[0], days[-1], 10, 9, -1234.5, -0.1, "stop", thesis),)
            * trade_count,
        )
        for index in range(policy_count)
    )
    intervals = {"sharpe": Interval(0.4, 0.1, 0.7), "mean_return": Interval(-0.02, None, None)}
    comparisons = tuple(
        Comparison("policy-0", other.name, metric, interval, "higher")
        for other in results[1:]
        for metric, interval in intervals.items()
    )
    settings = {"model_cutoff": "2015-03-01", "output_language": "English"}
    return BacktestRecord("backtest", ("AMD",), days, 1, "SPY", settings, results, comparisons, ("A note.",))


def build_score_record():
    methods = dict.fromkeys(("memory", "no_memory", "history"), Score(0.05, 0.9, 0.01, 0.25, dict(QUANTILES)))
    gains = Interval(0.02, 0.01, 0.03), Interval(0, None, None), Interval(0, -0.01, 0.01)
    horizons = tuple(HorizonScore(horizon, 100, methods, *gains) for horizon in (7, 30, 90))
    score = MemoryScore(horizons, dict.fromkeys(methods, 0.05), ("Range: better at 7 days.",))
    return ScoreRecord(("AMD",), date(2023, 1, 1), date(2024, 1, 1), 7, score, ("X: no prices",))
