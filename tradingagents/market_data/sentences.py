"""Sentence splitting, truncation at a sentence boundary, and detection of repeated statements."""

import re
from functools import lru_cache

from tradingagents.domain.text import truncate_text
from tradingagents.market_data.tone import score_tone

_SENTENCE_END = re.compile(r"""[.!?]["'”’)]*\s+(?=["'“‘*$]*[A-Z\d])|[。！？]\s*""")
_ABBREVIATION = re.compile(
    r"(?:^|[\s.(])(?:[A-WZ]|Inc|Corp|Co|Ltd|vs|Mr|Mrs|Ms|Dr|Jr|St|No|Sen|Rep|Gov|approx|est"
    r"|Jan|Feb|Aug|Sept?|Oct|Nov|Dec)$"
)
_WORD = re.compile(r"https?://\S+|@\w+|(\d+(?:\.\d+)?|\w{3,})")
_STOP_WORDS = frozenset({"", "the", "and", "for", "its", "with", "that", "has", "have", "from", "are", "was", "will"})
_MIN_SHARED_FRACTION = 0.6
# Fewer shared words than this can be a company's name and a common phrase.
_MIN_SHARED_WORDS = 6


def split_sentences(text: str) -> list[str]:
    """Return the sentences of `text`. A period after an initial or a common abbreviation ends none."""
    sentences, start = [], 0
    for match in _SENTENCE_END.finditer(text):
        if not _ABBREVIATION.search(text[max(match.start() - 8, 0) : match.start()]):
            sentences.append(text[start : match.end()].strip())
            start = match.end()
    return [*sentences, remainder] if (remainder := text[start:].strip()) else sentences


def join_sentences(sentences: list[str], limit: int, is_optional: bool = False) -> str:
    """Return the leading `sentences` that fit in `limit` characters, without a last one that ends in an ellipsis.

    If the first does not fit, the result is empty if `is_optional`, and otherwise that sentence, cut at a word.
    """
    text = ""
    for sentence in sentences:
        joined = f"{text} {sentence}".lstrip()
        if len(joined) > limit or (text and sentence.endswith(("…", "..."))):
            break
        text = joined
    return text if text or is_optional or not sentences else truncate_text(sentences[0], limit)


@lru_cache(maxsize=4096)
def extract_words(text: str) -> frozenset[str]:
    """Return the lower-case words and numbers of `text`, without links, handles and stop words."""
    return frozenset(_WORD.findall(text.lower())) - _STOP_WORDS


def is_repeat(first: str, second: str) -> bool:
    """Return whether the headlines or sentences `first` and `second` share most words, and are not opposite in tone."""
    first_words, second_words = extract_words(first), extract_words(second)
    shared_count = len(first_words & second_words)
    if shared_count >= _MIN_SHARED_WORDS:
        word_count = min(len(first_words), len(second_words))
    else:
        word_count = len(first_words | second_words)
    return shared_count >= _MIN_SHARED_FRACTION * word_count and score_tone(first) * score_tone(second) >= 0
