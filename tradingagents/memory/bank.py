"""The records and the vector index of one memory directory."""

import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from tradingagents.domain.errors import InputError
from tradingagents.domain.memory import MEMORY_ROLES, SHARED, Note
from tradingagents.domain.text import compute_digest
from tradingagents.infrastructure.storage import Database
from tradingagents.memory.chroma import ChromaDirectory
from tradingagents.memory.chroma_server import ChromaServer
from tradingagents.memory.decisions import DecisionStore
from tradingagents.memory.embedder import Embedder
from tradingagents.memory.episodes import EpisodeStore
from tradingagents.memory.index import EPISODES, ChromaBackend, TextIndex
from tradingagents.memory.notes import NoteStore
from tradingagents.memory.settled_results import SettledResultCache
from tradingagents.settings import Settings

_MIN_EPISODES_TO_READ = 1000


@dataclass(frozen=True)
class MemoryStats:
    """The counts of a memory. The field names are the JSON keys of `memory stats`.

    Attributes:
        samples: The number of episodes.
        tickers: The number of distinct tickers among them.
        first_date: The ISO date of the earliest episode, or None.
        last_date: The ISO date of the latest episode, or None.
        lessons: The number of outcomes, by horizon in days.
        memories: The number of memories, by role.
        shared_items: The number of news items, posts and filings.
        decisions: The numbers of `settled` and `pending` decisions.
        folder: The memory directory.
    """

    samples: int
    tickers: int
    first_date: str | None
    last_date: str | None
    lessons: dict[int, int]
    memories: dict[str, int]
    shared_items: int
    decisions: dict[str, int]
    folder: str

    def to_json(self) -> dict[str, Any]:
        """Return the counts as JSON values."""
        return asdict(self)


class MemoryBank:
    """The records in `database` and their vector index.

    Args:
        database: The memory database.
        embedder: The model that embeds its texts.
        settings: Locates the Chroma directory or server.
    """

    def __init__(self, database: Database, embedder: Embedder, settings: Settings) -> None:
        self.directory = settings.memory_path
        self.ranker = settings.effective_ranker
        self.database = database
        self._exit_stack = ExitStack()
        self.episodes = EpisodeStore(self.database)
        self.notes = NoteStore(self.database)
        self.decisions = DecisionStore(self.database)
        self.settled_results = SettledResultCache(self.decisions)
        self._embedder = embedder
        self._chroma_url = settings.chroma_url
        self._base: MemoryBank | None = None

    def check_index(self) -> None:
        """Check that the vectors are usable, before any work is done or paid for.

        Raises:
            InputError: The memory was indexed with another embedding model.
            StorageError: The Chroma server does not respond.
        """
        if isinstance(self._backend, ChromaServer):
            self._backend.check_connection()
        indexed_model = self.database.fetch_value("SELECT value FROM meta WHERE key = 'embedding'")
        if indexed_model == self._embedder.name:
            return
        if indexed_model and self.database.fetch_value("SELECT 1 FROM episodes UNION ALL SELECT 1 FROM notes LIMIT 1"):
            raise InputError(
                f"The memory in {self.directory} was indexed with {indexed_model}, but the embedding model is now "
                f"{self._embedder.name}. Restore embedding_provider and embedding_model, or run: "
                "tradingagents memory reindex"
            )
        self._record_embedding_model()

    def overlay_on(self, base: MemoryBank) -> None:
        """Read the episodes of `base` and copy its notes, so that this bank can learn without changing `base`."""
        self.episodes, self._base = base.episodes, base
        with self.database.transaction():
            self.notes.add_notes(base.notes)
            self.notes.add_feedback(base.notes.list_feedback())

    @cached_property
    def index(self) -> TextIndex:
        """The vector index, which is created on first use."""
        if self._base is None:
            return TextIndex(self._backend, self._embedder)
        # With few episodes, embedding their descriptions is quicker than importing Chroma.
        is_large = len(self.episodes.get_pool().ids) >= _MIN_EPISODES_TO_READ
        episode_index = self._base.index if is_large else None
        return TextIndex(self._backend, self._embedder, is_persistent=False, episode_index=episode_index)

    def close(self) -> None:
        """Close the connection to the Chroma server, if there is one. The database belongs to the caller."""
        self._exit_stack.close()

    @cached_property
    def _backend(self) -> ChromaBackend:
        if not self._chroma_url:
            return ChromaDirectory(self.directory / "chroma", self._embedder.name)
        with self.database.transaction() as connection:
            connection.execute("INSERT OR IGNORE INTO meta VALUES ('identity', ?)", [uuid.uuid4().hex])
        # The identity distinguishes machines with equal paths; the directory distinguishes a copy from its original.
        memory_id = compute_digest(
            self.database.fetch_value("SELECT value FROM meta WHERE key = 'identity'"), self.directory.resolve()
        )
        return self._exit_stack.enter_context(closing(ChromaServer(self._chroma_url, memory_id, self._embedder.name)))

    def index_notes(self, notes: Sequence[Note]) -> None:
        """Add the situation of each of `notes` to its role's collection. Raises StorageError if Chroma fails."""
        for role in dict.fromkeys(note.role for note in notes):
            self.index.add_texts(role, (note.situation for note in notes if note.role == role))

    def complete_index(self, on_progress: Callable[[int, int], None] | None = None) -> int:
        """Save the episode pool, index every text that Chroma lacks, and return the number of distinct texts.

        `on_progress` receives the completed and total text counts of each collection.
        """
        self.episodes.save_pool()
        collections = {role: self.notes.list_situations(role) for role in (*MEMORY_ROLES, SHARED)}
        collections[EPISODES] = self.episodes.list_descriptions()
        for name, texts in collections.items():
            self.index.add_texts(name, texts, on_progress)
        return sum(map(len, collections.values()))

    def rebuild_index(self, on_progress: Callable[[int, int], None] | None = None) -> int:
        """Rebuild the index with the current model. `on_progress` and the result are as in `complete_index`.

        Raises:
            UnavailableError: The embedding model is unavailable.
        """
        self._embedder.embed_texts(["Does the model work?"])  # an unusable model fails before the index is deleted
        self.index.clear()
        self._record_embedding_model()
        return self.complete_index(on_progress)

    def is_empty(self) -> bool:
        """Return whether the memory has no episode, note, removal, feedback or decision."""
        tables = ("episodes", "notes", "removals", "feedback", "decisions")
        return not any(self.database.fetch_value(f"SELECT 1 FROM {table} LIMIT 1") for table in tables)

    def get_stats(self) -> MemoryStats:
        """Return the counts of the stored records."""
        summary, note_counts = self.episodes.get_summary(), self.notes.count_by_role()
        lesson_count = sum(summary["lessons"].values())
        return MemoryStats(
            **summary,
            memories={role: lesson_count + note_counts.get(role, 0) for role in MEMORY_ROLES},
            shared_items=note_counts.get(SHARED, 0),
            decisions=self.decisions.count_by_status(),
            folder=str(self.directory),
        )

    def _record_embedding_model(self) -> None:
        with self.database.transaction() as connection:
            connection.execute("REPLACE INTO meta VALUES ('embedding', ?)", [self._embedder.name])
