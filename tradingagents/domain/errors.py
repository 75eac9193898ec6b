"""The expected errors, whose messages are shown to the user."""


class TradingAgentsError(Exception):
    """The base of all expected errors. The CLI prints the message and exits with `exit_status`."""

    exit_status = 1


class InputError(TradingAgentsError, ValueError):
    """An argument, a file or a setting is invalid."""

    exit_status = 2


class UnavailableError(TradingAgentsError):
    """A data source or service failed to respond, which differs from an empty result."""


class ModelError(TradingAgentsError):
    """A language model returned no valid reply."""


class ModelSetupError(ModelError):
    """A key or a model name is invalid, or a quota is exhausted, so every further call would fail too."""


class BudgetError(TradingAgentsError):
    """The job reached its cost or token cap. Completed model calls are cached, so a rerun resumes from them."""


class JobCancelledError(TradingAgentsError):
    """The job was cancelled. Completed model calls are cached, so a rerun resumes from them."""

    exit_status = 130


class StorageError(TradingAgentsError):
    """Stored data could not be read or written."""
