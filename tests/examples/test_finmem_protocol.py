import math
import os

import numpy as np
import pytest

from examples.finmem_protocol import compute_paper_metrics, main
from tests.support.data import generate_bars
from tests.support.model import build_completion, build_valid_reply
from tradingagents.settings import get_env_name


def test_paper_metrics():
    assert compute_paper_metrics(np.array([-0.01, 0.03, 0.01])) == pytest.approx(
        {
            "cumulative_return": 0.03,
            "sharpe": 0.5 * math.sqrt(252),
            "daily_volatility": 0.02,
            "annual_volatility": 0.02 * math.sqrt(252),
            "max_drawdown": math.exp(-0.01) - 1,
        }
    )


def test_protocol_estimates_first_and_scores_a_sell_as_short(data, model):
    os.environ |= {get_env_name(key): value for key, value in model.config.items()}
    model.script = lambda request: build_completion(build_valid_reply(request, action="SELL", target_weight=-0.1))
    arguments = ["NVDA", "--start", "2024-02-12", "--end", "2024-02-15", "--training-days", "1"]
    assert (main(arguments), model.requests) == (None, [])
    table = main([*arguments, "--run"])
    closes = generate_bars("NVDA")["Close"]
    move = math.log(closes["2024-02-15"] / closes["2024-02-12"])
    assert dict(zip(table["policy"], table["cumulative_return"], strict=True)) == pytest.approx(
        {"finmem": -move, "finmem-no-memory": -move, "buy-and-hold": move}
    )
