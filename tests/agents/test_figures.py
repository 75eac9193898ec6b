import pytest

from tests.support.model import build_completion, build_valid_reply, get_role_name
from tradingagents.agents.figures import find_unverified_figures
from tradingagents.domain.decision import Turn
from tradingagents.domain.text import format_price
from tradingagents.graph.trading_graph import TradingAgentsGraph

PROMPT = """# NVDA on 2024-02-15
Last close 187.46 USD. Returns: 1 year +155.5%.

## Prices
50-day average 171.23; 52-week high 1204.90; ATR(14) 4.3127; MACD -1.2345; RSI(14) 64

## Analysts
Market analyst: summary "Support at 140.25, and the low was 133.10."

## Your task
Such as 123.45."""
PREVIOUS_TURNS = [Turn("market", "Market analyst", 1, {}, unverified=("140.25",))]


def find_figures(text):
    reply = {"rationale": text, "stop_loss": 176.4, "would_change": "A close below 150.10."}
    return find_unverified_figures(reply, PROMPT, PREVIOUS_TURNS, 187.46)


@pytest.mark.parametrize(
    "text",
    [
        "Closed at $187.46, or 187.5, about $187, above the 50-day SMA of 171.2 and the average near 170.",
        "The high of $1,204.90. RSI(14) is 64, RSI 14 below 70; MACD at -1.23 and ATR 4.31.",
        "The low was 133.10.",
        "Up 112.5% since 2023-11-20, by 120-130%, on Feb 14, 2024, with 150 posts over 200 days.",
        "Price above the 200-day average, its 200 SMA and the SMA 200. The low of 2023 held, and the high on 12 May.",
        "Revenue of $122.1 billion, $160.5M in sales, 135.2x earnings, EPS of $4.93 and a P/E of 95.3.",
        "A stop at 178.20 and a target of $205-$210, with $215 as the target. It holds 176.40.",
        "If it closes below 169.90 we are wrong. It is $16.23 above the average, risking $120 on $10,000.",
    ],
)
def test_accepts_verified_and_exempt_figures(text):
    assert find_figures(text) == ()


@pytest.mark.parametrize(
    ("text", "figures"),
    [
        ("It closed at $192.30, above resistance near 181.", ("192.30", "181")),
        ("The price is $1,874.60.", ("1,874.60",)),
        ("RSI(14) is 78, MACD: 2.5, and the ATR of 6.1 is wide.", ("78", "2.5", "6.1")),
        ("The 200-day SMA is 160.", ("160",)),
        ("The stop is tight, as it closed at 187.64.", ("187.64",)),
        ("Support at 140.25.", ("140.25",)),
        ("It trades at 155.5 or 123.45.", ("155.5", "123.45")),
        ("收盘价为199.99美元。", ("199.99",)),
    ],
)
def test_lists_figures_missing_from_prompt(text, figures):
    assert find_figures(text) == figures


def test_invented_price_stays_unverified_in_later_turns(settings, model):
    def script(request):
        if get_role_name(request) in ("market analyst", "bull researcher", "trader"):
            text = "It closed at $4321.09."
            return build_completion(build_valid_reply(request, summary=text, rationale=text))
        return None

    model.script = script
    with TradingAgentsGraph(config=settings.with_changes(**model.config)) as graph:
        record = graph.propagate("NVDA", "2024-02-15")[0]["run"]
    flagged_turns = [turn for turn in record.transcript if turn.unverified]
    assert [turn.role for turn in flagged_turns] == ["market", "bull", "trader"]
    assert (
        flagged_turns[0].notes[-1].endswith(f"4321.09. The real close is {format_price(record.briefing.market.close)}.")
    )
