"""Checks the prices and indicator values in a role's reply against the evidence in its prompt."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tradingagents.domain.decision import Turn
from tradingagents.domain.text import format_price

# `would_change` is excluded, because it names levels that have not been reached.
_PROSE_FIELDS = ("findings", "summary", "argument", "rationale")
_ORDER_LEVEL_FIELDS = ("stop_loss", "take_profit")
_RSI_THRESHOLDS = (20, 30, 40, 50, 60, 70, 80)


def _compile_pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE | re.ASCII)


_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:r?uary|ch|il|e|y|ust|t|t?ember|ober)?\b\.?"
_DIGITS = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
_IGNORED_NUMBERS = _compile_pattern(
    rf"\d{{4}}-\d\d(?:-\d\d)?\b|\b\d\d?/\d\d?(?:/\d{{2,4}})?\b|\b\d\d?:\d\d\b|\b[01]\d-[0-3]\d\b(?!\.\d)"
    rf"|\b{_MONTH} \d\d?\b(?!\.\d)(?:, \d{{4}})?|\b(?:in|since|of|fiscal|{_MONTH}) (?:19|20)\d\d\b(?!\.\d)"
    rf"|(?:{_DIGITS} ?(?:-|–|to|and) ?[+-]?)?{_DIGITS} ?(?:%|％|percent|pct|pp\b|bps?\b|basis)"
    r"|\[\d+\]|(?<=[a-z])\(\d+(?:, ?\d+)*\)|\b\d+(?:-? and \d+|/\d+)*[- ](?:day|week|month|year|period|session)s?\b"
    r"|\b\d+[- ]?[sed]?ma\b|\b[se]?ma[ _-]?(?:10|20|50|100|200)\b(?!\.\d)|\b(?:rsi|atr)[ _-]?14\b(?!\.\d)|S&P 500"
)
_NUMBER = _compile_pattern(rf"(?<![\w.])(?P<currency>[$€£¥] ?)?(?P<digits>{_DIGITS})(?!\d|[.,]\d)")
_CURRENCY_AFTER = _compile_pattern(r" ?(?:usd|eur|gbp|jpy|hkd|cny|dollars)\b")
_UNIT_AFTER = _compile_pattern(
    rf"[a-z×]|-[a-z]| ?(?:[kmbx]|bn|mn|thousand|million|billion|trillion|times|shares|points|cases|posts|items|{_MONTH}"
    r"|articles|analysts|days|weeks|months|years|sessions|independent|consecutive|straight|standard|atrs?|out of)\b"
    r"| ?[万亿倍年月日]"
)
_CONNECTORS = (
    r"(?:[\s:=(~≈+−-]|\b(?:is|was|of|at|to|near|around|about|now|only|just|stands|sits|reads|line|signal|level"
)
_CONNECTORS += r"|above|below|over|under)\b)*$"
_INDICATOR_BEFORE = _compile_pattern(rf"\b(rsi|macd|atr){_CONNECTORS}")
_PRICE_BEFORE = _compile_pattern(
    r"\b(?:clos(?:e|ed|es|ing)|open(?:ed)?|price|trad(?:es|ed|ing)|support|resistance|average|[se]ma|band|high|low)"
    + _CONNECTORS
)
# Order levels, conditions and computed amounts are derived by the role, so they need no match in the evidence.
_DERIVED_BEFORE = _compile_pattern(
    r"\b(?:stops?|targets?|profit|entry|enter|exit|limit|if|unless|until|would|could|should|towards?|upside|downside"
    r"|risking|by|worth|p/e|ratio|multiple|(?:buy|sell|add|trim) (?:at|near|above|below|on))\b(?:(?![,;.] )\D){0,40}"
    rf"(?:{_DIGITS} ?(?:-|–|to|and|or) ?)?$"
)
_DERIVED_AFTER = _compile_pattern(
    r" (?:as (?:a|the|my) )?(?:price )?(?:stop|target|take.profit|entry|position|loss|gain)\b"
)


def find_unverified_figures(
    reply: Mapping[str, Any], prompt: str, previous_turns: Sequence[Turn], close: float
) -> tuple[str, ...]:
    """Return the prices and indicator values in a reply that match no number in its prompt, as they were written.

    Args:
        reply: The role's reply, by field name.
        prompt: The user message that the role received.
        previous_turns: The turns quoted in `prompt`. Their unverified figures do not count as evidence.
        close: The last close, which decides whether a number is plausible as a price.
    """
    prose = "\n".join(reply[key] for key in _PROSE_FIELDS if key in reply)
    figures = list(dict.fromkeys(_extract_figures(prose, close)))
    if not figures:
        return ()
    order_levels = (reply[key] for key in _ORDER_LEVEL_FIELDS if reply.get(key))
    valid_values = {*_extract_evidence_values(prompt, previous_turns), *order_levels}
    return tuple(figure for figure in figures if not any(_rounds_to(value, figure) for value in valid_values))


def format_unverified_note(figures: Sequence[str], close: float) -> str:
    """Return the note that lists the unverified `figures` beside the last `close`."""
    return f"Unverified, as not in the evidence shown: {', '.join(figures)}. The real close is {format_price(close)}."


def _parse_number(digits: str) -> float:
    return float(digits.replace(",", ""))


def _extract_evidence_values(prompt: str, previous_turns: Sequence[Turn]) -> Iterator[float]:
    for line in prompt.rpartition("## Your task")[0].splitlines():
        unverified_values = {
            _parse_number(figure)
            for turn in previous_turns
            if line.startswith(f"{turn.title}: ")
            for figure in turn.unverified
        }
        values = (_parse_number(match["digits"]) for match in _NUMBER.finditer(_IGNORED_NUMBERS.sub(" ", line)))
        yield from (value for value in values if value not in unverified_values)


def _extract_figures(prose: str, close: float) -> Iterator[str]:
    text = _IGNORED_NUMBERS.sub(_get_placeholder, prose)
    for match in _NUMBER.finditer(text):
        prefix, suffix = text[max(0, match.start() - 70) : match.start()], text[match.end() : match.end() + 30]
        has_currency = bool(match["currency"] or _CURRENCY_AFTER.match(suffix))
        if _UNIT_AFTER.match(suffix) or _DERIVED_BEFORE.search(prefix) or _DERIVED_AFTER.match(suffix):
            continue
        if _is_market_figure(match["digits"], has_currency, prefix, close):
            yield match["digits"]


def _get_placeholder(match: re.Match[str]) -> str:
    # A period such as "(14)" is removed. Other numbers leave a token, so that no keyword matches across them.
    if match[0].startswith("("):
        return " "
    indicator = re.search(r"rsi|atr|ma(?![a-z])", match[0].lower())
    return " # " if indicator is None else " average " if indicator[0] == "ma" else f" {indicator[0]} "


def _is_market_figure(digits: str, has_currency: bool, prefix: str, close: float) -> bool:
    value, has_decimals = _parse_number(digits), "." in digits
    if indicator := _INDICATOR_BEFORE.search(prefix):
        return value != 0 and not (indicator[1].lower() == "rsi" and value in _RSI_THRESHOLDS)
    is_near_close = close / 2 < value < close * 2
    if _PRICE_BEFORE.search(prefix):
        return is_near_close or has_currency or (has_decimals and value > close / 20)
    # Without a keyword, only a value in this stock's price range counts. Below 50 it could be a ratio.
    return (has_currency and close / 3 < value < close * 12) or (is_near_close and has_decimals and value >= 50)


def _rounds_to(value: float, figure: str) -> bool:
    # Accepts rounding or truncation at the figure's last digit, and a 1% error in a multiple of 10.
    figure_value = _parse_number(figure)
    precision = 10.0 ** -len(figure.partition(".")[2].rstrip("0"))
    difference = value - figure_value
    if figure_value % 10 == 0 and abs(difference) <= figure_value * 0.01:
        return True
    return -precision / 2 - 1e-9 <= difference < precision - 1e-9 and abs(difference) <= max(figure_value, value) * 0.25
