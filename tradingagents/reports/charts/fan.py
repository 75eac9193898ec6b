"""The fan chart of an analysis: recent closes, forecast quantiles, the stop and the target."""

import math
from collections.abc import Sequence
from itertools import pairwise

from markupsafe import Markup

from tradingagents.domain.base_rate import Forecast
from tradingagents.domain.run import RunRecord
from tradingagents.domain.text import format_price
from tradingagents.reports.charts.axes import Scale, build_date_ticks, build_number_ticks
from tradingagents.reports.charts.plot import Plot, Point

_STEPS_BETWEEN_HORIZONS = 8
_LABEL_WIDTH = 0.075  # as a fraction of the plot's width on a narrow screen


def render_fan_chart(record: RunRecord) -> Markup:
    """Return the fan chart of `record`."""
    view, decision = record.briefing.market, record.decision
    forecasts = sorted(record.briefing.base_rate.forecasts, key=lambda forecast: forecast.horizon)
    close_ordinal = view.bars[-1].day.toordinal()
    closes = [(bar.day.toordinal(), bar.close) for bar in view.bars]
    curves = {
        name: _interpolate_quantile(forecasts, name, close_ordinal, view.close)
        for name in ("q05", "q25", "q50", "q75", "q95")
    }
    exit_levels = {"Stop": decision.stop_loss, "Target": decision.take_profit}
    levels = {name: level for name, level in exit_levels.items() if level is not None}

    prices = [value for _, value in (*closes, *curves["q05"], *curves["q95"])]
    # A distant stop or target must not compress the price axis.
    visible_range = Scale.from_values(prices, margin=1)
    prices += [level for level in levels.values() if visible_range.low <= level <= visible_range.high]
    plot = Plot(Scale(closes[0][0], close_ordinal + forecasts[-1].horizon), Scale.from_values(prices, margin=0.09))
    plot.draw_y_axis([tick for tick in build_number_ticks(plot.y) if tick[0] >= 0])
    date_ticks = build_date_ticks(
        view.bars[0].day, view.bars[-1].day, max_count=5 if plot.x.to_fraction(close_ordinal) > 0.6 else 3
    )
    plot.draw_x_axis(
        tick for tick in date_ticks if plot.x.to_fraction(close_ordinal) - plot.x.to_fraction(tick[0]) > _LABEL_WIDTH
    )

    plot.draw_area([*curves["q95"], *reversed(curves["q05"])], "outer")
    plot.draw_area([*curves["q75"], *reversed(curves["q25"])], "inner")
    plot.draw_line(curves["q50"], "median")
    _mark_horizons(plot, forecasts, close_ordinal, view.close)
    plot.draw_line(closes, "price")
    plot.draw_hover_columns([(bar.day.toordinal(), f"{bar.day}\nClose {format_price(bar.close)}") for bar in view.bars])
    plot.draw_point(closes[-1], "today", f"Close {format_price(view.close)}")
    for name, level in levels.items():
        _mark_level(plot, name, level, closes[-1])
    return plot.to_svg("tall", f"Closes of {view.ticker}, and the range expected over {forecasts[-1].horizon} days")


def _interpolate_quantile(
    forecasts: Sequence[Forecast], quantile: str, close_ordinal: int, close: float
) -> list[Point]:
    """Return the price curve of `quantile`, interpolated between horizons in the square root of time."""
    knots = [(0.0, 0.0), *((math.sqrt(forecast.horizon), forecast.quantiles[quantile]) for forecast in forecasts)]
    points: list[Point] = [(close_ordinal, close)]
    for (start_root, start_return), (end_root, end_return) in pairwise(knots):
        for step in range(1, _STEPS_BETWEEN_HORIZONS + 1):
            fraction = step / _STEPS_BETWEEN_HORIZONS
            total_return = start_return + fraction * (end_return - start_return)
            points.append(
                (close_ordinal + (start_root + fraction * (end_root - start_root)) ** 2, close * (1 + total_return))
            )
    return points


def _mark_horizons(plot: Plot, forecasts: Sequence[Forecast], close_ordinal: int, close: float) -> None:
    last_label_position = -math.inf
    for forecast in forecasts:
        day = close_ordinal + forecast.horizon
        low, median, high = (close * (1 + forecast.quantiles[name]) for name in ("q05", "q50", "q95"))
        plot.draw_line([(day, low), (day, high)], "horizon")
        plot.draw_point(
            (day, median),
            "accent",
            f"{forecast.horizon} days: {format_price(low)} to {format_price(high)}, median {format_price(median)}",
        )
        if plot.x.to_fraction(day) - last_label_position > _LABEL_WIDTH:
            plot.draw_x_axis([(day, f"{forecast.horizon}d")], "accent")
            last_label_position = plot.x.to_fraction(day)


def _mark_level(plot: Plot, name: str, level: float, last_close: Point) -> None:
    (close_ordinal, close), css_class, text = last_close, name.lower(), f"{name} {format_price(level)}"
    if plot.y.low <= level <= plot.y.high:
        plot.draw_line([(close_ordinal, level), (plot.x.high, level)], f"level {css_class}")
        plot.draw_label((plot.x.high, level), text, f"end halo {css_class}", dx=-4, dy=-6 if level > close else 15)
    else:
        plot.draw_label(
            (plot.x.high, level), f"{text}, off the chart", f"end halo {css_class}", dy=8 if level > close else -4
        )
