"""Preparing a table for training: its target, features, encoding and split."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl
from numpy.typing import NDArray

from minimoo.files import Table
from minimoo.tabular.duplicates import find_records
from minimoo.tabular.encoding import Encoder
from minimoo.tabular.splitting import DataSplit, split_rows
from minimoo.tabular.target import Target, Task
from minimoo.validation import format_brief

MIN_ROWS = 10
ID_NAME = re.compile(r"(?i:column_1|unnamed.*|index|row|no\.?|#|(.*[ _])?id)|.*[a-z]I[dD]")


@dataclass(frozen=True)
class Dataset:
    table: Table  # the rows that have a target
    target: Target
    encoder: Encoder
    X: Any
    y: NDArray[Any]
    split: DataSplit
    notes: Sequence[str]  # messages about the preparation, for the user

    def get_feature_names(self, *kinds: str) -> list[str]:
        return [feature.name for feature in self.encoder.features if feature.kind in kinds]

    def summarize_data(self) -> dict[str, Any]:
        """Return the `data` object of the JSON output."""
        return {
            "rows": len(self.y),
            "numeric": self.get_feature_names("number", "date"),
            "categorical": self.get_feature_names("text", "yes/no"),
            "target": list(self.target.names),
            "task": "regression" if self.target.classes is None else "classification",
            "test_rows": len(self.split.test),
            "notes": list(self.notes),
        }


def prepare_dataset(
    table: Table,
    targets: Sequence[str],
    task: Task | None = None,
    drop: Sequence[str] = (),
    group: str | None = None,
    time: str | None = None,
    prefer_classes: bool = False,
) -> Dataset:
    """Return the encoded and split `table`. The other arguments are the commands' options.

    With `prefer_classes`, an integer target with few values is classes even if it is ordered.
    """
    target_names = list(dict.fromkeys(map(table.column, targets))) or list(table.labels)
    if not target_names:
        columns = format_brief(table.frame.columns)
        raise ValueError(f"Name the column to predict with --target; the columns are {columns}.")
    if group and time:
        raise ValueError("Give --group or --time, not both.")
    group, time = (name and table.column(name) for name in (group, time))
    dropped = {table.column(name, allow_empty=True) for name in drop}
    notes = list(table.notes)
    frame = table.frame.drop_nulls(target_names)
    if missing_count := table.frame.height - frame.height:
        notes.append(f"Dropped {missing_count:,} rows without a target.")
    if frame.height < MIN_ROWS:
        raise ValueError(f"{frame.height} rows have a target; at least {MIN_ROWS} are needed.")
    if other_labels := set(table.labels) - set(target_names):
        notes.append(f"Excluded {len(other_labels):,} other labels, which would leak the target.")
    excluded = {*target_names, *dropped, *other_labels, *table.schema.index_columns, group}
    names = [name for name in frame.columns if name not in excluded]
    if identifiers := [n for n in names if n != time and _is_identifier(table.frame[n])]:
        notes.append(f"Excluded the identifier columns {', '.join(map(repr, identifiers))}.")
    features = frame.select(name for name in names if name not in identifiers)
    if not features.width:
        raise ValueError("No column is left to predict the target from.")

    labels = frame.select(target_names)
    target = Target.from_frame(labels, task, None if prefer_classes else features)
    encoder = Encoder.from_frame(features, table.schema, target_names)
    y = target.encode_labels(frame)
    record_keys = frame.drop(features.columns, target_names) if target.classes else labels
    split = split_rows(
        find_records(features, labels, record_keys),
        y if target.classes and y.ndim == 1 else None,
        frame[group] if group else None,
        frame[time] if time else None,
        len(target_names),
    )
    notes.append(f"The task is {target.description}.")
    if task is None and all(dtype.is_numeric() for dtype in labels.dtypes):
        alternative = "regression" if target.classes else "classification"
        if target.classes or labels.dtypes[0].is_integer():
            notes[-1] += f" --task {alternative} overrides this."
    table = Table(frame, empty=table.empty, schema=table.schema)
    return Dataset(table, target, encoder, encoder(frame), y, split, [*notes, *split.notes])


def _is_identifier(values: pl.Series) -> bool:
    """Detect nearly unique text, and row counters, which leak the target of a sorted file."""
    if values.dtype == pl.String:
        return values.n_unique() > max(50, 0.9 * len(values))
    has_id_name = bool(ID_NAME.fullmatch(values.name))
    return has_id_name and values.dtype.is_integer() and values.n_unique() == len(values)
