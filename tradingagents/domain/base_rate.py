"""Base rates: the distribution of returns that followed similar situations."""

from dataclasses import dataclass

from tradingagents.domain.lesson import Lesson

STANDARD_HORIZONS = (7, 30, 90)
QUANTILES = {"q05": 0.05, "q10": 0.10, "q25": 0.25, "q50": 0.50, "q75": 0.75, "q90": 0.90, "q95": 0.95}


@dataclass(frozen=True, slots=True)
class Forecast:
    """The distribution of simple returns, as fractions, over `horizon` calendar days.

    A drawdown is the return to the lowest close in the window. `memory_weight`, from 0 to 1, is the weight of the
    memory against the built-in prior in the distribution's shape. `release_probability` is the chance that an earnings
    release falls in the window, and `bad_case_gap` the 5% point of that release's move, or 0 if none can.
    """

    horizon: int
    quantiles: dict[str, float]
    share_rose: float
    share_rose_all_history: float | None
    typical_drawdown: float
    bad_case_drawdown: float
    analogs: int
    independent_cases: int
    memory_weight: float
    release_probability: float = 0.0
    bad_case_gap: float = 0.0


@dataclass(frozen=True, slots=True)
class BaseRate:
    """One forecast per horizon. `leans_on_volatility` is true if the prior outweighs the memory at every horizon."""

    forecasts: tuple[Forecast, ...]
    leans_on_volatility: bool
    lessons: tuple[Lesson, ...] = ()  # those whose condition holds today, strongest first

    def get_forecast(self, horizon: int) -> Forecast:
        """Return the forecast for `horizon` calendar days, which must be the horizon of one of `forecasts`."""
        return next(forecast for forecast in self.forecasts if forecast.horizon == horizon)


NO_BASE_RATE = BaseRate((), leans_on_volatility=False)
