"""A situation's numbers as one vector: the stored form of an episode, and the input of a forecast."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tradingagents.domain.arrays import Floats
from tradingagents.domain.market import (
    FEATURE_COUNT,
    SIGMA_HORIZONS,
    ReleaseRisk,
    Situation,
    interpolate_release_count,
    interpolate_sigma_with_releases,
)
from tradingagents.domain.variables import VARIABLES

# The layout: sigmas, features, the fields of ReleaseRisk, then VARIABLES. NaN is unknown. Format 1 ends at features.
_FEATURE_START = len(SIGMA_HORIZONS)
_RELEASE_START = _FEATURE_START + FEATURE_COUNT
_VARIABLE_START = _RELEASE_START + 2 + len(SIGMA_HORIZONS)
_NAMES = tuple(variable.name for variable in VARIABLES)
_UNKNOWN_STATE = np.full(_VARIABLE_START + len(VARIABLES), np.nan, "<f8").tobytes()
_NO_RELEASE_RISK = (math.nan,) * (_VARIABLE_START - _RELEASE_START)


def encode_state(situation: Situation) -> bytes:
    """Return the numbers of `situation` as little-endian doubles."""
    values, risk = [*situation.sigmas, *situation.features], situation.release_risk
    if risk or situation.variables:
        values += (risk.move, risk.days, *risk.counts) if risk else _NO_RELEASE_RISK
        values += [situation.variables.get(name, math.nan) for name in _NAMES]
    return np.array(values, "<f8").tobytes()


def decode_situation(description: str, bullish: tuple[str, ...], bearish: tuple[str, ...], state: bytes) -> Situation:
    """Return the situation with `description`, the signals `bullish` and `bearish`, and `state` from `encode_state`."""
    values = tuple(np.frombuffer(_pad_state(state), "<f8").tolist())
    move, days, *counts = values[_RELEASE_START:_VARIABLE_START]
    return Situation(
        description,
        bullish,
        bearish,
        values[:_FEATURE_START],
        values[_FEATURE_START:_RELEASE_START],
        None if math.isnan(move) else ReleaseRisk(move, days, tuple(counts)),
        {name: value for name, value in zip(_NAMES, values[_VARIABLE_START:], strict=True) if not math.isnan(value)},
    )


def _pad_state(state: bytes) -> bytes:
    return state + _UNKNOWN_STATE[len(state) :]


@dataclass(frozen=True, eq=False)
class States:
    """The states of many cases. `values` has one row per number of the layout, and one column per case."""

    values: Floats

    @classmethod
    def from_bytes(cls, states: Sequence[bytes]) -> States:
        """Return the cases in `states`, which are results of `encode_state`."""
        return cls(np.frombuffer(b"".join(map(_pad_state, states)), "<f8").reshape(-1, len(_UNKNOWN_STATE) // 8).T)

    @property
    def features(self) -> NDArray[np.float32]:
        """The analog search vectors, with shape (FEATURE_COUNT, cases)."""
        return np.ascontiguousarray(self.values[_FEATURE_START:_RELEASE_START], np.float32)

    @property
    def variables(self) -> NDArray[np.float32]:
        """The values of VARIABLES, with shape (variables, cases)."""
        return np.ascontiguousarray(self.values[_VARIABLE_START:], np.float32)

    def compute_scales(self, horizon: int) -> tuple[Floats, Floats]:
        """Return each case's sigma over `horizon` calendar days, and the fraction of its variance due to releases."""
        move, days, *counts = np.nan_to_num(self.values[_RELEASE_START:_VARIABLE_START])
        sigmas = interpolate_sigma_with_releases(list(self.values[:_FEATURE_START]), move, days, counts, horizon)
        return sigmas, interpolate_release_count(days, counts, horizon) * (move / sigmas) ** 2
