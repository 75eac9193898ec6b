"""Prints a baseline that uses Chroma directly. Argument: {build,query}"""

import json
import sys
import tempfile
from statistics import median

import chromadb
import numpy as np

from benchmarks.timing import time_call
from tradingagents import Application
from tradingagents.domain.memory import MEMORY_ROLES
from tradingagents.learning.lessons import format_lesson


def measure_build():
    """Return the samples per second with one embedding and one Chroma add for each role and sample, at one horizon."""
    with Application() as application, tempfile.TemporaryDirectory() as directory:
        episodes, embedder = list(application.memory.episodes), application.embedder
        collections = {role: _create_collection(directory, role) for role in MEMORY_ROLES}

        def add_episode(index, episode):
            for role, collection in collections.items():
                text, lesson = episode.situation.description, format_lesson(role, episode, episode.outcomes[0])
                collection.add([str(index)], embedder.embed_texts([text]), [{"lesson": lesson}], [text])

        return len(episodes) / sum(time_call(add_episode, *pair)[0] for pair in enumerate(episodes))


def measure_query():
    """Return the seconds of a Chroma query with a date filter, over one random vector per sample."""
    with Application() as application:
        sample_count = application.memory.get_stats().samples
    random = np.random.default_rng(0)
    basis = random.normal(size=(8, 384))
    with tempfile.TemporaryDirectory() as directory:
        collection = _create_collection(directory, "baseline")
        for start in range(0, sample_count, 5000):
            indices = range(start, min(start + 5000, sample_count))
            vectors = random.normal(size=(len(indices), 8)) @ basis
            collection.add(list(map(str, indices)), vectors, [{"known_at": index} for index in indices])
        where = {"known_at": {"$lte": int(0.95 * sample_count)}}
        return median(time_call(collection.query, row[None], n_results=5, where=where)[0] for row in basis)


def _create_collection(directory, name):
    client = chromadb.PersistentClient(directory, chromadb.Settings(anonymized_telemetry=False))
    return client.get_or_create_collection(name, embedding_function=None)


if __name__ == "__main__":
    print(json.dumps({"build": measure_build, "query": measure_query}[sys.argv[1]]()))
