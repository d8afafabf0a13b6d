"""The target columns: inferring the task, and encoding and decoding the labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from minimoo.tabular.ordinality import is_ordered
from minimoo.validation import format_brief

Task = Literal["classification", "regression"]
MAX_INTEGER_CLASSES = 30  # an integer target with more values is a quantity
MAX_CLASSES = 1000


@dataclass(frozen=True)
class Target:
    """One column of classes, several of yes/no labels, or any number of quantities."""

    names: Sequence[str]
    classes: Sequence[Sequence[Any]] | None  # sorted, for each column; None for regression

    @property
    def is_binary(self) -> bool:
        """Whether the target is one column with two classes."""
        return [len(labels) for labels in self.classes or ()] == [2]

    @staticmethod
    def from_frame(frame: pl.DataFrame, task: Task | None, features: pl.DataFrame | None) -> Target:
        """Return the target with the columns of `frame`, and infer `task` if it is `None`.

        `features` show whether integers are ordered. With `None`, they count as unordered.
        """
        for values in frame.iter_columns():
            if values.dtype.is_temporal():
                raise ValueError(
                    f"The target {values.name!r} holds dates; convert them to numbers."
                )
            if task == "regression" and values.dtype == pl.String:
                raise ValueError(
                    f"The target {values.name!r} holds text; regression needs numbers."
                )
        if all(values.n_unique() < 2 for values in frame.iter_columns()):
            raise ValueError(
                f"The target {frame.columns[0]!r} has one value only; there is nothing to predict."
            )
        if task == "regression" or not (task or _is_classification(frame, features)):
            return Target(frame.columns, None)
        classes = [values.unique().sort().to_list() for values in frame.iter_columns()]
        for name, labels in zip(frame.columns, classes, strict=True):
            if frame.width > 1 and len(labels) > 2:
                raise ValueError(
                    f"Several targets must all be yes/no or all be numbers; {name!r} has the "
                    f"classes {format_brief(labels)}. Use one --target at a time."
                )
            if len(labels) > min(MAX_CLASSES, max(2, frame.height / 2)):
                raise ValueError(
                    f"The target {name!r} has {len(labels):,} distinct values in {frame.height:,} "
                    f"rows, too many to be classes: {format_brief(labels)}. Choose another target, "
                    "or merge its values."
                )
        if frame.width > 1:  # a constant label still has two classes
            classes = [[False, True] if set(c) <= {0, 1} and len(c) < 2 else c for c in classes]
        return Target(frame.columns, classes)

    @property
    def description(self) -> str:
        names = ", ".join(map(repr, self.names[:3])) + ", ..." * (len(self.names) > 3)
        if self.classes is None:
            return f"regression of {names}"
        if len(self.names) > 1:
            return f"classification of {len(self.names)} labels: {names}"
        classes = self.classes[0]
        return f"classification of {names} into {len(classes)}: {format_brief(classes)}"

    def encode_labels(self, frame: pl.DataFrame) -> NDArray[Any]:
        """Return floats or class indices, with shape (rows,) or (rows, targets)."""
        columns = [frame[name] for name in self.names]
        if self.classes is None:
            y = np.column_stack([column.cast(pl.Float64).to_numpy() for column in columns])
        else:
            pairs = zip(columns, self.classes, strict=True)
            codes = [
                pl.Series(labels, dtype=column.dtype, strict=False).search_sorted(column)
                for column, labels in pairs
            ]
            y = np.column_stack(codes).astype(np.int32)
        return y if len(columns) > 1 else y[:, 0]

    def decode_labels(self, y: NDArray[Any]) -> NDArray[Any]:
        """Return the original values for the output of `encode_labels`."""
        if self.classes is None:
            return y
        pairs = zip(self.classes, y.reshape(len(y), -1).T, strict=True)
        columns = [np.array(labels)[codes] for labels, codes in pairs]
        return np.column_stack(columns) if len(columns) > 1 else columns[0]


def _is_classification(frame: pl.DataFrame, features: pl.DataFrame | None) -> bool:
    if not all(dtype.is_numeric() for dtype in frame.dtypes):
        return True
    if all(values.n_unique() <= 2 for values in frame.iter_columns()):
        return True
    values = frame.to_series()
    if frame.width > 1 or not values.dtype.is_integer():
        return False
    has_few_values = values.n_unique() <= min(MAX_INTEGER_CLASSES, frame.height / 5)
    return has_few_values and (features is None or not is_ordered(values, features))
