"""The interface of text embedders, and the local model."""

import os
import threading
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, partial
from itertools import batched, chain
from typing import Any

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from tradingagents.domain.errors import UnavailableError
from tradingagents.domain.redaction import redact_text
from tradingagents.domain.text import collapse_whitespace, quote_input, truncate_text

Vectors = NDArray[np.float32]

DEFAULT_MODELS = {
    "local": "Xenova/all-MiniLM-L6-v2",
    "openai": "text-embedding-3-small",
    "ollama": "nomic-embed-text",
}
_TOKENS_PER_CHUNK = 126
_BATCH_SIZE = 32
# A small request uses one core, and leaves the others to the job that it runs beside.
_TOKENS_PER_THREAD = 1000
_VECTOR_CACHE_SIZE = 40_000
_WEIGHTS_FILE = "onnx/model.onnx"


class VectorCache:
    """The most recently used vectors, by text. Thread-safe."""

    def __init__(self) -> None:
        self._vectors: LRUCache[str, Vectors] = LRUCache(_VECTOR_CACHE_SIZE)
        self._lock = threading.Lock()

    def get_vectors(self, texts: Iterable[str]) -> dict[str, Vectors]:
        """Return the vector of each of `texts` that is cached."""
        with self._lock:
            return {text: self._vectors[text] for text in texts if text in self._vectors}

    def add_vectors(self, vectors: Mapping[str, Vectors]) -> None:
        """Cache `vectors`, by text."""
        with self._lock:
            self._vectors.update(vectors)


class Embedder(ABC):
    """The embedding `model` of `provider`. A long text is embedded in chunks, whose vectors are averaged.

    Attributes:
        vector_cache: This model's vectors, which every index that uses it shares.
    """

    def __init__(self, provider: str, model: str) -> None:
        self.model = model
        self.name = f"{provider}:{model}"
        self.vector_cache = VectorCache()

    def embed_texts(self, texts: Sequence[str]) -> Vectors:
        """Return one unit vector for each of `texts`. Raises UnavailableError if the model is unavailable."""
        chunks = [self._split_text(text) for text in texts]
        vectors = self._embed_chunks([chunk for text_chunks in chunks for chunk in text_chunks])
        starts = np.cumsum([0, *map(len, chunks)])[:-1]
        sums = np.add.reduceat(vectors, starts)
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True), dtype=np.float32)

    def warm_up(self) -> None:  # noqa: B027
        """Start loading the model in the background, and return immediately."""

    @abstractmethod
    def _split_text(self, text: str) -> list[Any]: ...

    @abstractmethod
    def _embed_chunks(self, chunks: list[Any]) -> Vectors: ...


class LocalEmbedder(Embedder):
    """A mean-pooled sentence model in ONNX form, from the Hugging Face cache."""

    def __init__(self, provider: str, model: str) -> None:
        super().__init__(provider, model)
        self._session_lock = threading.Lock()
        self._session: Any = None

    def warm_up(self) -> None:
        """Load cached weights in a thread; download nothing. ONNX Runtime releases the GIL while it loads."""
        from huggingface_hub import try_to_load_from_cache

        def load_session() -> None:
            with suppress(Exception):  # `embed_texts` raises the same error later
                if isinstance(try_to_load_from_cache(self.model, _WEIGHTS_FILE), str):
                    self._get_session()

        if self._session is None:
            threading.Thread(target=load_session).start()

    def _fetch_file(self, name: str) -> str:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        cached_path = try_to_load_from_cache(self.model, name)
        try:
            return cached_path if isinstance(cached_path, str) else str(hf_hub_download(self.model, name))
        except Exception as error:  # noqa: BLE001 - the hub raises its own, its HTTP client's and the system's errors
            reason = truncate_text(collapse_whitespace(redact_text(str(error))), 160)
        raise UnavailableError(
            f"Cannot download {name} of the embedding model {quote_input(self.model, 80)} (embedding_model) from "
            f"huggingface.co: {reason}"
        )

    def _get_session(self) -> Any:
        if self._session is not None:
            return self._session
        weights_path = self._fetch_file(_WEIGHTS_FILE)  # may download, so it is outside the lock
        with self._session_lock:
            if self._session is None:
                # ONNX Runtime's API acts only after its first telemetry event. putenv leaves os.environ unchanged.
                os.putenv("ORT_DISABLE_TELEMETRY", os.environ.get("ORT_DISABLE_TELEMETRY", "1"))
                import onnxruntime

                options = onnxruntime.SessionOptions()
                options.intra_op_num_threads = 1  # separate batches use the cores better than one divided batch
                self._session = onnxruntime.InferenceSession(weights_path, options, ["CPUExecutionProvider"])
            return self._session

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(self._fetch_file("tokenizer.json"))
        tokenizer.padding = tokenizer.truncation = None
        return tokenizer.compile()

    def _split_text(self, text: str) -> list[tuple[int, ...]]:
        start_token, *tokens, end_token = self._tokenizer.encode(
            text if text.isascii() else self._replace_unknown_chars(text)
        ).ids
        starts = range(0, max(len(tokens), 1), _TOKENS_PER_CHUNK)
        return [(start_token, *tokens[start : start + _TOKENS_PER_CHUNK], end_token) for start in starts]

    def _replace_unknown_chars(self, text: str) -> str:
        """Characters outside the vocabulary would all be [UNK], so each is mapped to a token by its code point."""
        tokenizer, replacements = self._tokenizer, {}
        unknown_id, vocabulary_size = tokenizer.token_to_id("[UNK]"), tokenizer.get_vocab_size()
        for character in set(text):
            if unknown_id in tokenizer.encode(character).ids:
                word = tokenizer.id_to_token(vocabulary_size // 8 + ord(character) % (vocabulary_size * 3 // 4))
                replacements[ord(character)] = f" {word.lstrip('#')} "
        return text.translate(replacements)

    def _embed_chunks(self, chunks: list[tuple[int, ...]]) -> Vectors:
        # Batches of equal length need no padding, so a vector does not depend on the rest of its batch.
        chunks_by_length = defaultdict(list)
        for chunk in dict.fromkeys(chunks):
            chunks_by_length[len(chunk)].append(chunk)
        batches = [batch for group in chunks_by_length.values() for batch in batched(group, _BATCH_SIZE, strict=False)]
        token_count = sum(length * len(group) for length, group in chunks_by_length.items())
        run_batch = partial(_run_batch, self._get_session())
        if (thread_count := min(token_count // _TOKENS_PER_THREAD, os.process_cpu_count() or 1)) > 1:
            with ThreadPoolExecutor(thread_count) as executor:
                results = list(executor.map(run_batch, batches))
        else:
            results = list(map(run_batch, batches))
        vectors = dict(zip(chain(*batches), chain(*results), strict=True))
        return np.array([vectors[chunk] for chunk in chunks])


def _run_batch(session: Any, chunks: Sequence[tuple[int, ...]]) -> Vectors:
    """Return the sum of the token vectors of each of `chunks`, which have equal lengths."""
    token_ids = np.array(chunks, dtype=np.int64)
    inputs = {
        "input_ids": token_ids,
        "attention_mask": np.ones_like(token_ids),
        "token_type_ids": np.zeros_like(token_ids),
    }
    hidden_states: Vectors = session.run(None, {item.name: inputs[item.name] for item in session.get_inputs()})[0]
    return np.asarray(hidden_states.sum(axis=1))
