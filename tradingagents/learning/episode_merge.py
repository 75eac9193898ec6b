"""Merging a rebuilt episode into the stored one, so that each part comes from the more complete data."""

import math
from dataclasses import replace

from tradingagents.domain.market import Outcome, Situation
from tradingagents.domain.memory import Coverage, Episode
from tradingagents.market_data.situation import get_evidence_kind

# Smaller differences are a vendor's rounding: absolute for returns and features, relative for sigmas.
_RETURN_TOLERANCE, _STATE_TOLERANCE = 0.002, 0.02
# Applies when the new data has an input that the old data lacked.
_STRICT_TOLERANCE = 1e-5
# Vendors differ by a few bars over three years.
_MIN_BAR_RATIO = 0.95
# These do not depend on prices.
_EVENT_VARIABLES = {"days_to_earnings", "days_since_earnings", "last_surprise", "vix", "vix_change"}


def merge_episode(
    old: Episode, old_coverage: Coverage, new: Episode, new_coverage: Coverage
) -> tuple[Episode, Coverage]:
    """Return the episode to store and its coverage.

    Args:
        old: The stored episode. Its outcomes at horizons that `new` lacks are kept.
        old_coverage: The inputs that `old` was computed from.
        new: The same ticker and date, computed from the current data.
        new_coverage: The inputs that `new` was computed from.
    """
    outcomes = {outcome.horizon: outcome for outcome in old.outcomes}
    for outcome in new.outcomes:
        stored = outcomes.get(outcome.horizon)
        outcomes[outcome.horizon] = _merge_outcome(stored, old_coverage, outcome, new_coverage) if stored else outcome
    situation = _merge_situation(old.situation, old_coverage, new.situation, new_coverage)
    merged = Episode(old.ticker, old.date, situation, tuple(outcomes[horizon] for horizon in sorted(outcomes)))
    return merged, Coverage._make(map(max, old_coverage, new_coverage, strict=True))


def _merge_outcome(old: Outcome, old_coverage: Coverage, new: Outcome, new_coverage: Coverage) -> Outcome:
    if new.known_at > old.known_at:  # the new data lacks the bar that ends the window
        return old
    if new_coverage.has_later_dividends < old_coverage.has_later_dividends:
        if new.known_at != old.known_at:
            return old
        merged = old
    else:
        has_gained = new_coverage.has_later_dividends > old_coverage.has_later_dividends
        tolerance = _STRICT_TOLERANCE if has_gained else _RETURN_TOLERANCE
        changes = old.total_return - new.total_return, old.drawdown - new.drawdown, old.run_up - new.run_up
        merged = new if new.known_at != old.known_at or max(map(abs, changes)) > tolerance else old

    old_benchmark, new_benchmark = _get_benchmark_return(old), _get_benchmark_return(new)
    source, benchmark = old, old_benchmark
    if old_benchmark is None:
        source, benchmark = new, new_benchmark
    elif new_benchmark is not None and new_coverage.has_benchmark_dividends >= old_coverage.has_benchmark_dividends:
        has_gained = new_coverage.has_benchmark_dividends > old_coverage.has_benchmark_dividends
        if merged is new or abs(new_benchmark - old_benchmark) > (
            _STRICT_TOLERANCE if has_gained else _RETURN_TOLERANCE
        ):
            source, benchmark = new, new_benchmark
    if source is merged or benchmark is None:
        return merged
    return replace(merged, excess_return=merged.total_return - benchmark)


def _get_benchmark_return(outcome: Outcome) -> float | None:
    return None if outcome.excess_return is None else outcome.total_return - outcome.excess_return


def _merge_situation(old: Situation, old_coverage: Coverage, new: Situation, new_coverage: Coverage) -> Situation:
    price_source = new if _has_better_prices(old, old_coverage, new, new_coverage) else old
    phrases = [(phrase, price_source) for phrase in _get_phrases(price_source, None)]
    for kind, has_more_facts in (
        ("filing", False),
        ("news", new_coverage.news_count >= old_coverage.news_count),
        ("post", new_coverage.post_count >= old_coverage.post_count),
    ):
        source = new if _get_phrases(new, kind) and (has_more_facts or not _get_phrases(old, kind)) else old
        phrases += [(phrase, source) for phrase in _get_phrases(source, kind)]

    # The last feature is the benchmark's trend, which is exactly 0 without a benchmark.
    old_trend, new_trend = old.features[-1], new.features[-1]
    dividend_coverage_change = new_coverage.has_benchmark_dividends - old_coverage.has_benchmark_dividends
    has_changed = dividend_coverage_change > 0 or price_source is new or abs(new_trend - old_trend) > _STATE_TOLERANCE
    trend = new_trend if new_trend and (not old_trend or (dividend_coverage_change >= 0 and has_changed)) else old_trend
    return Situation(
        description=", ".join(phrase for phrase, _ in phrases),
        bullish=tuple(phrase for phrase, source in phrases if phrase in source.bullish),
        bearish=tuple(phrase for phrase, source in phrases if phrase in source.bearish),
        sigmas=price_source.sigmas,
        features=(*price_source.features[:-1], trend),
        release_risk=price_source.release_risk,
        variables=_merge_variables(old, old_coverage, new, new_coverage, has_new_prices=price_source is new),
    )


def _merge_variables(
    old: Situation, old_coverage: Coverage, new: Situation, new_coverage: Coverage, *, has_new_prices: bool
) -> dict[str, float]:
    """Add the values that `old` lacks, and replace those whose source in `new` is at least as complete."""
    variables = old.variables | new.variables if has_new_prices else new.variables | old.variables
    for name in _EVENT_VARIABLES & new.variables.keys():
        variables[name] = new.variables[name]
    news_source = new if new_coverage.news_count >= old_coverage.news_count else old
    if "news_tone" in news_source.variables:
        variables["news_tone"] = news_source.variables["news_tone"]
    return variables


def _has_better_prices(old: Situation, old_coverage: Coverage, new: Situation, new_coverage: Coverage) -> bool:
    pairs = [
        (getattr(old_coverage, name), getattr(new_coverage, name))
        for name in ("bar_count", "range_count", "has_earlier_dividends", "is_continuous")
    ]
    pairs.append((old.release_risk is not None, new.release_risk is not None))
    if old.release_risk:  # only then do the sigmas use the VIX
        pairs.append(("vix" in old.variables, "vix" in new.variables))
    if any(after < _MIN_BAR_RATIO * before for before, after in pairs):
        return False
    tolerance = _STRICT_TOLERANCE if any(after > before for before, after in pairs) else _STATE_TOLERANCE
    changes = [math.log(after / before) for before, after in zip(old.sigmas, new.sigmas, strict=True)]
    changes += [after - before for before, after in zip(old.features[:-1], new.features[:-1], strict=True)]
    return max(map(abs, changes)) > tolerance or _get_phrases(old, None) != _get_phrases(new, None)


def _get_phrases(situation: Situation, kind: str | None) -> list[str]:
    return [phrase for phrase in situation.description.split(", ") if get_evidence_kind(phrase) == kind]
