"""Servers that speak each model provider's protocol, and reject what its documentation says that it rejects."""

import json
import re
from types import SimpleNamespace

from tests.support.model import build_completion, build_valid_reply
from tests.support.server import Response

_BOUND_KEYWORD = re.compile(r'"(minimum|maximum|exclusiveM\w+|m(in|ax)(Length|Items))"')


class RejectedRequestError(Exception):
    pass


def require(condition, message):
    if not condition:
        raise RejectedRequestError(message)


def build_reply(prompt):
    return build_valid_reply(SimpleNamespace(json={"messages": [{"content": prompt}]}))


def check_strict_schema(schema):
    require(not _BOUND_KEYWORD.search(json.dumps(schema)), "Invalid schema: a bound keyword is not permitted")
    require(schema["additionalProperties"] is False, "Invalid schema: additionalProperties must be false")
    require(set(schema["required"]) == set(schema["properties"]), "Invalid schema: every property must be required")


def respond_as_chat_completions(request, path="/chat/completions", limit_name="max_tokens"):
    require(request.path == path, f"no route {request.path}")
    require({"max_tokens", "max_completion_tokens"} & set(request.json) == {limit_name}, f"use {limit_name}")
    if (response_format := request.json["response_format"])["type"] == "json_schema":
        require(response_format["json_schema"]["strict"], "the schema is not strict")
        check_strict_schema(response_format["json_schema"]["schema"])
    return build_completion(build_valid_reply(request))


def respond_as_openai(request):
    require("temperature" not in request.json, "Unsupported parameter: temperature")
    is_flex = request.json.get("service_tier") == "flex"
    require(not (is_flex and request.json["model"].startswith("gpt-6.2")), "Flex is not available for this model.")
    response = respond_as_chat_completions(request, limit_name="max_completion_tokens")
    response.body["service_tier"] = request.json.get("service_tier", "default")
    return response


def respond_as_azure(request):
    require(request.query["api-version"] >= "2024-08-01", "json_schema needs a later api-version")
    require(request.headers.get("api-key"), "no api-key header")
    path = f"/openai/deployments/{request.json['model']}/chat/completions"
    return respond_as_chat_completions(request, path, "max_completion_tokens")


def respond_as_llama_server(request):
    require('"maxLength"' in json.dumps(request.json["response_format"]), "the grammar allows an endless string")
    require(request.json["max_tokens"], "no max_tokens")
    return build_completion(build_valid_reply(request))


def respond_as_deepseek(request):
    require("tool_choice" not in request.json, "Thinking mode does not support this tool_choice")
    require(request.json["response_format"] == {"type": "json_object"}, "This response_format type is unavailable")
    require("json" in json.dumps(request.json["messages"]).lower(), "Prompt must contain the word 'json'")
    response = respond_as_chat_completions(request)
    response.body["choices"][0]["message"]["reasoning_content"] = '{"action": "SELL"}'
    return response


def respond_as_groq(request):
    return respond_as_chat_completions(request, "/openai/v1/chat/completions")


def respond_as_openrouter(request):
    response = respond_as_chat_completions(request)
    response.body["usage"]["cost"] = 0.5
    return response


def respond_as_anthropic(request):
    body = request.json
    require(request.path == "/v1/messages" and request.headers.get("anthropic-version"), "bad route or version")
    require(body["max_tokens"] <= 64_000, "max_tokens is too large")
    require(b"cache_control" not in request.body, "a cache write that is never read")
    check_strict_schema(body["output_config"]["format"]["schema"])
    content = [{"type": "text", "text": json.dumps(build_valid_reply(request))}]
    usage = {"input_tokens": 1000, "output_tokens": 100}
    message = {"id": "1", "type": "message", "role": "assistant", "model": body["model"], "stop_reason": "end_turn"}
    return Response(message | {"content": content, "usage": usage})


def respond_as_bedrock(request):
    body = request.json
    require(request.path.endswith("/converse") and request.headers.get("authorization"), "bad route or key")
    require(body["inferenceConfig"]["maxTokens"], "no maxTokens")
    check_strict_schema(json.loads(body["outputConfig"]["textFormat"]["structure"]["jsonSchema"]["schema"]))
    reply = build_reply(body["messages"][0]["content"][0]["text"])
    output = {"message": {"role": "assistant", "content": [{"text": json.dumps(reply)}]}}
    usage = {"inputTokens": 1000, "outputTokens": 100, "totalTokens": 1100}
    return Response({"output": output, "stopReason": "end_turn", "usage": usage, "metrics": {"latencyMs": 1}})


def respond_as_google(request):
    config = request.json["generationConfig"]
    require(request.path.endswith(":generateContent") and request.headers.get("x-goog-api-key"), "bad route or key")
    require(config["maxOutputTokens"] and config["responseMimeType"] == "application/json", "bad generationConfig")
    check_strict_schema(config["responseJsonSchema"])
    reply = build_reply(request.json["contents"][0]["parts"][0]["text"])
    parts = [{"text": '{"action": "SELL"}', "thought": True}, {"text": json.dumps(reply)}]
    usage = {"promptTokenCount": 1000, "candidatesTokenCount": 40, "thoughtsTokenCount": 60, "totalTokenCount": 1100}
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    return Response({"candidates": [candidate], "usageMetadata": usage})


def respond_as_ollama(request):
    body = request.json
    require(request.path == "/api/chat" and body["format"]["properties"], "bad route or format")
    require(body["options"]["num_predict"] > 0, "no num_predict")
    require(body["truncate"] is False and body["shift"] is False, "the prompt could be truncated silently")
    message = {"role": "assistant", "content": json.dumps(build_valid_reply(request))}
    counts = {"prompt_eval_count": 1000, "eval_count": 100}
    return Response({"model": "m", "message": message, "done": True, "done_reason": "stop"} | counts)


def enforce_protocol(respond):
    """Return a script that answers with `respond`, or with status 400 if the request breaks the protocol."""

    def script(request):
        try:
            return respond(request)
        except (KeyError, RejectedRequestError) as error:
            return Response({"error": {"message": repr(error)}, "message": repr(error)}, 400)

    return script
