"""Forecast scores and confidence intervals."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Interval:
    """An `estimate` with its 95% confidence interval. `low` and `high` are None if the series is too short."""

    estimate: float
    low: float | None
    high: float | None

    @property
    def sign(self) -> int:
        """1 or -1 when the whole interval lies on that side of zero, else 0."""
        if self.low is None or self.high is None:
            return 0
        return (self.low > 0) - (self.high < 0)


@dataclass(frozen=True)
class Score:
    """The scores of one forecast method at one horizon.

    Attributes:
        skill: The reduction in pinball loss, as a fraction of the `history` method's loss.
        coverage_90: The fraction of outcomes within the 90% prediction interval.
        pinball: The mean pinball loss, in log returns.
        brier: The Brier score of the probability of a rise.
        share_below: The fraction of outcomes at or below each quantile.
    """

    skill: float
    coverage_90: float
    pinball: float
    brier: float
    share_below: dict[str, float]


@dataclass(frozen=True)
class HorizonScore:
    """The scores at one horizon.

    Attributes:
        horizon: The horizon, in calendar days.
        forecasts: The number of scored forecasts.
        methods: The scores by method name.
        over_no_memory: The memory's gain in skill over an empty memory.
        over_har: The memory's gain in skill over the HAR model.
        direction: The memory's relative reduction in Brier score from the `history` method.
        release_forecasts: The number of those forecasts whose window held an earnings release.
        release_methods: The scores on those alone, by method name; empty if there is none.
    """

    horizon: int
    forecasts: int
    methods: dict[str, Score]
    over_no_memory: Interval
    over_har: Interval
    direction: Interval
    release_forecasts: int = 0
    release_methods: dict[str, Score] = field(default_factory=dict)


@dataclass(frozen=True)
class MemoryScore:
    """The scores at all `horizons`, each method's `mean_skill` over them, and the `verdicts` on significance.

    `over_no_memory` is the memory's gain in mean skill over an empty memory. Records of format 1 lack it.
    """

    horizons: tuple[HorizonScore, ...]
    mean_skill: dict[str, float]
    verdicts: tuple[str, ...]
    over_no_memory: Interval | None = None
