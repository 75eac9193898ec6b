"""The memory's records in SQLite, their vector index in Chroma, and their ranking."""
