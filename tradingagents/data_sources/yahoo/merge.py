"""Merges a partial reply with cached bars, although Yahoo readjusts history after every split and dividend."""

import numpy as np
import pandas as pd

from tradingagents.market_data.prices import PRICE_COLUMNS

# Greater than Yahoo's rounding error, and less than the smallest stock dividends.
_RELATIVE_TOLERANCE = 1e-3


def merge_bars(cached: pd.DataFrame, reply: pd.DataFrame) -> pd.DataFrame | None:
    """Add the bars of `cached` that `reply` lacks, converted to the adjustment basis of `reply`.

    Args:
        saved: Earlier bars, as `complete_bars` returns them.
        reply: Newer bars in the same form.

    Returns:
        The bars of both, oldest first. None if `reply` has neither more bars nor a later day, or if no shared day
        confirms the conversion. An unconfirmed reply that spans `cached` with more bars is a revision, and replaces it.
    """
    if reply.empty or (reply.index[-1] <= cached.index[-1] and len(reply) <= len(cached)):
        return None
    missing = _convert_missing_bars(cached, reply)
    if missing is not None:
        return pd.concat([missing, reply]).sort_index()
    is_revision = reply.index[0] <= cached.index[0] and reply.index[-1] >= cached.index[-1] and len(reply) > len(cached)
    return reply if is_revision else None


def _convert_missing_bars(cached: pd.DataFrame, reply: pd.DataFrame) -> pd.DataFrame | None:
    shared_days = cached.index.intersection(reply.index)
    if shared_days.empty:
        return None
    missing = cached.drop(shared_days)
    # Each missing bar is converted like the next shared day, so a revision elsewhere does not affect it.
    reference_days = shared_days[np.minimum(shared_days.searchsorted(missing.index), len(shared_days) - 1)]
    cached_reference, reply_reference = cached.loc[reference_days], reply.loc[reference_days]
    split_ratio = reply["split"].to_numpy()[reply.index > cached.index[-1]].prod()
    if not np.allclose(
        reply_reference["close"] * split_ratio, cached_reference["close"], rtol=_RELATIVE_TOLERANCE, atol=0
    ):
        return None
    missing[[*PRICE_COLUMNS, "dividend"]] /= split_ratio
    missing["volume"] *= split_ratio
    missing["adj_close"] *= reply_reference["adj_close"].to_numpy() / cached_reference["adj_close"].to_numpy()
    return missing
