"""Splitting rows into training, validation and test rows without leakage between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from minimoo.arrays import Ints
from minimoo.ml.training_data import Split
from minimoo.tabular.duplicates import factorize_rows

FOLD_COUNT = 5  # the last fold is the test, and the one before it the validation
TRAINING_ONLY, EXCLUDED = -1, -2  # special fold indices
MIN_SINGLE_SPLIT_CELLS = 5000  # rows times targets; with fewer, one validation fold is too noisy


@dataclass(frozen=True)
class DataSplit:
    splits: Sequence[Split]  # one, or those of a cross-validation
    test: Ints
    notes: list[str]


def split_rows(
    records: Ints,
    classes: Ints | None,
    group: pl.Series | None,
    time: pl.Series | None,
    target_count: int,
) -> DataSplit:
    """Return a split that depends only on the table, so that a second run has the same test rows.

    `records` has an index for each row, which copies share. `classes` has the codes to stratify by.
    """
    notes = []
    record_count = int(records.max()) + 1
    if time is not None:
        folds = _assign_by_time(time)
        rule = f"by {time.name!r}, the latest rows being the test"
    elif group is not None:
        folds = _assign_stratified(factorize_rows(group.to_frame()), classes)
        rule = f"keeping each {group.name!r} together"
    else:
        folds, rule = _assign_stratified(records, classes), "at random"
        if copy_count := len(records) - record_count:
            notes.append(f"{copy_count:,} rows are copies of another row, and stay in its part.")
    test_fold = int(folds.max())
    is_small = len(folds) * target_count < MIN_SINGLE_SPLIT_CELLS and time is None
    validation_folds = range(test_fold) if is_small else [test_fold - 1]

    first_folds = np.full(record_count, test_fold)
    np.minimum.at(first_folds, records, folds)
    is_leak = (folds > first_folds[records]) & (folds >= validation_folds[0])
    if is_leak.any():
        notes.append(f"Excluded {is_leak.sum():,} rows that are copies of a row in another part.")
        folds[is_leak] = EXCLUDED

    test = np.flatnonzero(folds == test_fold)
    is_searched = (folds != EXCLUDED) & (folds != test_fold)
    splits = [
        (np.flatnonzero(is_searched & (folds != fold)), np.flatnonzero(folds == fold))
        for fold in validation_folds
    ]
    if test_fold < 2 or not len(test) or not all(len(rows) for pair in splits for rows in pair):
        raise ValueError(
            f"The rows cannot be split {rule}: too few are distinct to fill a training, a "
            "validation and a test part. Provide more rows, or another --group or --time."
        )
    sizes = f"{len(splits[0][0]):,} rows to train, {len(splits[0][1]):,} to validate"
    if len(splits) > 1:
        sizes = f"{is_searched.sum():,} rows for {len(splits)}-fold cross-validation"
    return DataSplit(splits, test, [*notes, f"Split {rule}: {sizes} and {len(test):,} to test."])


def _assign_stratified(groups: Ints, classes: Ints | None) -> Ints:
    """Return each row's fold. Shuffled `groups` are assigned round-robin, class after class."""
    group_count = int(groups.max()) + 1
    strata = np.zeros(group_count, dtype=int)  # the frequency rank of each group's rarest class
    if classes is not None:
        strata[:] = classes.max()
        np.minimum.at(strata, groups, np.bincount(classes).argsort().argsort()[classes])
    order = np.random.default_rng(0).permutation(group_count)
    order = order[strata[order].argsort(kind="stable")]
    sizes = np.bincount(strata)
    # A class with fewer groups than there are folds keeps one group in every training set.
    reserved = (sizes.cumsum() - sizes)[(sizes > 0) & (sizes < FOLD_COUNT)]
    order = np.delete(order, reserved) if group_count - len(reserved) >= FOLD_COUNT else order
    folds = np.full(group_count, TRAINING_ONLY)
    folds[order] = np.arange(len(order)) % FOLD_COUNT
    return folds[groups]


def _assign_by_time(time: pl.Series) -> Ints:
    """Return each row's fold, in chronological order. Rows with equal times share a fold."""
    if time.null_count() or not (time.dtype.is_temporal() or time.dtype.is_numeric()):
        problem = f"{time.null_count():,} missing values" if time.null_count() else "text"
        raise ValueError(
            f"--time needs a date or a number in every row; {time.name!r} has {problem}."
        )
    quantiles = (time.rank("min").to_numpy().astype(np.intp) - 1) * FOLD_COUNT // len(time)
    return np.unique(quantiles, return_inverse=True)[1]
