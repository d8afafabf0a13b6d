"""Locate the training's columns and the data rows in new files and data frames.

No heuristic of `table_detection` that depends on the other rows is applied, so a row is kept or
skipped regardless of its batch.
"""

import os
import re
from collections.abc import Sequence
from functools import partial
from itertools import zip_longest
from typing import Any

import pandas as pd
import polars as pl
import pyarrow as pa

from minimoo.files.columns import infer_types
from minimoo.files.context import ReadContext, Schema
from minimoo.files.delimited import DELIMITERS
from minimoo.files.numbers import format_cell
from minimoo.files.parquet import convert_array
from minimoo.files.reading import Cells, locate_errors, read_cells
from minimoo.files.table import deduplicate_names, find_name, fold_name
from minimoo.files.table_detection import (
    HEAD_ROWS,
    IS_FILLED,
    TAIL_ROWS,
    Row,
    classify_rows,
    clean_body,
    detect_table,
    is_footnote,
)


def load_columns(
    source: Any, names: Sequence[str], schema: Schema, targets: Sequence[str]
) -> tuple[list[pl.Series], str | None]:
    """Return the columns `names` of a path or data frame, and the delimiter if it has one."""
    if not isinstance(source, str | os.PathLike):
        return _select_columns(source, names, schema, targets), None
    context = ReadContext(prior=schema, match_delimiter=partial(_match_delimiter, schema))
    with locate_errors(source) as path:
        if schema.columns:
            frame, _ = read_cells(path, None, context, partial(_extract_table, targets=targets))
        else:  # the model has no record of its training file
            frame = infer_types(*read_cells(path, None, context), context)
        return _select_columns(frame, names, schema, targets), context.schema.delimiter


def _match_delimiter(schema: Schema, sample: str) -> str | None:
    """Return the delimiter that yields most of the training's names, or else the training's."""
    names = {fold_name(name) for name in schema.columns if name}
    counts = {}
    for delimiter in (schema.delimiter or "") + DELIMITERS:
        cells = sample.replace("\n", delimiter).split(delimiter)
        counts[delimiter] = len(names & {fold_name(cell.strip(" \"'")) for cell in cells})
    if any(counts.values()):
        return max(counts, key=counts.__getitem__)
    return schema.delimiter if schema.delimiter and schema.delimiter in sample else None


def _select_columns(
    frame: Any, names: Sequence[str], schema: Schema, targets: Sequence[str]
) -> list[pl.Series]:
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, pl.DataFrame):
        labels, columns = frame.columns, frame.get_columns()
    elif isinstance(frame, pd.DataFrame):
        levels = [name for name in frame.index.names if name is not None and name not in frame]
        labels = [*frame.columns, *levels]
        columns = [column for _, column in frame.items()]
        columns += map(frame.index.get_level_values, levels)
    else:
        raise TypeError(f"Expected a path or a pandas or Polars data frame; got {type(frame)}.")
    has_default_labels = all(isinstance(label, int) for label in labels)  # pandas' header=None
    if schema.header == () and has_default_labels:
        header = _match_positions(len(labels), schema, targets)
    else:
        known = schema if schema.columns else Schema(columns=names)
        header = _match_header([str(label) for label in labels], known)
    by_name = dict(zip(header, columns, strict=False))
    return [_convert_series(by_name[find_name("column", n, by_name)]).alias(n) for n in names]


def _convert_series(values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return convert_array(values)
    if values.dtype == "category":
        values = values.astype(object)
    # An Arrow array has one type, and integers of at most 64 bits.
    if values.dtype == object and pd.api.types.infer_dtype(values).startswith(("mixed", "integer")):
        values = values.map(format_cell, na_action="ignore")
    return convert_array(pa.array(values, from_pandas=True))


def _match_header(cells: Sequence[str], schema: Schema) -> list[str]:
    """Return the name in training of each column of a header."""
    for header in (schema.header, schema.second_header) if schema.header else ():
        if header and all(a == b for a, b in zip_longest(cells, header, fillvalue="")):
            return list(schema.columns)
    aliases, known = schema.get_aliases(), {*schema.columns}
    cells = ["" if re.fullmatch(r"Unnamed: \d+", c) and c not in known else c for c in cells]
    names = [c if c in known or aliases.get(c, c) in cells else aliases[c] for c in cells]
    # pandas names the second column `a` of a file `a.1`, and the reader `a_2`.
    bases = [name if name in known else re.sub(r"(?<=.)\.\d+\Z", "", name) for name in names]
    names = [base if base in names else name for name, base in zip(names, bases, strict=True)]
    return deduplicate_names(names, ReadContext())


def _match_positions(width: int, schema: Schema, targets: Sequence[str]) -> list[str]:
    """Name the columns of a file without a header: all of the training's, or all but targets."""
    features = [name for name in schema.columns if name not in targets]
    for names in (schema.columns, features):
        if width == len(names):
            return list(names)
    raise ValueError(
        f"The table has no header and {width} columns; expected the {len(schema.columns)} columns "
        f"of the training file, or {len(features)} without the target. Add a header with the names "
        "column_1, column_2, ... to match columns by name."
    )


def _extract_table(grid: pl.DataFrame, context: ReadContext, targets: Sequence[str]) -> Cells:
    """The counterpart of `detect_table` for a file whose column names are known."""
    schema = context.prior
    if not (head := classify_rows(grid.filter(IS_FILLED).head(HEAD_ROWS))):
        return detect_table(grid, context)  # raises the error for an empty file
    known = {fold_name(name) for name in [*schema.columns, *schema.get_aliases()] if name}
    header = max(head, key=lambda row: len(known & {fold_name(c or "") for c in row.cells}))
    cells = [cell for cell in header.cells if cell is not None]
    known_cells = {fold_name(cell) for cell in cells} & set(filter(None, schema.columns))
    if schema.header == () and not known_cells:
        header = max(head, key=lambda row: sum(cell is not None for cell in row.cells))
        names = _match_positions(sum(cell is not None for cell in header.cells), schema, targets)
        body = grid.slice(header.number - 1)
    else:
        names, body = _match_header(cells, schema), grid.slice(header.number)
        context.schema.header = cells
        header_cells = {"", None, *(schema.header or ()), *schema.second_header}
        for row in head:
            is_header = schema.second_header and row.words and header_cells.issuperset(row.cells)
            if is_header and row.number == header.number + 1:
                body = body.slice(1)

    # A row of empty cells is a record whose features are all missing, unless the file has the
    # target too: then it is padding, as it was in training.
    is_blank_line = pl.last().is_not_null() | pl.col(str(max(header.filled))).is_null()
    is_record = ~is_blank_line | (len(cells) == 1)
    body = body.filter(IS_FILLED | (is_record & set(targets).isdisjoint(names)))
    body = clean_body(_drop_footer(body, header, schema), header, context)
    row_numbers = body.drop_in_place("row")
    return pl.DataFrame({n: c for n, c in zip(names, body, strict=False) if n}), row_numbers


def _drop_footer(body: pl.DataFrame, header: Row, schema: Schema) -> pl.DataFrame:
    """Drop the final rows that repeat the training's footer, or are footnotes in short rows."""
    labels = {re.sub(r"\d+", "", label) for label in schema.footer_labels}
    for row in reversed(classify_rows(body.tail(TAIL_ROWS))):
        if not row.filled:
            continue
        is_short = row.cells[max(header.filled)] is None
        if not (re.sub(r"\d+", "", row.label) in labels or (is_short and is_footnote(row, header))):
            break
        body = body.filter(pl.col("row") < row.number)
    return body
