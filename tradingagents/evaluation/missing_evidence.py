"""Finds the evidence that a backtest's period lacks, before any model is called."""

from collections import Counter
from collections.abc import Sequence

from tradingagents.application import Application
from tradingagents.domain.market import FactKind
from tradingagents.evaluation.period import BacktestPeriod
from tradingagents.market_data.calendar import can_report_earnings
from tradingagents.policies.spec import PolicySpec

_LABELS: dict[FactKind, str] = {
    "news": "news",
    "post": "social posts",
    "filing": "filings",
    "statement": "financial statements",
    "insider": "insider trades",
    "macro": "macroeconomic data",
    "custom": "facts from registered sources",
}


def list_missing_evidence(application: Application, specs: Sequence[PolicySpec], period: BacktestPeriod) -> list[str]:
    """Return a sentence for each kind of evidence that `specs` read and some decision of `period` would lack.

    The facts and the memory are those of `application`. Facts that are not yet archived are fetched.
    """
    kinds = [kind for kind in _LABELS if any(kind in spec.feeds for spec in specs)]
    missing_counts, decision_count = Counter[str](), 0
    for ticker, stock in period.stocks.items():
        exchange = stock.history.exchange
        cutoffs = [exchange.get_close_time(day) for day, tickers in period.decision_days if ticker in tickers]
        decision_count += len(cutoffs)
        if cutoffs and kinds:
            evidence = application.market.fetch_evidence(stock, cutoffs[0], cutoffs[-1], kinds)
            for facts in map(evidence.get_facts_at, cutoffs):
                missing_counts.update(_LABELS[kind] for kind in kinds if not facts.get(kind))
        if can_report_earnings(ticker):
            releases = stock.context.releases or ()
            missing_counts["earnings dates"] += sum(
                all(release.announced_at > cutoff for release in releases) for cutoff in cutoffs
            )
        if any(spec.policy.memory_roles for spec in specs):
            has_outcomes = application.memory.episodes.has_outcomes
            missing_counts["history in the memory"] += sum(not has_outcomes(cutoff) for cutoff in cutoffs)
    return [
        f"No {label} for {count:,} of {decision_count:,} decisions."
        for label, count in missing_counts.most_common()
        if count
    ]
