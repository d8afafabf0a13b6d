"""Converting scikit-learn's search spaces, which hold lists and SciPy distributions."""

import numbers
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from minimoo.arrays import Floats
from minimoo.space import Choice, Float, Int, Parameter
from minimoo.space.parameter import Column, to_ordered_tuple
from minimoo.validation import format_brief

QUANTILES = (np.arange(255) + 0.5) / 255  # discretise distributions that are not uniform
UNLIMITED_PARAMS = {"max_depth", "max_leaf_nodes", "max_samples"}  # if they are `None` or -1
# For scikit-learn's trees, an integer is a count and a float is a share of the rows or columns.
COUNT_OR_SHARE_PARAMS = {"max_features", "min_samples_leaf", "min_samples_split"}


class Ordinal(Choice):
    """A choice among ascending numbers, whose order the search exploits."""

    def get_columns(self) -> list[Column]:
        return [Column(0, len(self.values) - 1, integer=True)]

    def compute_features(self, genes: Floats) -> Floats:
        return genes


def parse_space(space: Any) -> dict[str, Parameter]:
    """Return the `space` argument of `ParetoSearchCV` with every entry as a `Parameter`."""
    if isinstance(space, list | tuple) and len(space) == 1:
        space = space[0]
    if not isinstance(space, Mapping):
        raise TypeError(
            "`space` must be one dict, such as {'max_depth': [2, 4, 8]}; for parameters that only "
            f"some models have, use `when=`. Got {format_brief(space)}."
        )
    return {name: _parse_parameter(name, spec) for name, spec in space.items()}


def _parse_parameter(name: str, spec: Any) -> Parameter:
    if isinstance(spec, Parameter):
        return spec
    if hasattr(spec, "ppf"):
        return _from_distribution(spec)
    values = to_ordered_tuple(
        f"`space[{name!r}]`, if not a Float, an Int or a SciPy distribution,", spec
    )
    if all(isinstance(value, numbers.Real) and not isinstance(value, bool) for value in values):
        distinct = {(value, str(type(value))) for value in values}  # 1 and 1.0 differ for a model
        return Ordinal([value for value, _ in sorted(distinct)])
    return Choice(values)


def _from_distribution(distribution: Any) -> Parameter:
    family = getattr(distribution, "dist", distribution)
    low, high = distribution.support()
    if family.name in ("uniform", "loguniform", "reciprocal"):
        return Float(low, high, log=family.name != "uniform")
    if family.name == "randint":
        return Int(low, high)
    values = np.unique(distribution.ppf(QUANTILES))
    is_integer = hasattr(family, "pmf") and not (values % 1).any()
    return Ordinal(values.astype(int if is_integer else float).tolist())


def is_ordered(parameter: Parameter | None) -> bool:
    """Return whether `parameter` is an `Ordinal` or a scalar `Int`."""
    return isinstance(parameter, Ordinal) or (isinstance(parameter, Int) and not parameter.size)


def strip_prefix(name: str) -> str:
    """Return a parameter's name within the estimator of a pipeline or a wrapper that has it."""
    return name.rpartition("__")[2]


def clip_to_space(space: Mapping[str, Parameter], params: Mapping[str, Any]) -> dict[str, Any]:
    """Return the nearest valid value in `space` for each of a model's `params` that has one."""
    clipped = {}
    for name in space.keys() & params.keys():
        parameter, value = space[name], _clip_value(strip_prefix(name), space[name], params[name])
        with suppress(ValueError, TypeError):
            parameter.to_point(value)
            clipped[name] = value
    return clipped


def _clip_value(name: str, parameter: Parameter, value: Any) -> Any:
    levels: Any
    if isinstance(parameter, Ordinal):
        levels = parameter.values
    elif isinstance(parameter, Float | Int) and not parameter.size:
        to_number = float if isinstance(parameter, Float) else int
        levels = to_number(parameter.low), to_number(parameter.high)  # type: ignore[arg-type]
    else:
        return value
    if name in UNLIMITED_PARAMS and value in (None, -1):
        return -1 if -1 in levels else levels[-1]
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < np.inf:
        return value  # a negative value has a special meaning, so no level is near it
    if name in COUNT_OR_SHARE_PARAMS and isinstance(value, float) != isinstance(levels[0], float):
        value = round(value * levels[-1]) if isinstance(value, float) else 0
    if isinstance(parameter, Ordinal):
        return min(levels, key=lambda level: abs(level - value))
    return np.clip(value, *levels).item()
