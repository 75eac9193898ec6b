"""A loopback model with a configurable latency and replies of a realistic length."""

import json
import threading
import time
from contextlib import contextmanager

from tests.support.model import FakeModel, build_completion, build_valid_reply, get_prompt
from tests.support.server import serve_http

REPLY_LENGTH = 2400

_FILLER = "Demand and margins support the trend, and the valuation is the main risk. " * 40


class LoopbackModel(FakeModel):
    """Replies with REPLY_LENGTH characters of text after `latency_seconds`, unless the request is blocked."""

    def __init__(self, latency_seconds):
        super().__init__()
        self.latency_seconds = latency_seconds
        self._start_times, self._blocked_text, self._release_event = [], None, threading.Event()

    def __call__(self, request):
        self.requests.append(request)
        self._start_times.append(time.perf_counter())
        time.sleep(self.latency_seconds)
        if self._blocked_text and self._blocked_text in get_prompt(request):
            self._release_event.wait()
        reply = build_valid_reply(request)
        text_keys = [key for key, value in reply.items() if str(value).startswith(f"The {key} ")]
        return build_completion(reply | {key: _FILLER[: REPLY_LENGTH // len(text_keys)] for key in text_keys})

    def reset_calls(self):
        """Forget the calls so far."""
        self.requests, self._start_times = [], []

    @contextmanager
    def block_requests(self, text):
        """Withhold the reply to every prompt that contains `text`, until the block ends."""
        self._blocked_text, self._release_event = text, threading.Event()
        try:
            yield
        finally:
            self._release_event.set()

    def get_sequential_seconds(self):
        """Return the total latency of the longest chain of calls that did not overlap."""
        call_count, end_time = 0, 0
        for start_time in sorted(self._start_times):
            if start_time >= end_time:
                call_count, end_time = call_count + 1, start_time + self.latency_seconds
        return call_count * self.latency_seconds

    def count_prompt_characters(self):
        """Return the length, as JSON, of the messages, tools and response schemas of all calls."""
        return sum(
            len(json.dumps(part, ensure_ascii=False))
            for request in self.requests
            for key, part in request.json.items()
            if key in ("messages", "tools", "response_format")
        )


@contextmanager
def serve_model(latency_seconds=0):
    """Yield a running LoopbackModel. Its `config` has the settings that select it."""
    model = LoopbackModel(latency_seconds)
    with serve_http(model) as model.url:
        yield model
