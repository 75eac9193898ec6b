"""Score the memory's forecasts walk-forward."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tradingagents.application import Application
from tradingagents.domain.inputs import DateLike
from tradingagents.domain.score_record import ScoreRecord
from tradingagents.evaluation import scoring
from tradingagents.evaluation.forecasts import walk_forward
from tradingagents.evaluation.portfolio_forecasts import walk_portfolio_forward
from tradingagents.infrastructure.output_paths import ConfirmReplacement, check_output_path
from tradingagents.learning.sampling import SamplingPlan
from tradingagents.reports.score_page import render_score_page
from tradingagents.run_context import RunContext
from tradingagents.runs.result_files import save_result


@dataclass(frozen=True)
class ScoringResult:
    """The `record` of a memory score, and the path of its report."""

    record: ScoreRecord
    report_path: Path

    def to_json(self) -> dict[str, Any]:
        """Return the output of `memory score --json`."""
        score, horizons = self.record.score, {}
        for horizon_score in score.horizons:
            fields = asdict(horizon_score)
            methods = fields.pop("methods")
            horizons[str(horizon_score.horizon)] = methods.pop("memory") | fields | {"baselines": methods}
        return {
            "horizons": horizons,
            "mean_skill": score.mean_skill,
            "over_no_memory": score.over_no_memory and asdict(score.over_no_memory),
            "verdicts": score.verdicts,
            "skipped": self.record.skipped,
            "report": str(self.report_path),
        }


def score_memory(
    application: Application,
    context: RunContext,
    tickers: Sequence[str],
    start: DateLike,
    end: DateLike,
    interval: int = 7,
    output_path: Path | None = None,
    confirm: ConfirmReplacement | None = None,
    is_portfolio: bool = False,
) -> ScoringResult:
    """Score the memory's base-rate forecasts against the baselines, save a report, and return the scores.

    Args:
        application: The market data and the memory.
        context: The job, which receives the progress.
        tickers: Canonical tickers.
        start: The date of the first forecast.
        end: The date of the last forecast.
        interval: The calendar days between forecasts.
        output_path: A CSV file for every forecast.
        confirm: Decides whether `output_path` replaces a file of another kind.
        is_portfolio: Whether to score the equal-weight portfolio of `tickers`, and not each of them.

    Raises:
        InputError: An argument is invalid, nothing can be scored, or `output_path` must not be replaced.
    """
    settings = application.settings
    if output_path:
        check_output_path(
            output_path, settings, kind="a forecasts file", is_same_kind=scoring.is_forecasts_file, confirm=confirm
        )
    with application.use_existing_memory() as reader:
        plan = SamplingPlan.from_arguments(context.clock().date(), start, end, interval=interval)
        forecast = walk_portfolio_forward if is_portfolio else walk_forward
        forecasts, skipped = forecast(reader, tickers, plan, context.report_progress)
    if output_path:
        scoring.write_forecasts(forecasts, output_path)
    score, scored_tickers = scoring.score_forecasts(forecasts, interval), tuple(dict.fromkeys(forecasts[0].tickers))
    if members := forecasts[0].members:
        scored_tickers = (f"Equal weights of {', '.join(members)}",)
    record = ScoreRecord(scored_tickers, plan.start, plan.end, interval, score, tuple(skipped))
    directory = save_result(settings.results_path, record, {"report.html": render_score_page(record)})
    return ScoringResult(record, directory / "report.html")
