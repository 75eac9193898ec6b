"""The tables of a scorecard, for the terminal and the page."""

from tradingagents.domain.scorecard import Calibration, DecisionScores
from tradingagents.domain.scores import Interval
from tradingagents.reports.table import Table


def format_bounds(interval: Interval, format_spec: str) -> str:
    """Return the bounds of `interval`, formatted by `format_spec`, or a statement that it has none."""
    if interval.low is None or interval.high is None:
        return "too few to tell"
    return f"{interval.low:{format_spec}} to {interval.high:{format_spec}}"


def build_scores_table(title: str, scores: DecisionScores) -> Table:
    """Return a table named `title` with each measure in `scores`, its interval and its reference value."""
    base_rate = "not recorded" if scores.base_rate is None else f"base rate {scores.base_rate:.0%}"
    measures = [
        ("Hit rate", scores.hit_rate, ".0%", base_rate),
        ("Excess return", scores.excess_return, "+z.2%", "benchmark 0%"),
        ("90% range held", scores.coverage, ".0%", "expected 90%"),
    ]
    if calibration := scores.calibration:
        measures.append(
            ("Overconfidence", calibration.overconfidence, "+z.0%", f"stated {calibration.mean_confidence:.0%}")
        )
    rows: list[tuple[str, ...]] = [
        (name, format(interval.estimate, format_spec), format_bounds(interval, format_spec), reference)
        for name, interval, format_spec, reference in measures
        if interval
    ]
    periods = "1 period" if scores.period_count == 1 else f"{scores.period_count:,} separate periods"
    return Table(
        f"{title}: {scores.decision_count:,} settled, in {periods}",
        ("Measure", "Value", "95% interval", "Against"),
        rows,
    )


def build_calibration_table(calibration: Calibration) -> Table:
    """Return a table with the hit rate in each range of confidence of `calibration`."""
    rows: list[tuple[str, ...]] = [
        (
            f"{item.low:.0%} to {item.high:.0%}",
            f"{item.decision_count:,}",
            f"{item.mean_confidence:.0%}",
            f"{item.hit_rate.estimate:.0%}",
            format_bounds(item.hit_rate, ".0%"),
        )
        for item in calibration.bins
    ]
    headings = ("Confidence", "Decisions", "Stated", "Right", "95% interval")
    return Table(f"Calibration: Brier score {calibration.brier:.3f}", headings, rows)
