"""Formats a briefing's evidence as prompt text. Untrusted text is always a quoted JSON string."""

import json
from collections.abc import Sequence
from statistics import fmean

from tradingagents.domain.base_rate import BaseRate, Forecast
from tradingagents.domain.context import MarketContext
from tradingagents.domain.descriptions import (
    format_gap_risk,
    format_index_state,
    format_memory_origin,
    format_next_release,
    get_memory_kind,
)
from tradingagents.domain.earnings import EarningsOutlook
from tradingagents.domain.market import Bar, Fact, FactKind, MarketView
from tradingagents.domain.memory import Memory
from tradingagents.domain.text import format_change, format_price, truncate_text

_RECENT_BAR_COUNT = 10
_WEEKLY_CLOSE_COUNT = 16
_REACTION_COUNT = 4
_MAX_SECTOR_CHARS = 80
_FEED_TITLES: dict[FactKind, str] = {
    "news": "News",
    "post": "Posts",
    "filing": "Filings",
    "statement": "Financial statements",
    "insider": "Insider filings",
    "macro": "The economy",
    "estimate": "Expectations",
    "custom": "Other data",
}
_PRICE_INDICATOR_LABELS = {
    "sma_20": "20-day average",
    "sma_50": "50-day average",
    "sma_200": "200-day average",
    "bollinger_lower": "lower Bollinger band",
    "bollinger_upper": "upper Bollinger band",
    "low_52w": "52-week low",
    "high_52w": "52-week high",
    "atr_14": "ATR(14)",
    "macd": "MACD",
    "macd_signal": "MACD signal",
}
_RETURN_LABELS = {"return_1w": "1 week", "return_1m": "1 month", "return_3m": "3 months", "return_1y": "1 year"}


def quote_text(text: str) -> str:
    """Return `text` as a JSON string, so that it cannot start a line or a section of the prompt."""
    return json.dumps(text, ensure_ascii=False)


def format_snapshot(view: MarketView, horizon_days: int) -> str:
    """Return the first section of every prompt: the state of `view`, and `horizon_days` in calendar days."""
    indicators = view.indicators
    name = f" ({quote_text(view.name)})" if view.name else ""
    returns = ", ".join(
        f"{label} {format_change(indicators[key])}" for key, label in _RETURN_LABELS.items() if key in indicators
    )
    return (
        f"# {view.ticker}{name} on {view.date}\n"
        f"Last close {format_price(view.close)} {view.currency} ({view.bars[-1].day}). "
        f"The decision is judged after {horizon_days} calendar days.\n"
        f"{format_next_release(view.earnings, view.date)}\n"
        f"Situation: {view.situation.description}.\nReturns: {returns}.{_format_long_term_record(indicators)}"
    )


def _format_long_term_record(indicators: dict[str, float]) -> str:
    if indicators.get("record_years", 0) < 1:
        return ""
    return (
        f"\nRecord over {indicators['record_years']:.0f} years: "
        f"{format_change(indicators['record_annual_return'])} a year, "
        f"with a worst fall of {format_change(indicators['record_worst_fall'])}."
    )


def format_earnings(earnings: EarningsOutlook | None) -> str:
    """Return the section with the latest reactions and surprises in `earnings`, or "" if it has none."""
    if earnings is None or not earnings.past_reactions:
        return ""
    reactions = "; ".join(
        f"{reaction.date} {format_change(reaction.move)} ({format_change(reaction.surprise)})"
        for reaction in earnings.past_reactions[-_REACTION_COUNT:]
    )
    sizes = [abs(reaction.move) for reaction in earnings.past_reactions if reaction.move is not None]
    mean_size = f" Mean size of the last {len(sizes)} moves: {fmean(sizes):.1%}." if len(sizes) > 1 else ""
    return f"## Past earnings: price move (EPS surprise)\n{reactions}.{mean_size}"


def format_context(context: MarketContext) -> str:
    """Return the section with the sector, the market and the VIX in `context`, naming any that is unavailable."""
    sector_parts = (
        context.sector and quote_text(truncate_text(context.sector, _MAX_SECTOR_CHARS)),
        context.sector_state and format_index_state(context.sector_state),
    )
    values = {
        "Sector": ", ".join(part for part in sector_parts if part),
        "Market": context.market_state and format_index_state(context.market_state),
        "VIX": None if context.vix is None else f"{context.vix:.0f}",
    }
    return "## Context\n" + " ".join(f"{name}: {value or 'unavailable'}." for name, value in values.items())


def format_technicals(view: MarketView) -> str:
    """Return the section with the indicators, benchmark returns and recent bars of `view`."""
    indicators = view.indicators
    lines = [
        "## Prices",
        "; ".join(
            f"{label} {format_price(indicators[key])}"
            for key, label in _PRICE_INDICATOR_LABELS.items()
            if key in indicators
        ),
    ]
    templates = {
        "rsi_14": "RSI(14) {:.0f}",
        "volatility_1m": "annualised volatility over 1 month {:.0%}",
        "volatility_1y": "over 1 year {:.0%}",
        "volume_ratio": "5-day volume {:.2f}x the 60-day average",
    }
    lines.append(
        "; ".join(template.format(indicators[key]) for key, template in templates.items() if key in indicators)
    )
    benchmark_returns = [
        f"{label} {format_change(indicators[f'benchmark_{key}'])}"
        for key, label in _RETURN_LABELS.items()
        if f"benchmark_{key}" in indicators
    ]
    lines.append(
        f"Benchmark {view.benchmark}: {', '.join(benchmark_returns)}" if benchmark_returns else "Benchmark: unavailable"
    )
    weekly_bars = view.bars[:-_RECENT_BAR_COUNT][::-5][:_WEEKLY_CLOSE_COUNT][::-1]
    lines.append("Earlier closes: " + ", ".join(f"{bar.day} {format_price(bar.close)}" for bar in weekly_bars))
    lines += map(_format_bar, view.bars[-_RECENT_BAR_COUNT:])
    return "\n".join(lines)


def _format_bar(bar: Bar) -> str:
    prices = {"open": bar.open, "high": bar.high, "low": bar.low, "close": bar.close}
    volume = f" volume {bar.volume:.0f}" if bar.volume else ""
    return f"{bar.day} " + " ".join(f"{name} {format_price(value)}" for name, value in prices.items() if value) + volume


def format_facts(view: MarketView, kinds: Sequence[FactKind]) -> str:
    """Return one section for each feed of `view` whose kind is in `kinds`."""
    sections = []
    for kind, feed in view.select_feeds(kinds).items():
        if feed.items:
            count = (
                ""
                if kind in ("statement", "macro", "estimate")
                else f" ({len(feed.items)} of {feed.found}, oldest first)"
            )
            title = f"## {_FEED_TITLES[kind]}{count}"
            sections.append("\n".join([title, *(_format_fact(fact, view) for fact in feed.items)]))
        elif any(source.available for source in feed.sources):
            sections.append(f"## {_FEED_TITLES[kind]}\nThe sources that answered had nothing of substance.")
        else:
            sections.append(f"## {_FEED_TITLES[kind]}\nUnavailable, which does not mean that there were none.")
    return "\n\n".join(sections)


def _format_fact(fact: Fact, view: MarketView) -> str:
    label = fact.form or fact.source
    body = " | ".join(part for part in (label, fact.title, fact.text) if part)
    return f"- {view.get_fact_date(fact)} {quote_text(body)}"


def format_base_rate(base_rate: BaseRate, close: float, horizon_days: int, is_brief: bool = False) -> str:
    """Return the section with the forecasts of `base_rate`, and their bad-case prices from `close`.

    It warns of an earnings gap within `horizon_days`. If `is_brief`, it has only the forecast for that horizon.
    """
    main_forecast = base_rate.get_forecast(horizon_days)
    lesson_horizons = {lesson.horizon for lesson in base_rate.lessons if lesson.measure == "return"}
    if lesson_horizons:
        basis = "A prior chance is built in, and is not evidence about this stock. Any other includes tested lessons."
    elif not any(forecast.analogs for forecast in base_rate.forecasts):
        basis = "All of this is a built-in prior scaled to this stock's volatility: memory has no cases."
    elif base_rate.leans_on_volatility:
        basis = "Memory is small, so this is mostly a built-in prior scaled to this stock's volatility."
    else:
        basis = "The chance of a rise is a built-in prior, adjusted by memory: it is not evidence about this stock."
    lines = [
        "## Base rate: returns at the 5/10/25/50/75/90/95% points",
        *(
            _format_forecast(forecast, close, forecast.horizon not in lesson_horizons)
            for forecast in ([main_forecast] if is_brief else base_rate.forecasts)
        ),
        basis,
        format_gap_risk(main_forecast),
    ]
    return "\n".join(line for line in lines if line)


def _format_forecast(forecast: Forecast, close: float, is_prior: bool) -> str:
    cases = f"; {forecast.independent_cases} independent cases" if forecast.analogs else ""
    return (
        f"{forecast.horizon} days: {' / '.join(map(format_change, forecast.quantiles.values()))}; "
        f"{'prior ' if is_prior else ''}chance of a rise {forecast.share_rose:.0%}; "
        f"drawdown typically {format_change(forecast.typical_drawdown)}, "
        f"bad case {format_change(forecast.bad_case_drawdown)} "
        f"({format_price(close * (1 + forecast.bad_case_drawdown))}){cases}"
    )


def format_memories(memories: Sequence[Memory]) -> str:
    """Return the section that lists `memories`, numbered from 1 for citation, and says if history has no lesson."""
    kinds = [get_memory_kind(memory) for memory in memories]
    lines = [
        "## Your memories",
        "A lesson is a tested statistic, already in the base rate."
        if "lesson" in kinds
        else "History shows no tested effect of today's conditions on your concern.",
    ]
    if "case" in kinds:
        lines[-1] += " A case is one unusual outcome, never proof of a pattern."
    for number, memory in enumerate(memories, 1):
        lines.append(f"[{number}] {format_memory_origin(memory)}: {quote_text(f'{memory.situation} -> {memory.text}')}")
    return "\n".join(lines)
