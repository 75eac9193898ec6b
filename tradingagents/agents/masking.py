"""Masks the ticker, the company, the dates and the price level, so that a model has less to recognise."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from functools import partial

from tradingagents.domain.decision import Briefing
from tradingagents.domain.market import Bar
from tradingagents.market_data.indicators import PRICE_INDICATORS

_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|Oct(?:ober)?"
    r"|Nov(?:ember)?|Dec(?:ember)?)\.?"
)
_ISO_DATE = re.compile(r"\b(\d{4})-(\d\d)(?:-(\d\d))?\b")
_PATTERNS_BY_PLACEHOLDER = {
    # An article can name a US sector fund that has no prices, and so is not in the briefing.
    "SECTOR": re.compile(r"\bXL(?:[BCEFIKPUVY]|RE)\b"),
    "[amount]": re.compile(
        r"[$€£¥]\s?\d[\d,]*(?:\.\d+)?|\b\d[\d,.]*(?:[KMBT]| (?:[mb]|tr)illion)\b"
        r"|(?:(?<=[Tt]arget of )|(?<=EPS )|(?<=USD ))-?\d+(?:[,.]\d+)*(?![\d.,]*[%KMBT])"
    ),
    "[date]": re.compile(rf"\b{_MONTH} \d{{1,2}}(?:st|nd|rd|th)?\b|\b\d{{1,2}}/\d{{1,2}}/\d{{2,4}}\b"),
    "[year]": re.compile(r"(?<![\d.,])(?:19|20)\d\d(?![.,]?\d)|(?<=FY)\d\d\b"),
}
# Matches the tickers in the account summary, the other proposals and past trades.
_ACCOUNT_TICKER = re.compile(r"(\S+) (?:long|short), closed|(\S+) -?[\d.]+% \(|(?:BUY|SELL) (\S+)")


def rebase_prices(briefing: Briefing) -> tuple[Briefing, float]:
    """Return `briefing` with its last close at 100 and no volumes, and the factor that restores real prices."""
    view = briefing.market
    price_scale = view.close / 100
    bars = tuple(
        Bar(
            bar.day,
            bar.open and bar.open / price_scale,
            bar.high and bar.high / price_scale,
            bar.low and bar.low / price_scale,
            bar.close / price_scale,
            None,
        )
        for bar in view.bars
    )
    indicators = {
        name: value / price_scale if name in PRICE_INDICATORS else value for name, value in view.indicators.items()
    }
    return replace(briefing, market=replace(view, name="", currency="", bars=bars, indicators=indicators)), price_scale


def get_masked_names(briefing: Briefing) -> dict[str, str]:
    """Return the placeholder for each ticker, fund and company name in `briefing`."""
    view = briefing.market
    account_text = " ".join(
        [briefing.account, briefing.portfolio_context, *(result for result, _, _ in briefing.past_trades)]
    )
    tickers = {name for groups in _ACCOUNT_TICKER.findall(account_text) for name in groups if name}
    tickers |= {memory.ticker for memories in briefing.memories.values() for memory in memories if memory.ticker}
    names = {ticker: f"OTHER{number}" for number, ticker in enumerate(sorted(tickers - {view.ticker}), 1)}
    for state, placeholder in ((view.context.sector_state, "SECTOR"), (view.context.market_state, "INDEX")):
        if state:
            names[state.ticker] = placeholder
    if view.benchmark:
        names[view.benchmark] = "INDEX"
    spellings = [spelling for alias in view.aliases for spelling in (alias, alias.upper(), alias.lower())]
    return names | dict.fromkeys(spellings, "the company") | dict.fromkeys((view.ticker, view.ticker.lower()), "STOCK")


def _replace_unless_named(placeholder: str, names: Mapping[str, str], match: re.Match[str]) -> str:
    # The analysed ticker can itself be a sector fund.
    return names.get(match[0], placeholder)


def mask_text(text: str, reference_date: date, names: Mapping[str, str]) -> str:
    """Return `text` with placeholders for names, dates and amounts. Other identifying words are not masked.

    Args:
        text: A prompt section.
        reference_date: ISO dates become offsets from this date, in days or months.
        names: The placeholder for each name.
    """

    def format_offset(match: re.Match[str]) -> str:
        year, month = int(match[1]), int(match[2])
        if not match[3]:
            return f"month {(year - reference_date.year) * 12 + month - reference_date.month:+d}"
        try:
            return f"day {(date(year, month, int(match[3])) - reference_date).days:+d}"
        except ValueError:
            return "[date]"

    text = _ISO_DATE.sub(format_offset, text)
    for placeholder, pattern in _PATTERNS_BY_PLACEHOLDER.items():
        text = pattern.sub(partial(_replace_unless_named, placeholder, names), text)
    # A short ticker in lower case is an ordinary word.
    maskable_names = sorted((name for name in names if len(name) > 3 or not name.islower()), key=len, reverse=True)
    return re.sub(rf"(?<!\w)(?:{'|'.join(map(re.escape, maskable_names))})(?!\w)", lambda match: names[match[0]], text)
