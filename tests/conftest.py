import gc
import json
import os
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from cli.main import main
from tests.support.data import write_data_directory
from tests.support.model import FakeModel
from tests.support.server import serve_http
from tradingagents.application import Application
from tradingagents.settings import load_settings

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("seeded")

pytest_plugins = ["tests.support.server_fixtures"]

_USER_VARIABLES = ("TRADINGAGENTS_", "OPENAI_", "OLLAMA_", "LANGSMITH_", "LANGCHAIN_", "REDDIT_", "APCA_", "SEC_")


def pytest_sessionstart(session):
    """Fetches the embedding model once, before the tests lose the network."""
    if not hasattr(session.config, "workerinput"):
        code = (
            "from tradingagents.application import Application, Settings;"
            "Application(Settings()).embedder.embed_texts(['ready'])"
        )
        subprocess.run([sys.executable, "-c", code], check=True)


def pytest_xdist_auto_num_workers():
    """Tests wait for servers and processes for a third of the time, which one more worker fills."""
    return os.process_cpu_count() + 1


def pytest_collection_finish():
    """As the command line does, this keeps the garbage collector from scanning the imported modules."""
    gc.freeze()
    gc.set_threshold(100_000, 50, 50)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the user's settings, keys, home or .env file."""
    before = dict(os.environ)
    for name in before:
        if name.startswith(_USER_VARIABLES) or name.endswith("_API_KEY"):
            del os.environ[name]
    os.environ |= {"TRADINGAGENTS_HOME": str(tmp_path / "home"), "HF_HUB_OFFLINE": "1", "COLUMNS": "80"}
    # curl bypasses the socket guard. Every vendor uses HTTPS, so this stops a test that lacks a loopback address.
    os.environ["https_proxy"] = "http://127.0.0.1:9"
    # No test needs a certificate, and each new HTTP client would load the whole bundle.
    os.environ.pop("SSL_CERT_FILE", None)
    os.environ["SSL_CERT_DIR"] = str(tmp_path)
    monkeypatch.chdir(tmp_path)
    yield
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture
def data(tmp_path, isolated):
    """A made-up data folder, set as the one to use."""
    os.environ["TRADINGAGENTS_DATA_DIR"] = str(tmp_path / "market")
    return write_data_directory(tmp_path / "market")


@pytest.fixture
def settings(data):
    return load_settings({"llm_provider": "rules"})


@pytest.fixture
def open_application():
    """Returns a function that opens an Application for a config. Each is closed after the test."""
    with ExitStack() as exit_stack:
        yield lambda config=None, **options: exit_stack.enter_context(Application(config, **options))


@pytest.fixture
def application(settings, open_application):
    return open_application(settings)


@pytest.fixture
def model():
    fake = FakeModel()
    with serve_http(fake) as fake.url:
        yield fake


@dataclass
class CommandResult:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def run(capsys):
    """Runs the command line in this process."""

    def command(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return CommandResult(stopped.value.code or 0, *capsys.readouterr())

    return command
