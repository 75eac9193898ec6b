"""The three pages in a real Chromium."""

import pytest

from tests.reports.samples import UNTRUSTED_TEXT, build_backtest_record, build_score_record, replace_untrusted_text
from tradingagents.reports.analysis_page import render_analysis_page
from tradingagents.reports.backtest_page import render_backtest_page
from tradingagents.reports.score_page import render_score_page

PHONE_WIDTH = 390
PAGES = {
    "analysis": (render_analysis_page, lambda request: request.getfixturevalue("analysis")),
    "backtest": (render_backtest_page, lambda request: build_backtest_record()),
    "score": (render_score_page, lambda request: build_score_record()),
}
_OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
_OPEN_ALL = "document.querySelectorAll('details').forEach(element => element.open = true)"
_BACKGROUND = "getComputedStyle(document.body).backgroundColor"
_LABELS = "[...document.querySelectorAll('svg text')].map(element => element.getBoundingClientRect().toJSON())"


@pytest.fixture
def open_page(browser, tmp_path):
    """Returns a function that opens HTML at phone width, and asserts no requests and no console messages."""
    context = browser.new_context(viewport={"width": PHONE_WIDTH, "height": 800}, offline=True)
    path, requests, console_messages = tmp_path / "report.html", [], []
    context.on("request", lambda request: requests.append(request.url))
    context.on("console", lambda message: console_messages.append(message.text))

    def open_html(html):
        path.write_text(html, encoding="utf-8")
        page = context.new_page()
        page.goto(path.as_uri())
        assert (set(requests), console_messages) == ({path.as_uri()}, [])
        return page

    yield open_html
    context.close()


@pytest.mark.parametrize("kind", PAGES)
def test_page_makes_no_request_fits_a_phone_and_escapes_text(kind, open_page, request):
    render_page, build_record = PAGES[kind]
    record = build_record(request)
    page = open_page(render_page(record))
    page.evaluate(_OPEN_ALL)
    labels = page.evaluate(_LABELS)
    assert len(labels) > 10
    assert all(label["height"] >= 11 and label["left"] >= 0 and label["right"] <= PHONE_WIDTH for label in labels)
    assert page.evaluate(_OVERFLOW) == 0

    page = open_page(render_page(replace_untrusted_text(record, UNTRUSTED_TEXT)))
    page.evaluate(_OPEN_ALL)
    assert page.locator(".injected, script, img").count() == 0
    assert '<script class="injected">1</script>{{ 7*7 }}' in page.inner_text("main")
    for width in (PHONE_WIDTH, 800, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(_OVERFLOW) == 0


def test_print_media_overrides_dark_mode_and_expands_details(open_page):
    page = open_page(render_backtest_page(build_backtest_record()))
    visibility_script = "document.querySelector('.settings').checkVisibility()"
    page.emulate_media(color_scheme="dark")
    assert (page.evaluate(_BACKGROUND), page.evaluate(visibility_script)) == ("rgb(15, 18, 24)", False)
    page.emulate_media(media="print")
    assert (page.evaluate(_BACKGROUND), page.evaluate(visibility_script)) == ("rgb(255, 255, 255)", True)


def test_content_security_policy_blocks_an_inserted_script(open_page):
    page = open_page(render_score_page(build_score_record()))
    page.evaluate(
        "document.body.append(Object.assign(document.createElement('script'), {text: 'document.title = `ran`'}))"
    )
    assert page.title().startswith("Memory score")
