"""The entry point to market data: price histories, cutoffs and point-in-time views."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

from tradingagents.domain.account import RECORDED_CLOSE_COUNT
from tradingagents.domain.context import IndexState, MarketContext, SecurityProfile
from tradingagents.domain.earnings import EarningsRelease
from tradingagents.domain.errors import InputError, UnavailableError
from tradingagents.domain.market import Fact, FactKind, Feed, MarketView, Situation
from tradingagents.domain.text import truncate_text
from tradingagents.market_data.calendar import can_report_earnings, get_exchange
from tradingagents.market_data.context import NO_CONTEXT, StockContext
from tradingagents.market_data.evidence import LIVE_KINDS, LOOKBACK_WINDOWS, Evidence
from tradingagents.market_data.fundamentals import build_fundamentals
from tradingagents.market_data.index_state import compute_index_state
from tradingagents.market_data.jumps import find_jumps
from tradingagents.market_data.macro import select_latest_readings
from tradingagents.market_data.prices import MAX_CLOSURE_DAYS, PriceHistory
from tradingagents.market_data.relevance import infer_company_names
from tradingagents.market_data.selection import select_facts, truncate_labels
from tradingagents.market_data.series import VIX_SERIES, MacroSeries
from tradingagents.market_data.situation import SITUATION_FACT_KINDS
from tradingagents.market_data.sources import ContextSource, FactSource, LocalPriceSource, PriceSource
from tradingagents.market_data.stock import MIN_BARS, VIEW_BAR_COUNT, RiskModel, Stock
from tradingagents.market_data.tone import score_tone

_NAME_TOLERANCE = timedelta(days=4)  # covers an analysis over a long weekend
_SECTOR_RETRY_SECONDS = 1.0
_MAX_CACHED_STOCKS = 128
_MAX_CACHED_TONES = 65_536
_MAX_CACHED_INDICES = 32
_MAX_MISSING_SESSIONS = 3
_MAX_NAME_CHARS = 120
_MAX_NAME_FACTS = 40
_NO_SITUATION, _NO_MARKET_CONTEXT = Situation("", (), (), (), ()), MarketContext()

NO_EARNINGS_NOTE = "There is no earnings data, so the ranges do not allow for a release."


@dataclass(frozen=True)
class MarketCutoff:
    """The point in time of an analysis: its `date`, its instant `as_of`, and the `row` of the last closed bar.

    Prices and the account stand at `as_of`. If `is_today`, facts, releases and advice are those known until now.
    """

    stock: Stock
    date: date
    as_of: datetime
    row: int
    notes: tuple[str, ...]
    is_today: bool = False


class Market:
    """Combines price and fact sources, and caches the data derived from them. Thread-safe.

    Args:
        prices: The source of price histories.
        fact_sources: The sources of news, posts, filings and other facts. It is iterated for each request.
        risk_model: Computes each stock's sigmas and analog features.
        benchmark: The ticker that overrides each exchange's default benchmark.
        clock: Returns the current time, with a time zone.
        context_source: The source of earnings releases, sectors and macroeconomic series.

    Attributes:
        is_remote: Whether prices come from a vendor and not from local files.
    """

    def __init__(
        self,
        prices: PriceSource,
        fact_sources: Iterable[FactSource],
        risk_model: RiskModel,
        benchmark: str | None = None,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
        context_source: ContextSource | None = None,
    ) -> None:
        self.prices = prices
        self.is_remote = not isinstance(prices, LocalPriceSource)
        self.fact_sources = fact_sources
        self.risk_model = risk_model
        self.benchmark = benchmark
        self._sector_retry_times: dict[str, float] = {}
        self.now = clock
        self.context_source = context_source
        self._create_context = lru_cache(_MAX_CACHED_STOCKS)(_create_context)
        self._find_jumps = lru_cache(_MAX_CACHED_INDICES)(lambda history: find_jumps(history.bars))
        self._create_stock = lru_cache(_MAX_CACHED_STOCKS)(Stock)
        # A separate cache, so that an account's quotes do not evict the stocks that are being analysed.
        self._create_stock_without_context = lru_cache(_MAX_CACHED_STOCKS)(Stock)
        self._score_tone = lru_cache(_MAX_CACHED_TONES)(score_tone)
        self._pinned_stocks: Mapping[str, Stock] = {}

    def with_stocks(self, stocks: Mapping[str, Stock]) -> Market:
        """Return a market with the same sources and caches, which serves `stocks`, by ticker, without reloading them.

        A backtest visits its stocks in a cycle, so a bounded cache would evict each before its next use.
        """
        market = copy(self)
        market._pinned_stocks = stocks
        return market

    def without_context(self) -> Market:
        """Return a market with the same prices and caches, whose stocks load no earnings, sector or VIX."""
        market = copy(self)
        market.context_source, market._create_stock = None, self._create_stock_without_context
        return market

    def get_history(self, ticker: str, through: datetime) -> PriceHistory:
        """Return the prices of `ticker`, up to date at least to `through`. Raises as `get_stock` does."""
        stock = self._pinned_stocks.get(ticker)
        return stock.history if stock else self.prices.get_prices(ticker, through)

    def get_profile(self, ticker: str) -> SecurityProfile | None:
        """Return today's sector of `ticker`, or None. No prices are loaded. Raises InputError for an invalid file."""
        return self.context_source.get_profile(ticker) if self.context_source else None

    def get_series(self, name: str, through: datetime) -> MacroSeries | None:
        """Return the series that FRED calls `name`, up to date at least to `through`, or None if it is unavailable.

        Raises:
            InputError: Its file is invalid.
        """
        return self.context_source.get_series(name, through) if self.context_source else None

    def list_tickers(self) -> list[str]:
        """Return the sorted tickers of the data directory. Raises InputError if it is unset or has no prices."""
        if not isinstance(self.prices, LocalPriceSource):
            raise InputError("--all needs a data directory. Set TRADINGAGENTS_DATA_DIR, or list the tickers.")
        if not (tickers := self.prices.list_tickers()):
            raise InputError("The data directory has no price files. Save them as prices/TICKER.csv.")
        return tickers

    def get_stock(self, ticker: str, through: datetime) -> Stock:
        """Return the stock of `ticker`, with prices and context up to date at least to `through`.

        Raises:
            InputError: The ticker is unknown or has no closed bar, or a file of its context is invalid.
            UnavailableError: The price source failed.
        """
        if stock := self._pinned_stocks.get(ticker):
            return stock
        history = self.prices.get_prices(ticker, through)
        if not len(history):
            raise InputError(f"{history.source} has no finished trading day for {ticker}.")
        benchmark = self._load_optional_prices(self.benchmark or history.exchange.benchmark, through)
        context = self._load_context(history, through)
        return self._create_stock(history, benchmark, self.risk_model, self._score_tone, context)

    def _load_optional_prices(self, ticker: str | None, through: datetime) -> PriceHistory | None:
        try:
            return (self.prices.get_prices(ticker, through) or None) if ticker else None
        except InputError, UnavailableError:
            return None

    def _load_sector_prices(self, ticker: str, through: datetime) -> PriceHistory | None:
        # Finding that a fund has no prices scans the whole directory, which a backtest would do for each decision.
        if time.monotonic() < self._sector_retry_times.get(ticker, 0):
            return None
        if (prices := self._load_optional_prices(ticker, through)) is None:
            self._sector_retry_times[ticker] = time.monotonic() + _SECTOR_RETRY_SECONDS
        return prices

    def _load_context(self, history: PriceHistory, through: datetime) -> StockContext:
        if self.context_source is None:
            return NO_CONTEXT
        profile = self.get_profile(history.ticker)
        return self._create_context(
            self.context_source.get_releases(history, through),
            profile,
            self._load_sector_prices(profile.sector_etf, through) if profile and profile.sector_etf else None,
            self.get_series(VIX_SERIES, through),
        )

    def _build_market_context(self, stock: Stock, as_of: datetime) -> MarketContext:
        def compute_state(history: PriceHistory | None) -> IndexState | None:
            return compute_index_state(history, self._find_jumps(history), as_of) if history else None

        context = stock.context
        return MarketContext(
            sector=context.profile.sector if context.profile else None,
            sector_state=compute_state(context.sector_prices),
            market_state=compute_state(stock.benchmark),
            vix=None
            if context.vix is None
            else MacroSeries(VIX_SERIES, context.vix).get_value(as_of, MAX_CLOSURE_DAYS),
        )

    def fetch_evidence(
        self, stock: Stock, start: datetime, end: datetime, kinds: Collection[FactKind] = (), is_today: bool = False
    ) -> Evidence:
        """Return the facts of `stock` visible from `start` to `end`, for `kinds` and SITUATION_FACT_KINDS.

        LIVE_KINDS are omitted unless `is_today`.
        """
        included_kinds = {*SITUATION_FACT_KINDS, *kinds} - (frozenset() if is_today else LIVE_KINDS)
        sources = [source for source in self.fact_sources if source.kind in included_kinds]
        return Evidence(sources, stock.history, start, end, parallel=self.is_remote)

    def get_cutoff(self, ticker: str, day: date | None) -> MarketCutoff:
        """Return the cutoff of `ticker` on `day` (None for today): its close, or now if that is earlier.

        Raises:
            InputError: `day` is in the future, has fewer than MIN_BARS bars up to it, or has no recent price.
            UnavailableError: The price source failed, and no saved copy reaches `day`.
        """
        now = self.now()
        default_exchange = get_exchange(ticker)
        stock = self.get_stock(ticker, min(default_exchange.get_next_midnight(day), now) if day else now)
        history, exchange = stock.history, stock.history.exchange
        today = exchange.get_local_date(now)
        day = day or today
        latest_date = history.dates[max(history.find_row(now), 0)]
        if day > today:
            raise InputError(f"{day} is in the future. The prices of {ticker} end on {latest_date}.")
        as_of = min(exchange.get_close_time(day), now.replace(microsecond=0))
        row = history.find_row(as_of)
        if row + 1 < MIN_BARS:
            raise InputError(
                f"{ticker} needs {MIN_BARS} days of prices up to {day}, and has {row + 1}. "
                f"Its prices run from {history.dates[0]} to {latest_date}."
            )
        bar_date = history.dates[row]
        is_today = day == today
        if bar_date == day:
            return MarketCutoff(stock, day, as_of, row, (), is_today)
        later_days = (bar_date + timedelta(days=offset) for offset in range(1, (day - bar_date).days + 1))
        missing_sessions = [
            candidate
            for candidate in later_days
            if exchange.is_open(candidate) and exchange.get_close_time(candidate) <= as_of
        ]
        if len(missing_sessions) > _MAX_MISSING_SESSIONS:
            error_type = UnavailableError if history.is_stale else InputError
            raise error_type(
                f"{history.source} has no prices of {ticker} near {day}. The last date before it is {bar_date}."
            )
        if missing_sessions and is_today:
            # Dated at the last session that has opened, so that an order cannot fill at an open that has passed.
            has_opened = exchange.is_open(day) and not exchange.is_before_open(day, now)
            day = day if has_opened else missing_sessions[-1]
            note = f"{history.source} has no price for {missing_sessions[-1]}, so prices are those of {bar_date}."
            return MarketCutoff(stock, day, min(exchange.get_close_time(day), as_of), row, (note,), is_today)
        if missing_sessions:
            note = (
                f"{history.source} has no price for {missing_sessions[-1]}, so this stands at the close of {bar_date}."
            )
        elif exchange.is_open(day):
            note = f"{day} has not closed yet, so prices are those of {bar_date}."
            return MarketCutoff(stock, day, as_of, row, (note,), is_today)
        elif is_today:
            note = f"The market is shut on {day}, so prices are those of {bar_date}."
        else:
            note = f"The market was shut on {day}, so this stands at the close of {bar_date}."
        return MarketCutoff(stock, bar_date, history.get_close_time(row), row, (note,), is_today)

    def get_evidence_time(self, cutoff: MarketCutoff) -> datetime:
        """Return the instant until which facts, releases and advice count at `cutoff`: now for today, else `as_of`."""
        return self.now() if cutoff.is_today else cutoff.as_of

    def build_price_view(self, cutoff: MarketCutoff, lookback_bars: int) -> MarketView:
        """Return the view at `cutoff` with the indicators and the latest bars only.

        Raises:
            InputError: The last `lookback_bars` bars span a jump that resembles an unadjusted split or spin-off.
        """
        cutoff.stock.check_lookback(cutoff.row, lookback_bars)
        return _create_view(cutoff, RECORDED_CLOSE_COUNT)

    def build_view(self, cutoff: MarketCutoff, kinds: Collection[FactKind] = LOOKBACK_WINDOWS) -> MarketView:
        """Return the view at `cutoff`, with one feed per kind in `kinds`. The situation does not depend on `kinds`.

        Raises:
            InputError: The view looks back across a jump that resembles an unadjusted split or spin-off.
        """
        stock, row, as_of = cutoff.stock, cutoff.row, cutoff.as_of
        stock.check_lookback(row)
        history = stock.history
        # Today's windows start from the last close, so that time alone does not change a prompt.
        anchor = history.get_close_time(row) if cutoff.is_today else as_of
        evidence = self.fetch_evidence(stock, anchor, self.get_evidence_time(cutoff), kinds, cutoff.is_today)
        known_until = self.get_evidence_time(cutoff)  # Read again: an estimate is known from its download.
        facts = evidence.get_facts_at(anchor, known_until)
        benchmark = stock.benchmark.ticker if stock.benchmark and stock.has_benchmark(row) else None
        # Vendors return only the current name, which could leak a later merger or rebranding.
        is_name_known = history.name_known_at is not None and history.name_known_at <= known_until + _NAME_TOLERANCE
        notes = cutoff.notes + stock.list_warnings(row)
        if benchmark is None and (benchmark_ticker := self.benchmark or history.exchange.benchmark):
            notes += (f"The benchmark, {benchmark_ticker}, is unavailable.",)
        earnings = stock.get_earnings_outlook(row, known_until)
        if earnings is None and can_report_earnings(history.ticker):
            notes += (NO_EARNINGS_NOTE,)
        return replace(
            _create_view(cutoff, VIEW_BAR_COUNT),
            name=truncate_text(history.name, _MAX_NAME_CHARS) if is_name_known else "",
            situation=stock.get_situation(row, facts, anchor),
            feeds={
                kind: Feed(
                    _select_feed_items(kind_facts, kind, cutoff), len(kind_facts), tuple(evidence.statuses[kind])
                )
                for kind, kind_facts in facts.items()
                if kind in kinds
            },
            benchmark=benchmark,
            notes=notes,
            aliases=tuple(dict.fromkeys(_infer_aliases(history, facts))),
            earnings=earnings,
            context=self._build_market_context(stock, as_of),
        )

    def list_past_aliases(self, stock: Stock, instants: Collection[datetime], kinds: Collection[FactKind]) -> list[str]:
        """Return the company's names in the facts of `kinds` of each view that could show a fact of `instants`.

        No fact later than the last of `instants` is read, so that should be the cutoff. Names may repeat.
        """
        end = max(instants)
        evidence = self.fetch_evidence(stock, min(instants), end, kinds)
        day_offsets = range(LOOKBACK_WINDOWS["news"].days + 1)
        window_ends = {min(instant + timedelta(days=offset), end) for instant in instants for offset in day_offsets}
        return [
            name
            for window_end in sorted(window_ends)
            for name in _infer_aliases(stock.history, evidence.get_facts_at(window_end))
        ]


def _create_view(cutoff: MarketCutoff, bar_count: int) -> MarketView:
    stock, exchange = cutoff.stock, cutoff.stock.history.exchange
    return MarketView(
        ticker=stock.history.ticker,
        name="",
        currency=exchange.currency,
        date=cutoff.date,
        as_of=cutoff.as_of,
        closes_at=exchange.get_close_time(cutoff.date),
        bars=stock.get_bars(cutoff.row, bar_count),
        indicators=stock.get_indicators(cutoff.row),
        situation=_NO_SITUATION,
        feeds={},
        benchmark=None,
        notes=cutoff.notes,
        zone=exchange.zone.key,
        is_before_open=exchange.is_before_open(cutoff.date, cutoff.as_of),
        context=_NO_MARKET_CONTEXT,
    )


def _infer_aliases(history: PriceHistory, facts: Mapping[FactKind, Sequence[Fact]]) -> list[str]:
    return [
        name
        for kind_facts in facts.values()
        for name in infer_company_names(history.ticker, history.name, kind_facts[-_MAX_NAME_FACTS:])
    ]


def _create_context(
    releases: tuple[EarningsRelease, ...] | None,
    profile: SecurityProfile | None,
    sector_prices: PriceHistory | None,
    vix: MacroSeries | None,
) -> StockContext:
    return StockContext(releases, profile, sector_prices, vix.values if vix else None)


def _select_feed_items(facts: Sequence[Fact], kind: FactKind, cutoff: MarketCutoff) -> tuple[Fact, ...]:
    if kind == "statement":
        return tuple(map(truncate_labels, build_fundamentals(facts, cutoff.stock, cutoff.row)))
    if kind == "macro":
        return tuple(map(truncate_labels, select_latest_readings(facts)))
    if kind in LIVE_KINDS:
        return tuple(fact for _, fact in sorted({fact.source: fact for fact in facts}.items()))
    return select_facts(facts, kind, cutoff.stock.history.ticker, cutoff.stock.history.name)
