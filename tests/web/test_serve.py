"""The `serve` command, and the setting of its token."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest

from tradingagents.domain.errors import InputError
from tradingagents.settings import load_settings

_REPOSITORY = Path(__file__).parents[2]


def test_port_in_use_is_bad_input(run):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        result = run("serve", "--port", port, "--no-browser")
    assert result.status == 2
    assert f"Port {port} is in use" in result.err and "--port" in result.err


def test_token_is_in_no_dump_and_survives_changes():
    os.environ["TRADINGAGENTS_SERVER_TOKEN"] = "configured-secret"
    settings = load_settings().with_changes(depth="quick")
    assert settings.server_token.get_secret_value() == "configured-secret"
    dumps = f"{settings!r} {settings.to_record()} {settings.model_dump()} {settings.model_dump_json()}"
    assert "configured-secret" not in dumps and "server_token" not in dumps
    with pytest.raises(InputError, match="without spaces") as error:
        load_settings({"server_token": "two words"})
    assert "two words" not in str(error.value)


@pytest.mark.skipif(os.name != "posix", reason="needs a shell script and SIGINT")
@pytest.mark.parametrize("configured_token", ["", "configured-secret"])
def test_serve_opens_the_browser_signed_in_and_stops_on_interrupt(data, tmp_path, configured_token):
    browser_path, link_path = tmp_path / "browser", tmp_path / "link"
    browser_path.write_text(f'#!/bin/sh\nprintf %s "$1" > {link_path}.partial && mv {link_path}.partial {link_path}\n')
    browser_path.chmod(0o700)
    variables = {"BROWSER": browser_path, "PYTHONPATH": _REPOSITORY, "TRADINGAGENTS_SERVER_TOKEN": configured_token}
    command = [sys.executable, "-m", "cli.main", "serve", "--port", "0"]
    with subprocess.Popen(
        command,
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A test run in a background shell job ignores SIGINT, and the child would inherit that disposition.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            first_line = process.stdout.readline()
            url, printed_token = re.match(
                r"Serving at (http://127\.0\.0\.1:\d+)/(?:\?token=(\S+))?", first_line
            ).groups()
            token, deadline = configured_token or printed_token, time.monotonic() + 60
            while not link_path.exists() and time.monotonic() < deadline:
                time.sleep(0.05)
            assert token not in link_path.read_text()
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                assert client.get("/api/runs", headers={"Authorization": f"Bearer {token}"}).json() == []
                assert client.get("/api/runs").status_code == 401
                assert client.get(link_path.read_text()).status_code == 303
                assert client.get("/api/runs").json() == []
            process.send_signal(signal.SIGINT)
            output = first_line + "".join(process.communicate(timeout=60))
        finally:
            process.kill()
    assert process.returncode == 130
    assert "Traceback" not in output and "configured-secret" not in output
