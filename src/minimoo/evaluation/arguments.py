"""The arguments of one call of `evaluate`, none of which it shares with another call."""

import copy
from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np

from minimoo.arrays import to_object_array
from minimoo.data import Sample
from minimoo.data.containers import is_instance
from minimoo.data.isolation import RowCopier
from minimoo.problem import Problem
from minimoo.space import Choice, Params, Space, Subset


class SampleCopier:
    """Copies of a sample's rows, and of the sample with its validation rows."""

    def __init__(self, problem: Problem, sample: Sample, block: Any = None) -> None:
        """`block` holds the rows of `sample` if they were read from a stream."""
        self.sample = problem.attach_validation(sample)
        self.validation = RowCopier(self.sample.validation, problem.write_monitor)
        self._problem, self._block = problem, block

    @cached_property
    def rows(self) -> RowCopier:
        rows = self._problem.get_rows(self.sample) if self._block is None else self._block
        return RowCopier(rows, self._problem.write_monitor)

    def copy_sample(self) -> Sample:
        """Return the sample, with a copy of its validation rows if it has any."""
        if self.sample.validation is None:
            return self.sample
        sample = copy.copy(self.sample)
        vars(sample)["validation"] = self.validation.copy_rows()
        return sample

    def restore_containers(self) -> None:
        """Undo any modification of the Python containers inside the rows."""
        self.validation.restore_containers()
        if "rows" in vars(self):
            self.rows.restore_containers()


def find_mutable_parameters(space: Space) -> list[str]:
    """Return the names of the parameters whose values are the user's own arrays or containers."""
    options = {name: param.values for name, param in space.items() if isinstance(param, Choice)}
    options |= {name: param.items for name, param in space.items() if isinstance(param, Subset)}
    return [name for name, values in options.items() if _is_mutable(values)]


def copy_params(params: Params, names: Collection[str]) -> Params:
    """Return `params` with copies of the values of `names`. Other values are new already."""
    return {name: _copy_value(value) if name in names else value for name, value in params.items()}


def _is_mutable(value: Any) -> bool:
    if type(value) is tuple:
        return any(map(_is_mutable, value))
    return type(value) in (list, dict, set, np.ndarray) or is_instance(value, "torch", "Tensor")


def _copy_value(value: Any) -> Any:
    """Copy containers and arrays. Other objects, such as models, keep their identity."""
    if not _is_mutable(value):
        return value
    if isinstance(value, dict):
        return {key: _copy_value(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple | set):
        return type(value)(map(_copy_value, value))
    if not isinstance(value, np.ndarray):
        return value.clone()
    if value.dtype == object:
        return to_object_array([_copy_value(cell) for cell in value.flat]).reshape(value.shape)
    return value.copy(order="K")
