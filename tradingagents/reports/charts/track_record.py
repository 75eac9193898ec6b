"""Scorecard charts: the cumulative edge over the base rate, and the calibration of confidence."""

from collections.abc import Sequence
from datetime import date

from markupsafe import Markup

from tradingagents.domain.scorecard import Calibration, ScorecardGroup
from tradingagents.reports.charts.axes import Scale, Tick, build_date_ticks, build_number_ticks
from tradingagents.reports.charts.lines import SERIES_COLOR_COUNT, select_tooltip_indices
from tradingagents.reports.charts.plot import Plot


def render_edge_chart(groups: Sequence[ScorecardGroup]) -> Markup | None:
    """Return a line of `cumulative_edge` for each of `groups`, or None if they span fewer than two dates."""
    points = [point for group in groups for point in group.cumulative_edge]
    days = sorted({day for day, _ in points})
    if len(days) < 2:
        return None
    y_scale = Scale.from_values([-1, 1, *(edge for _, edge in points)])
    plot = Plot(Scale(days[0].toordinal(), days[-1].toordinal()), y_scale)
    plot.draw_y_axis(build_number_ticks(y_scale))
    plot.draw_x_axis(build_date_ticks(days[0], days[-1]))
    plot.draw_horizontal_line(0, "zero")
    for index, group in enumerate(groups):
        if line := [(day.toordinal(), edge) for day, edge in group.cumulative_edge]:
            css_class = f"series series-{index % SERIES_COLOR_COUNT}"
            plot.draw_line(line, css_class)
            plot.draw_point(line[-1], css_class, f"{group.label}: {line[-1][1]:+z.1f}")
    plot.draw_hover_columns(_build_edge_tooltips(groups, days))
    return plot.to_svg("tall", "Right decisions less those that the base rate expects, over time")


def _build_edge_tooltips(groups: Sequence[ScorecardGroup], days: Sequence[date]) -> list[Tick]:
    edges = {group.label: dict(group.cumulative_edge) for group in groups}
    latest_lines, texts = dict[str, str](), []
    for day in days:
        latest_lines |= {label: f"{label}: {values[day]:+z.1f}" for label, values in edges.items() if day in values}
        texts.append("\n".join([str(day), *latest_lines.values()]))
    return [(days[index].toordinal(), texts[index]) for index in select_tooltip_indices(len(days))]


def render_confidence_chart(calibration: Calibration) -> Markup:
    """Return the hit rate of each bin of `calibration` against its mean confidence, with its interval."""
    plot, ticks = Plot(Scale(0, 1), Scale(0, 1)), [(level, f"{level:.0%}") for level in (0, 0.25, 0.5, 0.75, 1)]
    plot.draw_y_axis(ticks)
    plot.draw_x_axis(ticks)
    plot.draw_line([(0, 0), (1, 1)], "zero level")
    for item in calibration.bins:
        confidence, hit_rate, css_class = item.mean_confidence, item.hit_rate, "inconclusive"
        if hit_rate.low is not None and hit_rate.high is not None:
            css_class = "accent"
            plot.draw_line([(confidence, hit_rate.low), (confidence, hit_rate.high)], "whisker accent")
        tooltip = f"{hit_rate.estimate:.0%} of {item.decision_count:,} were right at a confidence of {confidence:.0%}"
        plot.draw_point((confidence, hit_rate.estimate), css_class, tooltip)
    return plot.to_svg("medium", "Hit rate by stated confidence")
