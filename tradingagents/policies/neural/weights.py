"""The weights file: safetensors, which cannot execute code, with the training metadata in its header."""

import hashlib
import json
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from pydantic import BaseModel, ConfigDict
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from tradingagents.domain.errors import InputError
from tradingagents.infrastructure.storage import check_format_version, write_atomically
from tradingagents.policies.neural.network import Network, Shape

FORMAT_VERSION = 1  # also versions the input features and the action encoding

_HEADER_KEY = "tradingagents"
_PARSE_ERRORS = (SafetensorError, ValueError, KeyError, TypeError, RuntimeError)


class TrainingMetadata(BaseModel):
    """The header of a weights file. `DatasetSplit` describes the dates, and `FitResult` the epochs and metrics."""

    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    shape: Shape
    tickers: tuple[str, ...]
    seed: int
    first_day: date
    validation_from: date
    last_day_seen: date
    epochs: int
    best_epoch: int
    loss: float
    untrained_loss: float
    correlation: float


@dataclass(frozen=True)
class Weights:
    """A trained `network` and its `training` metadata."""

    network: Network
    training: TrainingMetadata

    def to_bytes(self) -> bytes:
        """Return the content of the weights file."""
        return save(self.network.state_dict(), {_HEADER_KEY: self.training.model_dump_json()})

    @property
    def digest(self) -> str:
        """The SHA-256 of the file's content, in hexadecimal."""
        return hashlib.sha256(self.to_bytes()).hexdigest()


def read_weights(path: Path) -> Weights:
    """Return the weights at `path`. Raises InputError if the file is missing, unreadable, corrupt or too new."""
    if not path.is_file():
        raise InputError(f"There is no weights file at {path}. `tradingagents train` writes one.")
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})[_HEADER_KEY])
            check_format_version(path, header["format_version"], FORMAT_VERSION)
            training = TrainingMetadata.model_validate(header)
            network = Network(training.shape).eval()
            network.load_state_dict({name: file.get_tensor(name) for name in network.state_dict()})
        if not all(parameter.isfinite().all() for parameter in network.parameters()):
            raise ValueError("a parameter is not finite")
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except _PARSE_ERRORS as error:
        raise InputError(f"{path} is damaged, or is not a file that `tradingagents train` wrote.") from error
    return Weights(network, training)


def is_weights_file(path: Path) -> bool:
    """Return whether `path` contains weights that this version can read."""
    try:
        read_weights(path)
    except InputError:
        return False
    return True


def write_weights(path: Path, weights: Weights) -> None:
    """Atomically replace `path` with `weights`, or raise StorageError."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(weights.to_bytes())
