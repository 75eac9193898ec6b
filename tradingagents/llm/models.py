"""The deep and the quick model of one job."""

import threading
from collections.abc import Callable

from tradingagents.domain.decision import Usage
from tradingagents.llm.budget import JobControl
from tradingagents.llm.client import ModelClient
from tradingagents.llm.pool import ModelPool
from tradingagents.llm.providers import RULES_PROVIDER, ModelSpec, Tier, resolve_model_spec
from tradingagents.settings import Settings


class Models:
    """Validates the model settings at once, and creates the clients, which are slow to import, on first use.

    Args:
        settings: Selects the two models.
        get_pool: Returns the process's shared clients and cache. It is not called for the rules provider.
        job: The budget and cancellation token that every call obeys.

    Raises:
        InputError: A key or a model name is missing, or `max_cost_usd` is set for a model with no known price.
    """

    def __init__(self, settings: Settings, get_pool: Callable[[], ModelPool], job: JobControl) -> None:
        self.specs: dict[Tier, ModelSpec] = {
            "deep": resolve_model_spec(settings, "deep"),
            "quick": resolve_model_spec(settings, "quick"),
        }
        for spec in self.specs.values():
            job.budget.check_price_known(spec)
        self._settings = settings
        self._get_pool = get_pool
        self._job = job
        self._clients: dict[str, ModelClient] | None = None
        self._lock = threading.Lock()

    @property
    def provider(self) -> str:
        """The provider's name, or both names joined by `+`."""
        return "+".join(dict.fromkeys(spec.provider for spec in self.specs.values()))

    @property
    def total_usage(self) -> Usage:
        """The job's usage so far, including failed calls. It is always zero for the rules provider."""
        return Usage() if self.provider == RULES_PROVIDER else self._job.budget.total_usage

    def get_client(self, tier: Tier) -> ModelClient | None:
        """Return the client for `tier`, or None for the rules provider. Raises InputError for a bad setup."""
        with self._lock:
            if self._clients is None:
                # Both at once, so that an error in the second is raised before the first is paid.
                self._clients = {
                    spec.label: ModelClient(spec, self._settings, self._get_pool(), self._job)
                    for spec in self.specs.values()
                    if spec.provider != RULES_PROVIDER
                }
            return self._clients.get(self.specs[tier].label)
