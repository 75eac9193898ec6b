"""Confidence interval charts on a shared scale that is centred on zero."""

from collections.abc import Sequence
from typing import NamedTuple

from markupsafe import Markup

from tradingagents.domain.scores import Interval
from tradingagents.reports.charts.axes import Scale
from tradingagents.reports.charts.plot import Plot


class IntervalRow(NamedTuple):
    """One interval's `name`, `chart`, formatted `estimate` and `bounds`, and `verdict`."""

    name: str
    chart: Markup
    estimate: str
    bounds: str
    verdict: str


def build_interval_rows(intervals: Sequence[tuple[str, Interval, str]], format_spec: str) -> list[IntervalRow]:
    """Return a row for each (name, interval, verdict) in `intervals`, with numbers formatted by `format_spec`."""
    axis_limit = max(
        abs(value or 0) for _, interval, _ in intervals for value in (interval.estimate, interval.low, interval.high)
    )
    scale, rows = Scale.from_values([-axis_limit, axis_limit]), []
    for name, interval, verdict in intervals:
        plot, css_class = Plot(scale, Scale(-1, 1)), {1: "up", -1: "down", 0: "inconclusive"}[interval.sign]
        plot.draw_vertical_line(0, "zero")
        estimate, bounds = format(interval.estimate, format_spec), "no interval"
        if interval.low is not None and interval.high is not None:
            plot.draw_line([(interval.low, 0), (interval.high, 0)], f"whisker {css_class}")
            bounds = f"{interval.low:{format_spec}} to {interval.high:{format_spec}}"
        plot.draw_point((interval.estimate, 0), css_class)
        rows.append(IntervalRow(name, plot.to_svg("strip", f"{estimate}, {bounds}"), estimate, bounds, verdict))
    return rows
