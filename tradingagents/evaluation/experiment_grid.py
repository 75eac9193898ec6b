"""The variants of an experiment: the settings that differ between its backtests."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

from tradingagents.domain.errors import InputError
from tradingagents.settings import Settings

type Changes = Mapping[str, Any]
# The values of each setting, all of whose combinations are run, or the changes of each variant.
type Grid = Mapping[str, Iterable[Any]] | Iterable[Changes]

# These configure the data, the clients, the budget and the workers, which all variants share.
_SHARED_SETTINGS = {
    *("home", "results_dir", "data_cache_dir", "account_file", "data_dir", "sec_contact", "vendor_urls"),
    *("benchmark_ticker", "embedding_provider", "embedding_model", "embedding_url", "max_concurrent_calls"),
    *("max_cost_usd", "max_total_tokens", "jobs", "scheduler", "chroma_url", "redis_url"),
    *("notify_urls", "broker_url", "allow_live_trading", "server_token"),
}


def expand_grid(grid: Grid, settings: Settings) -> dict[str, Changes]:
    """Return the changes to `settings` of each variant of `grid`, by the variant's label.

    Raises:
        InputError: There is no variant, two are equal, or a setting is invalid or is shared by all variants.
    """
    if isinstance(grid, Mapping):
        for name, values in grid.items():
            if isinstance(values, str) or not isinstance(values, Iterable):
                raise InputError(f"grid[{name!r}] must be a list of values, not {values!r}.")
        variants: list[Changes] = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    else:
        variants = list(grid)
    if not variants:
        raise InputError("`grid` has no variant: it, or one of its lists of values, is empty.")
    labels_by_settings: dict[str, str] = {}
    for changes in variants:
        if not isinstance(changes, Mapping):
            raise InputError(f"Each variant in `grid` must be a dict of settings, not {changes!r}.")
        if shared_names := sorted(_SHARED_SETTINGS.intersection(changes)):
            raise InputError(f"All variants share {', '.join(shared_names)}, so set it in `config`, not in `grid`.")
        changed = settings.with_changes(**changes)
        record, key = changed.to_record(), changed.model_dump_json()  # the record has no credentials
        label = ", ".join(f"{name}={record.get(name, changes[name])}" for name in changes) or "default"
        if key in labels_by_settings or label in labels_by_settings.values():
            raise InputError(f"`grid` repeats the settings of the variant {labels_by_settings.get(key, label)!r}.")
        labels_by_settings[key] = label
    return dict(zip(labels_by_settings.values(), variants, strict=True))
