"""The correction for the number of variants that are compared."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist

from tradingagents.domain.backtest import Comparison
from tradingagents.domain.scores import Interval
from tradingagents.evaluation.comparison import NOT_SIGNIFICANT

SIGNIFICANCE_LEVEL = 0.05


def compute_p_value(interval: Interval) -> float | None:
    """Return the two-sided p-value for zero that the symmetric 95% `interval` implies, or None without bounds."""
    if interval.low is None or interval.high is None:
        return None
    if interval.high == interval.low:
        return float(interval.estimate == 0)
    normal = NormalDist()
    standard_error = (interval.high - interval.low) / 2 / normal.inv_cdf(1 - SIGNIFICANCE_LEVEL / 2)
    return 2 * normal.cdf(-abs(interval.estimate) / standard_error)


def adjust_p_values(p_values: Sequence[float]) -> list[float]:
    """Return `p_values`, in the same order, after Holm's correction. It holds for dependent tests too."""
    adjusted, running_max = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        running_max = max(running_max, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(running_max, 1.0)
    return adjusted


def correct_comparisons(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """Return `comparisons` with their p-values, and with verdicts that allow for their number.

    The comparisons of one metric form a family. Intervals are unchanged.
    """
    corrected = list(comparisons)
    for metric in {comparison.metric for comparison in comparisons}:
        p_values = {
            index: p_value
            for index, comparison in enumerate(comparisons)
            if comparison.metric == metric and (p_value := compute_p_value(comparison.difference)) is not None
        }
        for index, adjusted in zip(p_values, adjust_p_values(list(p_values.values())), strict=True):
            verdict = comparisons[index].verdict
            if verdict in ("higher", "lower") and adjusted >= SIGNIFICANCE_LEVEL:
                verdict = f"{NOT_SIGNIFICANT} among {len(p_values)} comparisons"
            corrected[index] = replace(
                comparisons[index], verdict=verdict, p_value=p_values[index], adjusted_p_value=adjusted
            )
    return corrected
