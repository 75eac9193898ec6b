"""The HTML report of a scorecard."""

from collections.abc import Mapping

from tradingagents.domain.scorecard import Scorecard
from tradingagents.domain.scores import Interval
from tradingagents.reports import scorecard_tables
from tradingagents.reports.charts import track_record
from tradingagents.reports.charts.intervals import IntervalRow, build_interval_rows
from tradingagents.reports.pages import render_template


def render_scorecard_page(scorecard: Scorecard) -> str:
    """Return the self-contained HTML report of `scorecard`, which must have a settled decision."""
    scores = {group.label: group.scores for group in scorecard.groups}
    return render_template(
        "scorecard.html",
        record=scorecard,
        tables=scorecard_tables,
        charts=track_record,
        comparisons={
            "Hit rate less the base rate": _build_rows({name: item.edge for name, item in scores.items()}, "+z.0%"),
            "Excess return of a BUY or a SELL": _build_rows(
                {name: item.excess_return for name, item in scores.items()}, "+z.2%"
            ),
        },
    )


def _build_rows(intervals: Mapping[str, Interval | None], format_spec: str) -> list[IntervalRow]:
    verdicts = {1: "better", -1: "worse", 0: "cannot be told from luck"}
    rows = [
        (name, interval, "too few to tell" if interval.low is None else verdicts[interval.sign])
        for name, interval in intervals.items()
        if interval
    ]
    return build_interval_rows(rows, format_spec) if rows else []
