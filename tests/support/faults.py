"""Faults of a model server. Each is a function from a request to a response."""

import json
import random
import threading
import time
from collections import Counter

from tests.support.model import build_completion, build_valid_reply
from tests.support.server import Response

HIDDEN_REASONING = "maybe sell"


def build_error_response(status, message, code=None, **headers):
    body = {"error": {"message": message, "type": code, "code": code}}
    return Response(body, status, {name.replace("_", "-"): value for name, value in headers.items()})


def _create_responder(template, **options):
    """Return a responder for `template`: VALID is a valid reply, ALTERNATE another, and PARTIAL a truncated one."""

    def respond(request):
        valid = json.dumps(build_valid_reply(request))
        alternate = json.dumps(build_valid_reply(request, action="SELL", would_change=HIDDEN_REASONING))
        text = template.replace("VALID", valid).replace("ALTERNATE", alternate).replace("PARTIAL", valid[:-3])
        return build_completion(text, **options)

    return respond


def _respond_with_blocks(request):
    text = json.dumps(build_valid_reply(request))
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": HIDDEN_REASONING}]}
    return build_completion([thinking, {"type": "text", "text": text[:20]}, {"type": "text", "text": text[20:]}])


def build_tool_call(arguments):
    call = {"id": "1", "type": "function", "function": {"name": "Reply", "arguments": arguments}}
    return build_completion(None, "tool_calls", tool_calls=[call])


# Responses that contain a valid reply, which must be parsed without a retry.
PARSEABLE_RESPONSES = {
    "think": _create_responder("<think>ALTERNATE</think>VALID"),
    "think_unopened": _create_responder('ALTERNATE or {"action": "SE\n</think>\nVALID'),
    "think_after": _create_responder("VALID<THINKING>ALTERNATE"),
    "think_in_a_value": lambda request: build_completion(
        build_valid_reply(request, would_change=f"<think>{HIDDEN_REASONING}</think>A gap.")
    ),
    "reasoning_field": _create_responder("VALID", reasoning_content=HIDDEN_REASONING, reasoning=HIDDEN_REASONING),
    "reasoning_key": _create_responder('{"reasoning": ALTERNATE, "answer": VALID}'),
    "fence": _create_responder("```json\nVALID\n```"),
    "prose": _create_responder('Using {braces}, {"a": ...} and {"b": 1}, here it is: VALID Hope that helps.'),
    "twice": _create_responder("VALID\nVALID"),
    "wrapped": _create_responder('{"name": "Reply", "arguments": VALID}'),
    "in_a_list": _create_responder("[VALID]"),
    "key_case": lambda request: build_completion(
        {key.title().replace("_", " "): value for key, value in build_valid_reply(request).items()}
    ),
    "percent": lambda request: build_completion(
        build_valid_reply(request, confidence=60, conviction="60%", target_weight="10%")
    ),
    "blocks": _respond_with_blocks,
    "tool_call": lambda request: build_tool_call(json.dumps(build_valid_reply(request))),
}

# Responses that are charged for but invalid.
INVALID_RESPONSES = {
    "empty": _create_responder(""),
    "null": lambda request: build_completion(None),
    "rating": _create_responder("**Rating**: Buy"),
    "wide_colon": _create_responder("Rating：Sell"),
    "negation": _create_responder("I would not buy here. My recommendation is to Sell."),
    "cut_off": _create_responder("PARTIAL", finish_reason="length"),
    "cut_off_but_whole": _create_responder("VALID", finish_reason="length"),
    "cut_off_silently": _create_responder("PARTIAL"),
    "cut_off_second_thoughts": _create_responder("ALTERNATE No, rather: PARTIAL"),
    "cut_off_tool_call": lambda request: build_tool_call(json.dumps(build_valid_reply(request))[:-3]),
    "think_unclosed": _create_responder("<think>ALTERNATE"),
    "two_answers": _create_responder("ALTERNATE VALID"),
    "other_keys": _create_responder('{"verdict": "BUY"}'),
    "refusal": lambda request: build_completion(None, refusal="I cannot give financial advice."),
    "content_filter": _create_responder("VALID", finish_reason="content_filter"),
    "failed_midway": _create_responder("VALID", finish_reason="error"),
}

# Transient errors, which are not charged for.
TRANSIENT_ERRORS = {
    "html": lambda request: Response(b"<html>Bad gateway</html>", 200, {"content-type": "text/html"}),
    "html_as_json": lambda request: Response(b"<html>Bad gateway</html>"),
    "error_in_a_200": lambda request: Response({"error": {"message": "Upstream is overloaded", "code": 502}}),
    "no_choices": lambda request: Response({"choices": []}),
    "dropped": lambda request: Response(b'{"choices"', 200, {"content-length": 500}),
    "500": lambda request: build_error_response(500, "Internal error"),
    "529": lambda request: build_error_response(529, "Overloaded"),
}

# Refusals by a rate limit, which use no retry.
RATE_LIMIT_ERRORS = {
    "429": lambda request: build_error_response(429, "Rate limit reached", retry_after=0),
    "429_per_minute": lambda request: build_error_response(429, "Quota exceeded for requests per minute. Retry in 1ms"),
    "429_tokens": lambda request: build_error_response(429, "Too many tokens per minute"),
}

RECOVERABLE_FAULTS = PARSEABLE_RESPONSES | INVALID_RESPONSES | RATE_LIMIT_ERRORS | TRANSIENT_ERRORS


def script_in_sequence(*faults):
    """Return a script that responds with `faults` in order, and then with valid replies."""
    remaining = iter(faults)
    return lambda request: next(remaining, lambda request: None)(request)


class SlidingWindowLimit:
    """A script that accepts `max_count` requests in any `window_seconds`, and refuses the rest with status 429."""

    def __init__(self, max_count, window_seconds, sends_retry_after=False):
        self.accepted_times = []
        self.refusal_count = 0
        self._max_count = max_count
        self._window_seconds = window_seconds
        self._sends_retry_after = sends_retry_after
        self._lock = threading.Lock()

    def __call__(self, request):
        with self._lock:
            now = time.monotonic()
            recent_times = [at for at in self.accepted_times if at > now - self._window_seconds]
            if len(recent_times) < self._max_count:
                self.accepted_times.append(now)
                return None
            self.refusal_count += 1
        headers = {"retry_after": recent_times[0] + self._window_seconds - now} if self._sends_retry_after else {}
        return build_error_response(429, "Rate limit reached", **headers)


class FlakyModel:
    """A script that injects a recoverable fault with probability `share`. `served` counts them by name."""

    def __init__(self, share=0.2, seed=0):
        self.fault_counts = Counter()
        self._fault_probability = share
        self._random = random.Random(seed)
        self._lock = threading.Lock()

    def __call__(self, request):
        with self._lock:
            if self._random.random() >= self._fault_probability:
                return None
            name = self._random.choice(list(RECOVERABLE_FAULTS))
            self.fault_counts[name] += 1
        return RECOVERABLE_FAULTS[name](request)
