"""The track record of the user's decisions. Rates and returns are fractions, and intervals are at 95%."""

import datetime as dt
from dataclasses import dataclass

from tradingagents.domain.scores import Interval
from tradingagents.domain.text import compute_digest

SCORECARD_FORMAT = 1


@dataclass(frozen=True)
class CalibrationBin:
    """The `decision_count` decisions with a confidence from `low` up to `high`, its mean, and their `hit_rate`."""

    low: float
    high: float
    decision_count: int
    mean_confidence: float
    hit_rate: Interval


@dataclass(frozen=True)
class Calibration:
    """How stated confidence compares with results.

    Attributes:
        mean_confidence: The mean stated probability of being right.
        overconfidence: `mean_confidence` less the hit rate.
        brier: The mean squared error of the confidence. Always stating 50% scores 0.25.
        bins: The non-empty ranges of confidence, ascending.
    """

    mean_confidence: float
    overconfidence: Interval
    brier: float
    bins: tuple[CalibrationBin, ...]


@dataclass(frozen=True)
class DecisionScores:
    """The scores of some settled decisions. A score is None if no decision has what it needs.

    Attributes:
        decision_count: The number of decisions.
        period_count: The effective number of non-overlapping holding periods.
        has_too_few: Whether `period_count` is too small for intervals.
        hit_rate: The share that was right.
        base_rate: The mean forecast probability that the same actions are right.
        edge: The hit rate less `base_rate`, over the decisions that recorded one.
        excess_return: The mean return over the benchmark of the BUYs and, with the opposite sign, the SELLs.
        coverage: The share of outcomes within the 90% range.
        calibration: The scores of the confidence.
        verdicts: What the intervals show, in sentences.
    """

    decision_count: int = 0
    period_count: int = 0
    has_too_few: bool = True
    hit_rate: Interval | None = None
    base_rate: float | None = None
    edge: Interval | None = None
    excess_return: Interval | None = None
    coverage: Interval | None = None
    calibration: Calibration | None = None
    verdicts: tuple[str, ...] = ()


@dataclass(frozen=True)
class ScorecardGroup:
    """The `scores` of one `policy` and `model`. `cumulative_edge` has the hits less the expected hits, by date."""

    policy: str
    model: str
    scores: DecisionScores
    cumulative_edge: tuple[tuple[dt.date, float], ...]

    @property
    def label(self) -> str:
        """The policy and, if it has another name, the model."""
        return self.policy if self.model == self.policy else f"{self.policy}, {self.model}"


@dataclass(frozen=True)
class Scorecard:
    """The scores of the decisions of `policy` from the date `since`. None selects all.

    Attributes:
        policy: The selected policy.
        since: The first selected date.
        total: The scores of all selected decisions.
        groups: The scores by policy and model.
        pending_count: The selected decisions that have not settled.
        notes: Messages on decisions that were measured again or omitted.
        format_version: The version of the stored format.
    """

    policy: str | None
    since: dt.date | None
    total: DecisionScores
    groups: tuple[ScorecardGroup, ...]
    pending_count: int
    notes: tuple[str, ...]
    format_version: int = SCORECARD_FORMAT

    @property
    def id(self) -> str:
        """An identifier derived from the content, so that equal results share a directory."""
        return f"scorecard-{compute_digest(self)[:8]}"
