"""Distinguishing copied records from rows that are equal by chance.

A copy in the test rows of a record in the training rows makes the test optimistic. Rows that are
equal by chance, such as two customers of one state, must be split like any others: new data will
repeat them too, and keeping them together would hide whole categories from training.
"""

import numpy as np
import polars as pl

from minimoo.arrays import Floats, Ints, Mask

FREQUENT_COUNT = 10  # rows with equal features, enough to show whether their targets vary
MIN_MIXED_SHARE = 0.1  # of the frequent feature rows, with several targets, that rules out copying
# Expected chance matches of a row, below which a match is a copy: at least, and at most.
MIN_THRESHOLD, MAX_THRESHOLD = 0.01, 1.0
RECORD_THRESHOLD = 0.1  # the same, among the rows that have equal features by chance


def find_records(features: pl.DataFrame, targets: pl.DataFrame, others: pl.DataFrame) -> Ints:
    """Return a record index for each row, in order of first appearance. Copies share theirs.

    Args:
        others: Columns that can identify a record although they are not features or classes,
            such as a dropped ID or a regression target.
    """
    row_count, patterns = features.height, factorize_rows(features)
    counts = np.bincount(patterns)
    if len(counts) == row_count:
        return patterns
    is_copy = _is_copy_by_features(features, targets, patterns)
    identities = np.where(is_copy, patterns, row_count + np.arange(row_count))
    if others.width:
        records = factorize_rows(
            others.with_columns(pl.Series(_create_unique_name(others), patterns))
        )
        expected = (counts[patterns] - 1) * _estimate_match_probability(others, records, True)
        is_copied_record = ~is_copy & (expected < RECORD_THRESHOLD)
        identities = np.where(is_copied_record, 2 * row_count + records, identities)
    return factorize_rows(pl.DataFrame({"identity": identities}))


def factorize_rows(frame: pl.DataFrame) -> Ints:
    """Return 0, 1, ... in order of first appearance, with one code for equal rows."""
    hashes = frame.hash_rows().alias("hash").to_frame().with_row_index()
    codes = hashes.select(pl.col("index").min().over("hash").rank("dense") - 1)
    return codes.to_series().to_numpy().astype(np.intp)


def _is_copy_by_features(features: pl.DataFrame, targets: pl.DataFrame, patterns: Ints) -> Mask:
    """`patterns` has one code for the rows with equal features."""
    row_count, counts = len(patterns), np.bincount(patterns)
    if len(counts) ** 2 <= row_count:  # each pattern has more rows than there are patterns
        return np.zeros(row_count, dtype=bool)
    expected = (row_count - 1) * _estimate_match_probability(features, patterns, False)
    is_repeated, is_rare = counts[patterns] > 1, expected < MAX_THRESHOLD
    # The more repeats the file has beyond chance, the more likely it is that any one is a copy.
    excess_rate = (is_repeated + np.expm1(-expected))[is_rare].sum() / max(1, int(is_rare.sum()))
    threshold = np.clip(3 * excess_rate, MIN_THRESHOLD, MAX_THRESHOLD)
    is_copy: Mask = is_repeated & (expected < threshold)

    # Dependent columns, such as a state and its capital, make matches look less likely than they
    # are. Copies have equal targets, so patterns with varying targets expose that.
    is_frequent = (counts >= FREQUENT_COUNT) & (np.bincount(patterns, is_copy) > 0)
    target_codes = factorize_rows(targets)
    first_targets = np.zeros(len(counts), np.intp)
    first_targets[patterns] = target_codes
    is_mixed = np.bincount(patterns, target_codes != first_targets[patterns]) > 0
    if is_frequent.any() and is_mixed[is_frequent].mean() >= MIN_MIXED_SHARE:
        is_copy &= ~(is_frequent | is_mixed)[patterns]
    return is_copy


def _estimate_match_probability(frame: pl.DataFrame, groups: Ints, exclude_own: bool) -> Floats:
    """Return the probability that another row equals each row, if columns are independent.

    A measured value that occurs only in the row's own group is no evidence that it recurs, so that
    group is left out of the frequencies of float columns, and with `exclude_own`, of all.
    """
    row_count, own_counts = frame.height, np.bincount(groups)[groups]
    probability = np.ones(row_count)
    for column in frame.iter_columns():
        counts = column.alias("value").to_frame().select(pl.len().over("value")).to_series()
        excluded = own_counts if exclude_own or column.dtype.is_float() else 1
        probability *= (counts.to_numpy() - excluded) / np.maximum(row_count - excluded, 1)
    return probability


def _create_unique_name(frame: pl.DataFrame) -> str:
    return max(frame.columns, key=len) + "_"
