"""Posts from investing subreddits, through praw. Scores, comment counts and authors are discarded."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

from tradingagents import __version__
from tradingagents.data_sources.archive import FetchResult
from tradingagents.data_sources.articles import get_coin_symbol, require_list, to_plain_text
from tradingagents.data_sources.keyed_vendor import KeyedVendor
from tradingagents.domain.inputs import list_ticker_spellings
from tradingagents.domain.market import Fact, FactKind
from tradingagents.domain.text import collapse_whitespace
from tradingagents.infrastructure.cancellation import run_with_timeout
from tradingagents.infrastructure.http import (
    PermanentError,
    RetryPolicy,
    ThrottledError,
    TransientError,
    translate_auth_errors,
    translate_response_errors,
)
from tradingagents.infrastructure.rate_limits import RateLimiterRegistry
from tradingagents.infrastructure.retry_after import parse_retry_delay
from tradingagents.infrastructure.storage import from_seconds
from tradingagents.market_data.prices import PriceHistory

_STOCK_SUBREDDITS = "stocks+investing+StockMarket+wallstreetbets"
_CRYPTO_SUBREDDITS = "CryptoCurrency+CryptoMarkets"
_MAX_POST_AGE = timedelta(days=364)
_PAGE_SIZE = 100
_RESPONSE_TIMEOUT_SECONDS = 60
_MAX_PAGES = 10
_TIMEOUT_SECONDS = 20
_USERNAME_PATTERN = re.compile(r"(?<!\w)(?:u|user)/[\w\\-]+", re.IGNORECASE)


class RedditPosts(KeyedVendor):
    """Posts of the last year about US listings and crypto. `clock` returns the current time."""

    name = "Reddit"
    kind: FactKind = "post"
    variables = ("REDDIT_CLIENT_ID", "REDDIT_CLIENT_SECRET")
    default_url = "https://www.reddit.com"
    requests_per_second = 1.5  # Reddit allows 100 per minute.

    def __init__(
        self,
        *keys: str,
        rate_limiters: RateLimiterRegistry,
        url: str | None = None,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        super().__init__(*keys, rate_limiters=rate_limiters, url=url)
        client_id, client_secret = keys
        # The addresses are always passed, or praw would read them from a praw.ini in the working directory.
        self._options: dict[str, Any] = {
            "client_id": client_id,
            "client_secret": client_secret,
            "oauth_url": f"{url}/" if url else "https://oauth.reddit.com",
            "reddit_url": self._url,
        }
        self._clock = clock
        self._retry_policy = RetryPolicy(self._rate_limiter, max_attempts=1)  # praw retries internally.
        self._lock = threading.Lock()  # praw is not thread-safe.
        self._exit_stack = ExitStack()

    def close(self) -> None:
        """Close praw's HTTP session."""
        super().close()
        self._exit_stack.close()

    @cached_property
    def _reddit(self) -> Any:
        import praw
        from requests import Session

        return praw.Reddit(
            user_agent=f"python:tradingagents:{__version__}",
            check_for_updates=False,
            check_for_async=False,
            timeout=_TIMEOUT_SECONDS,
            requestor_kwargs={"session": self._exit_stack.enter_context(Session())},
            **self._options,
        )

    def get_archive_key(self, stock: PriceHistory) -> str:
        """Return the symbol of `stock`. Raises UnavailableError unless it is a US listing or a coin."""
        coin = get_coin_symbol(stock)
        return f"{coin}-USD" if coin else list_ticker_spellings(stock.ticker)[0]

    def fetch_facts(self, stock: PriceHistory, start: datetime, end: datetime) -> Iterator[FetchResult]:
        """Yield the posts about `stock` from now back to `start`, because the search has no date filter.

        Raises:
            UnavailableError: A request failed, or `stock` is not covered.
        """
        now = self._clock()
        if end <= now - _MAX_POST_AGE:
            return
        coin = get_coin_symbol(stock)
        path = f"r/{_CRYPTO_SUBREDDITS if coin else _STOCK_SUBREDDITS}/search"
        search_term = coin or list_ticker_spellings(stock.ticker)[-1]
        query = {"q": f'"{search_term}"', "restrict_sr": "on", "sort": "new", "t": "year", "limit": _PAGE_SIZE}
        oldest_time = now
        for page_index in range(_MAX_PAGES):
            with self._lock, translate_auth_errors(*self.variables), translate_response_errors(self.name):
                listing = self._retry_policy.call_with_retries(lambda: self._request_json(path, query))["data"]
                posts = [_parse_post(child["data"]) for child in require_list(listing["children"])]
                query["after"] = listing.get("after")
            # Reddit truncates long listings without a flag, so only a short first page is known to be complete.
            is_complete = page_index == 0 and len(posts) < _PAGE_SIZE and not query["after"]
            oldest_time = now - _MAX_POST_AGE if is_complete else min([oldest_time, *(post.known_at for post in posts)])
            is_last_page = not query["after"] or page_index + 1 == _MAX_PAGES
            yield FetchResult(posts, oldest_time, now, is_oldest=is_last_page)
            if is_last_page or oldest_time <= start:
                return

    def _request_json(self, path: str, query: dict[str, Any]) -> Any:
        """Return plain JSON, because praw's models send another request when a field is missing."""
        from prawcore.exceptions import BadJSON, PrawcoreException, RequestException, ResponseException

        try:
            return run_with_timeout(
                _RESPONSE_TIMEOUT_SECONDS, lambda: self._reddit.request(method="GET", path=path, params=query)
            )
        except TimeoutError:
            raise TransientError(f"{self.name} did not answer within {_RESPONSE_TIMEOUT_SECONDS} s") from None
        except BadJSON:
            raise ValueError("The response body is not JSON.") from None
        except RequestException as error:
            cause = type(error.original_exception).__name__
            raise TransientError(f"{self.name} could not be reached ({cause})") from None
        except ResponseException as error:
            status = error.response.status_code
            if status == 429 or status >= 500:
                error_type = ThrottledError if status == 429 else TransientError
                retry_after = parse_retry_delay(error.response.headers) or 0
                raise error_type(f"{self.name} answered {status}", retry_after) from None
            raise PermanentError(f"{self.name} answered {status}", status) from None
        except PrawcoreException:
            raise PermanentError(f"{self.name} refused to sign in", 401) from None


def _parse_post(item: dict[str, Any]) -> Fact:
    # Titles are immutable. An edited body can describe later events, and its original is unavailable.
    body = item.get("selftext")
    is_original = not item.get("edited") and body not in ("[removed]", "[deleted]")
    return Fact(
        "post",
        from_seconds(int(item["created_utc"])),
        _redact_usernames(item["title"]),
        _redact_usernames(body) if is_original else "",
        collapse_whitespace(f"r/{item['subreddit']}"),
        url=collapse_whitespace(f"https://www.reddit.com/comments/{item['id']}"),
    )


def _redact_usernames(text: str | None) -> str:
    return _USERNAME_PATTERN.sub("[user]", to_plain_text(text))
