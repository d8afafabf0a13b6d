"""Dispatch on a file's extension, and convert each reader's result to a `Table`."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from minimoo.files.arff import read_arff
from minimoo.files.columns import infer_types
from minimoo.files.context import ReadContext
from minimoo.files.delimited import read_delimited
from minimoo.files.mulan import find_label_file, read_labels
from minimoo.files.parquet import read_parquet
from minimoo.files.table import Table
from minimoo.files.table_detection import detect_table
from minimoo.files.workbook import read_workbook

type FilePath = str | os.PathLike[str]
type Cells = tuple[pl.DataFrame, pl.Series]  # named columns, and each row's number in the file
type Extractor = Callable[[pl.DataFrame, ReadContext], Cells]


def read_table(path: FilePath, sheet: str | None = None, labels: FilePath | None = None) -> Table:
    """Read a CSV, TSV, Parquet, xlsx or ARFF file; text may be gzipped.

    `sheet` names a workbook's sheet, by default the largest. `labels` is the path of a Mulan XML
    file, by default the one beside an ARFF file. An invalid file raises `ValueError`.
    """
    context = ReadContext()
    with locate_errors(path) as file:
        frame = infer_types(*read_cells(file, sheet, context), context)
        if labels is None and ".arff" in file.name.lower():
            labels = find_label_file(file)
        label_names = read_labels(_resolve_file(labels), frame.columns) if labels else ()
    if index_columns := context.schema.index_columns:
        context.add_note("Used no pandas index as a feature", *map(repr, index_columns))
        frame = frame.drop(pl.selectors.starts_with("__index_level_") - pl.selectors.temporal())
    columns = [_narrow_floats(c, context) if c.dtype.is_float() else c for c in frame]
    if empty := {c.name: None for c in columns if c.null_count() == frame.height}:
        context.add_note("Dropped columns that have no values", *map(repr, empty))
    frame = pl.DataFrame([column for column in columns if column.name not in empty])
    label_names = tuple(name for name in label_names if name not in empty)
    return Table(frame, label_names, context.format_notes(), tuple(empty), context.schema)


def read_cells(
    path: Path, sheet: str | None, context: ReadContext, extract_table: Extractor = detect_table
) -> Cells:
    """Read a file without inferring types. Declared text has the dtype Categorical."""
    extension = Path(path.name.lower().removesuffix(".gz")).suffix
    if extension in (".xlsx", ".xlsm"):
        cells = extract_table(read_workbook(path, sheet, context).with_row_index("row", 1), context)
    elif sheet is not None:
        raise ValueError("Only a workbook has sheets. Omit the sheet.")
    elif extension in (".csv", ".tsv", ".tab", ".txt", ".dat", ".data", ""):
        cells = extract_table(read_delimited(path, context).with_row_index("row", 1), context)
    elif extension in (".parquet", ".pq", ".arff"):
        frame = (read_arff if extension == ".arff" else read_parquet)(path, context)
        context.schema.columns = frame.columns
        cells = frame, pl.arange(1, frame.height + 1, eager=True)
    else:
        raise ValueError(f"Unknown extension {extension}. Use .csv, .parquet, .xlsx or .arff.")
    if cells[0].is_empty():
        raise ValueError("The table has no rows of data. Check that it was saved completely.")
    return cells


@contextmanager
def locate_errors(path: FilePath) -> Iterator[Path]:
    """Yield the resolved path, and turn errors into a `ValueError` that names the file."""
    file = _resolve_file(path)
    try:
        yield file
    except (OSError, ValueError) as error:
        raise ValueError(f"{file.name}: {error}") from None


def _resolve_file(path: FilePath) -> Path:
    if not os.path.isfile(expanded := os.path.expanduser(path)):
        raise ValueError(f"There is no file {os.fspath(path)!r}. Give the path of a local file.")
    return Path(expanded)


def _narrow_floats(column: pl.Series, context: ReadContext) -> pl.Series:
    """Replace NaN and infinity with null, and cast floats to integers where that is lossless."""
    if infinite_count := column.is_infinite().sum():
        context.add_note("Read infinities as missing", f"{infinite_count:,} in {column.name!r}")
    column = column.set(~column.is_finite(), None)
    integers = column.cast(pl.Int64, strict=False)
    return integers if integers.eq_missing(column).all() else column
