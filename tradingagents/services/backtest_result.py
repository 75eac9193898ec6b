"""The result of a backtest, and its JSON form."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tradingagents.domain.backtest import BacktestRecord, Baseline, Comparison, PolicyResult


@dataclass(frozen=True)
class BacktestResult:
    """The `record` of a backtest, and the `directory` of its report and CSV files."""

    record: BacktestRecord
    directory: Path

    @property
    def report_path(self) -> Path:
        """The HTML report."""
        return self.directory / "report.html"

    def to_json(self) -> dict[str, Any]:
        """Return the output of `backtest --json`."""
        record = self.record
        return {
            "tickers": record.tickers,
            "start": record.days[0].isoformat(),
            "end": record.days[-1].isoformat(),
            "policies": {policy.name: _serialize_policy(policy) for policy in record.policies},
            "comparisons": [_serialize_comparison(comparison) for comparison in record.comparisons],
            "benchmark": _serialize_baseline(record.benchmark_result),
            "baseline_comparisons": [_serialize_comparison(comparison) for comparison in record.baseline_comparisons],
            "risk_free_rate": {
                name: getattr(record.risk_free, name) for name in ("source", "mean_rate", "missing_day_count")
            },
            "provenance": asdict(record.provenance) if record.provenance else None,
            "notes": record.notes,
            "equity_csv": str(self.directory / "equity.csv"),
            "trades_csv": str(self.directory / "trades.csv"),
            "report": str(self.report_path),
        }


def _serialize_policy(policy: PolicyResult) -> dict[str, Any]:
    copied_fields = ("provider", "turnover", "exposure", "hit_rate", "finmem_return", "decisions", "costs")
    subperiods = {"before_cutoff": policy.before_cutoff, "after_cutoff": policy.after_cutoff}
    return (
        asdict(policy.performance)
        | {name: getattr(policy, name) for name in copied_fields}
        | {"failed": len(policy.failures), "trades": len(policy.fills), "closed_trades": len(policy.closed_trades)}
        | {"final_equity": policy.equity[-1], "usage": asdict(policy.usage)}
        | {name: performance and asdict(performance) for name, performance in subperiods.items()}
        | {"interest": policy.interest, "same_exposure": _serialize_baseline(policy.same_exposure)}
        | {"by_year": {str(year): asdict(performance) for year, performance in policy.by_year.items()}}
        | {"by_ticker": {ticker: asdict(result) for ticker, result in policy.by_ticker.items()}}
    )


def _serialize_baseline(baseline: Baseline | None) -> dict[str, Any] | None:
    if baseline is None:
        return None
    return {"name": baseline.name, **asdict(baseline.performance), "final_equity": baseline.equity[-1]}


def _serialize_comparison(comparison: Comparison) -> dict[str, Any]:
    interval = comparison.difference
    return asdict(comparison) | {"difference": interval.estimate, "low": interval.low, "high": interval.high}
