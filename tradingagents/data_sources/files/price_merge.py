"""Reconciliation of the prices that several files hold for one ticker."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tradingagents.data_sources.files.price_file import PriceFile
from tradingagents.domain.errors import InputError
from tradingagents.market_data.prices import COLUMNS

# Allows for single precision, and for rounding to four decimals.
_RELATIVE_TOLERANCE = 1e-5


def merge_price_files(ticker: str, files: Sequence[PriceFile]) -> PriceFile:
    """Return the one of `files` with the most fields and rows, extended by the dates that only the others have.

    Raises:
        InputError: Two files differ in a value of `ticker`, or cannot be joined on one basis. It names both.
    """
    merged, *others = sorted(files, key=lambda file: (-len(_list_fields(file)), -len(file.bars)))
    while others:
        other = max(others, key=lambda file: len(merged.bars.index.intersection(file.bars.index)))
        others = [file for file in others if file is not other]
        if conflict := _find_conflict(merged, other):
            raise InputError(
                f"{ticker} is in both {merged.table.path} and {other.table.path}, and {conflict}. Keep it in one file."
            )
        if len(new_days := other.bars.index.difference(merged.bars.index)):
            merged = replace(merged, bars=pd.concat([merged.bars, other.bars.loc[new_days]]).sort_index())
    return merged


def _list_fields(file: PriceFile) -> list[str]:
    return [field for field in COLUMNS if field in file.columns]


def _find_conflict(first: PriceFile, second: PriceFile) -> str | None:
    if first.exchange != second.exchange:
        return "they differ in currency or calendar"
    days = first.bars.index.intersection(second.bars.index)
    if days.empty:
        return "they share no date, so one may be adjusted for splits or dividends that the other is not"
    for field in sorted(set(_list_fields(first)) & set(_list_fields(second)), key=lambda name: (name != "close", name)):
        values, other_values = (file.bars.loc[days, field].to_numpy(float) for file in (first, second))
        if len(rows := np.flatnonzero(~np.isclose(values, other_values, _RELATIVE_TOLERANCE, 0, equal_nan=True))):
            row = rows.item(0)
            return f"{field} on {days[row]:%Y-%m-%d} is {values[row]:.10g} and {other_values[row]:.10g}"
    if len(days) < len(second.bars) and _list_fields(first) != _list_fields(second):
        return "each has dates or columns that the other lacks"
    return None
