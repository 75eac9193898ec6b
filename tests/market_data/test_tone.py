import pytest

from tradingagents.market_data.tone import format_tone, score_tone

BOILERPLATE = " Liquidity remains strong, cash flow rose, and robust growth in storage improved the outlook."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Total revenue was $19B (down $2B). Car revenue fell 20%. Storage revenue grew 67%." + BOILERPLATE,
            "negative",
        ),
        ("Net income was $0.1B (vs $900M)." + BOILERPLATE, "negative"),
        ("Sales were $5B (-3% YoY)." + BOILERPLATE, "negative"),
        ("Operating expenses rose 35% to $3B.", "negative"),
        ("The net loss narrowed to $12M. Risks include weak demand, lawsuits and a slowdown.", "positive"),
        ("Revenue grew 12% despite losses, cuts, a probe and falling prices.", "positive"),
        ("Revenue was $9B, while the stock fell 3%.", "negative"),
        ("Revenue was $9B.", "mixed"),
        ("Shares surge on an upgrade", "positive"),
    ],
)
def test_reported_figures_outweigh_wording(text, expected):
    assert format_tone(score_tone(text)) == expected


def test_text_without_figures_is_scored_by_word_count():
    assert score_tone("Strong demand, robust orders and one recall") == pytest.approx((2 - 1) / (3 + 1))
