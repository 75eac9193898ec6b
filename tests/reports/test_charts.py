from datetime import date, timedelta
from types import SimpleNamespace

import pytest

from tradingagents.reports.charts.axes import Scale, build_date_ticks, build_number_ticks
from tradingagents.reports.charts.lines import downsample_series
from tradingagents.reports.charts.track_record import render_edge_chart


@pytest.mark.parametrize("values", [(1.1e-8, 1.4e-8), (0.9991, 1.0004), (180, 345), (6e5, 7.2e5), (5, 5), (0, 0)])
def test_tick_labels_equal_their_values_at_any_magnitude(values):
    ticks = build_number_ticks(Scale.from_values(values))
    assert 2 <= len(ticks) <= 8
    assert [float(text.replace(",", "")) for _, text in ticks] == pytest.approx(
        [position for position, _ in ticks], rel=1e-9, abs=0
    )


@pytest.mark.parametrize("days", [1, 9, 69, 70, 200, 365, 1000, 3650, 15_000])
def test_date_ticks_are_bounded_in_count_and_range(days):
    first = date(1985, 3, 14)
    ticks = build_date_ticks(first, first + timedelta(days))
    assert 2 <= len(ticks) <= 6
    assert all(0 <= position - first.toordinal() <= days for position, _ in ticks)


def test_downsampling_keeps_extremes_and_endpoints():
    days = [date(2015, 1, 1) + timedelta(offset) for offset in range(3000)]
    values = [100.0 + offset % 7 for offset in range(3000)]
    values[1234] = 1.0
    points = downsample_series(days, values)
    assert len(points) < 410
    assert {(days[index].toordinal(), values[index]) for index in (0, 1234, -1)} <= set(points)


def test_edge_chart_tooltips_carry_each_groups_latest_value_forward():
    first_day, second_day = date(2024, 1, 2), date(2024, 1, 3)
    groups: list = [
        SimpleNamespace(label="<a>", cumulative_edge=[(first_day, 0.5)]),
        SimpleNamespace(label="b", cumulative_edge=[(second_day, -1.5)]),
    ]
    chart = render_edge_chart(groups)
    assert "<title>2024-01-02\n&lt;a&gt;: +0.5</title>" in chart
    assert "<title>2024-01-03\n&lt;a&gt;: +0.5\nb: -1.5</title>" in chart
