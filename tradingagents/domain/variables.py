"""The variables that describe an episode."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Variable:
    """A number that describes an episode. It is NaN where its data is missing.

    Attributes:
        name: The key of its value.
        label: Its name in a condition's text.
        number_format: The format string of a threshold.
        upper_bounds: Each gives the condition `value <= bound`.
        lower_bounds: Each gives the condition `value >= bound`.
        pair_bounds: The upper and the lower bound whose conditions are also tested in pairs.
    """

    name: str
    label: str
    number_format: str
    upper_bounds: tuple[float, ...]
    lower_bounds: tuple[float, ...]
    pair_bounds: tuple[float, ...] = ()


def _create_symmetric(
    name: str, label: str, number_format: str, bounds: tuple[float, ...], pair_bound: float | None = None
) -> Variable:
    pair_bounds = () if pair_bound is None else (-pair_bound + 0.0, pair_bound)
    upper_bounds = tuple(-bound for bound in bounds if bound)
    return Variable(name, label, number_format, upper_bounds, bounds, pair_bounds)


_PERCENT, _SIGMAS, _RATIO, _NUMBER = "{:+.0%}", "{:+g} sigma", "{:g}x", "{:g}"
_SIGMA_BOUNDS = (0.5, 1, 1.5, 2)

# Episodes store their values in this order, so a new variable goes at the end.
VARIABLES = (
    _create_symmetric("return_1d", "1-day return", _PERCENT, (0.01, 0.02, 0.03, 0.05)),
    _create_symmetric("return_1w", "1-week return", _PERCENT, (0, 0.02, 0.03, 0.05, 0.08), 0.03),
    _create_symmetric("return_2w", "2-week return", _PERCENT, (0, 0.03, 0.05, 0.08)),
    _create_symmetric("return_1m", "1-month return", _PERCENT, (0, 0.03, 0.05, 0.08, 0.1, 0.15), 0.05),
    _create_symmetric("return_2m", "2-month return", _PERCENT, (0, 0.05, 0.1, 0.15)),
    _create_symmetric("return_3m", "3-month return", _PERCENT, (0, 0.05, 0.1, 0.15, 0.2, 0.3), 0.1),
    _create_symmetric("return_6m", "6-month return", _PERCENT, (0, 0.1, 0.2, 0.3)),
    _create_symmetric("return_1y", "1-year return", _PERCENT, (0, 0.1, 0.2, 0.4)),
    _create_symmetric("move_1d", "1-day move", _SIGMAS, (1, 2)),
    _create_symmetric("move_1w", "1-week move", _SIGMAS, _SIGMA_BOUNDS),
    _create_symmetric("move_1m", "1-month move", _SIGMAS, _SIGMA_BOUNDS),
    _create_symmetric("move_3m", "3-month move", _SIGMAS, _SIGMA_BOUNDS),
    _create_symmetric("move_1y", "1-year move", _SIGMAS, (0.5, 1)),
    _create_symmetric("above_sma_20", "price against its 20-day average", _PERCENT, (0, 0.03, 0.06)),
    _create_symmetric("above_sma_50", "price against its 50-day average", _PERCENT, (0, 0.05, 0.1), 0),
    _create_symmetric("above_sma_200", "price against its 200-day average", _PERCENT, (0, 0.1, 0.2), 0),
    _create_symmetric("sma_cross", "50-day against 200-day average", _PERCENT, (0,)),
    Variable(
        "below_high",
        "fall from the yearly high",
        "{:.0%}",
        (0.02, 0.05, 0.1),
        (0.15, 0.2, 0.25, 0.3, 0.4),
        (0.05, 0.2),
    ),
    Variable("range_1m", "position in the 1-month range", "{:.0%}", (0, 0.1, 0.25), (0.75, 0.9, 1)),
    Variable("range_3m", "position in the 3-month range", "{:.0%}", (0, 0.1, 0.25), (0.75, 0.9, 1)),
    Variable("volatility_2w", "2-week against 1-year volatility", _RATIO, (0.5, 0.65, 0.8), (1.2, 1.5, 2)),
    Variable("above_low", "rise from the yearly low", "{:.0%}", (0.02, 0.05, 0.1), (0.5,)),
    Variable("rsi", "RSI", _NUMBER, (25, 30, 35, 40, 45), (50, 55, 60, 65, 70, 75), (35, 65)),
    Variable("volatility", "1-month volatility", "{:.0%}", (0.15, 0.2, 0.25), (0.3, 0.4, 0.6), (0.2, 0.35)),
    Variable(
        "volatility_change",
        "1-month against 1-year volatility",
        _RATIO,
        (0.6, 0.75, 0.9),
        (1, 1.15, 1.3, 1.6),
        (0.8, 1.2),
    ),
    Variable("volume_1w", "1-week against usual volume", _RATIO, (0.7, 0.85), (1.15, 1.3, 1.5, 2), (0.8, 1.25)),
    Variable("volume_1d", "1-day against usual volume", _RATIO, (0.5, 0.7), (1.25, 1.5, 2, 3)),
    Variable("days_to_earnings", "days to earnings", _NUMBER, (1, 3, 7, 14, 30), (60,), (7,)),
    Variable("days_since_earnings", "days since earnings", _NUMBER, (3, 7, 14, 30), (60,)),
    _create_symmetric("last_surprise", "last earnings surprise", _PERCENT, (0, 0.01, 0.05, 0.1, 0.2)),
    _create_symmetric("last_reaction", "last earnings reaction", _PERCENT, (0, 0.02, 0.05)),
    _create_symmetric("news_tone", "news tone", "{:+g}", (0.1, 0.3)),
    _create_symmetric("market_return_1w", "market's 1-week return", _PERCENT, (0, 0.02)),
    _create_symmetric("market_return_1m", "market's 1-month return", _PERCENT, (0, 0.03, 0.05), 0.02),
    _create_symmetric("market_trend", "market against its 200-day average", _PERCENT, (0, 0.05), 0),
    _create_symmetric("excess_return_1m", "1-month return over the market", _PERCENT, (0, 0.05, 0.1)),
    _create_symmetric("sector_return_1m", "sector's 1-month return", _PERCENT, (0, 0.03, 0.05)),
    _create_symmetric("sector_trend", "sector against its 200-day average", _PERCENT, (0, 0.05)),
    Variable("vix", "VIX", _NUMBER, (13, 15), (20, 25, 30), (15, 25)),
    Variable("vix_change", "VIX against its recent average", _RATIO, (0.8, 0.9), (1.1, 1.3)),
)
# Values are clipped to this magnitude.
MAX_VALUE = 1000
VARIABLE_INDICES = {variable.name: index for index, variable in enumerate(VARIABLES)}
