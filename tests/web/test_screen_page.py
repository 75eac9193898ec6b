from tests.support.data import generate_bars


def test_filter_and_sort(page):
    closes = {ticker: generate_bars(ticker)["Close"].iloc[-1] for ticker in ("AMD", "NVDA", "SPY", "TSLA")}
    _, *expected = sorted(closes, key=closes.get)
    page.goto("/screen")
    page.get_by_label("Filter").fill("clos > 1")
    page.keyboard.press("Enter")
    assert "close" in page.get_by_role("alert").inner_text()
    assert page.get_by_label("Filter").input_value() == "clos > 1"
    page.get_by_label("Filter").fill(f"close > {min(closes.values()) + 0.001}")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="close", exact=True).click()
    page.wait_for_url("**/*sort=close*")
    page.reload()
    assert page.get_by_role("rowheader").all_inner_texts() == expected
