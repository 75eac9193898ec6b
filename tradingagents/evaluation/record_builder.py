"""Builds the record of a backtest from its simulations."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from tradingagents import __version__
from tradingagents.application import Application
from tradingagents.domain.backtest import BacktestRecord, Baseline, Comparison, PolicyResult, Provenance, RiskFreeRate
from tradingagents.domain.errors import ModelError
from tradingagents.domain.text import compute_digest
from tradingagents.evaluation.comparison import compare_returns
from tradingagents.evaluation.multiple_testing import correct_comparisons
from tradingagents.evaluation.period import BacktestPeriod
from tradingagents.evaluation.results import (
    build_benchmark_baseline,
    build_policy_result,
    compute_excess_returns,
    get_benchmark,
)
from tradingagents.evaluation.simulation import SimulationResult
from tradingagents.market_data.evidence_digest import compute_context_digest
from tradingagents.policies.spec import PolicySpec
from tradingagents.settings import Settings


def build_backtest_record(
    application: Application,
    settings: Settings,
    period: BacktestPeriod,
    specs: Sequence[PolicySpec],
    simulation_results: Iterable[SimulationResult],
    fingerprints: Sequence[str],
    notes: Iterable[str] = (),
) -> BacktestRecord:
    """Return the metrics, comparisons, notes and provenance of a backtest. Nothing is saved.

    Args:
        application: The base memory.
        settings: The job's settings.
        period: The dates and stocks.
        specs: The policies. The first is compared with the others.
        simulation_results: The result of each policy. A generator is not advanced past a policy that failed.
        fingerprints: The fingerprint of each policy's simulation.
        notes: Notes in addition to those on the period, the models, the memory, the rate and the simulations.

    Raises:
        ModelError: Every decision of a policy failed.
    """
    results, policy_notes, risk_free = list[PolicyResult](), list[str](), RiskFreeRate()
    for spec, simulation in zip(specs, simulation_results, strict=True):
        result, risk_free = build_policy_result(spec, simulation, period), simulation.risk_free
        if len(result.failures) == result.decisions:
            raise ModelError(f"Every decision failed; a rerun retries them. {result.failures[0]}")
        results.append(result)
        policy_notes += simulation.notes
        if result.failures:
            policy_notes.append(
                f"{len(result.failures)} decisions of {result.name} failed; --restart tries them again, "
                f"reusing saved replies. The first: {result.failures[0]}"
            )
    first, *others = results
    benchmark, benchmark_result = get_benchmark(period), build_benchmark_baseline(period, risk_free, first.equity[0])
    baselines = [baseline for baseline in (first.same_exposure, benchmark_result) if baseline]
    comparisons = _compare_with_first(first, [*others, *baselines], period, risk_free)
    policy_comparison_count = len(comparisons) * len(others) // (len(others) + len(baselines))
    all_notes = [*period.notes, *_build_policy_notes(application, settings, period, specs), risk_free.description]
    if benchmark is None:
        all_notes.append("The benchmark is unavailable, so there is no alpha or beta.")
    elif benchmark_result is None:
        all_notes.append(f"The prices of {benchmark.ticker} have a gap or a suspect jump, so it has no row.")
    if (family_size := len(others) + len(baselines)) > 1 and comparisons:
        all_notes.append(f"Each interval is 95%. The verdicts are corrected for {family_size} comparisons (Holm).")
    return BacktestRecord(
        id=f"backtest-{period.days[0]}-{period.days[-1]}-{compute_digest(settings.model_cutoff, *fingerprints)[:8]}",
        tickers=tuple(period.stocks),
        days=period.days,
        every=period.every,
        benchmark=benchmark.ticker if benchmark else None,
        settings=settings.to_record(),
        policies=tuple(results),
        comparisons=comparisons[:policy_comparison_count],
        notes=tuple(dict.fromkeys([*all_notes, *notes, *policy_notes])),
        risk_free=risk_free,
        benchmark_result=benchmark_result,
        baseline_comparisons=comparisons[policy_comparison_count:],
        provenance=Provenance(
            code_version=__version__,
            code_hash=_compute_code_hash(),
            data_hashes=_compute_data_hashes(period, risk_free),
            fingerprints={result.name: digest for result, digest in zip(results, fingerprints, strict=True)},
        ),
    )


def _compare_with_first(
    first: PolicyResult, others: Sequence[PolicyResult | Baseline], period: BacktestPeriod, risk_free: RiskFreeRate
) -> tuple[Comparison, ...]:
    returns, returns_per_year = (
        compute_excess_returns(first.equity, risk_free),
        period.compute_returns_per_year(period.days),
    )
    comparisons = [
        comparison
        for other in others
        for comparison in compare_returns(
            first.name, returns, other.name, compute_excess_returns(other.equity, risk_free), returns_per_year
        )
    ]
    return tuple(correct_comparisons(comparisons))


@cache
def _compute_code_hash() -> str:
    root = Path(__file__).parents[1]
    paths = sorted(path for path in root.rglob("*") if path.suffix in (".py", ".md"))
    return compute_digest(*((path.relative_to(root).as_posix(), path.read_text(encoding="utf-8")) for path in paths))


def _compute_data_hashes(period: BacktestPeriod, risk_free: RiskFreeRate) -> dict[str, str]:
    hashes = {"risk_free": compute_digest(risk_free.daily_returns)}
    for ticker, stock in period.stocks.items():
        for history in filter(None, (stock.history, stock.benchmark)):
            hashes[f"prices/{history.ticker}"] = history.compute_digest(period.days[-1])
        hashes[f"context/{ticker}"] = compute_context_digest(stock.context, period.closes_at)
    return hashes


def _build_policy_notes(
    application: Application, settings: Settings, period: BacktestPeriod, specs: Sequence[PolicySpec]
) -> list[str]:
    policies, days, cutoff = [spec.policy for spec in specs], period.days, settings.model_cutoff
    notes = []
    if rule_policy_names := [policy.name for policy in policies if policy.provider == "rules"]:
        notes.append(f"Answered by fixed rules, not by a language model: {', '.join(rule_policy_names)}.")
    if any(policy.calls_models for policy in policies):
        if cutoff is None:
            notes.append("The model may have memorised this whole period. Set model_cutoff to split the results.")
        elif cutoff < days[0]:
            notes.append(f"The whole period is after the model's training cutoff, {cutoff}.")
        else:
            notes.append(f"The model may have memorised {days[0]} to {min(cutoff, days[-1])}, up to its cutoff.")
        if settings.mask:
            notes.append("Tickers, names, dates and price levels were masked, which is not proof against hindsight.")
    if any(policy.memory_roles for policy in policies) and not application.memory.episodes.has_outcomes(
        period.closes_at
    ):
        notes.append("The memory had no history, so the agents had only what they learnt on the way.")
    return notes
