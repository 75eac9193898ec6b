from dataclasses import replace
from pathlib import Path

import pytest

from tests.policies.neural.samples import create_random_weights, torch
from tests.support.data import generate_bars, write_prices
from tradingagents.policies.neural.weights import FORMAT_VERSION

TRAIN = ("train", "NVDA", "AMD", "--start", "2022-01-01", "--end", "2023-12-31", "--epochs", 1, "--out")
BACKTEST = ("backtest", "NVDA", "AMD", "--start", "2024-01-02", "--end", "2024-02-15", "--every", 5, "--policy")


def assert_rejected(result, message):
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1), result.err
    assert message in result.err


def test_trains_and_backtests_with_close_only_prices(data, run):
    write_prices(data, "AMD", generate_bars("AMD")[["Close"]])
    training_result = run(*TRAIN, "new/agent", "--json")
    assert training_result.json["last_day_seen"] == "2023-12-29"
    assert "Epochs" in training_result.err
    assert list(Path("new").iterdir()) == [Path("new/agent")]
    backtest_result = run(*BACKTEST, "neural,buy-and-hold", "--weights", "new/agent", "--json").json
    assert list(backtest_result["policies"]) == ["neural", "buy-and-hold"]


def test_weights_depend_on_seed_and_not_on_later_prices(data, run):
    def train_with_seed(seed):
        assert "Wrote agent" in run(*TRAIN, "agent", "--seed", seed).out
        return Path("agent").read_bytes()

    first = train_with_seed(1)
    write_prices(data, "NVDA", generate_bars("NVDA")[:"2023-12-31"])
    assert train_with_seed(1) == first
    assert train_with_seed(2)[-1000:] != first[-1000:]


@pytest.mark.parametrize("start", ["2023-12-29", "2022-03-01"])
def test_rejects_start_on_or_before_last_training_day(data, run, start):
    Path("agent").write_bytes(create_random_weights().to_bytes())
    assert_rejected(run(*BACKTEST, "neural", "--weights", "agent", "--start", start), "up to 2023-12-29")


def serialize_with_metadata(**changes):
    weights = create_random_weights()
    return replace(weights, training=weights.training.model_copy(update=changes)).to_bytes()


def serialize_other_model():
    from safetensors.torch import save

    return save({"layer": torch.zeros(2)}, {"format": "pt"})


INVALID_FILES = {
    "empty": (lambda: b"", "is damaged"),
    "text": (lambda: b"Date,Close\n2024-01-02,10\n", "is damaged"),
    "truncated": (lambda: serialize_with_metadata()[:-100], "is damaged"),
    "another model": (serialize_other_model, "is damaged"),
    "another shape": (lambda: serialize_with_metadata().replace(b'width\\":32', b'width\\":16'), "is damaged"),
    "nan parameter": (lambda: create_random_weights(buy_bias=float("nan")).to_bytes(), "is damaged"),
    "newer": (lambda: serialize_with_metadata(format_version=FORMAT_VERSION + 1), "Upgrade"),
}


@pytest.mark.parametrize("kind", INVALID_FILES)
def test_invalid_weights_file_is_rejected_and_preserved(data, run, kind):
    create_content, message = INVALID_FILES[kind]
    Path("agent").write_bytes(create_content())
    assert_rejected(run(*BACKTEST, "neural", "--weights", "agent"), message)
    if create_content():  # replacing an empty file loses nothing
        assert_rejected(run(*TRAIN, "agent"), "pass --force")
    assert Path("agent").read_bytes() == create_content()


def test_force_replaces_other_file_but_not_input_file(data, run, settings):
    Path("agent").write_text("my notes")
    assert "Wrote agent" in run(*TRAIN, "agent", "--force").out
    assert_rejected(run(*TRAIN, settings.data_dir / "prices" / "NVDA.csv", "--force"), "is an input")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*BACKTEST, "neural"), "needs --weights"),
        ((*BACKTEST, "neural", "--weights", "agent"), "no weights file"),
        ((*TRAIN, "."), "not a regular file"),
        ((*TRAIN, "agent", "--start", "2023-11-01"), "too few to train on"),
        ((*TRAIN, "agent", "--start", "2010-01-01", "--end", "2020-01-01"), "too few prices"),
        ((*TRAIN, "agent", "--seed", -1), "--seed"),
        ((*TRAIN, "agent", "--epochs", 0), "--epochs"),
        ((*TRAIN, "agent", "NOPE"), "NOPE"),
    ],
)
def test_rejects_invalid_arguments(data, run, arguments, message):
    assert_rejected(run(*arguments), message)
    assert not Path("agent").exists()
