"""Detects look-ahead: prompts must not change when the data after the analysis date changes."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from datetime import date
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

from tradingagents.application import Application
from tradingagents.domain.errors import TradingAgentsError
from tradingagents.domain.text import truncate_text
from tradingagents.evaluation.altered import Alteration, AlteredFacts, AlteredPrices, copy_account, copy_memory
from tradingagents.evaluation.altered_context import AlteredContext
from tradingagents.market_data.market import Market
from tradingagents.policies.debate import create_analysis_policy
from tradingagents.policies.own.audited import AuditedPolicy
from tradingagents.policies.own.policy import create_own_policy
from tradingagents.policies.own.user_code import PolicyError, UserPolicy, choose_policy_name
from tradingagents.policies.spec import PolicyRequest, PolicySpec
from tradingagents.run_context import RunContext

Prompts = dict[str, str]


@dataclass(frozen=True)
class Leak:
    """The first differing line of a prompt.

    Attributes:
        source: The altered components, such as `prices` or `memory`.
        change: The alteration that was applied after the cutoff.
        role: The role and round of the prompt, or `desk` if the altered analysis failed.
        original: The line with unaltered data.
        altered: The line with altered data, or the error message.
    """

    source: str
    change: Alteration
    role: str
    original: str
    altered: str


@dataclass(frozen=True)
class AuditResult:
    """The audit of `ticker` on `date`: the count of `prompts`, the `checked` components, and the `leaks` found."""

    ticker: str
    date: date
    prompts: int
    checked: list[str]
    leaks: list[Leak]

    def to_json(self) -> dict[str, Any]:
        """Return the output of `audit --json`."""
        return asdict(self) | {"date": self.date.isoformat()}


class LeakDetector:
    """Audits the analysis of `ticker` on `day`, on copies of the stores of `application`, with the rules provider.

    With a user's `policy`, it compares that policy's context and its decision, or its first model prompt.
    """

    def __init__(self, application: Application, ticker: str, day: date, policy: UserPolicy | None = None) -> None:
        self._policy = policy
        self._application = application
        self._settings = application.settings.with_rules_provider().with_changes(
            chroma_url=None, redis_url=None, samples=1
        )
        self._market = application.market
        self._ticker, self._day = ticker, day
        self._cutoff = self._market.get_cutoff(ticker, day)
        if self._cutoff.is_today:  # Estimates are known from their download, which must precede the frozen clock.
            self._market.build_view(self._cutoff)
        self._now = application.clock()
        application.check_memory_directory()
        application.memory.check_index()
        self._memory_path = application.memory.database.path

    def find_leaks(self) -> AuditResult:
        """Return the audit's result. Raises TradingAgentsError if the analysis fails on the unaltered data."""
        components = [
            "prices",
            *dict.fromkeys(source.kind for source in self._market.fact_sources),
            "earnings",
            "sector",
            "vix",
            "memory",
            "account",
        ]
        original, leaks = self._collect_prompts((), "removed"), []
        if self._policy is not None and original != self._collect_prompts((), "removed"):
            raise PolicyError(
                "The policy cannot be audited: two runs on the same data differ. "
                "Seed its random numbers, and keep its state in an instance."
            )
        for change in get_args(Alteration):
            if combined_leak := self._find_leak(original, components, change):
                # Alter each component separately to identify the source.
                leaks += [
                    leak for component in components if (leak := self._find_leak(original, [component], change))
                ] or [combined_leak]
        return AuditResult(self._ticker, self._cutoff.date, len(original), components, leaks)

    def _find_leak(self, original: Prompts, components: Collection[str], change: Alteration) -> Leak | None:
        source = " and ".join(components)
        try:
            altered = self._collect_prompts(components, change)
        except TradingAgentsError as error:
            return Leak(source, change, "desk", "The analysis finished.", str(error))
        for role in original | altered:
            line_pairs = zip_longest(
                original.get(role, "").splitlines(), altered.get(role, "").splitlines(), fillvalue=""
            )
            for original_line, altered_line in line_pairs:
                if original_line != altered_line:
                    return Leak(
                        source, change, role, truncate_text(original_line, 300), truncate_text(altered_line, 300)
                    )
        return None

    def _create_spec(self, application: Application, context: RunContext) -> PolicySpec:
        if self._policy is None:
            return create_analysis_policy(application, context)
        request = PolicyRequest(choose_policy_name(self._policy, ()), application, context, context.settings)
        return create_own_policy(request, self._policy, AuditedPolicy)

    def _collect_prompts(self, components: Collection[str], change: Alteration) -> Prompts:
        base_market, as_of = self._market, self._now if self._cutoff.is_today else self._cutoff.as_of
        profile, context_source = self._cutoff.stock.context.profile, base_market.context_source

        def is_altered(ticker: str) -> bool:
            return ("sector" if profile and ticker == profile.sector_etf else "prices") in components

        market = Market(
            AlteredPrices(base_market.prices, self._cutoff.as_of, change, is_altered),
            [
                AlteredFacts(source, as_of, change) if source.kind in components else source
                for source in base_market.fact_sources
            ],
            base_market.risk_model,
            base_market.benchmark,
            clock=lambda: self._now,
            context_source=context_source and AlteredContext(context_source, as_of, change, components),
        )
        with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
            settings = self._settings.with_changes(
                memory_dir=Path(directory), account_file=Path(directory) / "ledger.sqlite"
            )
            copy_memory(self._memory_path, settings.memory_path, as_of, change if "memory" in components else None)
            copy_account(
                self._settings.account_path, settings.account_path, as_of, change if "account" in components else None
            )
            with self._application.create_child(settings, market) as child:
                child.clock = market.now
                context = child.create_context()
                engine = self._create_spec(child, context).create_engine(child, context)
                result = engine.run_step([self._ticker], self._day)
        for error in result.failures.values():
            raise error
        return {f"{turn.role} {turn.round}": turn.prompt for turn in result.records[0].transcript if turn.prompt}
