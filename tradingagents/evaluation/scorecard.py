"""Scores settled decisions: hit rate, excess return, coverage and calibration."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import date
from itertools import accumulate, pairwise
from statistics import fmean

import numpy as np

from tradingagents.domain.arrays import Floats, Ints
from tradingagents.domain.scorecard import Calibration, CalibrationBin, DecisionScores, ScorecardGroup
from tradingagents.domain.scores import Interval
from tradingagents.domain.settlement import Settlement
from tradingagents.evaluation import clustered

_CONFIDENCE_EDGES = (0.0, 0.5, 0.6, 0.7, 0.8, 1.0)
_NOMINAL_COVERAGE = 0.9
_UNKNOWN_MODEL = "model not recorded"


def score_groups(settlements: Sequence[Settlement]) -> tuple[ScorecardGroup, ...]:
    """Return the scores of `settlements` for each policy and model, sorted by those names."""
    groups = defaultdict(list)
    for settlement in settlements:
        groups[settlement.recorded.policy, settlement.recorded.model or _UNKNOWN_MODEL].append(settlement)
    return tuple(
        ScorecardGroup(policy, model, score_decisions(members), _accumulate_edge(members))
        for (policy, model), members in sorted(groups.items())
    )


def score_decisions(settlements: Sequence[Settlement]) -> DecisionScores:
    """Return the scores of `settlements`, which may be in any order, or empty."""
    if not settlements:
        return DecisionScores(verdicts=("No decision has settled yet, so there are too few to tell.",))
    settlements = sorted(settlements, key=lambda settlement: (settlement.recorded.date, settlement.recorded.key))
    hit_rate = _estimate_hit_rate(settlements)
    base_rate = edge = None
    if rated := [settlement for settlement in settlements if settlement.recorded.base_rate is not None]:
        base_rate = fmean(settlement.recorded.base_rate or 0 for settlement in rated)
        edge = _subtract(_estimate_hit_rate(rated), base_rate)
    excess_return = _estimate(clustered.estimate_mean, settlements, lambda item: item.action_excess_return)
    coverage = _estimate(clustered.estimate_share, settlements, lambda item: item.was_in_range)
    calibration = _score_calibration(settlements, hit_rate)
    period_count = clustered.count_effective_periods(_assign_periods(settlements))
    has_too_few = period_count < clustered.MIN_PERIOD_COUNT
    verdicts = (
        (
            f"There are too few decisions to tell: an interval needs {clustered.MIN_PERIOD_COUNT} holding periods "
            f"that do not overlap, and these amount to {period_count}.",
        )
        if has_too_few
        else _list_verdicts(edge, excess_return, coverage, calibration.overconfidence)
    )
    return DecisionScores(
        len(settlements),
        period_count,
        has_too_few,
        hit_rate,
        base_rate,
        edge,
        excess_return,
        coverage,
        calibration,
        verdicts,
    )


def _assign_periods(settlements: Sequence[Settlement]) -> Ints:
    return clustered.assign_periods([(item.recorded.date, item.recorded.horizon) for item in settlements])


def _estimate_hit_rate(settlements: Sequence[Settlement]) -> Interval:
    hits = np.array([settlement.was_right for settlement in settlements], dtype=float)
    return clustered.estimate_share(hits, _assign_periods(settlements))


def _estimate(
    estimator: Callable[[Floats, Ints], Interval],
    settlements: Sequence[Settlement],
    get_value: Callable[[Settlement], float | None],
) -> Interval | None:
    measured = [settlement for settlement in settlements if get_value(settlement) is not None]
    return estimator(np.array(list(map(get_value, measured)), float), _assign_periods(measured)) if measured else None


def _subtract(interval: Interval, value: float) -> Interval:
    low, high = (None if bound is None else bound - value for bound in (interval.low, interval.high))
    return Interval(interval.estimate - value, low, high)


def _compute_mean_confidence(settlements: Sequence[Settlement]) -> float:
    return fmean(settlement.recorded.decision.confidence for settlement in settlements)


def _score_calibration(settlements: Sequence[Settlement], hit_rate: Interval) -> Calibration:
    bins = []
    for low, high in pairwise(_CONFIDENCE_EDGES):
        members = [
            settlement
            for settlement in settlements
            if low <= (confidence := settlement.recorded.decision.confidence) and (confidence < high or high == 1)
        ]
        if members:
            bins.append(
                CalibrationBin(low, high, len(members), _compute_mean_confidence(members), _estimate_hit_rate(members))
            )
    mean_confidence = _compute_mean_confidence(settlements)
    lower, upper = (None if bound is None else mean_confidence - bound for bound in (hit_rate.high, hit_rate.low))
    brier = fmean((item.recorded.decision.confidence - item.was_right) ** 2 for item in settlements)
    return Calibration(mean_confidence, Interval(mean_confidence - hit_rate.estimate, lower, upper), brier, tuple(bins))


def _list_verdicts(
    edge: Interval | None, excess_return: Interval | None, coverage: Interval | None, overconfidence: Interval
) -> tuple[str, ...]:
    comparisons = (
        ("The hit rate", edge, "the base rate"),
        ("The excess return", excess_return, "zero"),
        ("The coverage", coverage and _subtract(coverage, _NOMINAL_COVERAGE), f"{_NOMINAL_COVERAGE:.0%}"),
        ("The confidence", overconfidence, "the hit rate"),
    )
    relations = {1: "is above", -1: "is below", 0: "cannot be told from"}
    return tuple(
        f"{subject} rests on too few decisions to tell."
        if difference.low is None
        else f"{subject} {relations[difference.sign]} {reference}."
        for subject, difference, reference in comparisons
        if difference
    )


def _accumulate_edge(settlements: Sequence[Settlement]) -> tuple[tuple[date, float], ...]:
    edges: dict[date, float] = defaultdict(float)
    for settlement in settlements:
        if (base_rate := settlement.recorded.base_rate) is not None:
            edges[settlement.recorded.date] += settlement.was_right - base_rate
    days = sorted(edges)
    return tuple(zip(days, accumulate(edges[day] for day in days), strict=True))
