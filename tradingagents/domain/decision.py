"""The input, output and interface of a policy."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, runtime_checkable

from tradingagents.domain.base_rate import BaseRate
from tradingagents.domain.market import MarketView
from tradingagents.domain.memory import Memory

Action = Literal["BUY", "HOLD", "SELL"]


@dataclass(frozen=True, slots=True)
class Briefing:
    """The input of a policy: the evidence known at one instant, with no reference to a store or a vendor.

    Attributes:
        market: The prices, indicators and facts.
        horizon_days: The calendar days after which the decision is settled.
        memories: The recalled memories, by role.
        base_rate: The return forecasts from similar situations.
        analog_returns: The returns of similar situations by horizon in days, scaled to the current volatility.
        held_weight: The current position as a fraction of equity, negative for a short.
        max_weight: The maximum absolute position, as a fraction of equity.
        allow_short: Whether the target weight may be negative.
        character: The risk profile in effect.
        account: The account summary, as prompt text.
        past_trades: The result, situation and reasoning of each similar closed trade.
        sample: The 0-based index of this repeat, when a decision is sampled several times.
        track_record: One line on how this policy's settled decisions have turned out.
        portfolio_context: A trade's effect on the portfolio's risk, and the day's other proposals, as prompt text.
    """

    market: MarketView
    horizon_days: int
    memories: dict[str, tuple[Memory, ...]]
    base_rate: BaseRate
    analog_returns: dict[int, tuple[float, ...]] = field(default_factory=dict)
    held_weight: float = 0.0
    max_weight: float = 0.2
    allow_short: bool = False
    character: Literal["seeking", "averse"] = "seeking"
    account: str = ""
    past_trades: tuple[tuple[str, str, str], ...] = ()
    sample: int = 0
    track_record: str = ""
    portfolio_context: str = ""


@dataclass(frozen=True, slots=True)
class Usage:
    """The model usage of a call or a job. A cached call uses no tokens and costs nothing.

    Attributes:
        calls: The number of calls, including cached calls and invalid replies.
        cached_calls: The number of calls served from the reply cache.
        input_tokens: The prompt tokens charged for.
        output_tokens: The reply tokens charged for, including reasoning.
        cost_usd: The cost in US dollars, or None if any model's price is unknown.
    """

    calls: int = 0
    cached_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.calls + other.calls,
            self.cached_calls + other.cached_calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            None if self.cost_usd is None or other.cost_usd is None else self.cost_usd + other.cost_usd,
        )


@dataclass(frozen=True, slots=True)
class Turn:
    """One execution of one role.

    Attributes:
        role: The role's name.
        title: The role's display name.
        round: The 1-based round of the role's stage.
        reply: The reply's fields, or None if the role was skipped.
        model: The label of the model that replied.
        prompt: The text that was sent.
        usage: The usage of all attempts.
        seconds: The elapsed time.
        notes: Every note for the user, such as why the role was skipped.
        unverified: The figures in the reply that match nothing in the prompt.
        validation_notes: Those of `notes` that report a missing or invalid value in the reply.
    """

    role: str
    title: str
    round: int
    reply: dict[str, Any] | None
    model: str = ""
    prompt: str = ""
    usage: Usage = Usage()
    seconds: float = 0.0
    notes: tuple[str, ...] = ()
    unverified: tuple[str, ...] = ()
    validation_notes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Decision:
    """A policy's decision on one ticker.

    Attributes:
        action: The direction of the order.
        confidence: The probability, from 0 to 1, that `action` is correct at the horizon.
        target_weight: The position after the order as a fraction of equity, negative for a short.
        rationale: The reasons.
        stop_loss: The price that closes the position at a loss, if any.
        take_profit: The price that closes the position at a gain, if any.
        would_change: The event or price level that would reverse the decision.
        cited: The ids of the memories that were relied on, by role.
        notes: Notes for the user on values that were dropped or limited.
    """

    action: Action
    confidence: float
    target_weight: float
    rationale: str
    stop_loss: float | None = None
    take_profit: float | None = None
    would_change: str = ""
    cited: dict[str, tuple[str, ...]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class PolicyOutput:
    """A policy's `decision`, the `transcript` that produced it, and all `samples` if it is a consensus."""

    decision: Decision
    transcript: tuple[Turn, ...] = ()
    samples: tuple[Decision, ...] = ()


@dataclass(frozen=True, slots=True)
class Proposal:
    """The `action` that is proposed for a ticker before sizing, and its `confidence`, from 0 to 1."""

    action: Action
    confidence: float


@dataclass(frozen=True, slots=True)
class Draft:
    """An unfinished decision: its `proposal`, if any, and `finish`, which decides given the final briefing."""

    proposal: Proposal | None
    finish: Callable[[Briefing], PolicyOutput]


@runtime_checkable
class DraftingPolicy(Protocol):
    """A policy that can pause before sizing, so that each ticker's deciding roles see the others' proposals."""

    def run_analysts[T](self, view: MarketView, recall: Callable[[], T]) -> tuple[DraftingPolicy, T]:
        """Run the roles that read only `view`, and call `recall` while they wait for their model.

        Returns:
            The policy that continues from their reports, for one briefing of `view`, and the result of `recall`.
        """

    def decide(self, briefing: Briefing) -> PolicyOutput:
        """Return the decision on `briefing`. A failure raises TradingAgentsError."""

    def draft_decision(self, briefing: Briefing) -> Draft:
        """Return the draft on `briefing`. A failure raises TradingAgentsError."""


class Policy(Protocol):
    """Maps a briefing to a decision. The role workflow and every baseline implement it."""

    @property
    def name(self) -> str:
        """The name in reports and records."""

    @property
    def provider(self) -> str:
        """The name of the model provider, or of the method that replaces one."""

    @property
    def memory_roles(self) -> tuple[str, ...]:
        """The roles whose memories the briefing must contain."""

    @property
    def calls_models(self) -> bool:
        """Whether `decide` calls a language model."""

    @property
    def is_limited(self) -> bool:
        """Whether risk limits apply. Baselines are limited only by cash, and reinvest their dividends."""

    def decide(self, briefing: Briefing) -> PolicyOutput:
        """Return the decision on `briefing`. A failure raises TradingAgentsError, and is never a HOLD."""
