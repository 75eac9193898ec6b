import re

from markdown_it import MarkdownIt

from tests.reports.samples import UNTRUSTED_TEXT, build_backtest_record, replace_untrusted_text
from tests.support.model import build_completion, build_valid_reply
from tradingagents.graph.trading_graph import TradingAgentsGraph
from tradingagents.reports.markdown import render_analysis_markdown, render_backtest_markdown


def test_escapes_model_text(settings, model):
    markup = "<script>x</script> ![a](http://127.0.0.1/a.png)\n# Heading\n[/bold] | cell"
    model.script = lambda request: build_completion(build_valid_reply(request, rationale=markup, would_change=markup))
    with TradingAgentsGraph(config=settings.with_changes(**model.config, depth="quick")) as graph:
        (record,) = graph.analyze("AMD", "2024-02-15").records
    page = MarkdownIt("commonmark").render(render_analysis_markdown(record))
    assert "&lt;script&gt;x&lt;/script&gt; ![a](http://127.0.0.1/a.png)" in page
    assert (page.count("<h1>"), page.count("<img"), page.count("<script")) == (1, 0, 0)


def test_untrusted_text_creates_no_element(analysis):
    parser = MarkdownIt("commonmark").enable("table")
    for render_markdown, record in (
        (render_analysis_markdown, analysis),
        (render_backtest_markdown, build_backtest_record()),
    ):
        for text in (UNTRUSTED_TEXT, "12. a list", "1) a list", "| a | b |", "---", "> quoted"):
            plain = re.sub(r"\S+", "word", text)
            tags = [
                re.findall(r"<\w+", parser.render(render_markdown(replace_untrusted_text(record, variant))))
                for variant in (text, plain)
            ]
            assert tags[0] == tags[1], text
