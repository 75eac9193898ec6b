"""The digest of a simulation's inputs. A simulation resumes only from state with the same digest."""

from tradingagents import __version__
from tradingagents.agents.extensions import compute_extensions_digest
from tradingagents.agents.instructions import load_instructions
from tradingagents.application import Application
from tradingagents.domain.text import compute_digest
from tradingagents.evaluation.period import BacktestPeriod
from tradingagents.market_data.evidence_digest import compute_context_digest, compute_evidence_digest
from tradingagents.market_data.jumps import find_jumps
from tradingagents.market_data.market import Market
from tradingagents.memory.content_digest import digest_memory
from tradingagents.policies.debate import WorkflowPolicy
from tradingagents.policies.spec import PolicySpec

# These do not affect a simulation's results. `PolicySpec.identity` covers the content of `weights`.
_EXCLUDED_SETTINGS = {
    *("home", "results_dir", "data_cache_dir", "account_file", "fresh", "model_cutoff", "llm_timeout"),
    *("llm_max_retries", "max_concurrent_calls", "max_cost_usd", "max_total_tokens", "restart"),
    *("jobs", "scheduler", "chroma_url", "redis_url", "service_tier", "weights"),
    *("notify_urls", "broker_url", "allow_live_trading", "server_token"),
}


def compute_fingerprint(application: Application, spec: PolicySpec, period: BacktestPeriod) -> str:
    """Return a digest of the settings, prices, context, facts, prompts and memory that `spec` reads during `period`.

    The facts and the memory are those of `application`. Facts that are not yet archived are fetched.
    """
    policy, settings = spec.policy, spec.settings
    histories = dict.fromkeys(
        history for stock in period.stocks.values() for history in (stock.history, stock.benchmark) if history
    )
    return compute_digest(
        __version__,
        compute_extensions_digest(),
        settings.model_dump_json(exclude=_EXCLUDED_SETTINGS),
        (policy.name, spec.training_days, spec.identity),
        (list(period.stocks), period.days, period.every),
        [(history.ticker, history.name, history.compute_digest(period.days[-1])) for history in histories],
        [
            [jump.day for jump in find_jumps(history.bars) if jump.blocks_outcomes and jump.day <= period.days[-1]]
            for history in histories
        ],
        [
            compute_context_digest(stock.context, stock.history.exchange.get_close_time(period.days[-1]))
            for stock in period.stocks.values()
        ],
        [_digest_facts(application.market, spec, period, ticker) for ticker in period.stocks]
        if isinstance(policy, WorkflowPolicy)
        else None,
        sorted(load_instructions(settings).items()) if policy.calls_models else None,
        digest_memory(application.memory.database, settings.cache_path, period.closes_at)
        if policy.memory_roles
        else None,
    )


def _digest_facts(market: Market, spec: PolicySpec, period: BacktestPeriod, ticker: str) -> str:
    stock = period.stocks[ticker]
    history = stock.history
    cutoffs = [history.get_close_time(row) for row in period.get_training_rows(ticker, spec.training_days)]
    cutoffs += [history.exchange.get_close_time(day) for day, tickers in period.decision_days if ticker in tickers]
    if not cutoffs:
        return ""
    # This request archives a vendor's facts, so the steps read the facts that are digested here.
    return compute_evidence_digest(market.fetch_evidence(stock, cutoffs[0], cutoffs[-1], spec.feeds), cutoffs)
