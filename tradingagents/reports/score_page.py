"""The HTML report of a memory score."""

from collections.abc import Mapping, Sequence

from tradingagents.domain.base_rate import QUANTILES
from tradingagents.domain.score_record import ScoreRecord
from tradingagents.domain.scores import HorizonScore, Interval, Score
from tradingagents.reports.charts.calibration import render_calibration_charts
from tradingagents.reports.charts.intervals import IntervalRow, build_interval_rows
from tradingagents.reports.pages import render_template
from tradingagents.reports.table import Table

_METHOD_LABELS = {
    "memory": "Your memory",
    "no_memory": "Empty memory",
    "history": "All history",
    "ewma": "EWMA volatility",
    "har": "HAR volatility",
}
_GAIN_TITLES = {
    "over_no_memory": "Range, against an empty memory",
    "over_har": "Range, against HAR volatility",
    "direction": "Direction, against all history",
}


def render_score_page(record: ScoreRecord) -> str:
    """Return the self-contained HTML report of `record`."""
    horizons = record.score.horizons
    return render_template(
        "score.html",
        record=record,
        score=record.score,
        methods=[_METHOD_LABELS.get(name, name) for name in horizons[0].methods],
        calibration=zip(horizons, render_calibration_charts(horizons), strict=True),
        coverage_table=_build_coverage_table(horizons),
        gains={title: _build_gain_rows(horizons, field) for field, title in _GAIN_TITLES.items()},
        tables=_build_method_tables(horizons),
    )


def _build_gain_rows(horizons: Sequence[HorizonScore], field: str) -> list[IntervalRow]:
    gains = {f"{horizon_score.horizon} days": getattr(horizon_score, field) for horizon_score in horizons}
    return build_interval_rows([(name, gain, _describe_gain(gain)) for name, gain in gains.items()], "+z.2%")


def _describe_gain(gain: Interval) -> str:
    if gain.low is None:
        return "too few dates to tell"
    return {1: "better", -1: "worse", 0: "cannot be told from luck"}[gain.sign]


def _build_coverage_table(horizons: Sequence[HorizonScore]) -> Table:
    rows = [
        (f"{level:.0%}", *(f"{horizon_score.methods['memory'].share_below[name]:.1%}" for horizon_score in horizons))
        for name, level in QUANTILES.items()
    ]
    headings = ("Quantile", *(f"{horizon_score.horizon} days" for horizon_score in horizons))
    return Table("Outcomes that fell below your memory's quantiles", headings, rows)


def _build_method_tables(horizons: Sequence[HorizonScore]) -> list[Table]:
    tables = [
        _build_method_table(f"{score.horizon} days, {score.forecasts:,} forecasts", score.methods) for score in horizons
    ]
    if (shortest := horizons[0]).release_methods:
        title = f"{shortest.horizon} days with an earnings release, {shortest.release_forecasts:,} forecasts"
        tables.append(_build_method_table(title, shortest.release_methods))
    return tables


def _build_method_table(title: str, methods: Mapping[str, Score]) -> Table:
    rows: list[tuple[str, ...]] = [
        (
            _METHOD_LABELS.get(name, name),
            f"{score.skill:+z.2%}",
            f"{score.coverage_90:.1%}",
            f"{score.pinball:.5f}",
            f"{score.brier:.4f}",
        )
        for name, score in methods.items()
    ]
    headings = ("Method", "Skill", "90% band held", "Pinball", "Brier")
    return Table(title, headings, rows)
