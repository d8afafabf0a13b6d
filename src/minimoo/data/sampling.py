"""Stratified and grouped sampling of row indices."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest

from minimoo.arrays import Floats, Ints, as_read_only
from minimoo.data.containers import resolve_column
from minimoo.data.moment_matching import MomentMatcher


@dataclass(frozen=True, eq=False)
class Sample:
    """A selection of `size` of the `total` rows, and the optional third argument of `evaluate`.

    `seed` is the same for every candidate on this sample, for the user's own random numbers.
    `validation` holds the rows to score a trained model on, where the problem has them.
    """

    size: int
    total: int
    seed: int = 0
    # The indices and weights of the rows, or `None` for all rows.
    selection: tuple[Ints, Floats] | None = field(default=None, repr=False)
    validation: Any = field(default=None, repr=False, metadata={"stored": False})
    holdout: bool = False
    validation_indices: Ints | None = field(default=None, repr=False)  # `None` for all rows

    @property
    def is_full(self) -> bool:
        return self.selection is None and not self.holdout

    @property
    def fraction(self) -> float:
        return self.size / self.total

    @cached_property
    def indices(self) -> Ints:
        """The indices of the rows in the data, in ascending order."""
        return as_read_only(self.selection[0] if self.selection else np.arange(self.size))

    @cached_property
    def weights(self) -> Floats:
        """The number of rows of the data that each sampled row represents."""
        return as_read_only(self.selection[1] if self.selection else np.ones(self.size))

    @cached_property
    def key(self) -> str:
        """An identifier that is equal for samples of the same rows, in every process."""
        if self.selection:
            return xxh3_64_hexdigest(self.indices.astype(np.int64, copy=False).tobytes())
        return "holdout" if self.holdout else "full"

    def slice_rows(self, rows: slice) -> Sample:
        """Return the sub-sample at the positions `rows`, with unchanged weights."""
        indices = self.indices[rows]
        return replace(self, size=len(indices), selection=(indices, self.weights[rows]))


class LabelIndex:
    """Indices grouped by label: those of class `c` are `members[starts[c]:][:sizes[c]]`."""

    def __init__(self, labels: NDArray[Any]) -> None:
        if labels.ndim > 1:
            labels = np.unique(labels, axis=0, return_inverse=True)[1].ravel()
        elif labels.dtype == object:  # may be unsortable, such as strings with missing values
            codes: dict[Any, int] = {}
            keys = (None if _is_missing(label) else label for label in labels)
            labels = np.fromiter((codes.setdefault(key, len(codes)) for key in keys), np.int32)
        self.members = labels.argsort(kind="stable").astype(np.min_scalar_type(-len(labels) - 1))
        ordered = labels[self.members]
        # NaN sorts last and differs from itself; the second test makes all of them one class.
        changes = (ordered[1:] != ordered[:-1]) & (ordered[:-1] == ordered[:-1])
        self.starts = np.flatnonzero(np.concatenate(([True], changes)))
        self.sizes = np.diff(self.starts, append=len(labels))

    def get_codes(self) -> Ints:
        """Return the class number of each label, in the original order."""
        codes = np.empty_like(self.members)
        codes[self.members] = np.repeat(np.arange(len(self.sizes), dtype=codes.dtype), self.sizes)
        return codes


class Sampler:
    """Draws samples in time proportional to their size. The same size and seed give the same rows.

    The sampling *units* are the groups if there are any, or else the rows. Each class of `stratify`
    gets a proportional quota of units, evenly spaced along the data so that sorted data is covered.
    """

    def __init__(
        self,
        data: Any,
        full: Sample,
        stratify: Any = None,
        groups: Any = None,
        keep: Any = None,
        min_rows: int = 1,
    ) -> None:
        self.full, self.min_rows = full, min_rows
        self._groups = self._index_labels(data, groups, "groups")
        self._strata = self._index_labels(data, stratify, "stratify")
        if self._strata and len(self._strata.sizes) > max(100, full.size // 2):
            raise ValueError(
                f"`stratify` has {len(self._strata.sizes):,} classes in {full.size:,} rows, and a "
                "sample keeps every class. Pass class labels, or group the values into bins."
            )
        self._kept_units: Ints = np.zeros(0, int)
        if keep is not None:
            self._kept_units = self._parse_keep(resolve_column(data, keep, "keep"))
        if self._groups:
            self._kept_units = np.unique(self._groups.get_codes()[self._kept_units])
            if self._strata:
                self._build_group_strata(self._groups, self._strata)

    def draw(self, size: int, seed: int, matcher: MomentMatcher | None = None) -> Sample:
        """Return about `size` rows, or more if classes, groups, `keep` or `min_rows` require it.

        `matcher` balances the sample's column means, unless there are groups.
        """
        rng = np.random.default_rng(seed)
        size = max(size, self.min_rows)
        while size < self.full.size:
            indices, weights = self._draw_rows(size, rng, matcher)
            if len(indices) == self.full.size:
                break
            if len(indices) >= self.min_rows:
                selection = indices, weights
                return replace(self.full, size=len(indices), seed=seed, selection=selection)
            size += size // 4 + 1
        return self.full

    def _draw_rows(
        self, size: int, rng: np.random.Generator, matcher: MomentMatcher | None
    ) -> tuple[Ints, Floats]:
        """Return the sorted indices and the weights of about `size` rows."""
        groups, strata = self._groups, self._strata
        unit_count = len(groups.sizes) if groups else self.full.size
        sizes = strata.sizes if strata else np.array([unit_count])
        quotas = np.diff(np.rint(sizes.cumsum() * (size / self.full.size)), prepend=0)
        quotas = quotas.astype(int).clip(1, sizes)
        weights = np.repeat(sizes / quotas, quotas)
        draws = _draw_evenly_spaced(sizes, quotas, rng)
        if strata:
            draws = strata.members[draws + np.repeat(strata.starts, quotas)]
        units, alternates = draws
        if matcher and not groups:
            units = np.where(matcher.choose_swaps(units, weights, alternates), alternates, units)
        # A repeated unit takes its first weight, so a kept unit represents only itself.
        units, first = np.unique(np.concatenate((self._kept_units, units)), return_index=True)
        weights = np.concatenate((np.ones(len(self._kept_units)), weights))[first]
        if not groups:
            return units, weights
        counts = groups.sizes[units]
        rows = groups.members[np.repeat(groups.starts[units], counts) + _concatenate_ranges(counts)]
        order = rows.argsort()
        return rows[order].astype(np.intp), np.repeat(weights, counts)[order]

    def _build_group_strata(self, groups: LabelIndex, classes: LabelIndex) -> None:
        """Stratify the groups by their rarest class, and keep a group of any uncovered class."""
        by_rarity = classes.sizes.argsort(kind="stable")
        row_ranks = by_rarity.argsort().astype(classes.members.dtype)[classes.get_codes()]
        group_strata = np.minimum.reduceat(row_ranks[groups.members], groups.starts)
        self._strata = LabelIndex(group_strata)
        # A class without its own stratum is covered if every group of some stratum contains it.
        row_groups = groups.get_codes()
        stratum_sizes = np.bincount(group_strata, minlength=len(by_rarity))
        for code in by_rarity[stratum_sizes == 0]:
            rows = classes.members[classes.starts[code] :][: classes.sizes[code]]
            class_groups = np.unique(row_groups[rows])
            counts = np.bincount(group_strata[class_groups], minlength=len(by_rarity))
            if not ((counts == stratum_sizes) & (counts > 0)).any():
                self._kept_units = np.union1d(self._kept_units, class_groups[:1])

    def _index_labels(self, data: Any, column: Any, name: str) -> LabelIndex | None:
        if column is None:
            return None
        labels = resolve_column(data, column, name)
        if labels.shape[:1] != (self.full.size,):
            raise ValueError(
                f"`{name}` has shape {labels.shape}; expected one label for each of the "
                f"{self.full.size:,} rows of `data`."
            )
        return LabelIndex(labels)

    def _parse_keep(self, keep: NDArray[Any]) -> Ints:
        """Return the sorted row indices of `keep`, which is a mask or a list of indices."""
        total = self.full.size
        if keep.dtype == bool and keep.shape == (total,):
            return np.flatnonzero(keep)
        if keep.shape == (total,) and total > 2 and np.isin(keep, (0, 1)).all():
            return np.flatnonzero(keep)  # a column of zeros and ones is a mask too
        is_index_list = keep.ndim == 1 and (keep.dtype.kind in "iu" or not len(keep))
        if not is_index_list or not ((keep >= 0) & (keep < total)).all():
            raise ValueError(
                f"`keep` must be a mask of {total:,} booleans, or row indices from 0 to "
                f"{total - 1:,}; got {keep.dtype} values of shape {keep.shape}."
            )
        return np.unique(keep.astype(np.intp))


def _draw_evenly_spaced(sizes: Ints, quotas: Ints, rng: np.random.Generator) -> Ints:
    """Split each `range(size)` into `quota` intervals, and draw two indices from each interval.

    The result has shape (2, quotas.sum()): the indices, then an alternate for each.
    """
    size, quota = np.repeat(sizes, quotas), np.repeat(quotas, quotas)
    interval = _concatenate_ranges(quotas)
    indices = rng.integers(interval * size // quota, (interval + 1) * size // quota, (2, len(size)))
    # Interval lengths differ by one; a random rotation makes all indices equally likely.
    rotation = np.repeat(rng.integers(sizes), quotas)
    rotated: Ints = (indices + rotation) % size
    return rotated


def _concatenate_ranges(counts: Ints) -> Ints:
    """Return the concatenation of `range(count)` for each of `counts`."""
    starts: Ints = np.repeat(counts.cumsum() - counts, counts)
    return np.arange(len(starts)) - starts


def _is_missing(label: Any) -> bool:
    """Return whether `label` is NaN, or pandas' NA, whose comparisons are not booleans."""
    is_equal = label == label
    return is_equal is not True and is_equal is not np.True_
