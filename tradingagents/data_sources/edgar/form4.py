"""Converts a Form 4 to a fact with its owners and transactions."""

import math
import re
from dataclasses import replace
from xml.etree.ElementTree import Element, fromstring

from tradingagents.domain.market import Fact
from tradingagents.market_data.statement import format_compact

_TRADE_VERBS = {"P": "bought", "S": "sold"}
_OTHER_CODE_DESCRIPTIONS = {
    "A": "an award",
    "C": "a conversion",
    "D": "a return of shares to the company",
    "F": "shares withheld for tax or an exercise price",
    "G": "a gift",
    "M": "an exercise or vesting",
    "X": "an exercise or vesting",
}
_ROLES = {"isDirector": "director", "isTenPercentOwner": "10% owner"}
_MAX_LISTED_OWNERS = 2
_PLAN_PATTERN = re.compile(r"10b-?5\W{0,3}1", re.IGNORECASE)
_NEGATED_PLAN_PATTERN = re.compile(r"\b(?:not|outside|other than)\b[^.,;]{0,60}" + _PLAN_PATTERN.pattern, re.IGNORECASE)


def parse_form4(xml: bytes, index_fact: Fact, cik: int) -> Fact | None:
    """Return `index_fact` with the contents of the Form 4 `xml`. Call it within `translate_parse_errors`.

    Returns None if the issuer is not `cik`: a company's index also lists the forms that it files as an insider.
    """
    root = fromstring(xml.strip())
    if int(_get_text(root, "issuer/issuerCik")) != cik:
        return None
    sentences, figures = [], {}
    rows = root.findall("nonDerivativeTable/nonDerivativeTransaction")
    for code, verb in _TRADE_VERBS.items():
        if trades := [row for row in rows if _get_code(row) == code]:
            shares = [_parse_amount(row, "transactionShares") for row in trades]
            prices = [_parse_amount(row, "transactionPricePerShare") for row in trades]
            figures[f"shares_{verb}"] = sum(shares)
            value_text = ""
            if all(prices):  # A price can be given only in a footnote.
                figures[f"value_{verb}"] = sum(count * price for count, price in zip(shares, prices, strict=True))
                value_text = f" for USD {format_compact(figures[f'value_{verb}'])}"
            sentences.append(f"{verb.capitalize()} {sum(shares):,.0f} shares{value_text}{_format_trade_dates(trades)}.")
    if not sentences:
        sentences.append("No open-market trade.")
    elif _is_planned(root, [row for row in rows if _get_code(row) in _TRADE_VERBS]):
        sentences.append("Under a trading plan set up in advance (Rule 10b5-1).")
    codes = {_get_code(row) for row in rows if _get_code(row) not in _TRADE_VERBS}
    codes |= {_get_code(row) for row in root.findall("derivativeTable/derivativeTransaction")}
    if descriptions := sorted({_OTHER_CODE_DESCRIPTIONS.get(code, "another kind of transaction") for code in codes}):
        sentences.append(f"Reports {'; '.join(descriptions)}.")
    return replace(index_fact, title=_format_owners(root), text=" ".join(sentences), figures=figures)


def _is_planned(root: Element, trades: list[Element]) -> bool:
    """Forms before April 2023 have no check box, and name the plan in a trade's footnote or in the remarks."""
    footnote_ids = {reference.get("id") for row in trades for reference in row.iter("footnoteId")}
    notes = [_get_text(note, ".") for note in root.iter("footnote") if note.get("id") in footnote_ids]
    return _is_flag_set(root, "aff10b5One") or any(
        _PLAN_PATTERN.search(note) and not _NEGATED_PLAN_PATTERN.search(note)
        for note in (*notes, _get_text(root, "remarks"))
    )


def _format_owners(root: Element) -> str:
    owners = [_format_owner(owner) for owner in root.findall("reportingOwner")]
    suffix = f" and {len(owners) - _MAX_LISTED_OWNERS} more" if len(owners) > _MAX_LISTED_OWNERS else ""
    return "; ".join(owners[:_MAX_LISTED_OWNERS]) + suffix


def _format_owner(owner: Element) -> str:
    relationship_path = "reportingOwnerRelationship"
    roles = [role for flag, role in _ROLES.items() if _is_flag_set(owner, f"{relationship_path}/{flag}")]
    if _is_flag_set(owner, f"{relationship_path}/isOfficer"):
        roles.insert(0, _get_text(owner, f"{relationship_path}/officerTitle") or "officer")
    return f"{_get_text(owner, 'reportingOwnerId/rptOwnerName')} ({', '.join(roles) or 'insider'})"


def _format_trade_dates(trades: list[Element]) -> str:
    days = sorted({_get_text(row, "transactionDate/value")[:10] for row in trades} - {""})
    if len(days) > 1:
        return f" from {days[0]} to {days[-1]}"
    return f" on {days[0]}" if days else ""


def _parse_amount(row: Element, name: str) -> float:
    if not math.isfinite(amount := float(_get_text(row, f"transactionAmounts/{name}/value") or 0)):
        raise ValueError(f"{name} must be finite, got {amount}.")
    return amount


def _get_code(row: Element) -> str:
    return _get_text(row, "transactionCoding/transactionCode")


def _is_flag_set(element: Element, path: str) -> bool:
    return _get_text(element, path).lower() in ("1", "true")


def _get_text(element: Element, path: str) -> str:
    return " ".join(element.findtext(path, "").split())
