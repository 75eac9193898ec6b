"""A short text description of a day's indicators and facts, shared by the memory builder and the engine."""

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from statistics import fmean

from tradingagents.domain.market import Fact, FactKind, ReleaseRisk, Situation
from tradingagents.market_data.tone import format_tone

SITUATION_FACT_KINDS = ("news", "post", "filing")
RESULTS_FORMS = ("10-K", "10-Q", "20-F", "40-F", "EARNINGS")
SHORT_HISTORY = "short price history"
_EARNINGS_PHRASE, _UPCOMING_EARNINGS_PHRASE = "earnings just reported", "earnings within a week"
_MAX_EARNINGS_AGE = timedelta(days=10)

# A phrase, and whether it is bullish (1), bearish (-1) or neither (0).
Signal = tuple[str, int]


def describe_situation(
    close: float,
    indicators: Mapping[str, float],
    facts: Mapping[FactKind, Sequence[Fact]],
    as_of: datetime,
    sigmas: tuple[float, ...],
    features: tuple[float, ...],
    release_risk: ReleaseRisk | None,
    variables: dict[str, float],
    tone_scorer: Callable[[str], float],
) -> Situation:
    """Return the situation at `as_of`. Its description is categorical, so few distinct texts need embedding.

    Args:
        close: The last close, on the share basis of `indicators`.
        indicators: The indicators that have a value.
        facts: The visible facts, by kind.
        as_of: The cutoff instant.
        sigmas: The return scale for each of SIGMA_HORIZONS.
        features: The analog search vector.
        release_risk: The part of `sigmas` that is due to earnings releases.
        variables: The values that conditions test, except the news tone.
        tone_scorer: Returns the tone of a text, from -1 to 1.
    """
    news_tone, post_tone = (_measure_tone(facts.get(kind, ()), tone_scorer) for kind in ("news", "post"))
    candidates = [
        _classify_trend(close, indicators),
        _classify_momentum(indicators),
        _classify_rsi(indicators),
        _classify_distance_from_high(close, indicators),
        _classify_volatility(indicators),
        _classify_earnings(variables, facts.get("filing", ()), as_of),
        _classify_tone("news", news_tone),
        _classify_tone("posts", post_tone),
    ]
    signals = [signal for signal in candidates if signal]
    return Situation(
        description=", ".join(phrase for phrase, _ in signals),
        bullish=tuple(phrase for phrase, direction in signals if direction > 0),
        bearish=tuple(phrase for phrase, direction in signals if direction < 0),
        sigmas=sigmas,
        features=features,
        release_risk=release_risk,
        variables=variables if news_tone is None else variables | {"news_tone": round(news_tone, 4)},
    )


def get_evidence_kind(phrase: str) -> FactKind | None:
    """Return the kind of fact that `phrase`, a part of a description, summarises, or None if it describes prices."""
    if phrase in (_EARNINGS_PHRASE, _UPCOMING_EARNINGS_PHRASE):
        return "filing"
    return "news" if phrase.endswith(" news") else "post" if phrase.endswith(" posts") else None


def _classify_trend(close: float, indicators: Mapping[str, float]) -> Signal:
    if "sma_200" not in indicators:
        return SHORT_HISTORY, 0
    above_short, above_long = close >= indicators["sma_50"], close >= indicators["sma_200"]
    if above_long:
        return ("uptrend", 1) if above_short else ("pullback in an uptrend", 0)
    return ("rebound in a downtrend", 0) if above_short else ("downtrend", -1)


def _classify_momentum(indicators: Mapping[str, float]) -> Signal | None:
    if "return_1m" not in indicators:
        return None
    monthly_sigma = indicators.get("volatility_1y", indicators["volatility_1m"]) / 12**0.5
    z_score = indicators["return_1m"] / monthly_sigma if monthly_sigma else 0.0
    if abs(z_score) < 0.4:
        return "flat month", 0
    if z_score > 0:
        return "strong rally" if z_score > 1.3 else "rising momentum", 1
    return "sharp sell-off" if z_score < -1.3 else "falling momentum", -1


def _classify_rsi(indicators: Mapping[str, float]) -> Signal | None:
    rsi = indicators.get("rsi_14", 50)
    return ("overbought", -1) if rsi >= 70 else ("oversold", 1) if rsi <= 30 else None


def _classify_distance_from_high(close: float, indicators: Mapping[str, float]) -> Signal | None:
    drawdown = 1 - close / indicators["high_52w"]
    if drawdown <= 0.04:
        return "near its yearly high", 1
    return ("far below its yearly high", -1) if drawdown >= 0.25 else None


def _classify_volatility(indicators: Mapping[str, float]) -> Signal:
    volatility = indicators["volatility_1m"]
    level = (
        "low" if volatility < 0.18 else "moderate" if volatility < 0.32 else "high" if volatility < 0.6 else "extreme"
    )
    is_rising = volatility > 1.3 * indicators.get("volatility_1y", volatility)
    return (f"{level} and rising volatility", -1) if is_rising else (f"{level} volatility", 0)


def _classify_earnings(variables: Mapping[str, float], filings: Sequence[Fact], as_of: datetime) -> Signal | None:
    if variables.get("days_to_earnings", math.inf) <= 7:
        return _UPCOMING_EARNINGS_PHRASE, 0
    has_reported = variables.get("days_since_earnings", math.inf) <= _MAX_EARNINGS_AGE.days or any(
        fact.form in RESULTS_FORMS and as_of - fact.known_at <= _MAX_EARNINGS_AGE for fact in filings
    )
    return (_EARNINGS_PHRASE, 0) if has_reported else None


def _measure_tone(facts: Sequence[Fact], tone_scorer: Callable[[str], float]) -> float | None:
    return fmean(tone_scorer(f"{fact.title} {fact.text}") for fact in facts) if facts else None


def _classify_tone(label: str, value: float | None) -> Signal | None:
    if value is None:
        return None
    tone = format_tone(value)
    return f"{tone} {label}", {"positive": 1, "negative": -1, "mixed": 0}[tone]
