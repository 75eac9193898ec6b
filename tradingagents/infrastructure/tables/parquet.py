"""Conversion of a Parquet file to comma-separated text."""

from pathlib import Path

from tradingagents.domain.errors import InputError
from tradingagents.infrastructure.tables.limits import check_byte_count, check_shape
from tradingagents.infrastructure.tables.text import read_bytes


def convert_parquet(path: Path, max_bytes: int, max_lines: int) -> str:
    """Return the table in `path` as pandas writes it to CSV, with its index unless that is only row numbers.

    Raises:
        InputError: The file is not Parquet, exceeds `max_bytes` when decompressed, or exceeds a limit of shape.
    """
    import pyarrow as pa
    import pyarrow.parquet as pq

    data = read_bytes(path, max_bytes)
    try:
        with pq.ParquetFile(pa.BufferReader(data)) as file:
            metadata = file.metadata
            check_shape(path, metadata.num_rows, metadata.num_columns, max_lines)
            byte_count = sum(metadata.row_group(index).total_byte_size for index in range(metadata.num_row_groups))
            check_byte_count(path, byte_count, max_bytes, is_decompressed=True)
            table = file.read()
        check_byte_count(path, table.nbytes, max_bytes, is_decompressed=True)  # dictionary encoding is now expanded
        frame = table.to_pandas(integer_object_nulls=True)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file. Export it again.") from error
    has_index = any(frame.index.names) or frame.index.dtype.kind != "i"
    return str(frame.to_csv(index=has_index, lineterminator="\n"))
