"""Storage, HTTP, concurrency and table parsing, with no trading logic."""
