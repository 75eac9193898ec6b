"""Fixtures for the real Dask, Redis and Chroma servers."""

import os
import signal

import pytest

from tests.support import servers


class Cluster:
    """The scheduler at `url`, its two workers, and a `client` for it. A killed worker is restarted."""

    def __init__(self, url, client):
        self.url = url
        self.client = client
        self.killed_workers = []

    def wait_for_workers(self):
        """Wait for two live workers, and reset `killed_workers`."""
        servers.wait_until(lambda: len(set(self.client.nthreads()) - set(self.killed_workers)) == 2, "two workers")
        self.killed_workers = []

    def kill_busy_worker(self):
        """Kill a worker that has a running task or an unfetched result, unless one has been killed already."""
        if not self.killed_workers:
            servers.wait_until(self._select_busy_worker, "a task")
            (pid,) = self.client.run(os.getpid, workers=self.killed_workers).values()
            os.kill(pid, signal.SIGKILL)

    def _select_busy_worker(self):
        worker_tasks = [*self.client.processing().items(), *self.client.has_what().items()]
        self.killed_workers = [worker for worker, tasks in worker_tasks if tasks][:1]
        return self.killed_workers


@pytest.fixture(scope="session")
def session_cluster(tmp_path_factory):
    distributed = pytest.importorskip("distributed", reason="the scale extra is not installed")
    directory = tmp_path_factory.mktemp("dask")
    with (
        servers.start_dask_scheduler(directory / "scheduler") as scheduler,
        servers.start_dask_workers(directory / "workers", scheduler.url),
        distributed.Client(scheduler.url, set_as_default=False) as client,
    ):
        yield Cluster(scheduler.url, client)


@pytest.fixture
def cluster(session_cluster):
    session_cluster.wait_for_workers()
    return session_cluster


@pytest.fixture
def redis(tmp_path):
    redis_module = pytest.importorskip("redis", reason="the scale extra is not installed")
    if not servers.find_program("redis-server"):
        pytest.skip("redis-server is not installed")
    with (
        servers.start_redis_server(tmp_path / "redis") as server,
        redis_module.Redis.from_url(server.url) as server.client,
    ):
        yield server


@pytest.fixture
def chroma(tmp_path):
    with servers.start_chroma_server(tmp_path / "chroma-server") as server:
        yield server
