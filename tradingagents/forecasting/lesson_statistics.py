"""Finds the conditions under which past outcomes differed, with control of the false discovery rate."""

import math
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from tradingagents.domain.arrays import Floats, Ints
from tradingagents.domain.condition_sums import ConditionSums, compute_block_seconds
from tradingagents.domain.conditions import CONDITIONS
from tradingagents.forecasting.shrinkage import SAME_WINDOW_CORRELATION

FALSE_DISCOVERY_RATE = 0.01
_MIN_BLOCKS, _MIN_CASES = 10, 50
_MAX_LESSONS = 12
# An effect must be significantly larger than these. Stocks differ slightly in drift per sigma even in pure noise.
_MIN_WEEKLY_RETURN_EFFECT, _MIN_VOLATILITY_EFFECT = 0.05, 0.02
# A discovery is redundant unless it has this t statistic, and this fraction of its variance, given those selected.
_MIN_PARTIAL_T, _MIN_UNEXPLAINED_FRACTION = 2.5, 0.1
_CRITICAL_VALUES = np.array(
    [-NormalDist().inv_cdf(FALSE_DISCOVERY_RATE * (rank + 1) / len(CONDITIONS) / 2) for rank in range(len(CONDITIONS))]
)
# The index of an extra condition that always holds.
_INTERCEPT = len(CONDITIONS)


@dataclass(frozen=True, eq=False)
class Effects:
    """The selected conditions of one measure, fitted jointly. Each array has one entry per condition.

    Attributes:
        conditions: Indices into CONDITIONS, in the order of selection.
        coefficients: In sigmas for returns; as a fraction of the mean absolute outcome for volatility.
        margins: The half-widths of the coefficients' 95% intervals.
        case_counts: The number of outcomes under the condition.
        frequencies: `case_counts` as fractions of all outcomes.
        mean_sigmas: The mean sigma of those cases.
    """

    conditions: Ints
    coefficients: Floats
    margins: Floats
    case_counts: Floats
    frequencies: Floats
    mean_sigmas: Floats

    def compute_shift(self, holds: NDArray[np.bool_]) -> Floats:
        """Return each case's difference from the mean outcome, given `holds` from `evaluate_conditions`."""
        terms = self.coefficients[:, None] * (holds[self.conditions] - self.frequencies[:, None])
        return np.asarray(sum(terms, np.zeros(holds.shape[1])))


NO_EFFECTS = Effects(np.zeros(0, np.int64), *np.zeros((5, 0)))


class ConditionStatistics:
    """Fits any date's effects from the `sums` of the outcomes over `horizon` calendar days.

    The fit is generalised least squares: outcomes over the same window share the market's move, which is discounted.
    Standard errors are clustered by block, so they do not depend on that model being right.
    """

    def __init__(self, horizon: int, sums: ConditionSums) -> None:
        self._horizon, self._block_seconds = horizon, compute_block_seconds(horizon)
        self._blocks, self._squares, self._bitsets = sums.blocks, sums.squares, sums.bitsets
        self._word_starts, self._window_starts = sums.word_starts, sums.window_starts
        self._window_counts = sums.window_counts
        self._window_weights = SAME_WINDOW_CORRELATION / (
            1 + SAME_WINDOW_CORRELATION * (self._window_counts[:, _INTERCEPT:] - 1)
        )
        # From here on, each array has the shape (blocks, conditions).
        self._counts, self._returns, self._sizes, self._percent_sigmas = sums.totals.astype(np.float64)
        window_returns, window_sizes = sums.window_totals[:, :, None]
        self._return_products = self._returns - self._sum_common_parts(window_returns)
        self._size_products = self._sizes - self._sum_common_parts(window_sizes)
        self._self_products = self._counts - self._sum_common_parts(self._window_counts)
        self._get_effects = lru_cache(None)(self._fit_effects)
        self._get_cross_products = lru_cache(48)(self._compute_cross_products)

    def get_effects(self, now: int) -> tuple[Effects, Effects]:
        """Return the effects on return and on volatility, from the blocks that ended by `now`, in epoch seconds."""
        return self._get_effects(int(np.searchsorted(self._blocks, now // self._block_seconds)))

    def _sum_common_parts(self, window_sums: NDArray[np.number]) -> Floats:
        """Return the part of each condition's product with a variable that is discounted as common to a window."""
        return np.asarray(
            np.add.reduceat(self._window_weights * window_sums * self._window_counts, self._window_starts)
        )

    def _compute_cross_products(self, condition: int) -> Floats:
        bit_counts = np.bitwise_count(self._bitsets & self._bitsets[condition])
        overlaps = np.add.reduceat(bit_counts, self._word_starts, axis=1, dtype=np.int32).T
        return np.asarray(overlaps - self._sum_common_parts(self._window_counts[:, [condition]]))

    def _fit_effects(self, block_count: int) -> tuple[Effects, Effects]:
        counts = self._counts[:block_count]
        size_sum, case_counts = self._sizes[:block_count, _INTERCEPT].sum(), counts.sum(axis=0)
        if block_count < _MIN_BLOCKS or not size_sum:
            return NO_EFFECTS, NO_EFFECTS
        total_count = case_counts[_INTERCEPT]
        block_counts = np.minimum(*map(_count_effective_blocks, (counts, counts[:, _INTERCEPT:] - counts)))
        is_testable = (block_counts >= _MIN_BLOCKS) & (np.minimum(case_counts, total_count - case_counts) >= _MIN_CASES)
        mean_square, mean_size = self._squares[:block_count].sum() / total_count, size_sum / total_count
        min_return_effect = _MIN_WEEKLY_RETURN_EFFECT * math.sqrt(self._horizon / 7)
        effects = []
        for products, variance, min_effect in (
            (self._return_products[:block_count], mean_square, min_return_effect),
            (self._size_products[:block_count] / mean_size, mean_square / mean_size**2 - 1, _MIN_VOLATILITY_EFFECT),
        ):
            # Few cases can have a small clustered variance by chance, so half the independent one is a lower bound.
            min_variance = max(variance / 2, 1e-6)
            candidates = np.flatnonzero(is_testable)
            slopes, errors, _ = self._test_candidates(products, [_INTERCEPT], candidates, min_variance)
            is_discovery = _find_discoveries(
                (np.abs(slopes) - min_effect).clip(0) / errors, block_counts[candidates] - 1
            )
            selected = self._select_conditions(
                products, candidates[is_discovery], np.sign(slopes[is_discovery]), min_variance
            )
            cross, inverse, coefficients = self._fit_jointly(products, selected, selected)
            residuals = products[:, selected] - np.tensordot(coefficients, cross, 1)
            variances = np.maximum(_sum_clustered_squares(residuals @ inverse), min_variance * inverse.diagonal())
            conditions = np.array(selected[1:], np.int64)
            effects.append(
                Effects(
                    conditions,
                    coefficients[1:],
                    (1.96 + 2.8 / (block_counts[conditions] - 1)) * np.sqrt(variances[1:]),
                    case_counts[conditions],
                    case_counts[conditions] / total_count,
                    self._percent_sigmas[:block_count, conditions].sum(axis=0) / case_counts[conditions] / 100,
                )
            )
        return effects[0], effects[1]

    def _select_conditions(self, products: Floats, discoveries: Ints, signs: Floats, min_variance: float) -> list[int]:
        """Return the intercept, then the `discoveries` that add to those before them, each with its own sign."""
        selected = [_INTERCEPT]
        while len(discoveries) and len(selected) <= _MAX_LESSONS:
            slopes, errors, variations = self._test_candidates(products, selected, discoveries, min_variance)
            is_useful = signs * slopes >= _MIN_PARTIAL_T * errors
            if not is_useful.any():
                break
            selected.append(int(discoveries[np.argmax(is_useful * slopes**2 * variations)]))
            discoveries, signs = discoveries[is_useful], signs[is_useful]
        return selected

    def _fit_jointly(self, products: Floats, selected: list[int], columns: list[int]) -> tuple[Floats, Floats, Floats]:
        """Return cross products (selected, blocks, columns), the inverse Gram matrix and the coefficients.

        `columns` starts with `selected`.
        """
        cross = np.stack([self._get_cross_products(index)[: len(products), columns] for index in selected])
        inverse = np.linalg.inv(cross[:, :, : len(selected)].sum(axis=1))
        return cross, inverse, inverse @ products[:, selected].sum(axis=0)

    def _test_candidates(
        self, products: Floats, selected: list[int], candidates: Ints, min_variance: float
    ) -> tuple[Floats, Floats, Floats]:
        """Return each candidate's slope, standard error and sum of squares, with `selected` regressed out."""
        count, columns = len(selected), [*selected, *candidates.tolist()]
        cross, inverse, coefficients = self._fit_jointly(products, selected, columns)
        residuals = products[:, columns] - np.tensordot(coefficients, cross, 1)
        loadings = inverse @ cross[:, :, count:].sum(axis=1)
        scores = residuals[:, count:] - residuals[:, :count] @ loadings
        squares = self._self_products[: len(products), candidates]
        variations = squares + ((cross[:, :, :count] @ loadings - 2 * cross[:, :, count:]) * loadings[:, None]).sum(0)
        totals = variations.sum(axis=0)
        initial_totals = squares.sum(axis=0) - cross[0, :, count:].sum(axis=0) ** 2 / cross[0, :, 0].sum()
        is_distinct = totals > _MIN_UNEXPLAINED_FRACTION * initial_totals
        totals = np.where(is_distinct, totals, 1.0)
        slopes = is_distinct * scores.sum(axis=0) / totals
        variances = np.maximum(_sum_clustered_squares(scores - slopes * variations), min_variance * totals)
        return slopes, np.sqrt(variances) / totals, totals


def _find_discoveries(t_values: Floats, degrees: Floats) -> NDArray[np.bool_]:
    """Apply the Benjamini-Hochberg procedure to `t_values` with `degrees` of freedom."""
    # Wallace's approximation of the normal deviate with the same tail probability as Student's t.
    deviates = np.sqrt((degrees - 0.5) * np.log1p(t_values**2 / degrees))
    critical_values = _CRITICAL_VALUES[: len(deviates)]
    passed = critical_values[np.sort(deviates)[::-1] >= critical_values]
    return np.asarray(deviates >= passed.min(initial=np.inf))


def _sum_clustered_squares(scores: Floats) -> Floats:
    """Return the variance of each column's sum. Adjacent blocks (rows) may correlate, since windows overlap."""
    return np.asarray((scores**2).sum(axis=0) + 2 * (scores[1:] * scores[:-1]).sum(axis=0).clip(0))


def _count_effective_blocks(counts: Floats) -> Floats:
    return np.asarray(counts.sum(axis=0) ** 2 / np.maximum((counts**2).sum(axis=0), 1))
