"""Finds the press release among an 8-K's exhibits, and extracts a bounded excerpt as plain text."""

import html
import re

from bs4 import BeautifulSoup

from tradingagents.domain.text import collapse_whitespace
from tradingagents.market_data.sentences import join_sentences, split_sentences

MAX_EXCERPT_CHARS = 1500

_MAX_OUTLOOK_CHARS = 500
# The narrative precedes the statements, which can be megabytes of markup.
_MAX_PARSED_BYTES = 500_000
_DOCUMENT_PATTERN = re.compile(r"<TYPE>(EX-99[\d.]*)\s+(?:<SEQUENCE>\d+\s+)?<FILENAME>([\w-][\w.-]*\.(?:html?|txt))\s")
_RELEASE_TYPES = ("EX-99.1", "EX-99.01", "EX-99")
_BLOCK_TAGS = ("p", "div", "tr", "li", "h1", "h2", "h3", "h4")
_BLOCK_SEPARATOR = "\u2029"
# Shorter blocks are letterhead, contacts and page numbers.
_MIN_BLOCK_WORDS = 5
_WORD_PATTERN = re.compile(r"\b[^\W\d_]{2,}\b")
_OUTLOOK_PATTERN = re.compile(r"\b(?:expects?|expected to|guidance|outlook|forecasts?)\b", re.IGNORECASE)
_AMOUNT_PATTERN = re.compile(r"\$ ?\d|\d ?(?:%|percent)")


def find_release_document(index_headers: bytes) -> str | None:
    """Return the file name of exhibit 99.1 in a filing's `index_headers` page, or None if it has none as text."""
    documents = dict(_DOCUMENT_PATTERN.findall(html.unescape(index_headers.decode(errors="replace")))[::-1])
    return next((documents[name] for name in _RELEASE_TYPES if name in documents), None)


def extract_release_text(document: bytes) -> str:
    """Return the opening and the quantified outlook of the HTML `document`, in at most MAX_EXCERPT_CHARS."""
    soup = BeautifulSoup(b"<div>" + document[:_MAX_PARSED_BYTES], "lxml")
    for element in soup.find_all(("script", "style", "title")):
        element.clear()
    for element in soup.find_all(("td", "br")):
        element.insert_after(" ")
    for element in soup.find_all(_BLOCK_TAGS):
        element.insert_before(_BLOCK_SEPARATOR)
        element.insert_after(_BLOCK_SEPARATOR)
    blocks = map(collapse_whitespace, soup.get_text().split(_BLOCK_SEPARATOR))
    sentences = [
        sentence
        for block in blocks
        if len(_WORD_PATTERN.findall(block)) >= _MIN_BLOCK_WORDS and not block.startswith("EX-99")
        for sentence in split_sentences(block if block[-1] in '.!?:"\u201d' else f"{block}.")
    ]
    outlook_sentences = [text for text in sentences if _OUTLOOK_PATTERN.search(text) and _AMOUNT_PATTERN.search(text)]
    outlook = join_sentences(outlook_sentences, _MAX_OUTLOOK_CHARS)
    other_sentences = [text for text in sentences if text not in outlook]
    return f"{join_sentences(other_sentences, MAX_EXCERPT_CHARS - len(outlook) - 1)} {outlook}".strip()
