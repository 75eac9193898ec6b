import html
import re
from dataclasses import replace

import cmarkgfm
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.reports.samples import build_backtest_record, replace_untrusted_text
from tradingagents.reports.markdown import render_analysis_markdown, render_backtest_markdown

RECORD = build_backtest_record(day_count=5, trade_count=1, policy_count=2)
LINKS = ["me@example.com", "mailto:a.b+c@example.com", "https://example.com/a_b", "www.example.com", "@name", "#12"]
FRAGMENTS = [*LINKS, *"`\\|*_<>[]()!&#@.-+=:~ \n\x1b", "a", "1", "<b>", "&amp;", "GH-1", "xmpp:a@b.c/d", "ftp://a.b"]


def render_on_github(text):
    """Returns the HTML. GitHub then links mentions and issue numbers anywhere outside code."""
    page = cmarkgfm.github_flavored_markdown_to_html(text)
    assert not re.search(r"@|#\d|\bGH-\d", re.sub(r"<code>.*?</code>", " ", page))
    return re.sub(r"</?code>", "", page)


@pytest.mark.parametrize("text", LINKS)
def test_address_in_a_note_is_not_autolinked(text):
    assert f"<li>See {text} now</li>" in render_on_github(
        render_backtest_markdown(replace(RECORD, notes=(f"See {text} now",)))
    )


def test_analysis_report_has_no_links(analysis):
    page = render_on_github(render_analysis_markdown(replace_untrusted_text(analysis, " ".join(LINKS))))
    assert "<a" not in page
    assert f"<p>{' '.join(LINKS)}</p>" in page


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=8).map("".join))
@example("\x1b - end")
@example("`a@b.c`@d#1|#2")
def test_text_renders_literally_in_a_list_and_a_table(prefix):
    text = f"{prefix} end"
    record = replace(RECORD, notes=(text,), policies=(replace(RECORD.policies[0], name=text),))
    page = render_on_github(render_backtest_markdown(record))
    for tag in ("li", "td"):
        content = re.search(f"<{tag}>(.*?)</{tag}>", page, re.DOTALL)[1]
        assert "<" not in content
        assert html.unescape(content).split() == text.replace("\x1b", "").split()
