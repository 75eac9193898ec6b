"""An HTTP client for vendors, with rate limiting, retries, and no key in any log or error."""

import threading
import time
from collections.abc import Callable, Collection, Generator, Mapping
from contextlib import contextmanager
from typing import Any

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception_type, retry_if_not_exception_type

from tradingagents.domain.errors import UnavailableError
from tradingagents.domain.redaction import redact_text
from tradingagents.infrastructure.adaptive_rate_limit import MAX_REFUSALS_PER_CALL, AdaptiveRateLimiter
from tradingagents.infrastructure.cancellation import CancellationToken, run_with_timeout
from tradingagents.infrastructure.retry_after import parse_retry_delay

RESPONSE_TIMEOUT_SECONDS = 120

_READ_TIMEOUT_SECONDS = 20
_MAX_THROTTLED_SECONDS = 180
_MAX_ATTEMPTS = 3
_MAX_BACKOFF_SECONDS = 30
_CIRCUIT_FAILURE_THRESHOLD = 3
_CIRCUIT_OPEN_SECONDS = 60


class PermanentError(UnavailableError):
    """A failure that a retry would repeat. `status` is the HTTP status, and `body` is the response text."""

    def __init__(self, message: str, status: int, body: str = "") -> None:
        super().__init__(message)
        self.status = status
        self._body = redact_text(body)  # Never displayed, because it can contain the key.

    def body_contains(self, phrase: str) -> bool:
        """Return whether the redacted response body contains `phrase`."""
        return phrase in self._body


class TransientError(UnavailableError):
    """A failure that a retry may resolve. `retry_after` is the delay in seconds that the vendor requested."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class ThrottledError(TransientError):
    """The vendor refused a request because of a rate limit. Its limiter slows down, and the request is retried."""


class QuotaError(UnavailableError):
    """A quota is spent, so no retry is made, and later calls fail without a request while the circuit is open."""


class RetryPolicy:
    """Rate limiting, retries and a circuit breaker for one vendor.

    After a call exhausts its attempts, later calls get one attempt each, until the vendor responds. Three
    consecutive failed calls open the circuit for 60 seconds. A ThrottledError uses no attempt: the call waits until
    the vendor has accepted no request for 180 seconds.

    Args:
        rate_limiter: Delays every attempt.
        max_attempts: The maximum number of attempts per call.
    """

    def __init__(self, rate_limiter: AdaptiveRateLimiter, max_attempts: int = _MAX_ATTEMPTS) -> None:
        self._rate_limiter = rate_limiter
        self._max_attempts = max_attempts
        self._failure_count = 0
        self._circuit_state = (0.0, "")

    def call_with_retries[T](self, request: Callable[[], T]) -> T:
        """Return the result of `request`, retrying it after a TransientError.

        Raises:
            UnavailableError: The last attempt failed, or the circuit is open.
            JobCancelledError: The active job was cancelled during a wait.
        """
        retrying = Retrying(
            retry=retry_if_exception_type(TransientError) & retry_if_not_exception_type(ThrottledError),
            sleep=CancellationToken.get_active().sleep_for,
            stop=lambda state: self._failure_count > 0 or state.attempt_number >= self._max_attempts,
            wait=_compute_backoff,
            reraise=True,
        )
        try:
            result: T = retrying(self._attempt_request, request)
        except TransientError as error:
            self._failure_count += 1
            if self._failure_count >= _CIRCUIT_FAILURE_THRESHOLD:
                self.open_circuit(str(error))
            raise
        except QuotaError as error:
            self.open_circuit(str(error))
            raise
        except PermanentError:
            self._failure_count = 0
            raise
        self._failure_count = 0
        return result

    def open_circuit(self, reason: str, seconds: float = _CIRCUIT_OPEN_SECONDS) -> None:
        """Make every call in the next `seconds` raise UnavailableError with the message `reason`."""
        self._circuit_state = max(self._circuit_state, (time.monotonic() + seconds, reason))

    def _attempt_request[T](self, request: Callable[[], T]) -> T:
        refusal_count = 0
        while True:
            self._check_circuit()
            permitted_at = self._rate_limiter.acquire_permit()
            self._check_circuit()  # It may have opened during the wait.
            try:
                result = request()
            except ThrottledError as error:
                refusal_count += 1
                can_wait = self._rate_limiter.record_refusal(permitted_at, error.retry_after, _MAX_THROTTLED_SECONDS)
                if not can_wait or refusal_count >= MAX_REFUSALS_PER_CALL:
                    raise
            except PermanentError:
                self._rate_limiter.record_acceptance(permitted_at)
                raise
            else:
                self._rate_limiter.record_acceptance(permitted_at)
                return result

    def _check_circuit(self) -> None:
        open_until, reason = self._circuit_state
        if time.monotonic() < open_until:
            raise UnavailableError(reason)


class VendorClient:
    """A thread-safe HTTP client. The caller closes it.

    Args:
        vendor: The vendor's name in error messages.
        rate_limiter: Delays every request.
        headers: Sent with every request.
        throttle_statuses: The statuses besides 429 with which the vendor reports a rate limit.
    """

    def __init__(
        self,
        vendor: str,
        rate_limiter: AdaptiveRateLimiter,
        headers: Mapping[str, str] | None = None,
        throttle_statuses: Collection[int] = (),
    ) -> None:
        self.vendor = vendor
        self._throttle_statuses = {429, *throttle_statuses}
        self.retry_policy = RetryPolicy(rate_limiter)
        self._headers = headers
        self._client: httpx.Client | None = None
        self._is_closed = False
        self._lock = threading.Lock()

    def close(self) -> None:
        """Close the connection pool. Later requests raise UnavailableError."""
        with self._lock:
            self._is_closed = True
            if self._client:
                self._client.close()

    def get_response(self, url: str, parameters: Mapping[str, Any] | None = None) -> httpx.Response:
        """Return the response to a GET of `url` with the query `parameters`.

        Raises:
            PermanentError: The status is an error other than 429 or 5xx.
            UnavailableError: Every attempt failed.
        """
        return self.retry_policy.call_with_retries(lambda: self._send_request(url, parameters))

    def get_json(
        self, url: str, parameters: Mapping[str, Any] | None = None, validate_body: Callable[[Any], None] | None = None
    ) -> Any:
        """Return the decoded body of a GET of `url` with the query `parameters`.

        `validate_body` detects errors that are reported with status 200. It raises TransientError to cause a retry,
        ThrottledError for a rate limit, and QuotaError for a spent quota.

        Raises:
            UnavailableError: The request failed, or the body is not JSON.
        """

        def request_json() -> Any:
            response = self._send_request(url, parameters)
            try:
                body = response.json()
            except ValueError:
                raise UnavailableError(f"{self.vendor} did not answer with JSON") from None
            if validate_body:
                validate_body(body)
            return body

        return self.retry_policy.call_with_retries(request_json)

    def _get_client(self) -> httpx.Client:
        with self._lock:
            if self._is_closed:
                raise UnavailableError(f"the client of {self.vendor} is closed")
            if self._client is None:  # Created lazily, because loading the TLS certificates is slow.
                self._client = httpx.Client(headers=self._headers, timeout=_READ_TIMEOUT_SECONDS)
            return self._client

    def _send_request(self, url: str, parameters: Mapping[str, Any] | None) -> httpx.Response:
        client = self._get_client()
        try:
            response = run_with_timeout(RESPONSE_TIMEOUT_SECONDS, lambda: client.get(url, params=parameters))
        except TimeoutError:
            raise TransientError(f"{self.vendor} sent no complete response in {RESPONSE_TIMEOUT_SECONDS} s") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            # Not chained: the cause contains the URL, which can contain the key.
            raise TransientError(f"{self.vendor} could not be reached ({type(error).__name__})") from None
        status = response.status_code
        if status in self._throttle_statuses or status >= 500:
            error_type = ThrottledError if status in self._throttle_statuses else TransientError
            raise error_type(f"{self.vendor} answered {status}", parse_retry_delay(response.headers) or 0)
        if not response.is_success:
            raise PermanentError(f"{self.vendor} answered {status}", status, response.text)
        return response


@contextmanager
def translate_response_errors(vendor: str) -> Generator[None]:
    """Raise UnavailableError, naming `vendor`, if the block fails to parse a response."""
    try:
        yield
    except LookupError, TypeError, ValueError, AttributeError, ArithmeticError:
        raise UnavailableError(f"{vendor} sent an answer that could not be read") from None


@contextmanager
def translate_auth_errors(*variables: str) -> Generator[None]:
    """Raise UnavailableError, naming the key `variables`, if the vendor rejects the block's credentials."""
    try:
        yield
    except PermanentError as error:
        if error.status in (401, 403) or error.body_contains("api_key"):
            raise UnavailableError(f"{error}; check {' and '.join(variables)}") from None
        raise


def _compute_backoff(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    retry_after = error.retry_after if isinstance(error, TransientError) else 0
    return float(min(max(retry_after, 0.25 * 2**state.attempt_number), _MAX_BACKOFF_SECONDS))
