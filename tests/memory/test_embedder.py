import threading

import numpy as np
import pytest

from tradingagents.domain.errors import UnavailableError
from tradingagents.memory.embedder import DEFAULT_MODELS, LocalEmbedder
from tradingagents.memory.embedder_factory import create_embedder


def test_embedding_during_warm_up_gives_same_vector(settings):
    embedder = LocalEmbedder("local", DEFAULT_MODELS["local"])
    embedder.warm_up()
    assert np.array_equal(embedder.embed_texts(["A sell-off"]), create_embedder(settings).embed_texts(["A sell-off"]))


def test_warm_up_does_not_download_and_embedding_reports_missing_model(monkeypatch):
    requested_files = []

    def fail_download(model, name):
        requested_files.append(name)
        raise OSError("offline")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", fail_download)
    embedder, existing_threads = LocalEmbedder("local", "nobody/nothing"), set(threading.enumerate())
    embedder.warm_up()
    for thread in set(threading.enumerate()) - existing_threads:
        thread.join(10)
    assert requested_files == []
    with pytest.raises(UnavailableError, match=r"Cannot download .* 'nobody/nothing'"):
        embedder.embed_texts(["A sell-off"])


@pytest.mark.parametrize(
    ("prefix", "suffixes"),
    [("Sales rose. " * 5000, ("good", "bad")), ("市场" * 3000, ("涨", "跌"))],
    ids=["English", "Chinese"],
)
def test_long_texts_with_different_suffixes_get_different_vectors(settings, prefix, suffixes):
    first, second = create_embedder(settings).embed_texts([prefix + suffix for suffix in suffixes])
    assert not np.array_equal(first, second)
