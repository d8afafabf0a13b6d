"""Encode a table's columns as the numbers and categories that models take."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from minimoo.files.context import ColumnFormat, Schema
from minimoo.tabular.alignment import load_columns
from minimoo.tabular.parsing import (
    encode_booleans,
    encode_categories,
    encode_dates,
    encode_numbers,
)

DATE_COLUMN_COUNT = 4
MAX_EXACT_FLOAT32 = 2**24


@dataclass(frozen=True)
class Feature:
    name: str
    kind: str  # "number", "yes/no", "date" or "text"
    categories: Sequence[str] = ()  # most frequent first
    is_integer: bool = False

    @staticmethod
    def from_series(values: pl.Series) -> Feature:
        if values.dtype == pl.String:
            counts = values.drop_nulls().alias("text").value_counts()
            ordered = counts.sort("count", "text", descending=[True, False])
            return Feature(values.name, "text", ordered["text"].to_list())
        if values.dtype.is_temporal():
            return Feature(values.name, "date")
        kind = "yes/no" if values.dtype == pl.Boolean else "number"
        return Feature(values.name, kind, is_integer=values.dtype.is_integer())

    def encode_values(
        self, values: pl.Series, schema: Schema, delimiter: str | None, dtype: Any
    ) -> list[Any]:
        """Return the model's columns for `values`, which come from a file with `delimiter`."""
        column_format = schema.formats.get(self.name, ColumnFormat())
        if self.kind == "text":
            codes = encode_categories(values, self.categories).cast(pl.Int32).fill_null(-1)
            categories = pd.RangeIndex(len(self.categories))
            return [pd.Categorical.from_codes(codes.to_numpy(), categories)]
        if self.kind == "date":
            time = encode_dates(values, column_format).cast(pl.Datetime("ms")).dt
            hour = time.hour() + time.minute() / 60
            columns = [time.epoch("d"), time.ordinal_day(), time.weekday(), hour]
        elif self.kind == "yes/no":
            columns = [encode_booleans(values)]
        else:
            marks = self._choose_decimal_marks(column_format, schema.delimiter, delimiter)
            columns = [encode_numbers(values, column_format.unit, marks)]
        return [column.cast(pl.Float64).to_numpy().astype(dtype) for column in columns]

    def _choose_decimal_marks(
        self, column_format: ColumnFormat, training_delimiter: str | None, delimiter: str | None
    ) -> str:
        """Return the marks that are decimal in the ambiguous 1.234 and 1,234."""
        if column_format.decimal_mark and delimiter in (None, training_delimiter):
            return column_format.decimal_mark
        if delimiter in (None, ","):
            return "."
        if column_format.decimal_mark and column_format.has_grouping:
            return column_format.decimal_mark
        return "" if self.is_integer else ".,"


@dataclass(frozen=True)
class Encoder:
    """Returns a data frame if a feature is text, and otherwise an array, which is faster."""

    features: Sequence[Feature]
    as_frame: bool
    dtype: Any
    names: Sequence[tuple[str, str]]  # of each output column: (a safe name, its feature's name)
    schema: Schema | None = None  # of the training file
    target_names: Sequence[str] = ()

    @staticmethod
    def from_frame(frame: pl.DataFrame, schema: Schema, target_names: Sequence[str]) -> Encoder:
        features = [Feature.from_series(column) for column in frame.iter_columns()]
        widths = {f.name: DATE_COLUMN_COUNT if f.kind == "date" else 1 for f in features}
        sources = [name for name, width in widths.items() for _ in range(width)]
        maxima = frame.select(pl.selectors.numeric().cast(pl.Float64).abs().max()).to_numpy()
        dtype = np.float64 if (maxima > MAX_EXACT_FLOAT32).any() else np.float32
        names = [(f"x{index}", source) for index, source in enumerate(sources)]
        has_text = any(feature.kind == "text" for feature in features)
        return Encoder(features, has_text, dtype, names, schema, target_names)

    def select_features(self, selected: Collection[str]) -> Encoder:
        """Return an encoder for only the features named in `selected`."""
        features = [feature for feature in self.features if feature.name in selected]
        return replace(self, features=features, names=[n for n in self.names if n[1] in selected])

    def __call__(self, source: Any) -> Any:
        """Encode a file, or a Polars or pandas data frame, that has these features.

        A row's encoding depends on that row alone. Unseen categories and unreadable cells are
        missing values, and each column that has some causes a warning.
        """
        schema, names = self.schema or Schema(), [feature.name for feature in self.features]
        inputs, delimiter = load_columns(source, names, schema, self.target_names)
        columns = []
        for feature, values in zip(self.features, inputs, strict=True):
            columns += feature.encode_values(values, schema, delimiter, self.dtype)
        if not self.as_frame:
            return np.column_stack(columns)
        return pd.DataFrame({n: c for (n, _), c in zip(self.names, columns, strict=True)})
