"""Scores base-rate forecasts against baseline forecasts of the same cases."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd

from tradingagents.domain.arrays import Floats, Rows
from tradingagents.domain.base_rate import QUANTILES
from tradingagents.domain.errors import InputError
from tradingagents.domain.scores import HorizonScore, Interval, MemoryScore, Score
from tradingagents.evaluation.bootstrap import compute_bootstrap_interval
from tradingagents.evaluation.forecasts import LEVELS, Forecasts
from tradingagents.infrastructure.output_paths import has_prefix
from tradingagents.infrastructure.storage import write_text

# Volatility regimes outlast any horizon, so blocks span at least half a year.
_MIN_BLOCK_DAYS = 182


def compute_pinball_loss(outcomes: Floats, quantiles: Floats) -> Floats:
    """Return the mean loss over LEVELS for each of the n `outcomes`, given `quantiles` of shape (n, len(LEVELS))."""
    error = outcomes[:, None] - quantiles
    return np.asarray(np.maximum(LEVELS * error, (LEVELS - 1) * error).mean(axis=1))


def score_forecasts(forecasts: Sequence[Forecasts], interval: int) -> MemoryScore:
    """Return the scores of `forecasts`, which are `interval` calendar days apart.

    Raises:
        InputError: No forecast has both earlier history and a known outcome.
    """
    cases = [
        horizon_cases for horizon_forecasts in forecasts if len((horizon_cases := _ScoredCases(horizon_forecasts)).days)
    ]
    if not cases:
        raise InputError("Nothing to score: no date has both earlier history and a finished outcome.")
    horizons = tuple(_score_horizon(horizon_cases, interval) for horizon_cases in cases)
    mean_skills = {name: fmean(score.methods[name].skill for score in horizons) for name in horizons[0].methods}
    mean_gain = _compute_gain(cases, "pinball", "no_memory", interval)
    return MemoryScore(horizons, mean_skills, tuple(_format_verdicts(horizons)), mean_gain)


class _ScoredCases:
    """The rows of `forecasts` that have both earlier history and a known outcome, with each method's losses."""

    def __init__(self, forecasts: Forecasts) -> None:
        is_scorable = np.isfinite(forecasts.outcomes) & np.isfinite(forecasts.methods["history"][:, 0])
        self.horizon, self.days = forecasts.horizon, np.array(forecasts.days)[is_scorable]
        self.outcomes = outcomes = forecasts.outcomes[is_scorable]
        self.release_rows = np.flatnonzero([] if forecasts.has_release is None else forecasts.has_release[is_scorable])
        self.predictions = {name: rows[is_scorable] for name, rows in forecasts.methods.items()}
        self.losses = {
            "pinball": {name: compute_pinball_loss(outcomes, rows[:, :-1]) for name, rows in self.predictions.items()},
            "brier": {name: (rows[:, -1] - (outcomes > 0)) ** 2 for name, rows in self.predictions.items()},
        }

    def score_methods(self, rows: Rows | slice) -> dict[str, Score]:
        outcomes, pinball, scores = self.outcomes[rows], self.losses["pinball"], {}
        for name, predictions in self.predictions.items():
            quantiles = predictions[rows, :-1]
            scores[name] = Score(
                skill=float(1 - pinball[name][rows].mean() / pinball["history"][rows].mean()),
                coverage_90=float(np.mean((quantiles[:, 0] <= outcomes) & (outcomes <= quantiles[:, -1]))),
                pinball=float(pinball[name][rows].mean()),
                brier=float(self.losses["brier"][name][rows].mean()),
                share_below=dict(zip(QUANTILES, (outcomes[:, None] <= quantiles).mean(axis=0).tolist(), strict=True)),
            )
        return scores

    def sum_by_day(self, loss_name: str, baseline: str) -> pd.DataFrame:
        losses = self.losses[loss_name]
        table = pd.DataFrame({"reduction": losses[baseline] - losses["memory"], "total": losses["history"]})
        return table.groupby(self.days).sum()


def _score_horizon(cases: _ScoredCases, interval: int) -> HorizonScore:
    return HorizonScore(
        cases.horizon,
        len(cases.days),
        cases.score_methods(slice(None)),
        over_no_memory=_compute_gain([cases], "pinball", "no_memory", interval),
        over_har=_compute_gain([cases], "pinball", "har", interval),
        direction=_compute_gain([cases], "brier", "history", interval),
        release_forecasts=len(cases.release_rows),
        release_methods=cases.score_methods(cases.release_rows) if len(cases.release_rows) else {},
    )


def _compute_gain(cases: Sequence[_ScoredCases], loss_name: str, baseline: str, interval: int) -> Interval:
    """Return the memory's loss reduction as a fraction of the history method's loss, averaged over horizons."""
    tables = [horizon_cases.sum_by_day(loss_name, baseline) for horizon_cases in cases]
    # Resampling is by date. The columns alternate between reductions and totals.
    by_day = pd.concat(tables, axis=1).sort_index().fillna(0).to_numpy()
    block_length = -(-max(_MIN_BLOCK_DAYS, 2 * max(horizon_cases.horizon for horizon_cases in cases)) // interval)

    def compute_mean_ratio(draws: Floats) -> Floats:
        sums = draws.sum(axis=1)
        return np.asarray((sums[:, ::2] / sums[:, 1::2]).mean(axis=1))

    return compute_bootstrap_interval(by_day, compute_mean_ratio, block_length)


def _format_verdicts(horizons: Sequence[HorizonScore]) -> list[str]:
    questions = {
        "Range, against the same forecast with an empty memory": ("over_no_memory", "memory adds nothing measurable"),
        "Range, against HAR": ("over_har", "cannot be told from luck"),
        "Direction, against the share of all history that rose": ("direction", "memory adds nothing measurable"),
    }
    lines = []
    for question, (field, neutral_answer) in questions.items():
        by_answer: dict[str, list[str]] = {}
        for score in horizons:
            gain = getattr(score, field)
            answer = (
                "too few dates to tell"
                if gain.low is None
                else {1: "better", -1: "worse", 0: neutral_answer}[gain.sign]
            )
            by_answer.setdefault(answer, []).append(str(score.horizon))
        answers = "; ".join(f"{answer} at {', '.join(days)} days" for answer, days in by_answer.items())
        lines.append(f"{question}: {answers}.")
    return lines


def is_forecasts_file(path: Path) -> bool:
    """Return whether the file at `path` has the header row that `write_forecasts` writes."""
    return has_prefix(path, ",".join(["ticker", "date", "horizon", *QUANTILES]).encode() + b"\n")


def write_forecasts(forecasts: Sequence[Forecasts], path: Path) -> None:
    """Write the memory's quantiles in `forecasts` to the CSV file `path`, as simple returns, or raise StorageError."""
    tables = [
        pd.DataFrame(
            {"ticker": horizon_forecasts.tickers, "date": horizon_forecasts.days, "horizon": horizon_forecasts.horizon}
        ).join(pd.DataFrame(np.expm1(horizon_forecasts.methods["memory"][:, :-1]), columns=list(QUANTILES)))
        for horizon_forecasts in forecasts
    ]
    table = pd.concat(tables).sort_values(["ticker", "date", "horizon"])
    write_text(path, table.to_csv(index=False, float_format="%.8f", lineterminator="\n"))
