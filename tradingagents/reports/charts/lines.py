"""Line charts over dates, with their values as tooltips."""

from collections.abc import Mapping, Sequence
from datetime import date

from markupsafe import Markup

from tradingagents.reports.charts.axes import Scale, build_date_ticks, build_number_ticks
from tradingagents.reports.charts.plot import Plot, Point

SERIES_COLOR_COUNT = 8

_MAX_BUCKETS = 200
_MAX_TOOLTIPS = 130


def render_line_chart(
    days: Sequence[date],
    series: Mapping[str, Sequence[float]],
    description: str,
    is_percent: bool = False,
    size: str = "tall",
) -> Markup:
    """Return a chart with a line for each of `series`.

    Args:
        days: One or more dates, in ascending order.
        series: One value for each of `days`, by the name of the line.
        description: The chart's accessible name.
        is_percent: Whether the values are fractions, to be shown as percentages.
        size: The height class, "tall" or "medium".
    """
    plot = create_date_plot(days, Scale.from_values([value for values in series.values() for value in values]))
    plot.draw_y_axis(build_number_ticks(plot.y, is_percent=is_percent))
    draw_series(plot, days, series, "+z.1%" if is_percent else "z,.2f")
    return plot.to_svg(size, description)


def create_date_plot(days: Sequence[date], y_scale: Scale) -> Plot:
    """Return a plot on `y_scale` whose labelled x axis spans `days`, in day ordinals."""
    first, last = days[0].toordinal(), days[-1].toordinal()
    plot = Plot(Scale(first, max(last, first + 1)), y_scale)
    plot.draw_x_axis(build_date_ticks(days[0], days[-1]))
    return plot


def draw_series(plot: Plot, days: Sequence[date], series: Mapping[str, Sequence[float]], format_spec: str) -> None:
    """Draw each of `series` over `days` on `plot`, with tooltips whose values are formatted by `format_spec`."""
    # In reverse order, so that the first series is drawn on top.
    for index, values in reversed(list(enumerate(series.values()))):
        plot.draw_line(downsample_series(days, values), f"series series-{index % SERIES_COLOR_COUNT}")
    tooltips = []
    for index in select_tooltip_indices(len(days)):
        lines = (f"{name}: {values[index]:{format_spec}}" for name, values in series.items())
        tooltips.append((days[index].toordinal(), "\n".join([str(days[index]), *lines])))
    plot.draw_hover_columns(tooltips)


def select_tooltip_indices(count: int) -> list[int]:
    """Return the evenly spaced indices below `count` that get a tooltip, including the first and the last."""
    return sorted({*range(0, count, count // _MAX_TOOLTIPS + 1), count - 1})


def downsample_series(days: Sequence[date], values: Sequence[float]) -> list[Point]:
    """Return (day ordinal, value) points for the ends of `days` and `values`, and each bucket's extremes."""
    bucket_size, indices = len(values) // _MAX_BUCKETS + 1, {0, len(values) - 1}
    for start in range(0, len(values), bucket_size):
        bucket = range(start, min(start + bucket_size, len(values)))
        indices |= {min(bucket, key=values.__getitem__), max(bucket, key=values.__getitem__)}
    return [(days[index].toordinal(), values[index]) for index in sorted(indices)]
