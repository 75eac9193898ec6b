"""The caps on dollars and tokens that all calls of one job share."""

import threading
from bisect import bisect_left
from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

from tradingagents.domain.decision import Usage
from tradingagents.domain.errors import BudgetError, InputError
from tradingagents.infrastructure.cancellation import POLL_SECONDS, CancellationToken
from tradingagents.llm.cost import compute_cost
from tradingagents.llm.providers import ModelSpec
from tradingagents.settings import Settings, get_env_name

# Low, because numbers and non-Latin scripts take more tokens than English prose.
_BYTES_PER_TOKEN = 2.5
# What a provider adds to the request's text: message framing and its instructions for tools.
_INPUT_OVERHEAD_TOKENS = 512
# Near a cap, an output limit is lowered no further than these, since a truncated reply is paid for and unusable.
_MIN_OUTPUT_FACTOR = 2  # times the model's longest reply so far
_MIN_UNSEEN_OUTPUT_TOKENS = 8000  # before the model's first reply
_MIN_FIRST_OUTPUT_TOKENS = 512  # before the job has spent anything, so that a small cap allows a call in each rerun


def estimate_tokens(text: str) -> int:
    """Return a deliberately high estimate of the number of tokens in `text`."""
    return round(len(text.encode(errors="replace")) / _BYTES_PER_TOKEN)


@dataclass(eq=False)
class Reservation:
    """The `max_usage` of one request, whose `output_tokens` is the output limit to send.

    The caller sets `is_unconfirmed` if the request may be billed although no usage was reported. It then stays
    counted against the caps.
    """

    max_usage: Usage
    is_unconfirmed: bool = False


class Budget:
    """One job's usage. Each request first reserves the most that it can use, so no cap is exceeded.

    Args:
        settings: The caps `max_cost_usd` and `max_total_tokens`, and the reply limit `max_tokens`.

    Attributes:
        total_usage: The usage recorded so far.
    """

    def __init__(self, settings: Settings) -> None:
        self.total_usage = Usage()
        self._settings = settings
        self._reservations: list[Reservation] = []
        self._unconfirmed_usage = Usage()
        self._observers: list[Callable[[], None]] = []
        self._peak_tokens: dict[str, tuple[int, int]] = {}  # input and output, by model label
        self._condition = threading.Condition()

    def check_price_known(self, spec: ModelSpec) -> None:
        """Raise InputError if `max_cost_usd` is set and the model `spec` has no known price."""
        if self._settings.max_cost_usd is not None and compute_cost(spec, 1, 1) is None:
            raise InputError(
                f"The price of {spec.label} is unknown, so max_cost_usd cannot be enforced. "
                f"Use max_total_tokens ({get_env_name('max_total_tokens')}) instead."
            )

    def record_usage(self, spec: ModelSpec, usage: Usage) -> None:
        """Add `usage`, that of one call to the model `spec`, to the total."""
        with self._condition:
            self.total_usage += usage
            if not usage.cached_calls:
                peak_input, peak_output = self._peak_tokens.get(spec.label, (0, 0))
                self._peak_tokens[spec.label] = (
                    max(peak_input, usage.input_tokens),
                    max(peak_output, usage.output_tokens),
                )
            observers = [] if usage.cached_calls else list(self._observers)
        for observer in observers:
            observer()

    def add_saved_usage(self, record_id: str, saved_usage: Usage) -> Usage:
        """Return the usage to store in the record `record_id`: its `saved_usage` so far, plus this job's."""
        return saved_usage + self.total_usage

    @contextmanager
    def observe_usage(self, observer: Callable[[], None]) -> Generator[None]:
        """Call `observer` after each paid call is recorded during the block, in the thread of that call."""
        with self._condition:
            self._observers.append(observer)
        try:
            yield
        finally:
            with self._condition:
                self._observers.remove(observer)

    @contextmanager
    def reserve_call(
        self, spec: ModelSpec, request_text: str, max_output_tokens: int, cancellation: CancellationToken
    ) -> Generator[Reservation]:
        """Wait until one request fits under the caps, and yield its reservation. Call `record_usage` inside the block.

        Args:
            spec: The model that receives the request.
            request_text: The prompt and the reply's schema.
            max_output_tokens: The request's output limit. The reservation has a lower one if only that fits.
            cancellation: Ends the wait.

        Raises:
            BudgetError: The request could exceed a cap, and no other request is in flight.
            JobCancelledError: The job was cancelled during the wait.
        """
        with self._condition:
            # A token has at least one byte.
            input_tokens = len(request_text.encode(errors="replace")) + _INPUT_OVERHEAD_TOKENS
            while True:
                reserved = (item.max_usage for item in self._reservations)
                committed_usage = sum(reserved, self.total_usage + self._unconfirmed_usage)
                if max_usage := self._fit_request(
                    spec, input_tokens, max_output_tokens, committed_usage, can_wait=bool(self._reservations)
                ):
                    break
                self._condition.wait(POLL_SECONDS)
                cancellation.raise_if_cancelled()
            reservation = Reservation(max_usage)
            self._reservations.append(reservation)
        try:
            yield reservation
        finally:
            with self._condition:
                self._reservations.remove(reservation)
                if reservation.is_unconfirmed:
                    self._unconfirmed_usage += reservation.max_usage
                self._condition.notify_all()

    def _fit_request(
        self, spec: ModelSpec, input_tokens: int, max_output_tokens: int, committed_usage: Usage, can_wait: bool
    ) -> Usage | None:
        """Return the largest usage of the request that fits beside `committed_usage`, or None to wait."""
        peak_input, peak_output = self._peak_tokens.get(spec.label, (0, 0))
        input_tokens = max(input_tokens, peak_input)  # a gateway may add text of its own

        def build_usage(output_tokens: int) -> Usage:
            cost_usd = compute_cost(spec, input_tokens, output_tokens) if self._settings.max_cost_usd else 0.0
            return Usage(input_tokens=input_tokens, output_tokens=output_tokens, cost_usd=cost_usd)

        def find_cap(output_tokens: int) -> str | None:
            return self._find_exceeded_cap(committed_usage + build_usage(output_tokens))

        if find_cap(max_output_tokens) is None:
            return build_usage(max_output_tokens)
        if can_wait:
            return None  # requests in flight usually use less than they reserved
        has_spent = committed_usage.input_tokens + committed_usage.output_tokens > 0
        default_tokens = _MIN_UNSEEN_OUTPUT_TOKENS if has_spent else _MIN_FIRST_OUTPUT_TOKENS
        min_tokens = self._settings.max_tokens or peak_output * _MIN_OUTPUT_FACTOR or default_tokens
        min_tokens = min(min_tokens, max_output_tokens)
        if cap := find_cap(min_tokens):
            if has_spent:
                raise self._make_cap_error(cap, committed_usage)
            raise BudgetError(f"No request was sent: one call to {spec.label} could exceed {cap}. Raise the cap.")
        limits = range(min_tokens, max_output_tokens)
        return build_usage(limits[bisect_left(limits, True, key=lambda limit: find_cap(limit) is not None) - 1])

    def _find_exceeded_cap(self, usage: Usage) -> str | None:
        max_cost_usd, max_total_tokens = self._settings.max_cost_usd, self._settings.max_total_tokens
        if max_cost_usd is not None and (usage.cost_usd or 0) > max_cost_usd:
            return f"max_cost_usd (${max_cost_usd:g})"
        if max_total_tokens is not None and usage.input_tokens + usage.output_tokens > max_total_tokens:
            return f"max_total_tokens ({max_total_tokens:,})"
        return None

    def _make_cap_error(self, cap: str, usage: Usage) -> BudgetError:
        cost = "" if usage.cost_usd is None else f" and ${usage.cost_usd:.4f}"
        remedy = "Run it again without fresh" if self._settings.fresh else "Run it again"
        return BudgetError(
            f"Stopped after {usage.input_tokens + usage.output_tokens:,} tokens{cost}: the next call could exceed "
            f"{cap}. The replies so far are cached. {remedy} to resume, or raise the cap."
        )


class JobControl(Protocol):
    """The part of a job's context that limits its model calls."""

    budget: Budget
    cancellation: CancellationToken
