from datetime import UTC, datetime

import pandas as pd
import pytest

from tests.support.data import generate_bars, write_prices
from tradingagents.data_sources.files.directory import DirectoryPrices


@pytest.mark.parametrize("ticker", ["KO", "BTC-USD"])
def test_cached_bars_equal_parsed_bars_until_the_file_changes(tmp_path, monkeypatch, ticker):
    def load_history(cache_name="cache"):
        return DirectoryPrices(tmp_path / "data", tmp_path / cache_name).get_prices(ticker, datetime.now(UTC))

    bars = generate_bars(ticker, start="2020-01-02")
    write_prices(tmp_path / "data", ticker, bars)
    expected = load_history()
    with monkeypatch.context() as patch:
        patch.delattr("tradingagents.data_sources.files.directory.parse_price_table")
        cached = load_history()
    pd.testing.assert_frame_equal(cached.bars, expected.bars, check_exact=True)
    assert (cached.exchange, cached.source) == (expected.exchange, expected.source)

    (entry,) = (tmp_path / "cache").iterdir()
    content = entry.read_bytes()
    for damaged in (b"", content[:5000], content[:20_000] + b"damage" + content[20_006:]):
        entry.write_bytes(damaged)
        pd.testing.assert_frame_equal(load_history().bars, expected.bars, check_exact=True)
    write_prices(tmp_path / "data", ticker, bars.iloc[:-1])
    assert len(load_history()) == len(bars) - 1
    (tmp_path / "file").touch()
    assert len(load_history("file")) == len(bars) - 1
