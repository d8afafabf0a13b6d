"""Deciding from the data whether an integer target is a quantity or a code for classes."""

import math

import numpy as np
import polars as pl

from minimoo.arrays import Floats, Ints

MIN_VALUE_COUNT = 5  # fewer values have too few permutations to tell order from chance
MAX_ROWS, MAX_COLUMNS, BIN_COUNT, MAX_CATEGORIES = 20_000, 500, 10, 12
PERMUTATION_COUNT = 2000
# The largest p-value that shows order: alone, and beside a histogram with a single peak.
STRICT_LEVEL, LENIENT_LEVEL = 0.002, 0.02
MIN_P_VALUE_MARGIN = 1.8  # for the sampling error of a p-value
MIN_BELL_VALUE_COUNT = 8


def is_ordered(target: pl.Series, features: pl.DataFrame) -> bool:
    """Return whether neighbouring values of `target` are more alike than distant ones.

    Class codes can be permuted without changing the table's meaning. A quantity cannot: its
    features follow a trend along its values, and its histogram usually has a single peak.
    """
    rows = np.random.default_rng(0).permutation(len(target))[:MAX_ROWS]
    values, codes, counts = np.unique(
        target.to_numpy()[rows], return_inverse=True, return_counts=True
    )
    if len(values) < MIN_VALUE_COUNT:
        return False
    unimodal = _is_unimodal(counts[:-1])  # the last value may stand for "this or more"
    # Codes that were assigned by frequency have one peak too, but at the first value.
    tails = max(counts[0], counts[-1])
    if unimodal and len(values) >= MIN_BELL_VALUE_COUNT and counts.max() > 2 * tails + 10:
        return True
    profiles = np.hstack(
        [_compute_profiles(column, codes) for column in features[rows, :MAX_COLUMNS].iter_columns()]
    )
    # The true order and its reverse always count, which bounds the p-value of few values.
    min_level = 2 * MIN_P_VALUE_MARGIN / math.factorial(len(values))
    level = max(LENIENT_LEVEL if unimodal else STRICT_LEVEL, min_level)
    return _compute_trend_p_value(profiles, counts) <= level


def _is_unimodal(counts: Ints) -> bool:
    """Whether `counts` rise to one peak and then fall, within Poisson noise, and are not flat."""
    roots, peak = 2 * np.sqrt(counts), int(counts.argmax())  # the roots have a variance of 1
    slopes = roots[: peak + 1], roots[peak:][::-1]
    largest_dip = max((np.maximum.accumulate(slope) - slope).max() for slope in slopes)
    return bool(largest_dip < 4 and np.ptp(roots) > 8)


def _compute_profiles(column: pl.Series, codes: Ints) -> Floats:
    """Return the share of each target value's rows in each bin of `column`, standardised.

    The shape is (target values, bins). Bins let a trend show where the relation is not monotonic.
    """
    bins = column.rank("dense").fill_null(0).to_numpy().astype(np.intp)
    if column.dtype == pl.String:
        bins = np.argsort(np.argsort(-np.bincount(bins)))[bins].clip(max=MAX_CATEGORIES)
    elif bins.max() > BIN_COUNT:
        ranks = column.rank().fill_null(-len(column)).to_numpy()
        bins = np.maximum(1 + ranks * BIN_COUNT // (len(column) + 1), 0).astype(np.intp)
    table = np.zeros((codes.max() + 1, bins.max() + 1))
    np.add.at(table, (codes, bins), 1)
    overall = table.sum(axis=0) / len(codes)
    shares = table / table.sum(axis=1, keepdims=True)
    profiles: Floats = (shares - overall) / np.sqrt(np.maximum(overall, 0.01))
    return profiles


def _compute_trend_p_value(profiles: Floats, counts: Ints) -> float:
    """Return the share of permutations of the values whose linear trend is at least as strong."""
    # Rare values have noisy profiles, while full weights would let two values decide alone.
    weights = np.sqrt(counts) / np.sqrt(counts).sum()
    centred = profiles - weights @ profiles
    orders = np.tile(np.arange(len(counts), dtype=float), (PERMUTATION_COUNT + 1, 1))
    orders[1:] = np.random.default_rng(0).permuted(orders[1:], axis=1)
    orders -= (orders @ weights)[:, None]
    weighted = orders * weights
    explained = ((weighted @ (centred @ centred.T)) * weighted).sum(axis=1) / (orders**2 @ weights)
    return float((explained[1:] >= explained[0] * (1 - 1e-9)).mean())
