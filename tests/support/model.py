"""A scripted model behind a chat-completions endpoint."""

import json
import re

from tests.support.server import Response

INPUT_TOKENS_PER_CALL = 1000

_DEFAULT_FIELDS = {
    "stance": "bullish",
    "action": "BUY",
    "conviction": 0.6,
    "confidence": 0.6,
    "target_weight": 0.1,
    "stop_loss": None,
    "take_profit": None,
    "memories": [1],
}


def get_prompt(request):
    return "\n".join(message["content"] for message in request.json["messages"])


def get_role_name(request):
    """Return the role in the prompt of `request`, such as "bull researcher" or "reviewing a decision"."""
    return re.search(r"## Your task\nYou are (?:the )?(reviewing \w+ \w+|[a-z ]+)", get_prompt(request))[1]


def build_valid_reply(request, **changes):
    keys = re.findall(r"^- (\w+):", get_prompt(request).split("with these keys:")[-1], re.MULTILINE)
    return {key: (_DEFAULT_FIELDS | changes).get(key, f"The {key} of the {get_role_name(request)}.") for key in keys}


def build_completion(content, finish_reason="stop", **message):
    text = json.dumps(content) if isinstance(content, dict) else content
    choice = {"index": 0, "message": {"role": "assistant", "content": text, **message}, "finish_reason": finish_reason}
    usage = {"prompt_tokens": INPUT_TOKENS_PER_CALL, "completion_tokens": 100, "total_tokens": 1100}
    return Response(
        {"id": "1", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice], "usage": usage}
    )


class FakeModel:
    """Records `requests`, and returns `script(request)`, or a valid reply if that is None."""

    def __init__(self):
        self.requests = []
        self.script = lambda request: None
        self.url = None

    def __call__(self, request):
        self.requests.append(request)
        return self.script(request) or build_completion(build_valid_reply(request))

    @property
    def config(self):
        names = {"deep_think_llm": "big", "quick_think_llm": "small"}
        return {"llm_provider": "openai_compatible", "backend_url": f"{self.url}/v1", **names}

    @property
    def prompts(self):
        return {get_role_name(request): get_prompt(request) for request in self.requests}
