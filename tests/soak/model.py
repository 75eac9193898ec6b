"""The soak test's model server, which records the requests of each process."""

import hashlib
import random
import re
from collections import defaultdict

from tests.soak.harness import TICKERS
from tests.support.model import build_completion, build_valid_reply, get_prompt, get_role_name
from tests.support.server import Response

# Every reply type has one of these, so a cached reply identifies its prompt.
_TEXT_FIELDS = ("summary", "rationale", "argument", "trader")


def _compute_prompt_digest(request):
    return hashlib.sha256(get_prompt(request).encode()).hexdigest()[:16]


def reply_with_buy(request):
    """Return a BUY reply to `request`."""
    return build_completion(build_valid_reply(request))


def find_ticker(request):
    """Return the first of TICKERS in the prompt of `request`, which is the stock that an analysis is about."""
    return re.search("|".join(TICKERS), get_prompt(request))[0]


def reply_by_prompt_digest(request, **fields):
    """Return a reply with `fields` that depends on the prompt of `request`, so that a change propagates to trades."""
    digest = _compute_prompt_digest(request)
    action, weight = random.Random(digest).choice([("BUY", 0.1), ("BUY", 0.2), ("BUY", 0.3), ("SELL", 0), ("HOLD", 0)])
    fields |= dict.fromkeys(_TEXT_FIELDS, f"Case {digest}.")
    return build_completion(build_valid_reply(request, action=action, target_weight=weight, **fields))


class SoakModel:
    """A request handler. `calls` lists each (role name, prompt digest) by API key, which is the process's name."""

    def __init__(self):
        self.calls = defaultdict(list)
        self.script = reply_with_buy

    def __call__(self, request):
        if not request.body or not request.is_complete:
            return Response({}, 400)  # the client was killed while sending
        process_name = request.headers["authorization"].split()[-1]
        self.calls[process_name].append((get_role_name(request), _compute_prompt_digest(request)))
        return self.script(request) or reply_with_buy(request)
