"""Deterministic tone scoring of financial text: reported changes in results first, then a lexicon."""

import re
from collections.abc import Iterator

_POSITIVE = re.compile(
    r"\b(?:beats?|topp?(?:s|ed)|surg(?:e[sd]?|ing)|soar\w*|rall(?:y|ie[sd])|jump(?:s|ed)?|gain(?:s|ed)?|climb\w*"
    r"|upgrade[sd]?|outperform\w*|overweight|bullish|record high|all-time high|strong(?:er)?|robust|grew|growth"
    r"|rose|raise[sd]|boost\w*|expand\w*|approv(?:al|e[sd])|wins?|rebound\w*|optimis\w+|upside|positive"
    r"|breakout|profitable|improv\w+)\b"
)
_NEGATIVE = re.compile(
    r"\b(?:miss(?:e[sd])?|plung\w+|plummet\w*|tumbl\w+|slump\w*|sinks?|sank|drop(?:s|ped)?|falls?|fell|slid\w*"
    r"|declin\w+|downgrade[sd]?|underperform\w*|underweight|bearish|weak\w*|loss(?:es)?|lowers|cuts?|layoffs?"
    r"|lawsuits?|sue[sd]|probe|investigation|recalls?|fraud|warn\w*|sell-?off|crash\w*|bankrupt\w*|downside"
    r"|negative|concerns?|fears?|slow(?:s|ing|down)|disappoint\w+)\b"
)
_NEGATED = re.compile(r"\b(?:not|no|never|without|isn't|won't|didn't|fails? to|failed to) (?:\w+ )?\w+")
_TONE_THRESHOLD = 0.2

_MEASURE = re.compile(
    r"\b(?:(?P<adverse>costs? of (?:revenues?|sales)|costs?|expenses?|loss(?:es)?)"
    r"|revenues?|sales|income|profits?|earnings|eps|ebitda|margins?|deliveries)\b"
)
_CLAUSE_END = re.compile(r"(?<!vs)[.;!?](?:\s|$)|\b(?:while|but|despite|driven|due|as|after|shares|stock)\b")
_CHANGE = re.compile(
    r"\b(?P<rise>up|rose|rises?|grew|grows?|growth|increas\w+|surg\w+|jump\w*|climb\w*|expand\w*|improv\w+|widen\w*)\b"
    r"|\b(?:down|fell|falls?|declin\w+|decreas\w+|drop\w*|plung\w+|slid\w*|shr[ai]nk\w*|compress\w*|narrow\w*)\b"
    r"|\((?P<sign>[+−-]) ?[$€£¥]?\d"
)
_AMOUNT = r"[$€£¥](\d+(?:\.\d+)?) ?([mb])\w*"
_COMPARISON = re.compile(rf"{_AMOUNT} \(?(?:vs\.?|versus|compared (?:to|with)) {_AMOUNT}")
_FIGURE = re.compile(r"\d ?%|[$€£¥]\d")
_MAX_CLAUSE_CHARS = 70
# The lexicon's weight beside the first reported change, whose weight is 1.
_LEXICON_WEIGHT = 0.5


def score_tone(text: str) -> float:
    """Return the tone of `text`, from -1 (negative) to 1 (positive).

    Reported changes in revenue, profit and costs outweigh the wording, and the n-th has a weight of 1 / n, because a
    report leads with its totals. Negated phrases are ignored.
    """
    filtered_text = _NEGATED.sub("", text.lower())
    positive_count, negative_count = len(_POSITIVE.findall(filtered_text)), len(_NEGATIVE.findall(filtered_text))
    total = _LEXICON_WEIGHT * (positive_count - negative_count) / (positive_count + negative_count + 1)
    total_weight = _LEXICON_WEIGHT
    for rank, sign in enumerate(_find_result_changes(filtered_text), 1):
        total += sign / rank
        total_weight += 1 / rank
    return total / total_weight


def _find_result_changes(text: str) -> Iterator[int]:
    """Yield 1 for each favourable change with a figure in the lower-case `text`, and -1 for each adverse one."""
    for measure in _MEASURE.finditer(text):
        clause = _CLAUSE_END.split(text[measure.end() : measure.end() + _MAX_CLAUSE_CHARS], maxsplit=1)[0]
        if next_measure := _MEASURE.search(clause):
            clause = clause[: next_measure.start()]
        if not _FIGURE.search(clause):
            continue
        if change := _CHANGE.search(clause):
            has_risen = bool(change["rise"]) or change["sign"] == "+"
        elif comparison := _COMPARISON.search(clause):
            current, previous = (float(comparison[i]) * (1000 if comparison[i + 1] == "b" else 1) for i in (1, 3))
            if current == previous:
                continue
            has_risen = current > previous
        else:
            continue
        yield 1 if has_risen != bool(measure["adverse"]) else -1


def format_tone(value: float) -> str:
    """Return "positive", "negative" or "mixed" for the tone score `value`."""
    return "positive" if value >= _TONE_THRESHOLD else "negative" if value <= -_TONE_THRESHOLD else "mixed"
