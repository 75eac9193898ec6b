"""Spam detection and relevance scoring for articles and posts."""

import re
from collections import Counter
from collections.abc import Sequence

from tradingagents.domain.market import Fact

_CASHTAG = re.compile(r"\$[A-Za-z]{1,5}\b")
_CAPITALISED = re.compile(r"\b[A-Z][A-Za-z]{2,}")
_PROMOTION = re.compile(
    r"free (?:trial|alerts?|signals?|picks?|report|webinar)|join (?:us|our|my|now)|sign ?up"
    r"|click here|subscribe (?:to|now|for)"
    r"|follow (?:me|us)|dm me|chat ?room|promo code|giveaway|guaranteed (?:profit|return)|our (?:members|subscribers)"
    r"|penny ?stocks?|stock (?:picks|alerts?) ",
    re.IGNORECASE,
)
# Titles of template-generated articles.
_BOILERPLATE = re.compile(
    r"invested.{0,60}(?:years ago|would be worth)|if you (?:had )?invested|whale (?:alerts?|activity|trades)"
    r"|options (?:trading|market|activity|frenzy|trends)|unusual options"
    r"|(?:industry|competitor|peer) (?:comparison|analysis)"
    r"|(?:versus|and|against|with|to) (?:its )?(?:industry )?(?:competitors|peers) in|stocks moving in",
    re.IGNORECASE,
)
_EVENT = re.compile(
    r"\b(?:earnings|revenue|guidance|results|eps|acqui\w+|merger|buyback|dividend|lawsuit|probe|recall|resign\w*"
    r"|upgrades?|downgrades?|approv\w+|layoffs?|outage|deliveries|contract|launch\w*|regulator\w*)\b",
    re.IGNORECASE,
)
_FIGURE = re.compile(r"\d\s*%|[$€£¥]\s*\d")
_STOP_WORDS = frozenset(
    """the this that these and are for from has have how its new not now says stock stocks shares market markets what
    why will with here after about amid analyst analysts sentiment price target news today inc company corporation
    more most may can could but all top report reports""".split()  # noqa: SIM905
)
_MAX_CASHTAGS = 3
_MIN_WORDS = 4
_LEAD_CHARS = 160
_MIN_NAME_COUNT, _MIN_NAME_FRACTION = 3, 0.2


def is_spam(fact: Fact) -> bool:
    """Return whether `fact` is a template-generated article, or a promotional, very short or multi-ticker post."""
    if fact.kind != "post":
        return bool(_BOILERPLATE.search(fact.title))
    text = f"{fact.title} {fact.text}"
    words = [word for word in text.split() if word[0] not in "$#@" and not word.startswith("http")]
    is_too_short = len(words) < _MIN_WORDS and text.isascii()  # some scripts have no spaces
    return is_too_short or len(set(_CASHTAG.findall(text))) > _MAX_CASHTAGS or bool(_PROMOTION.search(text))


def has_figure(text: str) -> bool:
    """Return whether `text` has a percentage or an amount of money."""
    return bool(_FIGURE.search(text))


def reports_event(text: str) -> bool:
    """Return whether `text` names a corporate event, such as results, a deal or a lawsuit."""
    return bool(_EVENT.search(text))


class CompanyMatcher:
    """Matches mentions of a company by `ticker`, by `name` (which may be empty) and by a name inferred from `facts`."""

    def __init__(self, ticker: str, name: str, facts: Sequence[Fact]) -> None:
        symbol, names = _get_base_symbol(ticker), infer_company_names(ticker, name, facts)
        # On Nasdaq, a fifth letter is the share class of a four-letter symbol.
        pattern = f"{symbol[:4]}[A-Z]?" if re.fullmatch("[A-Z]{4,5}", symbol) else re.escape(symbol)
        spellings = [pattern, f"(?i:\\${pattern})", *(f"(?i:{alias})" for alias in names)]
        self._mention_pattern = re.compile(rf"(?<!\w)(?:{'|'.join(spellings)})(?!\w)")
        # A low match rate means that the inferred name is wrong, so a missing mention is not evidence.
        match_count = sum(bool(self._mention_pattern.search(f"{fact.title} {fact.text}")) for fact in facts)
        self._is_name_reliable = bool(names) and match_count >= _MIN_NAME_FRACTION * len(facts)

    def score_relevance(self, fact: Fact) -> float:
        """Return a score in [0, 3] for `fact`: 0 for an incidental mention, higher for a lead mention or an event."""
        lead = fact.title or fact.text[:_LEAD_CHARS]
        is_in_lead, mention_count = (
            bool(self._mention_pattern.search(lead)),
            len(self._mention_pattern.findall(fact.text)),
        )
        is_in_opening = bool(self._mention_pattern.search(fact.text[: _LEAD_CHARS // 2]))
        if self._is_name_reliable and fact.kind == "news" and not (is_in_lead or is_in_opening or mention_count >= 3):
            return 0.0
        is_roundup = lead.count(",") >= 3 or len(_CASHTAG.findall(lead)) > 1
        return 1 + is_in_lead + reports_event(lead) - 0.9 * is_roundup


def infer_company_names(ticker: str, name: str, facts: Sequence[Fact]) -> list[str]:
    """Return up to two names for `ticker`: the first distinctive word of `name`, and one inferred from `facts`."""
    vendor_names = [word for word in _CAPITALISED.findall(name) if word.lower() not in _STOP_WORDS][:1]
    return [*vendor_names, *_infer_name(_get_base_symbol(ticker), facts)]


def _get_base_symbol(ticker: str) -> str:
    return re.split(r"[.\-=]", ticker.lstrip("^"))[0]


def _infer_name(symbol: str, facts: Sequence[Fact]) -> list[str]:
    """Return the most frequent capitalised word with the initial of `symbol`, if it is frequent enough."""
    counts = Counter(
        word
        for fact in facts
        for word in dict.fromkeys(_CAPITALISED.findall(f"{fact.title} {fact.text}"))
        if word[0] == symbol[0] and word != symbol and word.lower() not in _STOP_WORDS
    )
    min_count = max(_MIN_NAME_COUNT, _MIN_NAME_FRACTION * len(facts))
    return [word for word, count in counts.most_common(1) if count >= min_count]
