import os
import shlex

import pytest
from dotenv import dotenv_values
from prompt_toolkit.application import create_app_session
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput

from cli.answers import Answers
from cli.interactive import run_interactive
from tradingagents.services.runs import RunHistory
from tradingagents.settings import load_settings

ENTER, UP, DOWN, CLEAR, CTRL_C = "\r", "\x1b[A", "\x1b[B", "\x15", "\x03"
NO = "n\r"


@pytest.fixture
def run_with_keys(capsys):
    """Returns a function that sends keystrokes to the prompts and returns the output. Too few raise EOFError."""

    def send_keys(*keys):
        with create_pipe_input() as pipe, create_app_session(pipe, DummyOutput()):
            pipe.send_text("".join(keys))
            pipe.close()
            run_interactive()
        captured = capsys.readouterr()
        return captured.err + captured.out

    return send_keys


def test_rejects_invalid_answers_and_saves_valid_ones_as_defaults(data, run_with_keys):
    tickers = ["../x\r", CLEAR, "ZZZZ\r", CLEAR, "amd\r"]
    dates = ["2024-02-30\r", CLEAR, "2199-01-01\r", CLEAR, "2024-02-15\r"]
    output = run_with_keys(*tickers, *dates, DOWN, " \r", UP, ENTER, ENTER, NO)
    command = "analyze AMD --date 2024-02-15 --analysts market,social,fundamentals --depth quick --provider rules"
    assert output.endswith(f"\ntradingagents {command}\n")
    assert run_with_keys(ENTER * 5, NO).endswith(f"\ntradingagents {command}\n")


def test_offers_a_build_only_while_the_memory_is_empty(data, run_with_keys, open_application):
    assert "past situations" in run_with_keys(ENTER, "2022-09-01\r", ENTER * 3, ENTER)
    assert open_application().memory.get_stats().tickers == 4
    assert "memory is empty" not in run_with_keys(ENTER * 5)


def test_typed_key_is_used_saved_and_hidden_and_the_printed_command_reproduces_the_run(data, model, run_with_keys, run):
    home, key = load_settings().home, "sk-typed-at-the-prompt"
    urls = ["http://me:secret@127.0.0.1/v1\r", CLEAR, f"{model.url}/v1\r"]
    output = run_with_keys(ENTER * 4, UP, ENTER, *urls, f"{key}\r", ENTER, "it's a $model\r", NO)
    assert {request.headers["authorization"] for request in model.requests} == {f"Bearer {key}"}
    assert dotenv_values(home / ".env") == {
        "OPENAI_COMPATIBLE_API_KEY": key,
        "OPENAI_COMPATIBLE_API_KEY_URL": f"{model.url}/v1",
    }
    assert "OPENAI_COMPATIBLE_API_KEY" not in os.environ
    assert key not in output + (home / "last_answers.json").read_text(encoding="utf-8")

    usage = run(*shlex.split(output.splitlines()[-1])[1:], "--json").json["usage"]
    assert usage["cached_calls"] == usage["calls"] > 0


@pytest.mark.parametrize(("key_input", "expected"), [([ENTER], "none"), (["second-key\r", NO], "second-key")])
def test_second_server_does_not_receive_the_first_servers_key(data, model, run_with_keys, key_input, expected):
    run_with_keys(ENTER * 4, UP, ENTER, f"{model.url}/first\r", "first-key\r", ENTER, "m\r", NO)
    run_with_keys(ENTER * 5, CLEAR, f"{model.url}/second\r", *key_input, ENTER, NO)
    assert {(request.path.split("/")[1], request.headers["authorization"]) for request in model.requests} == {
        ("first", "Bearer first-key"),
        ("second", f"Bearer {expected}"),
    }


def test_defaults_to_a_provider_whose_key_is_set(data, model, run_with_keys):
    os.environ |= {"OPENAI_API_KEY": "sk-already-set", "TRADINGAGENTS_LLM_BACKEND_URL": f"{model.url}/v1"}
    with pytest.raises(KeyboardInterrupt):
        run_with_keys(ENTER * 6, CTRL_C)
    assert Answers.load_last(load_settings().home).choice.provider == "openai"


def test_prompts_for_sec_contact_when_vendors_are_used(run_with_keys, open_application):
    with pytest.raises(KeyboardInterrupt):
        run_with_keys(ENTER * 5, "nobody\r", CLEAR, "me@example.com\r", ENTER, CTRL_C)
    assert dotenv_values(load_settings().home / ".env") == {"TRADINGAGENTS_SEC_CONTACT": "me@example.com"}
    assert RunHistory(open_application()).list_ids() == []


@pytest.mark.parametrize("saved", ["{", '{"tickers": ["GONE"], "date": "1999-01-04", "depth": "x", "analysts": ["y"]}'])
def test_ignores_invalid_saved_answers(data, run_with_keys, saved):
    home = load_settings().home
    home.mkdir()
    (home / "last_answers.json").write_text(saved, encoding="utf-8")
    assert "tradingagents analyze NVDA --date 2024-06-" in run_with_keys(ENTER * 5, NO)


def test_prints_help_without_a_terminal(run):
    ran = run()
    assert (ran.status, "Usage:" in ran.out, "no terminal" in ran.err) == (0, True, True)
