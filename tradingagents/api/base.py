"""The lifetime that the classes of the Python API share."""

from typing import Self

from tradingagents.application import Application
from tradingagents.settings import Config

# Settings, overrides of those in the environment, or an open application to share.
type ConfigOrApplication = Config | Application


class ApplicationClient:
    """Uses the application `config`, or else opens one of its own, which `close` or a `with` block closes."""

    def __init__(self, config: ConfigOrApplication = None) -> None:
        self._owns_application = not isinstance(config, Application)
        self.application = config if isinstance(config, Application) else Application(config)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the application, unless it was passed in. Without this call, it closes when it is collected."""
        if self._owns_application:
            self.application.close()
