"""Negotiates, once for each model, the request format that it accepts."""

import threading
import time
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal

from tradingagents.infrastructure.cancellation import POLL_SECONDS, CancellationToken
from tradingagents.llm.failures import FailureKind

OutputMode = Literal["json_schema", "function_calling", "plain"]

# Most servers reject a format immediately. Every process waits this long once, and a later rejection costs nothing.
PROBE_DELAY_SECONDS = 0.2
# The failures that another request format may avoid.
FORMAT_FAILURES: tuple[FailureKind, ...] = ("output_mode", "temperature", "max_tokens_name", "rejected")

_FALLBACK_MODES: dict[OutputMode, OutputMode] = {"json_schema": "function_calling", "function_calling": "plain"}


@dataclass(frozen=True)
class RequestFormat:
    """The options in which servers differ.

    Attributes:
        mode: How the reply's schema is sent.
        sends_temperature: Whether requests include `temperature`.
        renames_max_tokens: Whether to swap the provider's usual choice of `max_tokens` or `max_completion_tokens`.
    """

    mode: OutputMode = "json_schema"
    sends_temperature: bool = True
    renames_max_tokens: bool = False

    def get_fallback(self, failure_kind: FailureKind) -> RequestFormat | None:
        """Return the format to try after this one failed with `failure_kind`, or None if there is none."""
        if failure_kind == "temperature" and self.sends_temperature:
            return replace(self, sends_temperature=False)
        if failure_kind == "max_tokens_name" and not self.renames_max_tokens:
            return replace(self, renames_max_tokens=True)
        if failure_kind in ("output_mode", "rejected") and self.mode in _FALLBACK_MODES:
            return replace(self, mode=_FALLBACK_MODES[self.mode])
        return None


class FormatNegotiator:
    """One model's current format. Until it is confirmed, one request is sent ahead of the others as a probe."""

    def __init__(self) -> None:
        self._format = RequestFormat()
        self._is_confirmed = False
        self._probe_started_at: float | None = None
        self._condition = threading.Condition()

    @contextmanager
    def try_format(self, cancellation: CancellationToken) -> Generator[RequestFormat]:
        """Yield the format for one request. Call `record_success` or `record_rejection` inside the block.

        Raises:
            JobCancelledError: `cancellation` was cancelled while waiting for a probe.
        """
        with self._condition:
            while self._is_probe_pending():
                cancellation.raise_if_cancelled()
                self._condition.wait(POLL_SECONDS)
            is_probe = not self._is_confirmed and self._probe_started_at is None
            if is_probe:
                self._probe_started_at = time.monotonic()
            request_format = self._format
        try:
            yield request_format
        finally:
            with self._condition:
                if is_probe:
                    self._probe_started_at = None
                self._condition.notify_all()

    def record_success(self, request_format: RequestFormat) -> None:
        """Record that the server accepted `request_format`."""
        with self._condition:
            self._is_confirmed |= request_format == self._format

    def record_rejection(self, request_format: RequestFormat, failure_kind: FailureKind) -> bool:
        """Record that `request_format` failed with `failure_kind`, and return whether there is another to try."""
        with self._condition:
            if request_format != self._format:
                return True  # another request has already selected a fallback
            fallback = request_format.get_fallback(failure_kind)
            if fallback is None or (failure_kind == "rejected" and self._is_confirmed):
                return False
            self._format, self._is_confirmed = fallback, False
            return True

    def _is_probe_pending(self) -> bool:
        if self._is_confirmed or self._probe_started_at is None:
            return False
        return time.monotonic() - self._probe_started_at < PROBE_DELAY_SECONDS
