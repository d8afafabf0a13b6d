"""The search space: named parameters that occupy consecutive columns of an array."""

import graphlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from minimoo.arrays import Floats, Ints, Mask, take_array_rows
from minimoo.space.choices import Choice
from minimoo.space.parameter import MAX_COLUMNS, Column, Parameter
from minimoo.space.ranges import Int
from minimoo.validation import format_brief, validate_choice

Params = dict[str, Any]


@dataclass(frozen=True, eq=False)
class GeneEncoding:
    """The description of a space that variation operators need, with one entry per gene.

    `levels` is the number of values of a discrete gene, which divide [0, 1] equally, and 0 for a
    continuous gene. Where `unordered` is true, the distance between levels has no meaning.
    """

    levels: Floats
    unordered: Mask

    def __len__(self) -> int:
        return len(self.levels)

    @cached_property
    def continuous(self) -> bool:
        return not self.levels.any()


@dataclass(frozen=True, eq=False)
class Candidates:
    """Valid members of a space, one per row. Equal `keys` mean equal parameters."""

    genes: Floats
    points: Floats
    keys: Ints

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: Ints | Mask | slice) -> Candidates:
        return Candidates(
            take_array_rows(self.genes, rows), take_array_rows(self.points, rows), self.keys[rows]
        )

    def __add__(self, other: Candidates) -> Candidates:
        return Candidates.concatenate((self, other))

    def drop_duplicates(self) -> Candidates:
        """Return the first candidate with each key, in the original order."""
        first_indices = np.unique(self.keys, return_index=True)[1]
        return self[np.sort(first_indices)]

    @staticmethod
    def from_points(points: Floats, keys: Ints) -> Candidates:
        """Return candidates without genes, which can be evaluated but cannot be parents."""
        return Candidates(points[:, :0], points, keys)

    @staticmethod
    def concatenate(batches: Sequence[Candidates]) -> Candidates:
        return Candidates(
            np.concatenate([batch.genes for batch in batches]),
            np.concatenate([batch.points for batch in batches]),
            np.concatenate([batch.keys for batch in batches]),
        )


class Space(Mapping[str, Parameter]):
    """Maps names to parameters, and converts between genes, points and parameter dicts."""

    def __init__(self, parameters: Mapping[str, Parameter]) -> None:
        if not isinstance(parameters, Mapping) or not parameters:
            raise ValueError(
                "`space` must be a dict of one or more parameters, such as "
                f"{{'x': Float(0, 1)}}; got {format_brief(parameters)}."
            )
        self._parameters = dict(parameters)
        self._slices: dict[str, slice] = {}
        columns: list[Column] = []
        for name, parameter in parameters.items():
            if not isinstance(name, str) or not isinstance(parameter, Parameter):
                raise TypeError(
                    "`space` must map names to Float, Int, Choice, Subset or Simplex; "
                    f"got {format_brief(name)}: {format_brief(parameter)}."
                )
            start = len(columns)
            columns += parameter.get_columns()
            self._slices[name] = slice(start, len(columns))
        if len(columns) > MAX_COLUMNS:
            raise ValueError(f"`space` has {len(columns):,} scalars; the limit is {MAX_COLUMNS:,}.")

        self._low, self._high, log, integer, unordered = np.array(columns, dtype=float).T.copy()
        self._log_columns, self._integer_columns = np.flatnonzero(log), np.flatnonzero(integer)
        # A gene maps linearly to [origin, origin + extent], in log units for a log column.
        self._origin = self._apply_log(self._low.copy())
        self._extent = self._apply_log(self._high + integer) - self._origin
        self.encoding = GeneEncoding((self._high - self._low + 1) * integer, unordered > 0)
        hash_rng = np.random.default_rng(0)
        self._hash_multipliers = hash_rng.integers(2**64, size=len(columns), dtype="u8") | 1
        self.conditions = self._parse_conditions()

    def __getitem__(self, name: str) -> Parameter:
        return self._parameters[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._parameters)

    def __len__(self) -> int:
        return len(self._parameters)

    def __repr__(self) -> str:
        return repr(self._parameters)

    def draw_genes(self, count: int, rng: np.random.Generator) -> Floats:
        """Return random genes of shape (count, genes) for an initial population."""
        genes = rng.random((count, len(self.encoding)))
        for name, columns in self._slices.items():
            self._parameters[name].shape_random_genes(genes[:, columns], rng)
        return genes

    def decode_genes(self, genes: Floats, rng: np.random.Generator) -> Candidates:
        """Return the nearest valid candidates to any finite `genes`."""
        genes = genes.clip(0.0, 1.0)
        for name, columns in self._slices.items():
            self._parameters[name].project_genes(genes[:, columns], rng)
        points = self._to_points(genes)
        return Candidates(genes, points, self.hash_points(points))

    def assign_params(
        self, candidates: Candidates, params: Sequence[Any], source: str
    ) -> Candidates:
        """Return `candidates` with the exact values in `params`, one partial dict per candidate.

        `source` names the origin of the values in error messages.
        """
        points = candidates.points.copy()
        for point, values in zip(points, params, strict=True):
            if not isinstance(values, Mapping):
                raise TypeError(
                    f"{source} must give a dict of parameters; got {format_brief(values)}."
                )
            for name, value in values.items():
                if name not in self._slices:
                    validate_choice(f"parameter from {source}:", name, self._slices)
                point[self._slices[name]] = self._parse_value(name, value, source)
        centers = points.copy()
        centers[:, self._integer_columns] += 0.5
        genes = (self._apply_log(centers) - self._origin) / np.where(self._extent, self._extent, 1)
        genes = np.where(points == candidates.points, candidates.genes, genes.clip(0, 1))
        return Candidates(genes, points, self.hash_points(points))

    def reduce_parameter(self, candidates: Candidates, name: str, max_genes: Floats) -> Candidates:
        """Return `candidates` with the gene of the ordered scalar `name` capped at `max_genes`."""
        genes, column = candidates.genes.copy(), self._slices[name].start
        genes[:, column] = np.minimum(genes[:, column], max_genes)
        return self.replace_genes(candidates, genes)

    def replace_genes(self, candidates: Candidates, genes: Floats) -> Candidates:
        """Return `candidates` with `genes`, which differ only for ordered scalars.

        Unchanged genes keep their exact values, which decoding them again could round.
        """
        points = np.where(genes == candidates.genes, candidates.points, self._to_points(genes))
        return Candidates(genes, points, self.hash_points(points))

    def get_columns(self, name: str) -> slice:
        """Return the columns of the parameter `name` in genes and points."""
        return self._slices[name]

    def to_params(self, points: Floats) -> list[Params]:
        """Return a new parameter dict for each candidate, without its inactive parameters."""
        values = [self[name].to_values(points[:, self._slices[name]]) for name in self._slices]
        params = [dict(zip(self._slices, row, strict=True)) for row in zip(*values, strict=True)]
        for name, is_active in self._compute_active_masks(points).items():
            for row in np.flatnonzero(~is_active).tolist():
                del params[row][name]
        return params

    def group_by_active(self, points: Floats) -> list[Ints]:
        """Return the row indices of `points`, grouped by their set of active parameters."""
        if not self.conditions:
            return [np.arange(len(points))]
        patterns = np.column_stack(list(self._compute_active_masks(points).values()))
        group_ids = np.unique(patterns, axis=0, return_inverse=True)[1].ravel()
        return [np.flatnonzero(group_ids == group_id) for group_id in range(group_ids.max() + 1)]

    def to_batch(self, points: Floats) -> Params:
        """Return one dict of arrays for the candidates of one group from `group_by_active`."""
        active_masks = self._compute_active_masks(points[:1])
        return {
            name: self._parameters[name].to_batch(points[:, columns])
            for name, columns in self._slices.items()
            if name not in active_masks or active_masks[name][0]
        }

    def compute_features(self, candidates: Candidates) -> Floats:
        """Return surrogate inputs of shape (candidates, features), equal for equal parameters."""
        levels = self.encoding.levels
        level_indices = np.minimum(np.floor(candidates.genes * levels), levels - 1)
        level_centers = (level_indices + 0.5) / np.maximum(levels, 1)
        genes = np.where(levels > 0, level_centers, candidates.genes)
        features = {
            name: self[name].compute_features(genes[:, columns])
            for name, columns in self._slices.items()
        }
        for name, is_active in self._compute_active_masks(candidates.points).items():
            features[name][~is_active] = 0.5
        return np.hstack(list(features.values()))

    def compute_prior(self, candidates: Candidates) -> Floats:
        """Return the product of the parameters' priors for each candidate, from 0 to 1."""
        prior = np.ones(len(candidates))
        for name, columns in self._slices.items():
            prior *= self[name].compute_prior(candidates.genes[:, columns])
        return prior

    def hash_points(self, points: Floats) -> Ints:
        """Return each row's key: a 64-bit hash of its active parameters."""
        points = np.add(points, 0.0, order="C")  # a copy, in which -0.0 has the bytes of 0.0
        for name, is_active in self._compute_active_masks(points).items():
            points[~is_active, self._slices[name]] = np.inf
        # Mix the bits of each number, then take a random linear combination modulo 2**64.
        bits = points.view(np.uint64)
        bits ^= bits >> 32
        bits *= self._hash_multipliers
        bits ^= bits >> 29
        keys: Ints = (bits @ self._hash_multipliers).view(np.int64)
        return keys

    def _to_points(self, genes: Floats) -> Floats:
        points = genes * self._extent
        points += self._origin
        if len(self._log_columns):
            points[:, self._log_columns] = np.exp(points[:, self._log_columns])
        if len(self._integer_columns):
            points[:, self._integer_columns] = np.floor(points[:, self._integer_columns])
        np.maximum(points, self._low, out=points)
        np.minimum(points, self._high, out=points)
        return points

    def _apply_log(self, points: Floats) -> Floats:
        """Replace the log-scaled columns by their logarithms in place, and return `points`."""
        points[..., self._log_columns] = np.log(points[..., self._log_columns])
        return points

    def _parse_value(self, name: str, value: Any, source: str) -> Floats:
        try:
            return self[name].to_point(value)
        except ValueError as error:
            message = f"Invalid {name} = {format_brief(value)} from {source}: {error}."
            raise ValueError(message) from None

    def _compute_active_masks(self, points: Floats) -> dict[str, Mask]:
        """Return, for each conditional parameter, a mask of the rows in which it is active."""
        masks: dict[str, Mask] = {}
        for name, conditions in self.conditions.items():
            masks[name] = np.ones(len(points), dtype=bool)
            for parent_name, allowed_points in conditions.items():
                is_met = (points[:, self._slices[parent_name]] == allowed_points).any(axis=1)
                masks[name] &= is_met & masks.get(parent_name, True)
        return masks

    def _parse_conditions(self) -> dict[str, dict[str, Floats]]:
        """Return {parameter: {parent: points that activate it}}, in topological order."""
        conditions = {}
        for name, parameter in self.items():
            if not isinstance(parameter.when, Mapping | None):
                raise TypeError(
                    f"`when` of {name!r} must be a dict such as {{'model': 'tree'}}; "
                    f"got {format_brief(parameter.when)}."
                )
            if parameter.when:
                conditions[name] = {
                    parent_name: self._parse_condition(parent_name, value, f"`when` of {name!r}")
                    for parent_name, value in parameter.when.items()
                }
        try:
            order = list(graphlib.TopologicalSorter(conditions).static_order())
        except graphlib.CycleError as error:
            cycle = " -> ".join(error.args[1])
            raise ValueError(f"The `when` conditions form a cycle: {cycle}. Remove one.") from None
        return {name: conditions[name] for name in order if name in conditions}

    def _parse_condition(self, name: str, value: Any, source: str) -> Floats:
        """Return the points of the parent `name` for one value, or for a collection of values."""
        validate_choice(f"parameter in {source}:", name, self._slices)
        parent = self[name]
        if not (isinstance(parent, Choice) or (isinstance(parent, Int) and not parent.size)):
            raise ValueError(f"{source} must name a Choice or a scalar Int; {name!r} is neither.")
        try:
            return self._parse_value(name, value, source)
        except ValueError:
            if not isinstance(value, list | tuple | set | range) or not value:
                raise
        return np.concatenate([self._parse_value(name, entry, source) for entry in value])
