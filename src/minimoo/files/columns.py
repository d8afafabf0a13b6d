"""Infer the type of a column of text: number, date, Boolean or category."""

import numpy as np
import polars as pl

from minimoo.files import dates, numbers, words
from minimoo.files.context import ColumnFormat, ReadContext
from minimoo.validation import format_brief

IDENTIFIER = r"^(?:0\d+|\d{19,})$"  # as a number it would lose its zeros or its last digits
DECIMAL = rf"\d[.,{numbers.EXACT_POINT}]\d"
CODE = r"^[\d./-]*[A-Z][A-Z\d./-]*$"  # such as V57.1 or 12B
SAMPLE_SIZE = 1000  # the cells that decide which type is tried on the whole column
MAX_INVALID_FRACTION = 0.05
MAX_TYPOS = 20  # more distinct invalid cells among integers are codes


def infer_types(frame: pl.DataFrame, row_numbers: pl.Series, context: ReadContext) -> pl.DataFrame:
    """Type the String columns. Where a column's decimal mark is ambiguous, the others decide."""
    if texts := [column for column in frame if column.dtype == pl.String]:
        step = frame.height // max(10, 20 * SAMPLE_SIZE // len(texts)) + 1
        sample = pl.concat([column.gather_every(step) for column in texts])
        # Semicolons are the convention where the mark is a comma, so they imply no default.
        default_mark = None if context.schema.delimiter == ";" else "."
        mark = numbers.infer_decimal_mark(numbers.split_units(sample)[0]) or default_mark
        frame = frame.with_columns([_infer_type(c, row_numbers, mark, context) for c in texts])
    return frame.cast({pl.Categorical: pl.String, pl.Enum: pl.String})  # declared as text


def factorize(column: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return the distinct cells and each row's index into them, so that each is parsed once."""
    encoded = column.to_arrow(compat_level=pl.CompatLevel.newest()).dictionary_encode()
    return pl.Series(column.name, encoded.dictionary), pl.Series(encoded.indices)


def _infer_type(
    column: pl.Series, row_numbers: pl.Series, mark: str | None, context: ReadContext
) -> pl.Series:
    name, trial = column.name, ReadContext(context.schema)
    if (values := _try_cast_numbers(column, mark, context)) is not None:
        return values
    distinct, indices = factorize(column)
    cells, counts = distinct.str.strip_chars(), pl.Series(np.bincount(indices.drop_nulls()))
    present = cells.set(words.is_missing(cells), None)
    values = _parse_values(present, mark, trial)
    if values is not None and (is_invalid := present.is_not_null() & values.is_null()).any():
        first = is_invalid.arg_true()[0]
        example = f"{format_brief(cells[first])} in row {row_numbers.filter(indices == first)[0]:,}"
        values = values if _can_drop_invalid(present, values, counts, example, context) else None
    if values is None:
        if present.str.contains(r"^\d+$").all():
            context.add_note("Kept as text, for their leading zeros or their length", repr(name))
        return words.parse_categories(cells, counts, context).gather(indices).alias(name)
    for statement, subjects in trial.notes.items():
        context.add_note(statement, *subjects)
    return values.gather(indices).alias(name)


def _try_cast_numbers(cells: pl.Series, mark: str | None, context: ReadContext) -> pl.Series | None:
    """The fast path, for a column of plain numbers and missing values."""
    for subset in (cells.head(SAMPLE_SIZE), cells):  # the head rejects most text cheaply
        values = numbers.cast_numbers(subset, mark)
        if not words.is_missing(subset.filter(values.is_null()).unique()).all():
            return None
    if values.null_count() > cells.null_count():  # missing values had turned integers to floats
        values = numbers.cast_numbers(cells.set(values.is_null(), None), mark)
    suspects = cells.filter(cells.str.starts_with("0") | (cells.str.len_bytes() > 18))
    if (mark is None and values.dtype.is_float()) or suspects.str.contains(IDENTIFIER).any():
        return None
    numbers.record_format(cells, ColumnFormat(mark), context)
    return values


def _parse_values(cells: pl.Series, mark: str | None, context: ReadContext) -> pl.Series | None:
    """Return the cells as their most likely type, with null for invalid ones; None for text."""
    sample = cells.drop_nulls().gather_every(cells.count() // SAMPLE_SIZE + 1)
    if not words.parse_booleans(sample).has_nulls():
        booleans = words.parse_booleans(cells)
        return booleans if booleans.null_count() == cells.null_count() else None
    date_count, number_count = dates.is_date(sample).sum(), numbers.is_number(sample).sum()
    if 3 * max(date_count, number_count) < len(sample):
        return None
    if date_count > number_count:
        date_format = context.schema.formats[cells.name] = dates.infer_date_format(cells)
        return dates.drop_midnight(dates.parse_dates(cells, date_format.day_first))
    # Among decimals, 05 is only padded.
    has_ids = cells.str.contains(IDENTIFIER).any() and not sample.str.contains(DECIMAL).any()
    return None if has_ids else numbers.parse_numbers(cells, mark, context)


def _can_drop_invalid(
    cells: pl.Series, values: pl.Series, counts: pl.Series, example: str, context: ReadContext
) -> bool:
    """Whether the invalid cells become missing. If not, the column is text or they are an error."""
    is_invalid = cells.is_not_null() & values.is_null()
    count, valid_count = (int(counts.filter(m).sum()) for m in (is_invalid, values.is_not_null()))
    kind, invalid = "numbers" if values.dtype.is_numeric() else "dates", cells.filter(is_invalid)
    subject = f"{count:,} in {cells.name!r} (such as {example})"
    are_few = count < valid_count and count <= max(2, MAX_INVALID_FRACTION * (count + valid_count))
    with_digits = invalid.filter(invalid.str.contains(r"\d"))
    are_codes = kind == "numbers" and count > 1 and with_digits.str.contains(CODE).all()
    if with_digits.is_empty():  # a word has no value that could be lost
        if are_few or values.count() >= 10 * len(invalid):
            context.add_note(f"Read words among {kind} as missing", subject)
            return True
    elif are_few and not (are_codes or (values.dtype.is_integer() and len(invalid) > MAX_TYPOS)):
        raise ValueError(
            f"Column {cells.name!r} holds {kind}, but {example} has another format "
            f"({count:,} such cells). Correct or empty each such cell, or remove the column."
        )
    context.add_note(f"Kept as text, since some cells are not {kind} of one form", subject)
    return False
