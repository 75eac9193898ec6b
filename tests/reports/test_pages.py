import csv
import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from tests.reports.samples import UNTRUSTED_TEXT, build_backtest_record, replace_untrusted_text
from tradingagents.domain.text import format_price
from tradingagents.reports.analysis_page import render_analysis_page
from tradingagents.reports.backtest_files import render_backtest_files
from tradingagents.reports.backtest_page import render_backtest_page
from tradingagents.reports.formatting import RULES_NOTICE
from tradingagents.runs.analysis_store import RunStore
from tradingagents.runs.result_files import save_result
from tradingagents.services.backtest_result import BacktestResult


def extract_section(page, name):
    return re.search(rf'id="{name}">(.*?)</section>', page, re.DOTALL)[1]


def replace_market_view(record, **changes):
    return replace(record, briefing=replace(record.briefing, market=replace(record.briefing.market, **changes)))


def test_analysis_page_renders_the_record_with_the_decision_first(analysis, settings, tmp_path):
    store = RunStore(settings.results_path)
    page = store.get_report_path(analysis.id).read_text(encoding="utf-8")
    assert page == render_analysis_page(store.load_record(analysis.id))
    assert store.get_report_path(analysis.id).with_name("report.md").exists()
    assert re.search(r'<section[^>]*id="(\w+)"', page)[1] == "decision"
    close = format_price(analysis.briefing.market.close)
    for expected in (">BUY<", "cut from 90.0%", "100% of 2 samples", "Trader: 777.77", f"real close is <b>{close}"):
        assert expected in extract_section(page, "decision")

    memories = [memory for role_memories in analysis.briefing.memories.values() for memory in role_memories]
    assert page.count('class="memory"') == len(memories) > 5
    assert page.count('class="cited"') == sum(map(analysis.is_cited, memories)) == 5
    bin_counts = re.findall(r"<title>(\d+) of \d+</title>", extract_section(page, "analogs"))
    assert sum(map(int, bin_counts)) == sum(map(len, analysis.briefing.analog_returns.values())) > 0
    assert "NVDA wins a large order" in extract_section(page, "evidence")
    assert str(tmp_path) not in page


def test_draws_exit_levels_and_links_only_http_urls(analysis):
    stop = analysis.briefing.market.close * 0.9
    page = render_analysis_page(replace(analysis, decision=replace(analysis.decision, stop_loss=stop, take_profit=1e9)))
    assert f">Stop {format_price(stop)}<" in page
    assert ">Target 1000000000.00, off the chart<" in page

    news = analysis.briefing.market.feeds["news"]
    urls = ("javascript:1", "data:text/html,x", " https://a.test", "//a.test", "file:///a", 'https://a.test/?"b')
    feed = replace(news, items=tuple(replace(news.items[0], url=url) for url in urls))
    evidence = extract_section(render_analysis_page(replace_market_view(analysis, feeds={"news": feed})), "evidence")
    assert re.findall(r'href="([^"]*)"', evidence) == ["https://a.test/?&#34;b"]


def test_renders_an_empty_memory_and_a_long_horizon(data, run, monkeypatch):
    monkeypatch.setenv("TRADINGAGENTS_HORIZON_DAYS", "365")
    report = run("analyze", "AMD", "--date", "2024-02-15", "--provider", "rules", "--json").json["report"]
    page = Path(report).read_text(encoding="utf-8")
    for expected in (RULES_NOTICE, "365-day range", "No memory was recalled.", "No analogs", ">missing<"):
        assert expected in page


def test_long_backtest_page_is_bounded_in_size():
    page = render_backtest_page(build_backtest_record(day_count=3650, trade_count=5000, policy_count=8))
    assert len(page.encode()) < 300_000
    assert "the latest 12 of 5,000" in page
    assert ("Buy T4999<" in page, "Buy T0<" in page) == (True, False)


@pytest.mark.parametrize("equity", [(1e5,), (1e5, 1e5), (1e5, 0.0), (1e5, -2e4), (1e5, 1e9), (1.0, 0.001)])
def test_draws_flat_negative_and_extreme_equity(equity):
    record = build_backtest_record(day_count=len(equity), trade_count=0, policy_count=1)
    page = render_backtest_page(replace(record, policies=(replace(record.policies[0], equity=equity),)))
    polylines = re.findall(r'series-0" points="([^"]*)"', page)
    assert [len(line.split()) for line in polylines] == [len(equity)] * 2
    assert all(0 <= int(number) <= 1000 for line in polylines for number in re.split("[ ,]", line))


def test_backtest_files_contain_no_formula_or_control_character(tmp_path):
    record = replace_untrusted_text(build_backtest_record(), UNTRUSTED_TEXT)
    directory = save_result(tmp_path, record, render_backtest_files(record))
    assert BacktestResult(record, directory).report_path == tmp_path / record.id / "report.html"
    for name in ("report.html", "report.md", "equity.csv", "trades.csv", "closed_trades.csv"):
        assert not re.search("[\x1b\u202e]", (tmp_path / record.id / name).read_text(encoding="utf-8"))
    with (tmp_path / record.id / "closed_trades.csv").open(encoding="utf-8", newline="") as file:
        trade = next(csv.DictReader(file))
    assert (trade["reasoning"][:5], trade["profit"]) == ("'=1+1", "-1234.5")


def test_memory_score_saves_its_page_and_record(data, run, settings):
    command = ("memory", "score", "AMD", "--start", "2023-06-01", "--end", "2024-02-15")
    result = run(*command, "--json").json
    report = Path(result["report"])
    assert report.parent.parent == settings.results_path
    assert f"{result['mean_skill']['memory']:+z.2%}" in report.read_text(encoding="utf-8")
    saved = json.loads(report.with_name("score.json").read_bytes())
    assert (saved["tickers"], saved["score"]["verdicts"]) == (["AMD"], result["verdicts"])
    assert f"Report: {report}" in run(*command).out
