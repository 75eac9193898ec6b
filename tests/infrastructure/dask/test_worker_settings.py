import os
import pickle

import pytest

from tradingagents.domain.errors import InputError
from tradingagents.infrastructure.dask.worker_settings import WorkerSettings


def test_withholds_urls_with_passwords(settings):
    settings = settings.with_changes(redis_url="redis://:secret@127.0.0.1", chroma_url="http://127.0.0.1:1")
    worker_settings = WorkerSettings.from_settings(settings)
    assert b"secret" not in pickle.dumps(worker_settings)
    with pytest.raises(InputError, match="Set TRADINGAGENTS_REDIS_URL there"):
        worker_settings.to_settings()
    os.environ["TRADINGAGENTS_REDIS_URL"] = "redis://:worker@127.0.0.1"
    assert worker_settings.to_settings() == settings.with_changes(redis_url="redis://:worker@127.0.0.1")
