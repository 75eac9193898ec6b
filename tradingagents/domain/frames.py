"""Converts rows to a DataFrame. pandas is imported on first use, so that the command line starts without it."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

DATE = "datetime64[s]"


def build_frame(rows: Iterable[Mapping[str, Any]], dtypes: Mapping[str, Any]) -> pd.DataFrame:
    """Return the columns of `rows` that `dtypes` names, with those types. None becomes a missing value."""
    import pandas as pd

    return pd.DataFrame(list(rows), columns=list(dtypes)).astype(dict(dtypes))
