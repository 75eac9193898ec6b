"""Selection of facts for a prompt: filtered, deduplicated, ranked and limited to a character budget."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import attrgetter

from tradingagents.domain.market import Fact, FactKind
from tradingagents.domain.text import truncate_text
from tradingagents.market_data.relevance import CompanyMatcher, is_spam
from tradingagents.market_data.sentences import extract_words, is_repeat, join_sentences, split_sentences

# Kind -> (maximum characters in total, maximum characters in one item's text).
CHARACTER_BUDGETS: dict[FactKind, tuple[int, int]] = {
    "news": (5000, 320),
    "post": (3000, 280),
    "filing": (4400, 1600),
    "insider": (800, 200),
    "custom": (4000, 800),
}
_MAX_TITLE_CHARS = 200
_MAX_LABEL_CHARS = 40
_MAX_URL_CHARS = 2000
# The date, the quotes and the separators of an item's line in a prompt.
_LINE_OVERHEAD_CHARS = 22
_MAX_CANDIDATES = 2000
# A sentence adds nothing if this fraction of its words is in one headline or sentence that is already selected.
_MIN_KNOWN_FRACTION = 0.8
_SCORE_DECAY_PER_DAY = 0.1


def select_facts(facts: Sequence[Fact], kind: FactKind, ticker: str, name: str = "") -> tuple[Fact, ...]:
    """Return the best `facts` of `kind` that fit CHARACTER_BUDGETS, cut at a sentence. Both are oldest first.

    `ticker` and the company `name` determine the relevance of news and posts, which lose their repeats.
    """
    is_news_or_post = kind in ("news", "post")
    candidates = facts[-_MAX_CANDIDATES:]
    remaining_chars, max_text_chars = CHARACTER_BUDGETS[kind]
    selected: list[Fact] = []
    leads: list[str] = []
    statements: list[str] = []
    for fact in _rank_by_relevance(candidates, ticker, name) if is_news_or_post else _rank_by_form_recency(candidates):
        title, sentences = truncate_text(fact.title, _MAX_TITLE_CHARS), split_sentences(fact.text[: 4 * max_text_chars])
        overhead = _LINE_OVERHEAD_CHARS + min(len(fact.form or fact.source), _MAX_LABEL_CHARS)
        lead = title or "".join(sentences[:1])
        if is_news_or_post:
            if min(len(lead), max_text_chars) + overhead > remaining_chars:
                continue
            if any(is_repeat(lead, other) for other in leads):
                continue
            sentences = [sentence for sentence in sentences if not _is_known(sentence, [title, *statements])]
        text = join_sentences(sentences, max_text_chars, is_optional=is_news_or_post and bool(title))
        char_count = len(title) + len(text) + overhead
        if char_count > remaining_chars or (is_news_or_post and not (title or text)):
            continue
        selected.append(truncate_labels(replace(fact, title=title, text=text)))
        leads.append(lead)
        statements += [title, *split_sentences(text)]
        remaining_chars -= char_count
    return tuple(sorted(selected, key=attrgetter("known_at")))


def truncate_labels(fact: Fact) -> Fact:
    """Return `fact` with `source` and `form` cut to 40 characters, and without a `url` of over 2,000."""
    return replace(
        fact,
        source=truncate_text(fact.source, _MAX_LABEL_CHARS),
        form=truncate_text(fact.form, _MAX_LABEL_CHARS),
        url=fact.url if len(fact.url) <= _MAX_URL_CHARS else "",
    )


def _is_known(sentence: str, statements: Sequence[str]) -> bool:
    words = extract_words(sentence)
    return any(
        len(words & extract_words(statement)) >= _MIN_KNOWN_FRACTION * len(words)
        and is_repeat(sentence, statement)
        and not any(word[0].isdigit() for word in words - extract_words(statement))
        for statement in statements
    )


def _rank_by_relevance(facts: Sequence[Fact], ticker: str, name: str) -> Iterable[Fact]:
    candidates = [fact for fact in reversed(facts) if (fact.title or fact.text) and not is_spam(fact)]
    matcher = CompanyMatcher(ticker, name, candidates)
    scored = [
        (score - _SCORE_DECAY_PER_DAY * (candidates[0].known_at - fact.known_at).days, fact)
        for fact in candidates
        if (score := matcher.score_relevance(fact))
    ]
    return (fact for _, fact in sorted(scored, key=lambda pair: -pair[0]))


def _rank_by_form_recency(facts: Sequence[Fact]) -> list[Fact]:
    latest = {fact.form: fact for fact in facts}
    distinct = {(fact.known_at, fact.form, fact.title, fact.text): fact for fact in facts}
    return sorted(distinct.values(), key=lambda fact: latest[fact.form] is fact)[::-1]
