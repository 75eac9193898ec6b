"""Exchange lookup by ticker, and each exchange's sessions and close times."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

import exchange_calendars
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tradingagents.domain.inputs import list_ticker_spellings
from tradingagents.infrastructure.storage import from_seconds, to_seconds

_END_OF_DAY = time(23, 59, 59)
_FIRST_DAY = pd.Timestamp("1995-01-01")

# Yahoo's ticker suffix -> (calendar code, currency, benchmark ticker).
_LISTINGS = {
    "": ("XNYS", "USD", "SPY"),
    "AS": ("XAMS", "EUR", "^AEX"),
    "AT": ("ASEX", "EUR", "GD.AT"),
    "AX": ("XASX", "AUD", "^AXJO"),
    "BA": ("XBUE", "ARS", "^MERV"),
    "BD": ("XBUD", "HUF", None),
    "BK": ("XBKK", "THB", "^SET.BK"),
    "BO": ("XBOM", "INR", "^BSESN"),
    "BR": ("XBRU", "EUR", "^BFX"),
    "CO": ("XCSE", "DKK", "^OMXC25"),
    "DE": ("XETR", "EUR", "^GDAXI"),
    "F": ("XFRA", "EUR", "^GDAXI"),
    "HE": ("XHEL", "EUR", "^OMXH25"),
    "HK": ("XHKG", "HKD", "^HSI"),
    "IC": ("XICE", "ISK", None),
    "IR": ("XDUB", "EUR", "^ISEQ"),
    "IS": ("XIST", "TRY", "XU100.IS"),
    "JK": ("XIDX", "IDR", "^JKSE"),
    "JO": ("XJSE", "ZAc", "^J203.JO"),
    "KL": ("XKLS", "MYR", "^KLSE"),
    "KQ": ("XKRX", "KRW", "^KQ11"),
    "KS": ("XKRX", "KRW", "^KS11"),
    "L": ("XLON", "GBp", "^FTSE"),
    "LS": ("XLIS", "EUR", "PSI20.LS"),
    "MC": ("XMAD", "EUR", "^IBEX"),
    "MI": ("XMIL", "EUR", "FTSEMIB.MI"),
    "MX": ("XMEX", "MXN", "^MXX"),
    "NS": ("XBOM", "INR", "^NSEI"),
    "NZ": ("XNZE", "NZD", "^NZ50"),
    "OL": ("XOSL", "NOK", "OSEBX.OL"),
    "PA": ("XPAR", "EUR", "^FCHI"),
    "PR": ("XPRA", "CZK", None),
    "SA": ("BVMF", "BRL", "^BVSP"),
    "SI": ("XSES", "SGD", "^STI"),
    "SN": ("XSGO", "CLP", "^IPSA"),
    "SR": ("XSAU", "SAR", "^TASI.SR"),
    "SS": ("XSHG", "CNY", "000001.SS"),
    "ST": ("XSTO", "SEK", "^OMX"),
    "SW": ("XSWX", "CHF", "^SSMI"),
    "SZ": ("XSHG", "CNY", "399001.SZ"),
    "T": ("XTKS", "JPY", "^N225"),
    "TA": ("XTAE", "ILA", "^TA125.TA"),
    "TO": ("XTSE", "CAD", "^GSPTSE"),
    "TW": ("XTAI", "TWD", "^TWII"),
    "TWO": ("XTAI", "TWD", "^TWII"),
    "V": ("XTSE", "CAD", "^GSPTSE"),
    "VI": ("XWBO", "EUR", "^ATX"),
    "WA": ("XWAR", "PLN", None),
}
_SUFFIX_BY_INDEX = {benchmark: suffix for suffix, (_, _, benchmark) in _LISTINGS.items()}
# Yahoo's suffix -> the suffixes that other vendors use for a market with the same hours and currency.
_ALTERNATIVE_SUFFIXES = {
    "": "US O N OQ NYSE NASDAQ XNYS XNAS",
    "AS": "AMS XAMS",
    "AX": "AU ASX XASX",
    "BO": "BSE XBOM",
    "DE": "XETRA DEX ETR XETR GY",
    "F": "FRA FRK XFRA",
    "HK": "HKG HKEX XHKG",
    "KS": "KO KRX XKRX",
    "L": "UK LN LON LSE XLON",
    "MI": "MIL XMIL",
    "NS": "NSE XNSE",
    "PA": "FP PAR XPAR",
    "SA": "SAO BVMF",
    "SI": "SGX XSES",
    "SS": "SH SHA SHG SHH SSE XSHG BJ",
    "SW": "S VX SWX XSWX",
    "SZ": "SHE SHZ SZSE XSHE",
    "T": "JP TYO XTKS",
    "TO": "TRT TSX XTSE NE CN",
    "TW": "TPE TWSE XTAI",
    "V": "TRV",
}
_SUFFIX_BY_ALTERNATIVE = {name: suffix for suffix, names in _ALTERNATIVE_SUFFIXES.items() for name in names.split()}
_PREFIXED_CHINESE_TICKER = re.compile(r"(SH|SZ|BJ)\.?\d{6}")
_QUOTE_CURRENCIES = "USD[TC]?|EUR|GBP|JPY|CAD|AUD|CNY|INR|KRW|BTC|ETH"
_CRYPTO_TICKER = re.compile(rf".+-({_QUOTE_CURRENCIES})")
_CURRENCY_PAIR = re.compile(rf".{{2,}}?({_QUOTE_CURRENCIES})")
# Of the main markets outside the Americas, few close earlier, so later news is hidden and not shown too soon.
_ASSUMED_CLOSE = time(15)

# The currency of which each of these quotation units is a hundredth.
MAJOR_CURRENCIES = {"GBp": "GBP", "ZAc": "ZAR", "ILA": "ILS"}
CURRENCIES = frozenset({*(currency for _, currency, _ in _LISTINGS.values()), *MAJOR_CURRENCIES.values(), "USDT"})


@dataclass(frozen=True)
class Exchange:
    """A market's time zone, currency, default benchmark and trading calendar.

    `calendar` is an exchange-calendars code. Days that it does not list close at `regular_close`, local time.
    """

    zone: ZoneInfo
    currency: str
    benchmark: str | None
    calendar: str | None = None
    regular_close: time = _END_OF_DAY
    trades_weekends: bool = False

    @property
    def sessions_per_year(self) -> int:
        """The number of sessions in a year, used for annualisation."""
        return 365 if self.trades_weekends else 252

    def get_local_date(self, now: datetime) -> date:
        """Return the date of the instant `now` in the exchange's time zone."""
        return now.astimezone(self.zone).date()

    def get_next_midnight(self, day: date) -> datetime:
        """Return the local midnight after `day`, in UTC: the `known_at` of a fact that has a date but no time."""
        return datetime.combine(day + timedelta(days=1), time(), self.zone).astimezone(UTC)

    def get_close_time(self, day: date) -> datetime:
        """Return the close time of `day`, in UTC."""
        close_seconds = _load_close_times(self.calendar).get(day)
        if close_seconds is not None:
            return from_seconds(close_seconds)
        return datetime.combine(day, self.regular_close, self.zone).astimezone(UTC)

    def get_close_times(self, days: list[date]) -> NDArray[np.int64]:
        """Return the close times of `days`, in Unix seconds."""
        close_times = _load_close_times(self.calendar)
        return np.array([close_times.get(day) or to_seconds(self.get_close_time(day)) for day in days], dtype=np.int64)

    def get_open_time(self, day: date) -> datetime:
        """Return the open time of `day`, in UTC. Without a calendar, it is the start of the local day."""
        if seconds := _load_open_times(self.calendar).get(day):
            return from_seconds(seconds)
        regular_open = _load_calendar(self.calendar).open_times[-1][1] if self.calendar else time()
        return datetime.combine(day, regular_open, self.zone).astimezone(UTC)

    def is_before_open(self, day: date, instant: datetime) -> bool:
        """Return whether `day` is a calendar session that opens after `instant`."""
        if instant >= self.get_close_time(day) or day not in _load_close_times(self.calendar):
            return False
        return instant < self.get_open_time(day)

    def is_open(self, day: date) -> bool:
        """Return whether `day` is a session. Holidays outside the calendar's range are not recognised."""
        close_times = _load_close_times(self.calendar)
        if close_times and next(iter(close_times)) <= day <= next(reversed(close_times)):
            return day in close_times
        return self.trades_weekends or day.weekday() < 5

    def find_session(self, day: date, step: int) -> date:
        """Return `day` if it is a session, else the previous (`step` -1) or next (`step` 1) session."""
        while not self.is_open(day):
            day += timedelta(days=step)
        return day

    def get_last_close_time(self, instant: datetime) -> datetime:
        """Return the latest close time at or before `instant`, in UTC."""
        day = self.find_session(self.get_local_date(instant), -1)
        if self.get_close_time(day) > instant:
            day = self.find_session(day - timedelta(days=1), -1)
        return self.get_close_time(day)


@cache
def _load_calendar(code: str) -> exchange_calendars.ExchangeCalendar:
    try:
        return exchange_calendars.get_calendar(code, start=_FIRST_DAY)
    except ValueError:  # this calendar has no holiday data back to _FIRST_DAY
        return exchange_calendars.get_calendar(code)


@cache
def _load_close_times(code: str | None) -> dict[date, int]:
    return {} if code is None else _index_by_date(_load_calendar(code).closes)


@cache
def _load_open_times(code: str | None) -> dict[date, int]:
    return {} if code is None else _index_by_date(_load_calendar(code).opens)


def _index_by_date(times: Any) -> dict[date, int]:
    return dict(zip(times.index.date, times.dt.as_unit("s").astype("int64").tolist(), strict=True))


def get_exchange(ticker: str, zone: str = "UTC") -> Exchange:
    """Return the exchange of `ticker`. `zone` is the IANA time zone to use if its suffix is unknown."""
    if crypto := _CRYPTO_TICKER.fullmatch(ticker):
        return Exchange(ZoneInfo("UTC"), crypto[1], "BTC-USD", trades_weekends=True)
    if ticker.endswith("=X"):
        return Exchange(ZoneInfo("Europe/London"), ticker[-5:-2], None)
    if ticker.endswith("=F"):
        return Exchange(ZoneInfo("America/New_York"), "USD", None, regular_close=time(17))
    suffix = _SUFFIX_BY_INDEX.get(ticker) or list_ticker_spellings(ticker)[0].partition(".")[2].rpartition(".")[2]
    if prefixed := _PREFIXED_CHINESE_TICKER.fullmatch(ticker):
        suffix = prefixed[1]
    suffix = _SUFFIX_BY_ALTERNATIVE.get(suffix, suffix)
    return _get_listing(suffix) if suffix in _LISTINGS else Exchange(ZoneInfo(zone), "", None)


def is_crypto_ticker(ticker: str) -> bool:
    """Return whether `ticker` is a coin and its quote currency, such as BTC-USD."""
    return bool(_CRYPTO_TICKER.fullmatch(ticker))


def can_report_earnings(ticker: str) -> bool:
    """Return whether `ticker` can be a company's, as opposed to a coin, an index, a currency or a future."""
    return not (is_crypto_ticker(ticker) or ticker.startswith("^") or "=" in ticker)


def create_continuous_exchange(ticker: str, exchange: Exchange) -> Exchange:
    """Return the exchange for a `ticker` that trades every day, although its spelling implies `exchange`."""
    pair = _CURRENCY_PAIR.fullmatch(ticker)
    currency = pair[1] if pair and exchange.currency == get_exchange(ticker).currency else exchange.currency
    return Exchange(ZoneInfo("UTC"), currency, "BTC-USD", trades_weekends=True)


def find_exchange_by_locale(ticker: str, exchange: Exchange, timestamp: datetime | None) -> Exchange:
    """Return the market that a file's currency or UTC offset shows, if `ticker` does not identify one.

    Args:
        ticker: The ticker. One that has an unknown suffix, or only digits, identifies no market.
        exchange: The result otherwise. It has the currency that the file states.
        timestamp: One of the file's timestamps that has a zone, if any has.
    """
    if not (ticker.isdigit() or (get_exchange(ticker).currency == "" and not exchange.trades_weekends)):
        return exchange
    suffixes = [suffix for suffix, (_, currency, _) in _LISTINGS.items() if currency == exchange.currency]
    if len({_LISTINGS[suffix][0] for suffix in suffixes}) == 1 and suffixes != [""]:
        return _get_listing(suffixes[0])
    if timestamp and (offset := timestamp.utcoffset()) and offset != timestamp.astimezone(exchange.zone).utcoffset():
        hours, remainder = divmod(offset, timedelta(hours=1))
        if offset == timedelta(hours=5, minutes=30):
            return replace(_get_listing("NS"), currency=exchange.currency)
        if not remainder and -12 <= hours <= 14:
            return Exchange(ZoneInfo(f"Etc/GMT{-hours:+d}"), exchange.currency, None, regular_close=_ASSUMED_CLOSE)
    return exchange


def _get_listing(suffix: str) -> Exchange:
    code, currency, benchmark = _LISTINGS[suffix]
    calendar = _load_calendar(code)
    return Exchange(calendar.tz, currency, benchmark, code, calendar.close_times[-1][1])
