"""The distribution of returns after similar situations, at one horizon."""

import math
from collections import Counter
from collections.abc import Sequence

from markupsafe import Markup

from tradingagents.domain.base_rate import Forecast
from tradingagents.domain.text import format_change
from tradingagents.reports.charts.axes import Scale, build_number_ticks, choose_tick_step
from tradingagents.reports.charts.plot import Plot

_MAX_BINS = 44
_MIN_RETURNS_FOR_MAX_BINS = 150
# The y positions, from the bottom: the recalled lessons, the forecast's bands, then the histogram up to 1.
_LESSON_Y, _BAND_BOTTOM, _BAND_TOP, _HISTOGRAM_BOTTOM = 0.07, 0.16, 0.25, 0.31


def render_outcomes_chart(forecast: Forecast, analogs: Sequence[float], lessons: Sequence[tuple[str, float]]) -> Markup:
    """Return the outcome chart of one horizon. Values outside the x axis are clamped to its ends.

    Args:
        forecast: The quantiles, which are drawn as bands.
        analogs: The analogs' returns as fractions, which are drawn as a histogram.
        lessons: The label and return of total_return recalled lesson, which are drawn as points.
    """
    quantiles = forecast.quantiles
    x_scale = Scale.from_values([quantiles["q05"], quantiles["q95"], 0], margin=0.4)
    plot = Plot(Scale(max(x_scale.low, -1), x_scale.high), Scale(0, 1 if analogs else _HISTOGRAM_BOTTOM))
    plot.draw_horizontal_line(0, "grid")
    plot.draw_x_axis(build_number_ticks(plot.x, max_count=6, is_percent=True))
    if analogs:
        _draw_histogram(plot, analogs)
    for low, high, css_class in (("q05", "q95", "outer"), ("q25", "q75", "inner")):
        tooltip = f"{format_change(quantiles[low])} to {format_change(quantiles[high])}"
        plot.draw_box(quantiles[low], quantiles[high], _BAND_BOTTOM, _BAND_TOP, css_class, tooltip)
    plot.draw_vertical_line(0, "zero")
    plot.draw_point(
        (quantiles["q50"], (_BAND_BOTTOM + _BAND_TOP) / 2), "accent", f"Median {format_change(quantiles['q50'])}"
    )
    for name, total_return in lessons:
        plot.draw_point((total_return, _LESSON_Y), "ring", f"{name}: {format_change(total_return)}")
    return plot.to_svg(
        "medium" if analogs else "short", f"Returns over {forecast.horizon} days after similar situations"
    )


def _draw_histogram(plot: Plot, returns: Sequence[float]) -> None:
    bin_width = choose_tick_step(
        plot.x.high - plot.x.low, _MAX_BINS if len(returns) >= _MIN_RETURNS_FOR_MAX_BINS else _MAX_BINS // 2
    )
    first_bin, last_bin = math.ceil(plot.x.low / bin_width), math.floor(plot.x.high / bin_width) - 1
    counts = Counter(min(max(math.floor(total_return / bin_width), first_bin), last_bin) for total_return in returns)
    max_count = max(counts.values())
    for bin_index, count in sorted(counts.items()):
        left, top = bin_index * bin_width, _HISTOGRAM_BOTTOM + (1 - _HISTOGRAM_BOTTOM) * count / max_count
        css_class = "rose" if bin_index >= 0 else "fell"
        plot.draw_box(
            left + 0.06 * bin_width,
            left + 0.94 * bin_width,
            _HISTOGRAM_BOTTOM,
            top,
            css_class,
            f"{count} of {len(returns)}",
        )
