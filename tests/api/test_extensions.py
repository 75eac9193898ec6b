"""Added analysts and data sources, and replaced prompts."""

import runpy
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest

from tradingagents.agents.extensions import compute_extensions_digest
from tradingagents.agents.prompting import assemble_prompt
from tradingagents.agents.questions import QuestionContext
from tradingagents.agents.replies import Report
from tradingagents.api.extensions import register_analyst, register_data_source
from tradingagents.domain.errors import InputError
from tradingagents.evaluation.fingerprint import compute_fingerprint
from tradingagents.evaluation.period import BacktestPeriod
from tradingagents.infrastructure.dask.worker_settings import WorkerSettings
from tradingagents.policies.debate import create_analysis_policy
from tradingagents.reports.analysis_page import build_analysis_values, render_analysis_page
from tradingagents.reports.markdown import render_analysis_markdown
from tradingagents.services.analysis import analyze_tickers
from tradingagents.services.runs import RunHistory
from tradingagents.settings import Settings, load_settings

DAY = date(2024, 2, 15)
CLOSE = datetime(2024, 2, 15, 21, tzinfo=UTC)
PROMPT = "You are the traffic analyst. Count the visits."


def fetch_traffic(ticker, start, end):
    return [
        {"known_at": date(2024, 2, 14), "title": "Visits surged"},
        {"known_at": CLOSE, "title": "At the close"},
        {"known_at": CLOSE + timedelta(seconds=1), "title": "LATER by a second"},
        {"known_at": DAY, "title": "LATER on the same date"},
    ]


def get_custom_feed(application):
    return application.market.build_view(application.market.get_cutoff("AMD", DAY)).feeds.get("custom")


def test_source_is_cut_at_the_close_and_removed_on_exit(application):
    assert get_custom_feed(application) is None
    with register_data_source("traffic", fetch_traffic):
        feed = get_custom_feed(application)
    assert [fact.title for fact in feed.items] == ["Visits surged", "At the close"]
    assert feed.sources[0].detail == "2 found"
    assert get_custom_feed(application) is None


def test_budget_keeps_the_latest_item_of_each_source(application):
    items = [{"known_at": CLOSE - timedelta(hours=hour), "text": f"Item {hour}. " * 500} for hour in range(200)]
    with (
        register_data_source("large", lambda *_: items),
        register_data_source("small", lambda *_: [{"known_at": date(2024, 1, 2), "title": "Old"}]),
    ):
        feed = get_custom_feed(application)
    assert 2000 < sum(len(fact.title + fact.text) for fact in feed.items) <= 4000
    assert (feed.found, feed.items[0].title, feed.items[-1].known_at) == (201, "Old", CLOSE)


@pytest.mark.parametrize(
    ("fetch", "reason"),
    [
        (lambda *_: 1 / 0, "ZeroDivisionError"),
        (lambda *_: None, "TypeError"),
        (lambda *_: [{"title": "x"}], "known_at"),
        (lambda *_: [{"known_at": CLOSE.replace(tzinfo=None), "title": "x"}], "time zone"),
        (lambda *_: [{"known_at": CLOSE}], "title or a text"),
    ],
)
def test_failed_source_is_unavailable(application, fetch, reason):
    with register_data_source("traffic", fetch):
        feed = get_custom_feed(application)
    assert (feed.items, feed.sources[0].available) == ((), False)
    assert reason in feed.sources[0].detail


def test_added_analyst_informs_the_debate_and_its_run_opens_unregistered(data, model, open_application):
    with register_data_source("visits", fetch_traffic), register_analyst("traffic", PROMPT, feeds=["custom"]):
        application = open_application(model.config)
        run_id = analyze_tickers(application, application.create_context(), "AMD", DAY).records[0].id
    assert "Visits surged" in model.prompts["traffic analyst"]
    assert "The findings of the traffic analyst." in model.prompts["bull researcher"]
    assert not any("LATER" in prompt for prompt in model.prompts.values())

    reader = open_application(model.config)
    assert "traffic" not in reader.settings.analysts
    record = RunHistory(reader).find_run(run_id).record
    sections = {heading: turns for heading, _, turns in build_analysis_values(record)["sections"]}
    assert sections["Analysts"][-1].title == "Traffic analyst"
    question_prompt = QuestionContext(record, "Why?").build_prompt(reader.settings).user
    for text in (render_analysis_page(record), question_prompt):
        assert "Visits surged" in text
        assert "The findings of the traffic analyst." in text
    assert "Traffic analyst" in render_analysis_markdown(record)


def test_registration_changes_the_digest_and_is_refused_on_workers():
    digests = {compute_extensions_digest()}
    for prompt in ("One.", "Two."):
        with register_analyst("traffic", prompt):
            digests.add(compute_extensions_digest())
            with pytest.raises(InputError, match="already registered"):
                register_analyst("traffic", prompt)
            with pytest.raises(InputError, match="Dask workers"):
                WorkerSettings.from_settings(Settings())
    assert len(digests) == 3
    assert compute_extensions_digest() == ""
    with pytest.raises(InputError, match="the analysts are market, news, social, fundamentals"):
        load_settings({"analysts": "traffic"})


@pytest.mark.parametrize(
    "arguments",
    [{"name": "bull"}, {"name": "A b"}, {"prompt": " "}, {"feeds": "news"}, {"feeds": ["x"]}, {"title": "Trader"}],
)
def test_invalid_analyst_is_refused(arguments):
    with pytest.raises(InputError):
        register_analyst(**{"name": "traffic", "prompt": PROMPT} | arguments)
    assert compute_extensions_digest() == ""


def test_prompts_override_the_directory_which_overrides_the_default(tmp_path):
    for name in ("news", "social"):
        (tmp_path / f"{name}.md").write_text("From a file.\n", encoding="utf-8")
    settings = load_settings({"prompts_dir": tmp_path, "prompts": {"social": "From Python."}})
    for name, expected in (("news", "From a file."), ("social", "From Python."), ("market", "You are the market")):
        assert assemble_prompt([], name, Report, settings).user.startswith(f"## Your task\n{expected}")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"prompts": {"bul": "x"}}, "unknown"),
        ({"prompts": {"bull": ""}}, "empty"),
        ({"prompts_dir": "no"}, "directory"),
    ],
)
def test_invalid_replacement_is_refused(config, message):
    with pytest.raises(InputError, match=message):
        assemble_prompt([], "news", Report, load_settings(config))


def test_edited_prompt_file_changes_the_fingerprint(data, model, open_application, tmp_path):
    application = open_application(model.config | {"prompts_dir": tmp_path})
    spec = create_analysis_policy(application, application.create_context())
    period = BacktestPeriod.from_market(application.market, ["AMD"], date(2024, 2, 12), DAY, 1)
    fingerprints = []
    for text in ("One.", "One.", "Two."):
        (tmp_path / "bull.md").write_text(text, encoding="utf-8")
        fingerprints.append(compute_fingerprint(application, spec, period))
    assert fingerprints[0] == fingerprints[1] != fingerprints[2]


def test_example_runs_offline(data, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["own_analyst.py", str(data), "AMD", "2024-02-15"])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "own_analyst.py"), run_name="__main__")
    output = capsys.readouterr().out
    # The 90 days to 2024-02-15 have 13 Mondays.
    assert output.startswith("Traffic analyst: By a count of words, the 13 items")
    assert output.endswith("Leaks: 0\n")
