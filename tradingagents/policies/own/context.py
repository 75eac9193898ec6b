"""The argument of a user's policy."""

import datetime as dt
import uuid
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import pandas as pd
from pydantic import BaseModel

from tradingagents.domain.base_rate import BaseRate
from tradingagents.domain.earnings import EarningsOutlook
from tradingagents.domain.errors import InputError
from tradingagents.domain.market import FactKind, Feed, MarketView
from tradingagents.domain.memory import Memory
from tradingagents.llm.providers import Tier
from tradingagents.portfolio.state import AccountState


class ContextLoader(Protocol):
    """Computes the lazy attributes of one `PolicyContext`, whose members document these methods."""

    def load_prices(self) -> pd.DataFrame:
        """Return `PolicyContext.prices`."""

    def load_evidence(self) -> dict[FactKind, Feed]:
        """Return `PolicyContext.evidence`."""

    def load_forecast(self) -> BaseRate:
        """Return `PolicyContext.forecast`."""

    def load_memory(self) -> tuple[Memory, ...]:
        """Return `PolicyContext.memory`."""

    def ask_model[Reply: BaseModel](self, prompt: str, reply_type: type[Reply], tier: Tier, sample: int) -> Reply:
        """Return the result of `PolicyContext.ask_model`."""


# A context has only a key of this table, so none of its attributes refers to a store.
_ACTIVE_LOADERS: dict[str, ContextLoader] = {}


@dataclass(frozen=True)
class AccountView:
    """The account at a decision's close. Amounts are in its currency.

    Attributes:
        cash: The cash balance.
        equity: The cash plus the signed value of all positions.
        weight: The position in the context's ticker as a fraction of `equity`, negative for a short.
        weights: The same for each ticker that is held.
    """

    cash: float
    equity: float
    weight: float
    weights: dict[str, float]


class PolicyContext:
    """What is known about one ticker at the close of one date.

    `prices`, `evidence`, `forecast` and `memory` are computed on first use, which must occur during the decision.

    Attributes:
        ticker: The security to decide on.
        date: The date of the decision. Its order fills at the next open.
        indicators: The technical indicators at that close, by name.
        earnings: The next release and the reactions to past ones, or None without earnings data.
        account: The cash, equity and weights.
    """

    def __init__(self, view: MarketView, state: AccountState, loader_key: str) -> None:
        self.ticker: str = view.ticker
        self.date: dt.date = view.date
        self.indicators: dict[str, float] = dict(view.indicators)
        self.earnings: EarningsOutlook | None = view.earnings
        weights = {ticker: state.get_weight(ticker) for ticker in state.positions}
        self.account = AccountView(state.cash, state.tradable_equity, state.get_weight(view.ticker), weights)
        self._loader_key = loader_key

    @cached_property
    def prices(self) -> pd.DataFrame:
        """A copy of every daily bar up to `date`, on that day's share basis, indexed by date.

        The columns are `open`, `high`, `low`, `close`, `adj_close`, `volume`, `dividend` and `split`. `adj_close`
        includes the dividends up to `date`, on which it equals `close`.
        """
        return _get_loader(self._loader_key).load_prices()

    @cached_property
    def evidence(self) -> dict[FactKind, Feed]:
        """The recent facts of each kind that has a source, such as `evidence["news"].items`."""
        return _get_loader(self._loader_key).load_evidence()

    @cached_property
    def forecast(self) -> BaseRate:
        """The return distributions by horizon, such as `get_forecast(30)`, and the `lessons` that apply."""
        return _get_loader(self._loader_key).load_forecast()

    @cached_property
    def memory(self) -> tuple[Memory, ...]:
        """The lessons, similar cases and notes that the trader role recalls."""
        return _get_loader(self._loader_key).load_memory()

    def ask_model[Reply: BaseModel](
        self, prompt: str, reply_type: type[Reply], *, tier: Tier = "quick", sample: int = 0
    ) -> Reply:
        """Return the configured model's reply, from the reply cache or within the job's budget.

        Args:
            prompt: The evidence and the question. The reply's keys are appended.
            reply_type: A Pydantic model without nested models or enums. `Literal` fields are supported.
            tier: `quick` or `deep`.
            sample: The index of a repeat. Each index has its own cached reply.

        Raises:
            InputError: An argument is invalid, no model is configured, or `mask` is set.
            ModelError: The model returned no valid reply.
            BudgetError: The call could exceed the job's cap.
        """
        return _get_loader(self._loader_key).ask_model(prompt, reply_type, tier, sample)


@contextmanager
def open_context(view: MarketView, state: AccountState, loader: ContextLoader) -> Generator[PolicyContext]:
    """Yield the context of `view` and the account `state`, which can use `loader` until the block ends."""
    key = uuid.uuid4().hex
    _ACTIVE_LOADERS[key] = loader
    try:
        yield PolicyContext(view, state, key)
    finally:
        del _ACTIVE_LOADERS[key]


def _get_loader(key: str) -> ContextLoader:
    if key not in _ACTIVE_LOADERS:
        raise InputError("This context's decision has ended. Read its attributes before the policy returns.")
    return _ACTIVE_LOADERS[key]
