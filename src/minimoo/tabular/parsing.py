"""Parse new cells in the formats of the training, each cell independently of the others."""

import os
import warnings
from collections.abc import Callable, Sequence

import polars as pl

from minimoo.files.columns import factorize
from minimoo.files.context import ColumnFormat
from minimoo.files.dates import DOTTED_DATE, infer_date_format, parse_dates, parse_with_pattern
from minimoo.files.numbers import cast_numbers, parse_magnitudes, split_units
from minimoo.files.words import (
    NULL_CATEGORIES,
    compute_category_keys,
    is_missing,
    normalize_text,
    parse_booleans,
)
from minimoo.validation import format_brief

AMBIGUOUS_NUMBER = r"^\D*[1-9]\d{0,2}[.,]\d{3}\D*$"
PACKAGE_DIRECTORY = os.path.dirname(__file__)


def encode_categories(values: pl.Series, categories: Sequence[str]) -> pl.Series:
    """Return each cell's index in `categories`, or null if it is missing or unseen."""
    cells, indices = factorize(_cast_to_text(values))
    known = pl.Series(categories, dtype=pl.String)
    codes = _look_up(cells, known)
    if codes.has_nulls():
        words, known = (normalize_text(text.str.strip_chars()) for text in (cells, known))
        is_null = (
            codes.is_null() & words.is_in([*NULL_CATEGORIES, "NA"]) & ~words.is_in(known.implode())
        )
        words = words.set(is_null, None)
        codes = codes.fill_null(_look_up(words, known))
        codes = codes.fill_null(
            _look_up(compute_category_keys(words), compute_category_keys(known))
        )
        # A program that parses the code 01 writes it back as 1 or 1.0, but never as 001.
        unpadded = words.set(words.str.contains(r"^0\d"), None)
        codes = codes.fill_null(_look_up(_strip_zeros(unpadded), _strip_zeros(known)))
        if values.dtype == pl.Boolean:
            codes = codes.fill_null(_look_up(parse_booleans(words), parse_booleans(known)))
        is_unseen = (codes.is_null() & ~is_null).gather(indices)
        _warn_cells(cells.gather(indices.filter(is_unseen)), "categories not seen in training")
    return codes.gather(indices)


def encode_booleans(values: pl.Series) -> pl.Series:
    def parse_cells(cells: pl.Series) -> pl.Series:
        numbers = cells.str.extract(r"^([01])(?:[.,]0*)?$").cast(pl.Int8).cast(pl.Boolean)
        return parse_booleans(cells).fill_null(numbers)

    return values if values.dtype == pl.Boolean else _parse_distinct(values, parse_cells, "yes/no")


def encode_dates(values: pl.Series, column_format: ColumnFormat) -> pl.Series:
    """Return timestamps. Ambiguous dates get the order of day and month in `column_format`."""

    def parse_cells(cells: pl.Series) -> pl.Series:
        timestamps = pl.Series(dtype=pl.Datetime("us")).clear(len(cells))
        if pattern := column_format.date_pattern:
            parsed = [parse_with_pattern(cell or "", pattern) for cell in cells]
            timestamps = pl.Series(parsed, dtype=timestamps.dtype)
        for is_dotted in (False, True):
            is_excluded = timestamps.is_not_null() | (cells.str.contains(DOTTED_DATE) != is_dotted)
            group, day_first = cells.set(is_excluded, None), column_format.day_first
            if day_first is None or is_dotted != column_format.has_dotted_dates:
                day_first = infer_date_format(group).day_first  # raises if it is ambiguous
            timestamps = timestamps.fill_null(parse_dates(group, day_first))
        return timestamps

    return values if values.dtype.is_temporal() else _parse_distinct(values, parse_cells, "dates")


def encode_numbers(values: pl.Series, unit: str | None, decimal_marks: str) -> pl.Series:
    """Return floats. In 1.234 or 1,234, a mark not in `decimal_marks` separates thousands."""
    if values.dtype.is_numeric() or values.dtype == pl.Boolean:
        numbers = values.cast(pl.Float64)
        _warn_cells(values.filter(numbers.is_infinite()), "cells that are not finite numbers")
        return numbers.set(~numbers.is_finite(), None)

    def parse_cells(cells: pl.Series) -> pl.Series:
        magnitudes, units = split_units(cells)
        magnitudes = magnitudes.set(units.is_not_null() & units.ne_missing(unit), None)
        by_point, by_comma = (parse_magnitudes(magnitudes, m).cast(pl.Float64) for m in ".,")
        has_comma = magnitudes.str.contains(",", literal=True)
        use_comma = (has_comma & ("," in decimal_marks)) | (~has_comma & ("." not in decimal_marks))
        preferred = by_comma.zip_with(use_comma, by_point)
        numbers = preferred.fill_null(by_point).fill_null(by_comma)
        conflicts = cells.filter(preferred.is_null() & numbers.is_not_null())
        ambiguous = (
            text.filter(text.str.contains(AMBIGUOUS_NUMBER)) if len(conflicts) else conflicts
        )
        if len(ambiguous):
            _emit_warning(
                f"Column {text.name!r} has {len(ambiguous):,} ambiguous numbers such as "
                f"{format_brief(ambiguous[0])}, which were read as in training, although "
                f"{format_brief(conflicts[0])} has another format. Use a comma-separated or "
                "Parquet file."
            )
        numbers = numbers.fill_null(parse_booleans(cells.set(cells.str.len_chars() < 4, None)))
        return numbers.set(~numbers.is_finite(), None)

    text = _cast_to_text(values)
    numbers = pl.Series(dtype=pl.Float64).clear(len(text))
    if decimal_marks:  # the fast path, for plain numbers
        numbers = cast_numbers(text, decimal_marks[0]).cast(pl.Float64)
        numbers = numbers.set(~numbers.is_finite(), None)
    if not numbers.has_nulls():
        return numbers
    remaining = text.set(numbers.is_not_null(), None)
    return numbers.fill_null(_parse_distinct(remaining, parse_cells, "numbers"))


def _parse_distinct(
    values: pl.Series, parse_cells: Callable[[pl.Series], pl.Series], kind: str
) -> pl.Series:
    cells, indices = factorize(_cast_to_text(values))
    cells = cells.str.strip_chars()
    parsed = parse_cells(cells)
    if (is_unreadable := parsed.is_null() & ~is_missing(cells)).any():
        unreadable = cells.gather(indices.filter(is_unreadable.gather(indices)))
        _warn_cells(unreadable, f"cells that are not readable as {kind}")
    return parsed.gather(indices)


def _cast_to_text(values: pl.Series) -> pl.Series:
    if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary):
        raise ValueError(f"Column {values.name!r} has the dtype {values.dtype}; expected scalars.")
    if not values.dtype.is_float():
        return values.cast(pl.String)
    integers = values.cast(pl.Int128, strict=False)
    return integers.cast(pl.String).zip_with(
        integers.eq_missing(values), values.fill_nan(None).cast(pl.String)
    )


def _strip_zeros(cells: pl.Series) -> pl.Series:
    """Return numbers without leading zeros or trailing decimal zeros, and null for other cells."""
    numbers = cells.str.extract(r"^\+?0*(-?\d+(?:\.\d*)?)$")
    return numbers.str.replace(r"(\.\d*?)0+$", "${1}").str.strip_suffix(".")


def _look_up(keys: pl.Series, known: pl.Series) -> pl.Series:
    """Return the index of each key's first occurrence in `known`, or null."""
    table = known.to_frame("key").with_row_index().unique("key", keep="first")
    return keys.to_frame("key").join(table, on="key", how="left", maintain_order="left")["index"]


def _warn_cells(cells: pl.Series, description: str) -> None:
    if len(cells):
        _emit_warning(
            f"Column {cells.name!r} has {description} in {len(cells):,} of its rows, such as "
            f"{format_brief(cells[0])}. They were treated as missing."
        )


def _emit_warning(message: str) -> None:
    warnings.warn(message, skip_file_prefixes=(PACKAGE_DIRECTORY,), stacklevel=2)
