"""Text embeddings from OpenAI or Ollama."""

from functools import partial
from itertools import batched
from typing import Any

import numpy as np

from tradingagents.domain.errors import InputError, TradingAgentsError, UnavailableError
from tradingagents.infrastructure.cancellation import run_with_timeout
from tradingagents.infrastructure.http import QuotaError, RetryPolicy, ThrottledError, TransientError
from tradingagents.infrastructure.rate_limits import RateLimiterRegistry
from tradingagents.infrastructure.retry_after import parse_retry_delay
from tradingagents.memory.embedder import Embedder, Vectors
from tradingagents.settings import Settings
from tradingagents.settings.credentials import build_ollama_options

_CHARS_PER_CHUNK = 2000
_CHUNKS_PER_REQUEST = 100


class RemoteEmbedder(Embedder):
    """An embedding model behind an HTTP API.

    Args:
        model: The provider's name for the model.
        settings: The provider, its address and key, and `llm_timeout`, which bounds each whole response.
        rate_limiters: Supplies the limiter of the host and key.

    Raises:
        InputError: The provider is openai, and its key is unset or set for another address.
    """

    def __init__(self, model: str, settings: Settings, rate_limiters: RateLimiterRegistry) -> None:
        provider, credentials = settings.embedding_provider, settings.credentials
        super().__init__(provider, model)
        destination = credentials.resolve_destination(provider, settings.embedding_url, "embedding_url")
        key_name = f"{provider.upper()}_API_KEY"
        self._retry_policy = RetryPolicy(rate_limiters.get_adaptive_limiter(destination.url or provider, key_name))
        self._timeout_seconds = settings.llm_timeout
        read_timeout_seconds = settings.llm_timeout + 1  # ends the thread of a request that timed out
        if provider == "ollama":
            from langchain_ollama import OllamaEmbeddings

            options = build_ollama_options(credentials.find_key(key_name, destination))
            self._client: Any = OllamaEmbeddings(
                model=model, base_url=destination.url, client_kwargs=options | {"timeout": read_timeout_seconds}
            )
            return
        if (key := credentials.get_key(key_name, destination)) is None:
            raise InputError("embedding_provider is openai, but OPENAI_API_KEY is not set.")
        from langchain_openai import OpenAIEmbeddings

        self._client = OpenAIEmbeddings(
            model=model,
            base_url=destination.url,
            api_key=key,
            check_embedding_ctx_length=False,
            timeout=read_timeout_seconds,
            max_retries=0,
        )

    def _split_text(self, text: str) -> list[str]:
        return [text[start : start + _CHARS_PER_CHUNK] for start in range(0, len(text), _CHARS_PER_CHUNK)]

    def _embed_chunks(self, chunks: list[str]) -> Vectors:
        batches = batched(chunks, _CHUNKS_PER_REQUEST, strict=False)
        requests = (partial(self._request_vectors, list(batch)) for batch in batches)
        return np.concatenate([self._retry_policy.call_with_retries(request) for request in requests])

    def _request_vectors(self, chunks: list[str]) -> Vectors:
        try:
            vectors = run_with_timeout(self._timeout_seconds, lambda: self._client.embed_documents(chunks))
            return np.array(vectors, dtype=np.float32)
        except TradingAgentsError:
            raise
        except Exception as error:  # noqa: BLE001 - each client has its own errors
            translated_error = self._translate_error(error)
        # Outside the handler, so that it has no __context__: the client's error can quote the key.
        raise translated_error

    def _translate_error(self, error: Exception) -> UnavailableError:
        if isinstance(error, TimeoutError):
            return UnavailableError(
                f"The embedding model {self.name} did not respond within {self._timeout_seconds:g} s. "
                "Check embedding_url, or raise llm_timeout."
            )
        status = getattr(error, "status_code", None)
        message = f"The embedding model {self.name} failed ({status or type(error).__name__})."
        if getattr(error, "code", None) == "insufficient_quota":
            return QuotaError(f"{message} Its quota or credit is exhausted.")
        if status == 429:
            headers = getattr(getattr(error, "response", None), "headers", {})
            return ThrottledError(message, parse_retry_delay(headers, str(error)) or 0)
        return TransientError(message) if status is None or status >= 500 else UnavailableError(message)
