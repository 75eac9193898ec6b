"""The state that results from applying ledger entries. Its size does not grow with the journal."""

from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta

from tradingagents.domain.account import Entry, Order, Thesis, Trade
from tradingagents.domain.inputs import normalize_ticker
from tradingagents.domain.statement import Holding, SourceAccount
from tradingagents.portfolio.position import EPSILON, Exit, Position

EPOCH = datetime(1900, 1, 1, tzinfo=UTC)
FIRST_DAY = EPOCH.date()
RECENT_PERIOD = timedelta(days=30)
RECENT_TRADE_COUNT = 5
USER_KINDS = ("deposit", "withdrawal", "goal")

_MIN_UNITS = 1e-9


@dataclass
class TradeStats:
    """Totals of closed trades. `returns_won` and `returns_lost` are non-negative sums of fractional returns."""

    trades: int = 0
    wins: int = 0
    profit: float = 0.0
    returns_won: float = 0.0
    returns_lost: float = 0.0

    def add_trade(self, trade: Trade) -> None:
        """Add `trade` to the totals."""
        self.add_result(trade.profit, trade.total_return)

    def add_result(self, profit: float, total_return: float) -> None:
        """Add one trade's `profit` and fractional `total_return`. A profit of zero counts as a loss."""
        self.trades += 1
        self.profit += profit
        if profit > 0:
            self.wins += 1
            self.returns_won += total_return
        else:
            self.returns_lost -= total_return


@dataclass
class AccountState:
    """The balances, positions, orders and statistics of an account. Amounts are in its `currency`.

    Performance is measured per unit, as in a fund, so deposits and withdrawals are not gains or losses.
    The serialised fields, in this order, are stored in checkpoints and hashed into the keys of shown fills.
    """

    at: datetime = EPOCH
    day: date = FIRST_DAY
    is_open: bool = False
    currency: str | None = None
    goal: str = ""
    cash: float = 0.0
    paid_in: float = 0.0
    fees: float = 0.0
    units: float = 0.0
    last_unit_value: float = 1.0
    peak_unit_value: float = 1.0
    halt_peak_unit_value: float = 1.0
    halted_until: date | None = None
    positions: dict[str, Position] = field(default_factory=dict)
    orders: dict[str, Order] = field(default_factory=dict)
    order_runs: dict[str, str] = field(default_factory=dict)
    closed: TradeStats = field(default_factory=TradeStats)
    by_strategy: dict[str, TradeStats] = field(default_factory=dict)
    by_month: dict[str, TradeStats] = field(default_factory=dict)
    by_recent_day: dict[date, TradeStats] = field(default_factory=dict)
    last_trades: list[Trade] = field(default_factory=list)
    # By day: the unit value and the profit so far, for RECENT_PERIOD and the last day before it.
    recent_values: dict[date, tuple[float, float]] = field(default_factory=dict)
    sources: dict[str, SourceAccount] = field(default_factory=dict)
    # By ticker: the date of the latest order sent to a broker. A paper order up to that date is never opened.
    broker_order_days: dict[str, date] = field(default_factory=dict)
    # By ticker: the net cash paid, after the first import, for the shares that no source account holds.
    paper_costs: dict[str, float] = field(default_factory=dict)
    # By source account and ticker: the shares sold on paper since its statement, with their average price as the cost.
    paper_sales: dict[str, dict[str, Holding]] = field(default_factory=dict)

    @property
    def equity(self) -> float:
        """The tradable equity plus the stated value of the other assets that are in the account's currency."""
        return self.tradable_equity + sum(map(self._sum_other_assets, self.sources.values()))

    @property
    def tradable_equity(self) -> float:
        """Cash plus the signed value of all positions. Weights and limits are fractions of it."""
        return self.cash + sum(position.value for position in self.positions.values())

    @property
    def gross_exposure(self) -> float:
        """The gross exposure: the sum of the positions' absolute values."""
        return sum(abs(position.value) for position in self.positions.values())

    @property
    def profit(self) -> float:
        """Realised plus unrealised profit, with fees and dividends."""
        return self.closed.profit + sum(position.profit for position in self.positions.values())

    @property
    def unit_value(self) -> float:
        """Equity per unit, which starts at 1. An account without units keeps its last value."""
        return self.equity / self.units if self.units > _MIN_UNITS else self.last_unit_value

    @property
    def drawdown(self) -> float:
        """The unit value's change from its peak, as a non-positive fraction."""
        return min(self.unit_value / self.peak_unit_value - 1, 0.0)

    @property
    def peak(self) -> float:
        """The equity that the current units would have at the peak unit value."""
        return max(self.peak_unit_value * self.units, self.equity)

    def list_tickers(self) -> list[str]:
        """Return the tickers that have a position or an open order, sorted."""
        return sorted({*self.positions, *self.orders})

    def get_weight(self, ticker: str) -> float:
        """Return the position in `ticker` as a signed fraction of the tradable equity, or 0 if that is not positive."""
        position, equity = self.positions.get(ticker), self.tradable_equity
        return position.value / equity if position and equity > 0 else 0.0

    def get_paper_shares(self, ticker: str) -> float:
        """Return the signed shares of `ticker` that no source account holds."""
        shares = position.shares if (position := self.positions.get(ticker)) else 0.0
        paper_shares = shares - sum(holding.shares for _, holding in self._list_source_holdings(ticker))
        return paper_shares if abs(paper_shares) > EPSILON * abs(shares) else 0.0

    def is_halted(self, day: date) -> bool:
        """Return whether a drawdown halt applies on `day`."""
        return self.halted_until is not None and day < self.halted_until

    def get_value_on(self, day: date) -> tuple[float, float]:
        """Return the unit value and the cumulative profit at the end of `day`, which is within RECENT_PERIOD."""
        values = [value for value_day, value in self.recent_values.items() if value_day <= day]
        return values[-1] if values else (1.0, 0.0)

    def apply_entry(self, entry: Entry) -> None:
        """Update the state with `entry`. Cash or a goal with `until` leaves the clock at that day."""
        day = entry.until if entry.kind in USER_KINDS and entry.until else entry.day
        self.at, self.day = entry.at, max(self.day, day)
        match entry.kind:
            case "deposit" | "withdrawal":
                self._apply_cash_flow(entry.cash)
            case "transfer":
                self._apply_transfer(entry)
            case "goal":
                self.goal = entry.text
            case "broker_order" if entry.broker_order:
                previous_day = self.broker_order_days.get(entry.ticker, FIRST_DAY)
                self.broker_order_days[entry.ticker] = max(previous_day, entry.broker_order.day)
            case "order" if entry.order and entry.order.day > self.broker_order_days.get(entry.ticker, FIRST_DAY):
                self.orders[entry.ticker], self.order_runs[entry.ticker] = entry.order, entry.run
                self.currency = entry.text
            case "executed" | "cancelled":
                self._remove_order(entry)
            case "fill":
                self._apply_fill(entry)
            case "statement" if entry.source:
                self._replace_source(entry.source, entry.text)
            case "fee" if entry.ticker in self.paper_costs:
                self.paper_costs[entry.ticker] -= entry.cash
            case "dividend":
                if entry.ticker in self.paper_costs:
                    self.paper_costs[entry.ticker] -= self.get_paper_shares(entry.ticker) * entry.price
                for source, holding in self._list_source_holdings(entry.ticker):
                    self._update_source(source, entry.ticker, holding, holding.shares * entry.price)
            case "split":
                ratio = entry.figures["ratio"]
                self.positions[entry.ticker].apply_split(ratio)
                for source, holding in self._list_source_holdings(entry.ticker):
                    split_holding = Holding(holding.shares * ratio, holding.cost and holding.cost / ratio)
                    self._update_source(source, entry.ticker, split_holding, 0.0)
            case "correction":
                position = self.positions[entry.ticker]
                position.price, position.closes = entry.price, dict(entry.closes)
                position.divide_levels(entry.figures.get("distribution", 1.0))
                if entry.day == self.day and entry.day in self.recent_values:
                    self.recent_values[entry.day] = self.unit_value, self.profit
            case "restatement":
                self.peak_unit_value, self.halt_peak_unit_value = entry.figures["peak"], entry.figures["halt_peak"]
                self.halted_until = entry.until
            case "merge":
                self._merge_alias(entry.ticker, entry.text)
            case "trade" if entry.trade:
                self._record_trade(entry.trade)
            case "snapshot":
                self._apply_snapshot(entry)
            case "halt":
                self.halted_until, self.halt_peak_unit_value = entry.until, self.unit_value
        self.cash += entry.cash
        if entry.kind in ("fill", "fee", "dividend"):
            self.positions[entry.ticker].flow += entry.cash
        if entry.kind == "fee":
            self.fees -= entry.cash

    def list_merges(self) -> list[Entry]:
        """Return the entries that move each position and order of a version 1 ledger to its canonical ticker."""
        return [
            Entry("merge", self.at, self.day, ticker=normalize_ticker(ticker), text=ticker)
            for ticker in self.list_tickers()
            if normalize_ticker(ticker) != ticker
        ]

    def _merge_alias(self, ticker: str, alias: str) -> None:
        if position := self.positions.pop(alias, None):
            position.ticker = ticker
            merged = self.positions.setdefault(ticker, position)
            if merged is not position:
                merged.merge_position(position)
            if merged.shares == 0:
                self.closed.profit += self.positions.pop(ticker).flow
        if alias in self.orders:
            # `orders` is in order of entry, and a later order replaces an earlier one.
            latest = [key for key in self.orders if key in (ticker, alias)][-1]
            self.orders[ticker] = replace(self.orders[latest], ticker=ticker)
            self.order_runs[ticker] = self.order_runs[latest]
            del self.orders[alias], self.order_runs[alias]

    def _sum_other_assets(self, source: SourceAccount) -> float:
        return sum(asset.value or 0 for asset in source.other_assets if asset.currency == self.currency)

    def _replace_source(self, source: SourceAccount, currency: str) -> None:
        """Store `source`, or remove it if it is empty. A change in its other assets is paid in, and is not profit."""
        self.currency, previous = currency, self.sources.get(source.name)
        self._apply_cash_flow(self._sum_other_assets(source) - (self._sum_other_assets(previous) if previous else 0))
        self.sources[source.name] = source
        self.paper_sales.pop(source.name, None)
        for ticker in source.holdings:
            self.paper_costs.pop(ticker, None)
        if source == SourceAccount(source.name, source.day):
            del self.sources[source.name]

    def _list_source_holdings(self, ticker: str) -> list[tuple[SourceAccount, Holding]]:
        return [(source, source.holdings[ticker]) for source in self.sources.values() if ticker in source.holdings]

    def _update_source(self, source: SourceAccount, ticker: str, holding: Holding, cash_flow: float) -> None:
        holdings = {name: lot for name, lot in (source.holdings | {ticker: holding}).items() if lot.shares}
        cash = None if source.cash is None else source.cash + cash_flow
        self.sources[source.name] = replace(source, holdings=holdings, cash=cash)

    def _apply_fill(self, entry: Entry) -> None:
        shares_before = self.get_paper_shares(entry.ticker)
        self._reduce_source_holdings(self._resize_position(entry), entry.price)
        shares, cost = self.get_paper_shares(entry.ticker), self.paper_costs.pop(entry.ticker, 0.0)
        if shares and self.sources:
            kept_fraction = min(max(shares / shares_before, 0.0), 1.0) if shares_before else 0.0
            added_shares = shares - kept_fraction * shares_before
            self.paper_costs[entry.ticker] = kept_fraction * cost + added_shares * entry.price

    def _reduce_source_holdings(self, position: Position, price: float) -> None:
        """Take a sale that exceeds the paper-bought shares from the source accounts, in proportion."""
        pairs = self._list_source_holdings(position.ticker)
        imported_shares = sum(holding.shares for _, holding in pairs)
        if imported_shares and (fraction := max(position.shares / imported_shares, 0.0)) < 1:
            for source, holding in pairs:
                sold_shares = holding.shares * (1 - fraction)
                proceeds, sales = sold_shares * price, self.paper_sales.setdefault(source.name, {})
                earlier = sales.get(position.ticker, Holding(0.0, 0.0))
                if total_shares := earlier.shares + sold_shares:
                    total_proceeds = earlier.shares * (earlier.cost or 0) + proceeds
                    sales[position.ticker] = Holding(total_shares, total_proceeds / total_shares)
                self._update_source(source, position.ticker, Holding(holding.shares * fraction, holding.cost), proceeds)

    def _apply_cash_flow(self, amount: float) -> None:
        if self.unit_value <= 0:  # after a total loss, the performance history restarts
            self.units, self.last_unit_value = self.equity, 1.0
            self.peak_unit_value = self.halt_peak_unit_value = 1.0
        else:
            self.last_unit_value = self.unit_value
        self.units += amount / self.last_unit_value
        self.paid_in += amount
        self.is_open = True

    def _apply_transfer(self, entry: Entry) -> None:
        """Apply a deposit or withdrawal in kind, at the market price."""
        self.paper_costs.pop(entry.ticker, None)
        if position := self.positions.get(entry.ticker):
            position.price = entry.price
        self._apply_cash_flow(entry.shares * entry.price)
        position = self._resize_position(entry)
        position.flow -= entry.shares * entry.price
        position.mark_to_close(entry.until or entry.day, entry.price)
        position.entry_price = entry.figures.get("cost", position.entry_price)
        self.currency = entry.text
        if position.shares == 0:  # a transfer out realises the profit but is not a trade
            self.closed.profit += self.positions.pop(entry.ticker).flow

    def _resize_position(self, entry: Entry) -> Position:
        thesis = entry.order.thesis if entry.order else Thesis("imported")
        position = self.positions.setdefault(entry.ticker, Position(entry.ticker, entry.day, entry.day, 0.0, thesis))
        exit_index = entry.figures.get("exit_index")
        position.resize_by(entry.shares, entry.price, None if exit_index is None else int(exit_index))
        position.closes |= entry.closes
        return position

    def _remove_order(self, entry: Entry) -> None:
        order = self.orders.pop(entry.ticker)
        del self.order_runs[entry.ticker]
        if position := self.positions.get(entry.ticker):
            stop, target = entry.figures.get("stop"), entry.figures.get("target")
            if "shares" in entry.figures:
                if stop or target:
                    position.exits.append(Exit(entry.figures["shares"], stop, target))
            elif entry.kind == "executed":  # version 1: one stop and one target cover the whole position
                stop, target = stop or position.stop, target or position.target
                position.exits = [Exit(position.shares, stop, target)] if stop or target else []
            position.reinvests = position.reinvests or order.reinvests

    def _record_trade(self, trade: Trade) -> None:
        del self.positions[trade.ticker]
        for stats in (
            self.closed,
            self.by_strategy.setdefault(trade.thesis.strategy, TradeStats()),
            self.by_month.setdefault(f"{trade.closed:%Y-%m}", TradeStats()),
            self.by_recent_day.setdefault(trade.closed, TradeStats()),
        ):
            stats.add_trade(trade)
        self.last_trades = [*self.last_trades, trade][-RECENT_TRADE_COUNT:]

    def _apply_snapshot(self, entry: Entry) -> None:
        for ticker, position in self.positions.items():
            if ticker in entry.figures:
                position.mark_to_close(entry.day, entry.figures[ticker])
        value = self.unit_value
        self.peak_unit_value = max(self.peak_unit_value, value)
        self.halt_peak_unit_value = max(self.halt_peak_unit_value, value)
        self.recent_values[self.day] = value, self.profit
        for day in [day for day in self.recent_values if day <= self.day - RECENT_PERIOD][:-1]:
            del self.recent_values[day]
        for day in [day for day in self.by_recent_day if day <= self.day - RECENT_PERIOD]:
            del self.by_recent_day[day]
