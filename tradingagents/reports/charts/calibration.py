"""Calibration charts: each quantile's observed coverage minus its nominal level."""

from collections.abc import Sequence

from markupsafe import Markup

from tradingagents.domain.base_rate import QUANTILES
from tradingagents.domain.scores import HorizonScore, Score
from tradingagents.reports.charts.axes import Scale, build_number_ticks
from tradingagents.reports.charts.plot import Plot, Point

# Without a minimum, a negligible error would fill the chart.
_MIN_AXIS_LIMIT = 0.05


def render_calibration_charts(horizons: Sequence[HorizonScore]) -> list[Markup]:
    """Return a chart for each of `horizons`, all on the same y scale."""
    errors = [
        abs(error)
        for horizon_score in horizons
        for score in horizon_score.methods.values()
        for _, error in _compute_errors(score)
    ]
    axis_limit = max(_MIN_AXIS_LIMIT, *errors)
    return [_render_chart(horizon_score, Scale.from_values([-axis_limit, axis_limit])) for horizon_score in horizons]


def _compute_errors(score: Score) -> list[Point]:
    return [(level, score.share_below[name] - level) for name, level in QUANTILES.items()]


def _render_chart(horizon_score: HorizonScore, y_scale: Scale) -> Markup:
    plot = Plot(Scale(0, 1), y_scale)
    plot.draw_y_axis(build_number_ticks(y_scale, is_percent=True))
    plot.draw_x_axis((level, f"{level:.0%}") for level in (0.05, 0.25, 0.5, 0.75, 0.95))
    plot.draw_horizontal_line(0, "zero")
    for index, score in reversed(list(enumerate(horizon_score.methods.values()))):
        plot.draw_line(_compute_errors(score), f"series series-{index}")
    for level, error in _compute_errors(horizon_score.methods["memory"]):
        plot.draw_point((level, error), "accent", f"{level + error:.1%} fell below the {level:.0%} quantile")
    return plot.to_svg("medium", f"Calibration at {horizon_score.horizon} days")
