"""Obtains a typed reply from the cache or from a language model, with retries."""

import json
import random
import threading
import time
from concurrent.futures import Future, wait
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import BaseModel

from tradingagents.domain.decision import Usage
from tradingagents.domain.errors import JobCancelledError
from tradingagents.infrastructure.adaptive_rate_limit import MAX_REFUSALS_PER_CALL
from tradingagents.llm.budget import JobControl
from tradingagents.llm.cache import compute_cache_key
from tradingagents.llm.call_errors import make_call_error
from tradingagents.llm.endpoint import ReplyDefect
from tradingagents.llm.failures import Failure
from tradingagents.llm.output_limit import PORTABLE_OUTPUT_TOKENS, compute_output_limit, raise_output_limit
from tradingagents.llm.parsing import BadReplyError, build_json_schema, parse_reply
from tradingagents.llm.pool import ModelPool
from tradingagents.llm.prompt import Prompt
from tradingagents.llm.providers import ModelSpec
from tradingagents.llm.request_format import FORMAT_FAILURES, RequestFormat
from tradingagents.llm.result import CallResult, decode_result, encode_result
from tradingagents.settings import Settings

INITIAL_BACKOFF_SECONDS = 1.0
MAX_BACKOFF_SECONDS = 30.0
TIME_LIMIT_SECONDS = 600.0
# Added to the deadline of a reply, so that the provider's client times out first and closes an idle connection.
DEADLINE_MARGIN_SECONDS = 5.0

# The number of replies that one call may pay for that reach the output limit or the deadline.
_MAX_OVERRUNS = 2


@dataclass
class _CallState[Reply: BaseModel]:
    """The state of one call across its attempts."""

    cache_key: str
    reply_type: type[Reply]
    schema: dict[str, Any]
    original_prompt: Prompt
    prompt: Prompt
    max_output_tokens: int
    correction: str = ""
    retry_count: int = 0
    refusal_count: int = 0
    overrun_count: int = 0
    permitted_at: float = 0.0  # the time of the latest request's permit
    usage: Usage = field(default_factory=Usage)
    deadline: float | None = None
    last_request: Future[None] | None = None  # completes when that request's thread has finished

    @property
    def corrected_prompt(self) -> Prompt:
        return replace(self.prompt, user=self.prompt.user + self.correction)

    @property
    def remaining_seconds(self) -> float:
        return (self.deadline or 0) - time.monotonic()


class ModelClient:
    """One job's access to one model.

    Args:
        spec: The model.
        settings: The request options, retry count and timeout.
        pool: The process's connections, cache, and limits on concurrency and rate.
        job: The budget and the cancellation token.

    Raises:
        InputError: The provider's client cannot be created.
    """

    def __init__(self, spec: ModelSpec, settings: Settings, pool: ModelPool, job: JobControl) -> None:
        self.spec = spec
        self._settings = settings
        self._job = job
        self._cache = pool.cache
        self._call_slots = pool.call_slots
        self._raised_output_limits = pool.raised_output_limits
        self._rate_limiter = pool.rate_limiters.get_adaptive_limiter(spec.address or spec.provider, spec.key_name)
        self._endpoint, self._negotiator = pool.get_endpoint(spec, settings)
        self._time_limit_seconds = max(TIME_LIMIT_SECONDS, 2 * settings.llm_timeout)

    def request_reply[Reply: BaseModel](
        self, caller_name: str, prompt: Prompt, reply_type: type[Reply], sample: int = 0
    ) -> CallResult[Reply]:
        """Return the model's reply to `prompt`. Identical calls, from any thread or process, share one request.

        Args:
            caller_name: The role or task that errors name.
            prompt: The prompt. Its evidence is trimmed if it exceeds the model's context.
            reply_type: Validates the reply.
            sample: The index of a repeat. Each index has its own reply.

        Raises:
            ModelError: No valid reply was received within the retry and time limits.
            BudgetError: A request could exceed the job's cap.
            JobCancelledError: The job was cancelled. No further request is sent.
            StorageError: The cache cannot be read or written.
        """
        self._job.cancellation.raise_if_cancelled()
        schema = build_json_schema(reply_type)
        cache_key = compute_cache_key(self.spec, self._settings, prompt, schema, sample)
        max_output_tokens = self._settings.max_tokens or max(
            compute_output_limit(self.spec, schema), self._raised_output_limits.get(self.spec.label, 0)
        )
        call = _CallState(cache_key, reply_type, schema, prompt, prompt, max_output_tokens)
        if result := self._load_cached_result(call):
            return result
        with ExitStack() as key_lock:
            key_lock.enter_context(self._cache.lock_key(cache_key, self._job.cancellation))
            try:
                return self._load_cached_result(call) or self._request_with_retries(caller_name, call)
            except JobCancelledError:
                # A request in flight is still paid for and cached, so an identical call must wait for it.
                if call.last_request and not call.last_request.done():
                    arguments = (call.last_request, key_lock.pop_all(), self._time_limit_seconds)
                    threading.Thread(target=_release_after_request, args=arguments, daemon=True).start()
                raise

    def _load_cached_result[Reply: BaseModel](self, call: _CallState[Reply]) -> CallResult[Reply] | None:
        entry = None if self._settings.fresh else self._cache.get_entry(call.cache_key)
        # A corrupt entry is a miss, and the new reply replaces it.
        result = None if entry is None else decode_result(entry, call.reply_type, call.original_prompt)
        if result:
            self._job.budget.record_usage(self.spec, result.usage)
        return result

    def _request_with_retries[Reply: BaseModel](self, caller_name: str, call: _CallState[Reply]) -> CallResult[Reply]:
        while True:
            self._wait_for_rate_limit(call)
            outcome = self._run_attempt(call)
            if isinstance(outcome, CallResult):
                return outcome
            if isinstance(outcome, BadReplyError):
                self._prepare_correction(caller_name, call, outcome)
            elif outcome is not None:
                self._prepare_retry(caller_name, call, outcome)

    def _wait_for_rate_limit[Reply: BaseModel](self, call: _CallState[Reply]) -> None:
        # The wait holds no semaphore and no reservation, and does not count against the call's time limit.
        started_at = time.monotonic()
        self._rate_limiter.wait_for_permit(self._job.cancellation)
        if call.deadline:
            call.deadline += time.monotonic() - started_at

    def _can_retry[Reply: BaseModel](self, call: _CallState[Reply]) -> bool:
        return call.retry_count < self._settings.llm_max_retries and call.overrun_count < _MAX_OVERRUNS

    def _prepare_correction[Reply: BaseModel](
        self, caller_name: str, call: _CallState[Reply], error: BadReplyError
    ) -> None:
        call.overrun_count += error.is_truncated
        if not self._can_retry(call) or call.remaining_seconds <= 0:
            raise make_call_error(caller_name, error, self.spec, self._settings)
        if error.is_truncated and not self._settings.max_tokens:
            call.max_output_tokens = raise_output_limit(call.max_output_tokens)
        call.correction = f"\n\nYour last try failed: {error}. Send only the JSON object, and keep it brief."
        call.retry_count += 1

    def _prepare_retry[Reply: BaseModel](self, caller_name: str, call: _CallState[Reply], failure: Failure) -> None:
        remedy, retry_after_seconds = None, failure.retry_after_seconds or 0
        if failure.kind == "rate_limit":
            call.refusal_count += 1
            if not self._rate_limiter.record_refusal(call.permitted_at, retry_after_seconds, self._time_limit_seconds):
                remedy = f"The rate limit lasts longer than the time limit of {self._time_limit_seconds:.0f} s."
            elif self._settings.llm_max_retries and call.refusal_count < MAX_REFUSALS_PER_CALL:
                return
        elif failure.kind == "context_length" and (trimmed_prompt := call.prompt.trim_evidence()):
            call.prompt = trimmed_prompt
            return
        elif failure.kind == "max_tokens_value" and not self._settings.max_tokens:
            if call.max_output_tokens > PORTABLE_OUTPUT_TOKENS:
                call.max_output_tokens = PORTABLE_OUTPUT_TOKENS
                return
        elif failure.kind == "transient" and self._can_retry(call):
            delay_seconds = _compute_backoff(call.retry_count) + retry_after_seconds
            if delay_seconds <= call.remaining_seconds:
                self._job.cancellation.sleep_for(delay_seconds)
                call.retry_count += 1
                return
            remedy = f"A retry in {delay_seconds:.0f} s would exceed the time limit."
        raise make_call_error(caller_name, failure, self.spec, self._settings, remedy)

    def _run_attempt[Reply: BaseModel](
        self, call: _CallState[Reply]
    ) -> CallResult[Reply] | BadReplyError | Failure | None:
        # Returns None if no permit is available, or the server rejected the request format and there is a fallback.
        cancellation, timeout_seconds = self._job.cancellation, self._settings.llm_timeout
        request_text = f"{call.corrected_prompt}{json.dumps(call.schema)}"
        with (
            self._job.budget.reserve_call(self.spec, request_text, call.max_output_tokens, cancellation) as reservation,
            cancellation.hold_semaphore(self._call_slots),
            self._negotiator.try_format(cancellation) as request_format,
        ):
            self._cache.flush_pending()
            cancellation.raise_if_cancelled()  # after the last step that can block
            if (permitted_at := self._rate_limiter.try_acquire_permit()) is None:
                return None
            call.permitted_at, now = permitted_at, time.monotonic()
            call.deadline = call.deadline or now + self._time_limit_seconds  # time queued so far does not count
            deadline = now + timeout_seconds + DEADLINE_MARGIN_SECONDS
            completion = call.last_request = Future[None]()
            output_limit = reservation.max_usage.output_tokens
            try:
                outcome = cancellation.run_until(
                    deadline, lambda: self._run_request(call, request_format, output_limit, completion)
                )
            except TimeoutError:
                reservation.is_unconfirmed = True
                call.overrun_count += 1
                return Failure("transient", f"the reply timed out after {timeout_seconds:g} s (llm_timeout)")
            reservation.is_unconfirmed = isinstance(outcome, Failure) and outcome.may_be_billed
            if not isinstance(outcome, Failure):
                self._rate_limiter.record_acceptance(permitted_at)
                self._negotiator.record_success(request_format)
            elif outcome.kind in FORMAT_FAILURES and self._negotiator.record_rejection(request_format, outcome.kind):
                return None
            return outcome

    def _run_request[Reply: BaseModel](
        self, call: _CallState[Reply], request_format: RequestFormat, output_limit: int, completion: Future[None]
    ) -> CallResult[Reply] | BadReplyError | Failure:
        try:
            return self._send_and_store(call, request_format, output_limit)
        finally:
            completion.set_result(None)

    def _send_and_store[Reply: BaseModel](
        self, call: _CallState[Reply], request_format: RequestFormat, output_limit: int
    ) -> CallResult[Reply] | BadReplyError | Failure:
        # Records usage and caches the reply in the request's thread, because the caller may have stopped waiting.
        schema = call.schema
        response = self._endpoint.send_request(call.corrected_prompt, schema, request_format, output_limit)
        if isinstance(response, Failure):
            return response
        call.usage += response.usage
        self._job.budget.record_usage(self.spec, response.usage)
        if response.defect:
            return BadReplyError(response.defect.value, is_truncated=response.defect is ReplyDefect.TRUNCATED)
        try:
            reply, validation_notes = parse_reply(response.text, call.reply_type)
        except BadReplyError as error:
            return error
        if call.overrun_count and response.usage.output_tokens > compute_output_limit(self.spec, schema):
            self._raised_output_limits[self.spec.label] = call.max_output_tokens  # so later calls are paid for once
        notes = validation_notes
        if call.prompt != call.original_prompt:
            ratio = len(call.prompt.user) / len(call.original_prompt.user)
            notes += (f"The prompt was too long for {self.spec.label}, so evidence was trimmed to leave {ratio:.0%}.",)
        if not request_format.sends_temperature and self._settings.temperature is not None:
            notes += (f"{self.spec.label} refused the temperature, so its own was used.",)
        result = CallResult(reply, call.usage, call.prompt, notes, validation_notes)
        self._cache.put_entry(call.cache_key, encode_result(result, call.original_prompt))
        return result


def _release_after_request(request: Future[None], key_lock: ExitStack, timeout_seconds: float) -> None:
    with key_lock:
        wait([request], timeout_seconds)


def _compute_backoff(retry_count: int) -> float:
    # The jitter keeps calls that failed at the same time from retrying at the same time.
    return min(INITIAL_BACKOFF_SECONDS * 2.0**retry_count, MAX_BACKOFF_SECONDS) * random.uniform(0.5, 1)
