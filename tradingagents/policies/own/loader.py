"""Computes the lazy attributes of a policy's context from the stores, at one cutoff."""

import json
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import cached_property

import pandas as pd
from pydantic import BaseModel

from tradingagents.domain.base_rate import BaseRate
from tradingagents.domain.errors import InputError
from tradingagents.domain.market import FactKind, Feed, MarketView
from tradingagents.domain.memory import Memory
from tradingagents.learning.fact_notes import build_fact_notes
from tradingagents.learning.recall import MemoryRetriever
from tradingagents.llm.client import ModelClient
from tradingagents.llm.prompt import Prompt
from tradingagents.llm.providers import Tier
from tradingagents.market_data.market import MarketCutoff
from tradingagents.market_data.prices import COLUMNS, PRICE_COLUMNS
from tradingagents.policies.spec import PolicyRequest

_MEMORY_ROLE = "trader"
_SYSTEM_MESSAGE = "You answer a trading researcher's question, using only the information in it."


class CutoffLoader:
    """A `ContextLoader` for the application and settings of `request`.

    Args:
        request: The job.
        cutoff: The ticker and instant.
        view: The view at `cutoff`, without feeds.
        get_client: Returns the model client of a tier.
    """

    def __init__(
        self, request: PolicyRequest, cutoff: MarketCutoff, view: MarketView, get_client: Callable[[Tier], ModelClient]
    ) -> None:
        self._request = request
        self._cutoff = cutoff
        self._view = view
        self._get_client = get_client

    @cached_property
    def _view_with_feeds(self) -> MarketView:
        return self._request.application.market.build_view(self._cutoff)

    @cached_property
    def _retriever(self) -> MemoryRetriever:
        return MemoryRetriever(self._request.application, self._request.settings)

    def load_prices(self) -> pd.DataFrame:
        """Return a copy of the bars up to the cutoff, without the adjustments for later splits and dividends."""
        history, row = self._cutoff.stock.history, self._cutoff.row
        columns = {name: history.columns[name][: row + 1].copy() for name in COLUMNS}
        for name in (*PRICE_COLUMNS, "dividend"):
            columns[name] *= history.split_factors[row]
        columns["volume"] /= history.split_factors[row]
        columns["adj_close"] = columns["adj_close"] / columns["adj_close"][-1] * columns["close"][-1]
        return pd.DataFrame(columns, index=pd.DatetimeIndex(history.days[: row + 1].copy(), name="date"))

    def load_evidence(self) -> dict[FactKind, Feed]:
        """Return a copy of the feeds at the cutoff, whose facts other policies share."""
        feeds = deepcopy(self._view_with_feeds.feeds)
        for kind, feed in feeds.items():
            # An available source's `detail` counts its facts before the cut, so it could reveal later ones.
            sources = (replace(source, detail="available") if source.available else source for source in feed.sources)
            feeds[kind] = replace(feed, sources=tuple(sources))
        return feeds

    def load_forecast(self) -> BaseRate:
        """Return the base rate at the cutoff."""
        return deepcopy(self._retriever.recall_memories(self._view, ()).base_rate)

    def load_memory(self) -> tuple[Memory, ...]:
        """Return the trader's memories at the cutoff."""
        view = self._view_with_feeds
        return self._retriever.recall_memories(view, [_MEMORY_ROLE], build_fact_notes(view)).memories[_MEMORY_ROLE]

    def ask_model[Reply: BaseModel](self, prompt: str, reply_type: type[Reply], tier: Tier, sample: int) -> Reply:
        """Return the reply to `prompt`. The arguments and errors are those of `PolicyContext.ask_model`."""
        if tier not in ("quick", "deep"):
            raise InputError(f"`tier` must be 'quick' or 'deep', not {tier!r}.")
        messages = _build_prompt(prompt, reply_type)
        return self._get_client(tier).request_reply(f"Policy {self._request.name}", messages, reply_type, sample).reply


def _build_prompt(prompt: object, reply_type: object) -> Prompt:
    if not isinstance(prompt, str):
        raise InputError(f"`prompt` must be a string, not {type(prompt).__name__}.")
    if not (isinstance(reply_type, type) and issubclass(reply_type, BaseModel)):
        raise InputError(f"`reply_type` must be a subclass of pydantic.BaseModel, not {reply_type!r}.")
    schema = reply_type.model_json_schema()
    if "$defs" in schema:
        raise InputError(f"`reply_type` {reply_type.__name__} has a nested model or an enum. Use flat fields.")
    keys = "\n".join(f"- {name}: {json.dumps(field)}" for name, field in schema["properties"].items())
    task = (
        f"## Your task\nYou are the analyst. Answer the above.\n\nReply with one JSON object, with these keys:\n{keys}"
    )
    return Prompt(_SYSTEM_MESSAGE, f"{prompt}\n\n{task}")
