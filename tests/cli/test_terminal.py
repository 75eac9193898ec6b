"""Output to a terminal and to a pipe, and shell completion."""

import os
import pty
import re
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from cli.completion import CHOICES
from cli.live_view import LiveView
from cli.output import create_console, print_table
from tests.support.model import build_completion, build_valid_reply, get_role_name
from tradingagents.domain.decision import Turn, Usage
from tradingagents.domain.events import RoleFinished, RoleStarted
from tradingagents.domain.memory import MEMORY_ROLES
from tradingagents.llm.providers import HOSTED_PROVIDERS
from tradingagents.settings import ANALYSTS, get_env_name

COMMAND = [sys.executable, "-m", "cli.main"]
ANALYZE = ["analyze", "NVDA", "--date", "2024-02-15", "--depth", "quick"]
UNTRUSTED_TEXT = "[bold]kept[/bold] :smile: \x1b]0;title\x07\x1b[2J"


@pytest.fixture(autouse=True)
def set_python_path(isolated):
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[2])


@pytest.fixture
def configured_model(data, model):
    os.environ |= {get_env_name(key): value for key, value in model.config.items()}
    return model


def run_in_terminal(*arguments):
    parent_fd, child_fd = pty.openpty()
    terminal_variables = {"TERM": "xterm", "LINES": "24", "NO_COLOR": "1", "PYTHONUTF8": "1"}
    with subprocess.Popen(
        [*COMMAND, *arguments], stdin=child_fd, stdout=child_fd, stderr=child_fd, env=os.environ | terminal_variables
    ):
        os.close(child_fd)
        output = b""
        with suppress(OSError):  # Linux raises EIO when the child closes the terminal
            while chunk := os.read(parent_fd, 65536):
                output += chunk
    os.close(parent_fd)
    return output.decode()


def test_long_decision_is_truncated_to_the_terminal_height(configured_model):
    prose = UNTRUSTED_TEXT + " word" * 300
    configured_model.script = lambda request: build_completion(
        build_valid_reply(request, summary=prose, rationale=prose, would_change=prose)
    )
    output = run_in_terminal(*ANALYZE)
    assert not re.search(r"\x1b\]0;|\x1b\[2J|\x1b\[(\d+;)*3\d[;m]", output)
    text = re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", output)
    live_output, _, decision = text.partition(" BUY  NVDA on 2024-02-15")
    assert all(part in live_output for part in ("Bull researcher  conviction 60%", "waiting", "5,500 tokens"))
    assert sum(max(len(line) - 1, 0) // 80 + 1 for line in decision.splitlines()) < 24
    assert all(part in decision for part in ("Reasons: [bold]kept[/bold] :smile:", "What would change it", "--full"))


def test_piped_output_is_complete_plain_text_with_a_summary_table(configured_model, run):
    configured_model.script = lambda request: build_completion(
        build_valid_reply(request, rationale=UNTRUSTED_TEXT + " word" * 100 + " the end")
    )
    result = run(*ANALYZE, "AMD", "--language", "Spanish")
    assert "\x1b" not in result.out + result.err
    assert " ".join(result.out.split()).count("word the end") == 2
    assert [line.split()[:2] for line in result.out.splitlines()[-3:-1]] == [["NVDA", "BUY"], ["AMD", "BUY"]]
    assert all("Spanish" in prompt for prompt in configured_model.prompts.values())


def test_status_table_fits_the_terminal_and_lists_active_tickers_first(capsys):
    os.environ["LINES"] = "24"
    view = LiveView([f"T{number}" for number in range(40)], ["Bull", "Bull", "Judge"], sample_count=2)
    view.handle_event(RoleStarted("T39", "Bull"))
    view.handle_event(RoleStarted("T39", "Bull"))
    view.handle_event(RoleFinished("T39", Turn("bull", "Bull", 1, {}, usage=Usage(1, 0, 1000, 200, 0.25))))
    create_console().print(view)
    lines = capsys.readouterr().out.splitlines()
    assert (len(lines), lines[1].split()[0], lines[1].split()[-2:]) == (23, "T39", ["1/6", "Bull"])
    assert "1/240" in lines[-1]
    assert "1,200 tokens, cost $0.25" in lines[-1]


def test_narrow_table_wraps_text_but_not_numbers(capsys):
    print_table(["Policy", *"ABCDEFG"], [["a-very-long-name-of-a-policy", *["+1234.5%"] * 7]])
    output = capsys.readouterr().out
    assert (output.count("+1234.5%"), max(map(len, output.splitlines()))) == (7, 80)


def test_interrupted_analysis_prints_a_hint_and_resumes_from_the_cache(configured_model, run):
    trader_called, trader_released = threading.Event(), threading.Event()

    def block_trader(request):
        if get_role_name(request) == "trader":
            trader_called.set()
            trader_released.wait(120)

    configured_model.script = block_trader
    # The child inherits an ignored SIGINT when pytest runs in the background.
    code = "import signal, cli.main; signal.signal(signal.SIGINT, signal.default_int_handler); cli.main.main()"
    with subprocess.Popen([sys.executable, "-c", code, *ANALYZE], stderr=subprocess.PIPE, text=True) as process:
        assert trader_called.wait(120)
        process.send_signal(signal.SIGINT)
        _, stderr = process.communicate()
    trader_released.set()
    assert (process.returncode, "Traceback" in stderr) == (130, False)
    assert stderr.endswith("Stopped. Finished model calls are saved: a rerun resumes from here.\n")
    assert run(*ANALYZE, "--json").json["usage"]["cached_calls"] == 3


@pytest.mark.parametrize("arguments", [["--version"], ["--help"], ["runs", "list"], ["runs", "list", "--json"]])
def test_closed_pipe_exits_without_an_error_message(arguments):
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    result = subprocess.run([*COMMAND, *arguments], stdout=write_fd, stderr=subprocess.PIPE, check=False)
    os.close(write_fd)
    assert (result.returncode, result.stderr) == (1, b"")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("doc", ["doctor"]),
        ("analyze NVDA --lang", ["--language"]),
        ("analyze NVDA --depth ", ["quick", "standard", "deep"]),
        ("analyze NVDA --analysts market,n", ["market,news"]),
        ("doctor --provider ol", ["ollama"]),
        ("runs show A", ["AMD-2024-02-15-0123abcd"]),
    ],
)
def test_bash_completes_commands_flags_choices_and_run_ids(run, tmp_path, line, expected):
    run_directory = tmp_path / "home" / "results" / "AMD-2024-02-15-0123abcd"
    run_directory.mkdir(parents=True)
    (run_directory / "run.json").touch()
    completion_variables = {"COMP_WORDS": f"tradingagents {line}", "COMP_CWORD": str(line.count(" ") + 1)}
    os.environ |= completion_variables | {"_TRADINGAGENTS_COMPLETE": "complete_bash"}
    assert run().out.split() == expected


def test_completion_choices_match_the_library():
    assert (CHOICES["analysts"], CHOICES["role"]) == (ANALYSTS, MEMORY_ROLES)
    assert set(HOSTED_PROVIDERS) < set(CHOICES["provider"])
