"""The definition of an optimisation problem."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from minimoo.arrays import Floats
from minimoo.data import Fingerprint, Sample, Sampler, Stream, count_rows, take_rows
from minimoo.data.partitions import is_partitioned, open_partitions
from minimoo.data.write_guard import WriteMonitor
from minimoo.records import Unit
from minimoo.space import Derivation, Parameter, Params, Space
from minimoo.validation import (
    format_brief,
    get_signature,
    parse_bounds,
    reject_unknown_options,
    validate_choice,
    validate_integer,
)

MAX_OBJECTIVES = 30
VALIDATION_POWER = 0.75  # validation rows shrink less than training rows, since they cost less
MIN_VALIDATION_ROWS = 1000


class PortfolioMember(NamedTuple):
    params: Params
    cost: float  # of its training, relative to the other members
    #: Whether it is for data on which the last of the leading members without a branch overfits.
    branch: bool | None = None
    #: How far down the range of its rounds to derive. A smaller member dominates lower ones.
    span: float = 0.38


@reject_unknown_options
class Problem:
    """A function of parameters and rows, with the objectives and constraints on its values.

    `evaluate(params, rows)` returns a dict with a number for each objective and constraint.
    `rows` is `data` or a sample of it. A third parameter, `sample`, receives the `Sample`.

    Args:
        space: Name to `Float`, `Int`, `Choice`, `Subset` or `Simplex`.
        data: An array, table, list or torch `Dataset`, or a tuple or dict of these. With
            `averaged`, also Parquet files or a Dask array or frame, of any size.
        objectives: Name to "min" or "max".
        constraints: Name of a returned value to `(low, high)`; either may be `None`.
        repair: Maps one candidate's `params` to those that are evaluated and reported.
        vectorized: `params` holds arrays with a leading candidate axis, and so do the values.
        averaged: The values on any rows are the row-weighted mean of those on their parts.
        stratify: Labels, or a column's name. Samples keep class shares and every class.
        groups: Labels, or a column's name. The rows of one group stay together.
        keep: A mask, row numbers or a column's name. These rows are in every sample.
        min_rows: The smallest sample that `evaluate` can take.
        validation: Rows to score a trained model on; they arrive as `sample.validation`.
        holdout: Rows that the search never sees. The final front is also scored on them.
        noisy: Values, such as measured times, that need not repeat when a stored run is resumed.
    """

    #: Complete or partial parameters that are known to do well on much data, such as a model's.
    default_params: Params | None = None
    #: Parameters that span a good front, roughly cheapest first.
    portfolio: Sequence[PortfolioMember] = ()
    #: A training's work is about proportional to the product of these parameters to these powers.
    work_exponents: Mapping[str, float] = frozendict()
    #: Which candidates can be derived from the training of another, if any can.
    derivation: Derivation | None = None
    #: Whether `evaluate` takes a `TrainingPlan` as `plan`.
    takes_plan = False
    #: By name, the values that are displayed with another sign or with a unit.
    units: Mapping[str, Unit] = frozendict()

    def __init__(
        self,
        evaluate: Callable[..., Mapping[str, Any]],
        *,
        space: Mapping[str, Parameter],
        data: Any,
        objectives: Mapping[str, str],
        constraints: Mapping[str, tuple[float | None, float | None]] | None = None,
        repair: Callable[[Params], Params] | None = None,
        vectorized: bool = False,
        averaged: bool = False,
        stratify: Any = None,
        groups: Any = None,
        keep: Any = None,
        min_rows: int = 1,
        validation: Any = None,
        holdout: Any = None,
        noisy: Collection[str] = (),
    ) -> None:
        self.evaluate, self.takes_sample = evaluate, _has_sample_parameter(evaluate)
        self.space = Space(space)
        self.data, self.write_monitor = data, WriteMonitor()
        self.objectives = _parse_objectives(objectives)
        if not isinstance(constraints, Mapping | None):
            raise TypeError(
                "`constraints` must be a dict such as {'risk': (None, 0.1)}; "
                f"got {format_brief(constraints)}."
            )
        self.constraints = dict(constraints or {})
        if repair is not None and not callable(repair):
            raise TypeError(f"`repair` must be a function of `params`; got {format_brief(repair)}.")
        self.repair = repair
        for name, flag in (("vectorized", vectorized), ("averaged", averaged)):
            if not isinstance(flag, bool | np.bool_):
                raise TypeError(f"`{name}` must be True or False; got {format_brief(flag)}.")
        self.vectorized, self.averaged = vectorized, averaged
        self.stratify, self.groups, self.keep = stratify, groups, keep
        self.validation, self.holdout = validation, holdout
        self.stream = (
            self._open_stream(validate_integer("min_rows", min_rows, 1))
            if is_partitioned(data)
            else None
        )
        self.rows = self.stream.full.size if self.stream else count_rows(data, "data")
        self.min_rows = validate_integer("min_rows", min_rows, 1, self.rows)
        if validation is not None:
            count_rows(validation, "validation")
            if not self.takes_sample:
                raise TypeError(
                    "`validation` arrives as `sample.validation`: "
                    "define evaluate(params, rows, sample)."
                )
            validation = take_rows(validation, None)

        self.full = Sample(self.rows, self.rows, validation=validation)
        self.sampler = self.stream or Sampler(
            data, self.full, stratify, groups, keep, self.min_rows
        )
        self.holdout_sample = None if holdout is None else self._create_holdout_sample()

        #: The returned values that the search needs: the objectives, then other constrained ones.
        self.output_names = list(self.objectives | self.constraints)
        self.noisy = [noisy] if isinstance(noisy, str) else list(noisy)
        for name in self.noisy:
            validate_choice("value in `noisy`:", name, self.output_names)
        self.signs = np.array(
            [1.0 if direction == "min" else -1.0 for direction in self.objectives.values()]
        )
        bounds = [
            (self.output_names.index(name), bound, sign / (abs(bound) or 1))
            for name, pair in self.constraints.items()
            for bound, sign in zip(parse_bounds(name, pair), (-1, 1), strict=True)
            if np.isfinite(bound)
        ]
        columns, self._bounds, self._scales = np.array(bounds).reshape(-1, 3).T
        #: For each finite side of a constraint, its index in `output_names`.
        self.constraint_columns = columns.astype(int)

    def __repr__(self) -> str:
        return f"Problem({format_brief(list(self.space))} -> {self.objectives}, {self.rows:,} rows)"

    def get_rows(self, sample: Sample) -> Any:
        """Return the second argument of `evaluate` for `sample`."""
        if sample.holdout and self.validation is None:
            return take_rows(self.holdout, None)
        if self.stream:
            return self.stream.get_rows(sample)
        return take_rows(self.data, sample.indices if sample.selection else None)

    def compute_fingerprint(self) -> str:
        """Return a hash of all rows and of the rules for sampling them."""
        data = self.stream.fingerprint if self.stream else self.data
        sampling = self.stratify, self.groups, self.keep, self.min_rows
        return str(Fingerprint(data, self.validation, self.holdout, *sampling))

    def attach_validation(self, sample: Sample) -> Sample:
        """Return `sample` with its validation rows, which are neither stored nor sent."""
        if self.validation is None or sample.validation is not None:
            return sample
        source = self.holdout if sample.holdout else self.validation
        return replace(sample, validation=take_rows(source, sample.validation_indices))

    def shrink_validation(self, sample: Sample) -> Sample:
        """Return `sample` with a subset of the validation rows that suits its size.

        `stratify` and `groups` apply to that subset if they name a column.
        """
        if self.validation is None or sample.is_full:
            return sample
        total = count_rows(self.validation, "validation")
        column_names = [
            rule if isinstance(rule, str) else None for rule in (self.stratify, self.groups)
        ]
        try:
            sampler = Sampler(
                self.validation, Sample(total, total), column_names[0], column_names[1]
            )
        except ValueError:  # they lack that column, and may lose a class if they shrink
            return sample
        size = max(MIN_VALIDATION_ROWS, round(total * sample.fraction**VALIDATION_POWER))
        validated = sampler.draw(size, sample.seed).indices
        return self.attach_validation(
            replace(sample, validation=None, validation_indices=validated)
        )

    def to_minimized(self, values: Floats) -> Floats:
        """Return the objectives of `values` (candidates, outputs), signed for minimising."""
        objectives: Floats = values[:, : len(self.signs)] * self.signs
        return objectives

    def compute_constraint_values(self, values: Floats) -> Floats:
        """Return each finite bound's relative violation as a column; at most 0 if it is met."""
        if not len(self.constraint_columns):
            return values[:, :0]
        constraint_values: Floats = (
            values[:, self.constraint_columns] - self._bounds
        ) * self._scales
        return constraint_values

    def _create_holdout_sample(self) -> Sample:
        rows = count_rows(self.holdout, "holdout")
        if self.validation is None:
            return Sample(rows, rows, holdout=True)
        return self.attach_validation(replace(self.full, validation=None, holdout=True))

    def _open_stream(self, min_rows: int) -> Stream:
        if not self.averaged:
            raise ValueError(
                "`data` is read in partitions, so the values must be means over rows: state "
                "that with averaged=True. For other values, load the rows into memory."
            )
        for name in ("stratify", "groups", "keep", "validation"):
            if getattr(self, name) is not None:
                raise ValueError(
                    f"`{name}` needs `data` in memory. Load it, or leave `{name}` out."
                )
        if not (parts := open_partitions(self.data)).sizes:
            raise ValueError("`data` is empty; expected at least one row.")
        return Stream(parts, min_rows)


def _parse_objectives(objectives: Any) -> dict[str, str]:
    if not isinstance(objectives, Mapping) or not 1 <= len(objectives) <= MAX_OBJECTIVES:
        raise ValueError(
            f"`objectives` must be a dict of 1 to {MAX_OBJECTIVES} names, such as "
            f"{{'cost': 'min', 'gain': 'max'}}; got {format_brief(objectives)}."
        )
    for name, direction in objectives.items():
        validate_choice(f"direction for the objective {name!r}:", direction, ("min", "max"))
    return dict(objectives)


def _has_sample_parameter(evaluate: Any) -> bool:
    """Return whether `evaluate` takes `sample`. Another third parameter is the user's own."""
    usage = "`evaluate` must be a function of (params, rows) or (params, rows, sample)"
    if not callable(evaluate):
        raise TypeError(f"{usage}; got {format_brief(evaluate)}.")
    signature = get_signature(evaluate)
    takes_sample = "sample" in list(signature.parameters)[2:]
    try:
        signature.bind(None, None, **({"sample": None} if takes_sample else {}))
    except TypeError:
        raise TypeError(f"{usage}; its parameters are {signature}.") from None
    return takes_sample
