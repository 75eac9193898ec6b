"""A memory's vector index on a Chroma server."""

from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from tradingagents.domain.errors import StorageError, TradingAgentsError
from tradingagents.domain.text import compute_digest
from tradingagents.infrastructure.cancellation import run_with_timeout
from tradingagents.memory.chroma import open_collection
from tradingagents.settings import get_env_name

OPERATION_TIMEOUT_SECONDS = 120
HEARTBEAT_TIMEOUT_SECONDS = 20


class ChromaServer:
    """The collections of one memory and one model. Several memories and models can share a server.

    Args:
        url: The server's address.
        memory_id: Identifies the memory in the collection names.
        model: The embedding model's name.
    """

    def __init__(self, url: str, memory_id: str, model: str) -> None:
        self._url = url
        self._memory_prefix = f"tradingagents-{memory_id}-"
        self._model_prefix = f"{self._memory_prefix}{compute_digest(model)}-"
        self._client: Any = None

    def with_collection[T](self, collection: str, operation: Callable[[Any], T]) -> T:
        """Return the result of `operation` on `collection`. Raises StorageError if it times out or fails twice."""
        return self._run_with_retry(lambda client: operation(open_collection(client, self._model_prefix + collection)))

    def clear(self) -> None:
        """Delete this memory's collections, for every model. Raises StorageError if the server fails."""

        def delete_collections(client: Any) -> None:
            for collection in client.list_collections():
                if collection.name.startswith(self._memory_prefix):
                    client.delete_collection(collection.name)

        self._run_with_retry(delete_collections)

    def check_connection(self) -> None:
        """Raise StorageError if the server does not respond."""
        self._run_operation(lambda client: client.heartbeat(), HEARTBEAT_TIMEOUT_SECONDS)

    def close(self) -> None:
        """Close the connections to the server."""
        if client := self._client:
            self._client = None
            for owner in (client, client._admin_client):  # Chroma's own `close` leaves their sockets open
                owner._server._session.close()
            client.close()

    def _run_with_retry[T](self, operation: Callable[[Any], T]) -> T:
        """The retry covers a server that was restarted or emptied during the first attempt."""
        with suppress(_ServerError):
            return self._run_operation(operation, OPERATION_TIMEOUT_SECONDS)
        return self._run_operation(operation, OPERATION_TIMEOUT_SECONDS)

    def _run_operation[T](self, operation: Callable[[Any], T], timeout_seconds: float) -> T:
        import chromadb  # noqa: F401 - the import does not count against the timeout

        try:
            return run_with_timeout(timeout_seconds, lambda: operation(self._get_client()))
        except TimeoutError:
            raise StorageError(
                f"The Chroma server did not respond within {timeout_seconds:g} s. "
                f"Restart it, or check chroma_url ({get_env_name('chroma_url')})."
            ) from None
        except TradingAgentsError:
            raise
        except Exception as error:  # noqa: BLE001 - Chroma's client raises plain Exception too
            # Neither chained nor quoted: the address can contain a password.
            raise _ServerError(
                f"Cannot use the Chroma server ({type(error).__name__}). "
                f"Start it, or check chroma_url ({get_env_name('chroma_url')})."
            ) from None

    def _get_client(self) -> Any:
        if self._client is None:
            import chromadb
            from chromadb.config import Settings

            # By default, Chroma reads server and tracing addresses from the working directory's .env.
            settings = Settings(_env_file=None, anonymized_telemetry=False)  # type: ignore[call-arg]
            self._client = chromadb.HttpClient(self._url, settings=settings)
            # Chroma sets no timeout, so the thread of an operation that timed out would never end.
            self._client._server._session.timeout = 2 * OPERATION_TIMEOUT_SECONDS
        return self._client


def check_server(url: str) -> None:
    """Raise StorageError if the Chroma server at `url` does not respond."""
    with closing(ChromaServer(url, "", "")) as server:
        server.check_connection()


class _ServerError(StorageError):
    pass
