import json

import pytest

from tests.support.data import write_earnings
from tradingagents.domain.errors import InputError
from tradingagents.services.analysis import analyze_tickers
from tradingagents.services.forecast import get_forecast


def test_forecast_equals_that_of_an_analysis(data, application, run):
    write_earnings(data, "NVDA", [{"date": day, "timing": "amc"} for day in ("2023-11-21", "2024-02-21")])
    assert run("memory", "build", "AMD", "--start", "2023-01-03", "--end", "2024-05-01", "--interval", "14").status == 0
    forecast = get_forecast(application, "nvda", "2024-02-15").to_json()
    (analysis,) = analyze_tickers(application, application.create_context(), "NVDA", "2024-02-15").to_json()
    keys = ("ticker", "date", "close", "currency", "base_rate", "lessons", "earnings", "context")
    assert {key: forecast[key] for key in keys} == json.loads(json.dumps({key: analysis[key] for key in keys}))
    assert forecast["earnings"]["next_date"] == "2024-02-21"
    assert forecast["base_rate"]["horizons"]["7"]["analogs"] > 0


def test_forecast_needs_no_key_and_writes_nothing(data, open_application):
    application = open_application()
    base_rate = get_forecast(application, "NVDA", "2024-02-15").base_rate
    assert ([forecast.horizon for forecast in base_rate.forecasts], base_rate.leans_on_volatility) == (
        [7, 30, 90],
        True,
    )
    assert list(application.settings.home.rglob("*")) == []


@pytest.mark.parametrize(("ticker", "date"), [("../x", None), ("NVDA", "soon"), ("NVDA", "2999-01-01"), ("ZZZ", None)])
def test_invalid_input_is_refused(application, ticker, date):
    with pytest.raises(InputError):
        get_forecast(application, ticker, date)
