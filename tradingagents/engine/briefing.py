"""The briefing stage: gather everything that a policy may know at one instant."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime
from typing import NamedTuple

from tradingagents.application import Application
from tradingagents.domain.account import Trade
from tradingagents.domain.base_rate import NO_BASE_RATE
from tradingagents.domain.decision import Briefing, Policy
from tradingagents.domain.errors import TradingAgentsError
from tradingagents.domain.market import FactKind, MarketView
from tradingagents.domain.memory import Note
from tradingagents.infrastructure.storage import to_seconds
from tradingagents.learning.fact_notes import build_fact_notes
from tradingagents.learning.past_trades import find_trades_by_situation
from tradingagents.learning.recall import MemoryRetriever, RecallResult
from tradingagents.learning.role_recall import is_note_relevant
from tradingagents.learning.track_record import format_track_record
from tradingagents.market_data.market import MarketCutoff
from tradingagents.portfolio.account import Account
from tradingagents.portfolio.limits import CHARACTER_SESSIONS, NO_LIMITS, Limits, compute_limits
from tradingagents.portfolio.state import AccountState
from tradingagents.portfolio.summary import describe_trade, format_account_summary
from tradingagents.settings import Settings

_PAST_TRADE_COUNT = 3
# The text that each risk character adds to the recall query.
_CHARACTER_QUERIES = {"seeking": "opportunity and upside", "averse": "caution and protecting capital"}


class BriefingResult(NamedTuple):
    """A `briefing`, the `limits` that apply to its decision, and the `new_notes` to store if the decision succeeds."""

    briefing: Briefing
    limits: Limits
    new_notes: list[Note]


class BriefingBuilder:
    """Builds the briefings of `policy` from the stores of `application`, with the fact kinds in `feeds`.

    With `lookback_bars`, a briefing has no situation, facts, forecast or memories, and depends on that many bars.
    """

    def __init__(
        self,
        application: Application,
        settings: Settings,
        account: Account,
        policy: Policy,
        feeds: Collection[FactKind],
        lookback_bars: int | None = None,
    ) -> None:
        self._application = application
        self._settings = settings
        self._account = account
        self._policy = policy
        self._feeds = feeds
        self._lookback_bars = lookback_bars
        self._market = application.market
        self._prefetched_views: dict[tuple[str, datetime], MarketView] = {}
        self._retriever = MemoryRetriever(application, settings)

    def build_view(self, cutoff: MarketCutoff) -> MarketView:
        """Return the market data of the briefing at `cutoff`."""
        if self._lookback_bars:
            return self._market.build_price_view(cutoff, self._lookback_bars)
        view = self._prefetched_views.pop((cutoff.stock.history.ticker, cutoff.as_of), None)
        return view or self._market.build_view(cutoff, self._feeds)

    def build_briefing(
        self,
        cutoff: MarketCutoff,
        state: AccountState | None = None,
        pending_trades: Sequence[Trade] = (),
        view: MarketView | None = None,
    ) -> BriefingResult:
        """Return the briefing at `cutoff`. Nothing is written.

        Args:
            cutoff: The ticker and instant.
            state: The account's state, by default the ledger's at `cutoff`.
            pending_trades: Trades that have closed but are not in the ledger yet.
            view: The result of `build_view`, if the caller has it.
        """
        view, roles = view or self.build_view(cutoff), self._policy.memory_roles
        state = state or self._account.ledger.get_state(cutoff.as_of)
        limits = self.compute_limits(state, view.ticker, view.date)
        new_notes = build_fact_notes(view) if roles else []
        recalled = (
            RecallResult(NO_BASE_RATE, {}, {})
            if self._lookback_bars
            else self._recall_memories(cutoff, view, new_notes, _CHARACTER_QUERIES[limits.character])
        )
        briefing = Briefing(
            market=self._add_memory_aliases(cutoff, view, recalled) if self._settings.mask else view,
            horizon_days=self._settings.horizon_days,
            memories=recalled.memories,
            base_rate=recalled.base_rate,
            analog_returns=recalled.analog_returns,
            held_weight=state.get_weight(view.ticker),
            max_weight=limits.position,
            allow_short=self._settings.allow_short,
            character=limits.character,
            account=format_account_summary(state, limits, view.date) if self._policy.is_limited else "",
            past_trades=self._describe_similar_trades(view, pending_trades) if roles else (),
            track_record=format_track_record(self._application.memory, self._policy.name, view.as_of) if roles else "",
        )
        return BriefingResult(briefing, limits, new_notes)

    def prefetch_views(self, tickers: Sequence[str], day: date) -> None:
        """Build the views of `tickers` on `day` for `build_view`, and embed their notes. Any thread may call it.

        Neither depends on the account or the memory, so this changes no result. An error is left to `build_view`.
        """
        with suppress(TradingAgentsError):
            views = [self.build_view(self._market.get_cutoff(ticker, day)) for ticker in tickers]
            self._prefetched_views.update({(view.ticker, view.as_of): view for view in views})
            self._application.memory.index.get_vectors(
                [
                    note.situation
                    for view in views
                    for note in build_fact_notes(view)
                    if any(is_note_relevant(role, note) for role in self._policy.memory_roles)
                ]
            )

    def list_memory_warnings(self, briefing: Briefing) -> tuple[str, ...]:
        """Return a note for the user if the forecast in `briefing` is based on few or no episodes."""
        if not self._settings.load_historical_memories:
            return ("Historical memories are off, so the range rests on this stock's own volatility.",)
        if not briefing.base_rate.leans_on_volatility:
            return ()
        day, all_flag = briefing.market.date, "--all " if self._settings.data_dir else ""
        return (
            "The memory is small, so the range leans on this stock's own volatility. To build a larger one: "
            f"tradingagents memory build {all_flag}--start {day.year - 10}-01-01 --end {day} --interval 7",
        )

    def _add_memory_aliases(self, cutoff: MarketCutoff, view: MarketView, recalled: RecallResult) -> MarketView:
        # A news or post note outlives the lookback window from which `view.aliases` is inferred.
        instants = {
            memory.known_at
            for memories in recalled.memories.values()
            for memory in memories
            if memory.known_at and memory.kind in ("news", "post")
        }
        if not instants:
            return view
        names = self._market.list_past_aliases(cutoff.stock, {*instants, view.as_of}, self._feeds)
        return replace(view, aliases=tuple(dict.fromkeys((*view.aliases, *names))))

    def _recall_memories(
        self, cutoff: MarketCutoff, view: MarketView, new_notes: Sequence[Note], profile: str
    ) -> RecallResult:
        roles, notes = self._policy.memory_roles, _clamp_known_at(new_notes, view.as_of)
        recalled = self._retriever.recall_memories(view, roles, notes, profile)
        # Recall stands at `as_of`, which hides what a run of this date wrote. Today's later advice is added to it.
        known_until = to_seconds(self._market.get_evidence_time(cutoff))
        for role in roles if cutoff.is_today else ():
            advice = [
                note
                for note in self._application.memory.notes.list_recallable(role, view.ticker, known_until)
                if note.kind == "advice" and note.visible_at and note.visible_at > view.as_of
            ]
            if advice:
                role_notes = [*notes, *_clamp_known_at(advice, view.as_of)]
                recalled.memories.update(self._retriever.recall_memories(view, [role], role_notes, profile).memories)
        return recalled

    def compute_limits(self, state: AccountState, ticker: str, day: date) -> Limits:
        """Return the policy's limits for `state` on `day`, which is on the trading calendar of `ticker`."""
        if not self._policy.is_limited:
            return NO_LIMITS
        lookback_day = self._account.quotes.add_trading_days(ticker, day, -CHARACTER_SESSIONS)
        return compute_limits(state, self._settings, day, lookback_day)

    def _describe_similar_trades(
        self, view: MarketView, pending_trades: Sequence[Trade]
    ) -> tuple[tuple[str, str, str], ...]:
        ledger, index = self._account.ledger, self._application.memory.index
        trades = find_trades_by_situation(
            ledger, index, view.situation.description, view.as_of, _PAST_TRADE_COUNT, pending_trades
        )
        return tuple((describe_trade(trade), trade.thesis.situation, trade.thesis.reasoning) for trade in trades)


def _clamp_known_at(notes: Sequence[Note], as_of: datetime) -> list[Note]:
    """A note known after `as_of` ranks with an age of zero, and not a negative one."""
    return [replace(note, known_at=as_of) if note.known_at and note.known_at > as_of else note for note in notes]
