import pytest

from tradingagents import Backtest, Experiment, InputError
from tradingagents.domain.errors import BudgetError

WINDOWS = [("2024-01-02", "2024-03-15"), ("2024-03-18", "2024-05-31")]
SHORT_WINDOW = [("2024-02-12", "2024-02-14")]


def run_experiment(*arguments, **options):
    with Experiment(*arguments, **options) as experiment:
        return experiment.run()


def test_grid_matches_single_backtests_and_corrects_for_all_comparisons(settings):
    policies, grid = ["vol-target", "buy-and-hold"], {"cost_bps": [0, 50]}
    result = run_experiment("NVDA", WINDOWS, policies, grid=grid, every=10, config=settings)
    metrics, comparisons = result.to_frame("metrics"), result.to_frame("comparisons")
    assert metrics["cost_bps"].tolist() == [0, 0, 50, 50] * 2
    assert len(comparisons) == 12
    strongest = comparisons.loc[comparisons["p_value"].idxmin()]
    assert strongest["adjusted_p_value"] == pytest.approx(min(1, 6 * strongest["p_value"]))

    with Backtest("NVDA", *WINDOWS[0], policies, every=10, config=settings.with_changes(cost_bps=0)) as backtest:
        record = backtest.run()
    assert metrics["total_return"][:2].tolist() == [policy.performance.total_return for policy in record.policies]
    for single in (item for item in record.comparisons if item.against == "buy-and-hold"):
        row = comparisons[comparisons["metric"] == single.metric].iloc[0]
        assert row["difference"] == pytest.approx(single.difference.estimate)
        assert row["low"] == pytest.approx(single.difference.low)
    assert len(result.to_frame("decisions")) == metrics["decisions"].sum()
    with pytest.raises(InputError, match="metrics"):
        result.to_frame("metric")


def test_variants_share_replies_and_repeats_do_not(data, model):
    options = {"grid": {"risk_free_rate": [0, 0.05]}, "repeats": 2, "config": model.config}
    with Experiment("NVDA", SHORT_WINDOW, "finmem-no-memory", **options) as experiment:
        assert (experiment.estimate().calls, model.requests) == (12, [])
        metrics = experiment.run().to_frame("metrics")
        assert experiment.estimate().calls == 0
        assert experiment.context.budget.total_usage.calls == 12
    assert metrics["cached_calls"][:2].tolist() == [0, 0]
    assert (metrics["cached_calls"][2:] > 0).all()
    assert len(model.requests) == 12 - metrics["cached_calls"].sum()
    assert metrics["directory"].nunique() == 4


def test_estimate_over_the_cap_spends_nothing(data, model):
    with pytest.raises(BudgetError, match="exceeds max_total_tokens"):
        run_experiment("NVDA", SHORT_WINDOW, "finmem-no-memory", config=model.config | {"max_total_tokens": 1000})
    assert model.requests == []


def test_workers_give_the_same_results(settings):
    pytest.importorskip("distributed")
    on_workers, local = (
        run_experiment("NVDA", WINDOWS, "vol-target", every=10, config=settings.with_changes(jobs=jobs, restart=True))
        for jobs in (2, 1)
    )
    assert on_workers.to_frame("equity").equals(local.to_frame("equity"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"windows": []}, "windows"),
        ({"windows": WINDOWS[0]}, "windows"),
        ({"windows": WINDOWS * 2}, "twice"),
        ({"repeats": 0}, "repeats"),
        ({"grid": {"cost_bps": 5}}, "list of values"),
        ({"grid": {"cost_bps": []}}, "no variant"),
        ({"grid": {"cost_bp": [5]}}, "cost_bps"),
        ({"grid": ["cost_bps"]}, "dict of settings"),
        ({"grid": {"data_dir": ["other"]}}, "share data_dir"),
        ({"grid": [{}, {"use_lessons": True}]}, "repeats the settings"),
    ],
)
def test_invalid_arguments(application, options, message):
    with pytest.raises(InputError, match=message):
        Experiment("NVDA", **{"windows": WINDOWS, "policies": "sma", "config": application} | options)
