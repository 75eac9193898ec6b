"""The connection to Yahoo through yfinance, which manages the cookie that Yahoo requires."""

import logging
import threading
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tradingagents.domain.errors import TradingAgentsError
from tradingagents.infrastructure.http import PermanentError, RetryPolicy, ThrottledError, TransientError
from tradingagents.infrastructure.rate_limits import RateLimiterRegistry
from tradingagents.infrastructure.storage import create_private_directory

TIMEOUT_SECONDS = 20
_REQUESTS_PER_SECOND = 4
_DEFAULT_URL = "https://query2.finance.yahoo.com"
_NULL_HANDLER = logging.NullHandler()
_YFINANCE_LOCK = threading.Lock()  # Guards the global state of yfinance.


class YahooConnection:
    """The HTTP session that all requests to Yahoo share. The caller closes it.

    Args:
        cache_directory: Contains the cached prices and yfinance's databases.
        session: Replaces the default curl_cffi session.
        url: Replaces Yahoo's hosts in the default session.
    """

    def __init__(self, cache_directory: Path, session: Any = None, url: str | None = None) -> None:
        self.cache_directory = cache_directory
        self.url = url or _DEFAULT_URL
        self._redirect_url = url
        self._session = session
        self._is_initialized = False

    def create_retry_policy(self, rate_limiters: RateLimiterRegistry) -> RetryPolicy:
        """Return a policy with its own circuit, on the one limiter in `rate_limiters` that all of Yahoo shares."""
        return RetryPolicy(rate_limiters.get_limiter(self.url, "", _REQUESTS_PER_SECOND))

    def get_session(self) -> Any:
        """Return the HTTP session. The first call configures yfinance."""
        import yfinance

        with _YFINANCE_LOCK:
            if not self._is_initialized:  # Only once: relocating yfinance's cache closes it for other threads.
                yfinance.config.debug.hide_exceptions = False  # Otherwise an outage returns an empty history.
                # It logs an error for every fund, which has no earnings dates.
                logging.getLogger("yfinance").addHandler(_NULL_HANDLER)
                create_private_directory(self.cache_directory / "yfinance")  # It contains the session cookie.
                yfinance.set_tz_cache_location(str(self.cache_directory / "yfinance"))
                if self._session is None:
                    self._session = _create_session(self._redirect_url)
                self._is_initialized = True
        return self._session

    def close(self) -> None:
        """Close the HTTP session, if it was used."""
        with _YFINANCE_LOCK:
            if self._is_initialized:
                from yfinance.data import YfData

                # YfData is a process-wide singleton. Its other users must not inherit a closed session.
                if YfData()._session is self._session:
                    YfData(session=_create_session(None))
                self._session.close()

    def get_json(self, path: str, parameters: dict[str, Any]) -> Any:
        """Return the JSON at `path` for the query `parameters`, bypassing yfinance's cache, which never expires.

        Raises:
            TransientError: Yahoo is unreachable, overloaded, or sent a malformed response.
            PermanentError: Yahoo rejected the request.
        """
        from yfinance.data import YfData

        with translate_yahoo_errors():
            response = YfData(session=self.get_session()).get(
                _DEFAULT_URL + path, params=parameters, timeout=TIMEOUT_SECONDS
            )
            if response.status_code != 200:
                raise _create_status_error(response.status_code)
            return response.json()


@contextmanager
def translate_yahoo_errors() -> Generator[None]:
    """Convert yfinance's exceptions, which contain URLs and whole pages, to TransientError or PermanentError."""
    from yfinance.cache import get_cookie_cache, get_tz_cache
    from yfinance.data import YfData
    from yfinance.exceptions import YFException, YFRateLimitError

    try:
        yield
    except TradingAgentsError:
        raise
    except (YFException, OSError, LookupError, TypeError, ValueError, AttributeError) as error:
        YfData.cache_get.cache_clear()  # It also caches failed responses, which a retry would receive.
        status = getattr(getattr(error, "response", None), "status_code", None) or 0
        if isinstance(error, YFRateLimitError):
            raise _create_status_error(429) from None
        if status >= 400:
            raise _create_status_error(status) from None
        if isinstance(error, OSError) and not isinstance(error, ValueError):
            raise TransientError(f"Yahoo could not be reached ({type(error).__name__})") from None
        raise TransientError("Yahoo sent an answer that could not be read") from None
    finally:
        # yfinance opens its SQLite caches once in each thread, and closes only the main thread's.
        for cache in (get_tz_cache(), get_cookie_cache()):
            if cache.db is not None:
                cache.db.close()


def _create_status_error(status: int) -> Exception:
    message = f"Yahoo answered {status}"
    if status == 429:
        return ThrottledError(message)
    return TransientError(message) if status >= 500 else PermanentError(message, status)


def _create_session(redirect_url: str | None) -> Any:
    from curl_cffi import requests

    # yfinance uses several hosts, and has no setting for them.
    class RedirectingSession(requests.Session):
        def request(self, method: Any, url: str, *arguments: Any, **options: Any) -> Any:
            path_and_query = urlsplit(url)._replace(scheme="", netloc="").geturl()
            return super().request(method, f"{redirect_url}{path_and_query}", *arguments, **options)

    return (RedirectingSession if redirect_url else requests.Session)(impersonate="chrome")
