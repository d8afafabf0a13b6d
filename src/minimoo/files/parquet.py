"""Parquet files."""

from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from minimoo.files.context import ReadContext
from minimoo.files.limits import check_size
from minimoo.files.table import deduplicate_names


def read_parquet(path: Path, context: ReadContext) -> pl.DataFrame:
    try:
        with path.open("rb") as file:  # given a path, the libraries would accept a pattern or URL
            source = pq.ParquetFile(file)  # Polars panics on a fixed time zone offset
            check_size(source.metadata.num_rows, source.metadata.num_columns)
            table = source.read()
    except pa.ArrowNotImplementedError:  # 128-bit integers
        frame = pl.read_parquet(path.read_bytes())
        table = frame.with_columns(pl.col(pl.Int128, pl.UInt128).cast(pl.Float64)).to_arrow()
    except pa.ArrowException as error:
        raise ValueError(f"The file is not readable Parquet ({error}). Write it again.") from None
    names = deduplicate_names(table.column_names, context)
    index = (table.schema.pandas_metadata or {}).get("index_columns", ())
    context.schema.index_columns = [n for i, n in enumerate(names) if table.field(i).name in index]
    columns = []
    for name, array in zip(names, table.columns, strict=True):
        if pa.types.is_duration(array.type) or pa.types.is_time(array.type):
            context.add_note("Read durations and times of day as seconds", repr(name))
        column = convert_array(array).alias(name)
        if column.dtype.is_nested() or isinstance(column.dtype, pl.Binary | pl.BaseExtension):
            context.add_note("Dropped columns of lists, records or bytes", repr(name))
        else:
            columns.append(column)
    return pl.DataFrame(columns)


def convert_array(array: Any) -> pl.Series:
    """Convert an Arrow array or a Series: durations to seconds, and timestamps to UTC."""
    is_timestamp = not isinstance(array, pl.Series) and pa.types.is_timestamp(array.type)
    column = pl.Series(array.cast(pa.timestamp(array.type.unit)) if is_timestamp else array)
    if column.dtype in (pl.Duration, pl.Time):
        return column.cast(pl.Duration("us")).cast(pl.Int64) / 1e6
    return column.cast(pl.Float64) if column.dtype == pl.Decimal else column
