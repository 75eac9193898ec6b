"""Selects the embedding model."""

from functools import lru_cache

from tradingagents.infrastructure.rate_limits import RateLimiterRegistry
from tradingagents.memory.embedder import DEFAULT_MODELS, Embedder, LocalEmbedder
from tradingagents.settings import Settings


# A model's weights are immutable and slow to load, so applications in one process share the last one used.
@lru_cache(maxsize=1)
def _get_local_embedder(model: str) -> LocalEmbedder:
    return LocalEmbedder("local", model)


def create_embedder(settings: Settings, rate_limiters: RateLimiterRegistry | None = None) -> Embedder:
    """Return the embedder for `settings`. A remote one shares the limiter of its host in `rate_limiters`, if given.

    Raises:
        InputError: Its key is unset, or set for another address.
    """
    model = settings.embedding_model or DEFAULT_MODELS[settings.embedding_provider]
    if settings.embedding_provider == "local":
        return _get_local_embedder(model)
    from tradingagents.memory.remote_embedder import RemoteEmbedder

    return RemoteEmbedder(model, settings, rate_limiters or RateLimiterRegistry())
