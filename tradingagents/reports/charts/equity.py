"""The equity and drawdown charts of a backtest."""

from collections.abc import Sequence
from datetime import date
from itertools import accumulate

from markupsafe import Markup

from tradingagents.domain.backtest import BacktestRecord
from tradingagents.reports.charts.axes import Scale, build_number_ticks
from tradingagents.reports.charts.lines import create_date_plot, draw_series
from tradingagents.reports.charts.plot import Plot

_MIN_LOG_SCALE_RATIO = 8


def needs_log_scale(record: BacktestRecord) -> bool:
    """Return whether the equity in `record` is positive and has too wide a range for a linear scale."""
    low, high = _find_extremes([policy.equity for policy in record.policies])
    return low > 0 and high / low >= _MIN_LOG_SCALE_RATIO


def render_equity_chart(record: BacktestRecord) -> Markup:
    """Return a chart of the equity of each policy in `record`."""
    series = [policy.equity for policy in record.policies]
    low, high = _find_extremes(series)
    y_scale = Scale(low / 1.1, high * 1.1, is_log=True) if needs_log_scale(record) else Scale.from_values([low, high])
    plot = _create_date_plot(record, y_scale)
    plot.draw_y_axis(build_number_ticks(y_scale))
    plot.draw_horizontal_line(series[0][0], "zero")
    draw_series(plot, record.days, {policy.name: policy.equity for policy in record.policies}, "z,.0f")
    return plot.to_svg("tall", "The equity of each policy")


def render_drawdown_chart(record: BacktestRecord) -> Markup:
    """Return a chart of the drawdown of each policy in `record`."""
    series = {
        policy.name: [
            equity / peak - 1 for equity, peak in zip(policy.equity, accumulate(policy.equity, max), strict=True)
        ]
        for policy in record.policies
    }
    plot = _create_date_plot(record, Scale(min(_find_extremes(list(series.values()))[0] * 1.06, -0.01), 0))
    plot.draw_y_axis(build_number_ticks(plot.y, max_count=5, is_percent=True))
    draw_series(plot, record.days, series, "z.1%")
    return plot.to_svg("medium", "How far each policy stood below its peak")


def _find_extremes(series: Sequence[Sequence[float]]) -> tuple[float, float]:
    return min(map(min, series)), max(map(max, series))


def _create_date_plot(record: BacktestRecord, y_scale: Scale) -> Plot:
    plot, first = create_date_plot(record.days, y_scale), record.days[0].toordinal()
    if cutoff := record.settings.get("model_cutoff"):
        cutoff_ordinal = date.fromisoformat(cutoff).toordinal()
        if cutoff_ordinal > first:
            plot.draw_box(
                first, cutoff_ordinal, y_scale.low, y_scale.high, "memorised", f"Up to the model's cutoff, {cutoff}"
            )
    return plot
