from tests.support.model import build_completion, build_valid_reply
from tradingagents.graph.trading_graph import TradingAgentsGraph
from tradingagents.runs.analysis_store import RunStore


def analyze_ticker(config, ticker="NVDA"):
    with TradingAgentsGraph(config=config) as graph:
        return graph.analyze([ticker], "2024-02-15").records[0]


def test_each_rerun_is_evaluated_on_its_own_action_and_horizon(data, model, run):
    config = model.config | {"depth": "quick", "fresh": True, "allow_short": True}
    long_horizon_record, buy_record = analyze_ticker(config | {"horizon_days": 30}), analyze_ticker(config)
    model.script = lambda request: build_completion(build_valid_reply(request, action="SELL", target_weight=-0.1))
    sell_record = analyze_ticker(config)
    model.script = lambda request: None
    assert {row["outcome"]["status"] for row in run("runs", "list", "--json").json} == {"pending"}

    (settled,) = run("reflect", "--provider", "rules", "--json").json["decisions"]
    outcomes = {row["run_id"]: row["outcome"] for row in run("runs", "list", "--json").json}
    assert outcomes[buy_record.id]["return"] == outcomes[sell_record.id]["return"] == settled["return"]
    expected = ["right", "wrong"] if settled["return"] > 0 else ["wrong", "right"]
    assert [outcomes[record.id]["status"] for record in (buy_record, sell_record, long_horizon_record)] == [
        *expected,
        "unjudged",
    ]
    assert f"The BUY was {expected[0]}" in run("runs", "show", buy_record.id).out
    assert max(map(len, run("runs", "list").out.splitlines())) <= 80


def test_finds_a_run_by_id_prefix_or_short_id(settings, run):
    assert (run("runs", "show").status, run("runs", "list", "--json").json) == (2, [])
    first, _, amd = analyze_ticker(settings), analyze_ticker(settings), analyze_ticker(settings, "AMD")
    for arguments, record in (["amd"], amd), ([first.id[-8:]], first), ([], amd):
        assert run("runs", "show", *arguments, "--json").json["run_id"] == record.id
    assert "Bear researcher\n" in run("runs", "show", "--full").out
    ambiguous = run("runs", "show", "NVDA")
    assert (ambiguous.status, first.id in ambiguous.err, run("runs", "show", "../x").status) == (2, True, 2)
    assert [row["run_id"] for row in run("runs", "list", "amd", "--json").json] == [amd.id]


def test_corrupt_record_is_reported_and_the_others_are_listed(settings, run):
    corrupt_record, valid_record = analyze_ticker(settings), analyze_ticker(settings, "AMD")
    RunStore(settings.results_path).get_record_path(corrupt_record.id).write_text("{", encoding="utf-8")
    result = run("runs", "list", "--json")
    assert ([row["run_id"] for row in result.json], corrupt_record.id in result.err) == ([valid_record.id], True)
