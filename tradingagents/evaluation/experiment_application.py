"""The application of one variant and repeat of an experiment."""

from copy import copy
from functools import cached_property
from typing import Any, cast

from tradingagents.application import Application
from tradingagents.domain.text import compute_digest
from tradingagents.llm.cache import ReplyCache
from tradingagents.llm.pool import ModelPool
from tradingagents.memory.bank import MemoryBank
from tradingagents.settings import Settings


class VariantApplication(Application):
    """A child of `parent` with a variant's `settings`, whose cached replies are those of the index `repeat`.

    Repeat 0 shares its replies with ordinary backtests. The caller closes it.
    """

    def __init__(self, parent: Application, settings: Settings, repeat: int) -> None:
        super().__init__(settings, clock=parent.clock)
        self._parent: Application = parent
        self._repeat = repeat

    @cached_property
    def memory(self) -> MemoryBank:
        """The variant's memory. Variants of the parent's memory share one copy of its episodes."""
        bank = super().memory
        if self.settings.memory_path == self._parent.settings.memory_path:
            bank.episodes = self._parent.memory.episodes
        return bank

    @cached_property
    def model_pool(self) -> ModelPool:
        """The parent's clients and limits, with this repeat's keys in its reply cache."""
        pool = copy(super().model_pool)
        if self._repeat:
            pool.cache = cast(Any, _RepeatReplyCache(pool.cache, self._repeat))
        return pool


class _RepeatReplyCache:
    def __init__(self, cache: ReplyCache, repeat: int) -> None:
        self._cache = cache
        self._repeat = repeat

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cache, name)

    def get_entry(self, key: str) -> bytes | None:
        return self._cache.get_entry(compute_digest(key, self._repeat))

    def put_entry(self, key: str, entry: str) -> None:
        self._cache.put_entry(compute_digest(key, self._repeat), entry)


def get_repeat_settings(settings: Settings, repeat: int) -> Settings:
    """Return `settings` with the directories in which the index `repeat` keeps its backtests' state and results."""
    if not repeat:
        return settings
    name = f"repeat-{repeat}"
    return settings.with_changes(
        data_cache_dir=settings.cache_path / "backtests" / name, results_dir=settings.results_path / name
    )
