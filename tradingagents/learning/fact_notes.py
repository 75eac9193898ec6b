"""News, posts and filings as short notes. Summaries are extractive, so they need no model call."""

from datetime import timedelta
from functools import lru_cache
from typing import Literal

from tradingagents.domain.market import Fact, MarketView
from tradingagents.domain.memory import SHARED, Layer, Note
from tradingagents.domain.text import compute_digest, truncate_text
from tradingagents.market_data.relevance import has_figure, reports_event
from tradingagents.market_data.sentences import join_sentences, split_sentences
from tradingagents.market_data.tone import format_tone, score_tone

StoredFactKind = Literal["news", "post", "filing"]

_FILING_LAYERS: dict[str, Layer] = {"10-K": "deep", "20-F": "deep", "40-F": "deep", "10-Q": "intermediate"}
_MAX_SUMMARY_CHARS = {"news": 240, "post": 240, "filing": 320}
# The tone of a single word, which is often used in another sense.
_MAX_UNCLEAR_TONE = 0.5
_MAX_NOTES_PER_RUN: dict[StoredFactKind, int] = {"news": 5, "post": 3, "filing": 6}


def build_fact_notes(view: MarketView) -> list[Note]:
    """Return notes for the latest facts in `view`. They become visible after its close, so a rerun is unchanged."""
    return [
        _build_note(fact, kind, view)
        for kind, max_count in _MAX_NOTES_PER_RUN.items()
        if kind in view.feeds
        for fact in view.feeds[kind].items[-max_count:]
    ]


def summarize_fact(fact: Fact) -> str:
    """Return the title and leading sentences of `fact`. Of a filing, sentences with amounts are preferred."""
    sentences, limit = split_sentences(fact.text.replace("**", "")), _MAX_SUMMARY_CHARS[fact.kind]
    if fact.kind == "filing":
        sentences = [sentence for sentence in sentences if has_figure(sentence)] or sentences
    title = truncate_text(fact.title, limit // 2 if fact.kind == "filing" else limit)
    body = join_sentences(sentences, limit - len(title) - 2, is_optional=bool(title) and fact.kind != "filing")
    return ": ".join(part for part in (title, body) if part)


@lru_cache(maxsize=4096)
def get_summary_tone(summary: str) -> str:
    """Return "positive", "negative" or "mixed" for `summary`, the text of a fact note."""
    return format_tone(score_tone(summary))


@lru_cache(maxsize=4096)
def is_substantive(summary: str) -> bool:
    """Return whether `summary`, the text of a fact note, has an event, a figure or a clear tone.

    The word lists are English, so text that is mostly in another script always counts.
    """
    is_latin = sum(map(str.isascii, summary)) > len(summary) / 2
    return not is_latin or reports_event(summary) or has_figure(summary) or abs(score_tone(summary)) > _MAX_UNCLEAR_TONE


def format_tone_tag(summary: str) -> str:
    """Return the tag that follows `summary`. It rates only the text that the role reads."""
    return f"Tone: {get_summary_tone(summary)}."


def _build_note(fact: Fact, kind: StoredFactKind, view: MarketView) -> Note:
    summary = summarize_fact(fact)
    return Note(
        id=f"{fact.kind}:{compute_digest(view.ticker, fact.known_at.isoformat(), summary)}",
        role=SHARED,
        kind=kind,
        layer=_FILING_LAYERS.get(fact.form, "shallow"),
        situation=summary,
        text=format_tone_tag(summary),
        ticker=view.ticker,
        date=view.get_fact_date(fact),
        known_at=fact.known_at,
        visible_at=view.closes_at + timedelta(seconds=1),
        form=fact.form,
    )
