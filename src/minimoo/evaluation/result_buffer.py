"""Validation and storage of the outputs that `evaluate` returns or `tell` receives."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from minimoo.arrays import Ints
from minimoo.data.containers import is_instance, to_array
from minimoo.records import EvaluationResult
from minimoo.space.derivation import DeadlineError
from minimoo.validation import format_brief


class ResultBuffer:
    """The outputs of the candidates at `indices` of a job, one row each, filled in as they arrive.

    Malformed outputs are a fault of `evaluate`, and raise. An exception or a non-finite value fails
    only its candidate, which gets a reason and NaN for all of its values.
    """

    def __init__(self, output_names: list[str], indices: Ints, keep_extras: bool) -> None:
        self.output_names, self.indices, self._keep_extras = output_names, indices, keep_extras
        self.values = np.full((len(indices), len(output_names)), np.nan)
        self.seconds = np.zeros(len(indices))
        self.extras: dict[int, dict[str, Any]] = {}  # by row: outputs not in `output_names`
        self.causes: dict[int, BaseException] = {}  # by row
        self.completed_count = 0  # the number of leading rows that are complete

    def read_all(self, outputs: Any) -> None:
        """Fill every row from a dict of arrays, or from a dict or exception for each candidate."""
        count = len(self.values)
        if isinstance(outputs, Mapping):
            self.read_batch(np.arange(count), outputs)
        elif isinstance(outputs, Sequence) and len(outputs) == count:
            for row, candidate_outputs in enumerate(outputs):
                self.read_candidate(row, candidate_outputs)
        else:
            is_sequence = isinstance(outputs, Sequence)
            received = f"{len(outputs)} of them" if is_sequence else format_brief(outputs)
            raise ValueError(
                f"Expected a list of {count} dicts, one for each candidate, or a dict of arrays; "
                f"got {received}."
            )
        self.completed_count = count

    def read_candidate(self, row: int, outputs: Any) -> None:
        """Fill `row` from a dict of scalars, or from the exception of a failed evaluation."""
        if isinstance(outputs, BaseException):
            self.record_failure(row, outputs)
            return
        self._validate_keys(outputs)
        values = []
        for name in self.output_names:
            value = outputs[name]
            values.append(value if isinstance(value, float) else _to_floats(name, value, ()))
        self.values[row] = values
        if self._keep_extras and len(outputs) > len(self.output_names):
            self.extras[row] = self._select_extras(outputs)

    def read_batch(self, rows: Ints, outputs: Any) -> None:
        """Fill `rows` from a dict of arrays of shape `(len(rows),)`."""
        self._validate_keys(outputs)
        for column, name in enumerate(self.output_names):
            self.values[rows, column] = _to_floats(name, outputs[name], (len(rows),))
        if self._keep_extras and len(outputs) > len(self.output_names):
            extras = self._select_extras(outputs)
            columns = [_split_extra(value, len(rows)) for value in extras.values()]
            for row, *values in zip(rows.tolist(), *columns, strict=True):
                self.extras[row] = dict(zip(extras, values, strict=True))

    def record_failure(self, row: int, cause: BaseException) -> None:
        if self.causes:
            cause.__traceback__ = None  # frames hold the user's arrays, so keep only the first
        self.causes[row] = cause

    def get_result(self, start: int = 0) -> EvaluationResult:
        """Return the completed rows from `start` on. Another thread may be filling later rows."""
        span = slice(start, self.completed_count)
        indices, values, seconds = self.indices[span], self.values[span], self.seconds[span]
        rows = range(span.start, span.stop)
        extras = {int(self.indices[row]): v for row, v in self.extras.copy().items() if row in rows}
        is_finite = np.isfinite(values)
        if is_finite.all():
            return EvaluationResult(indices, values, seconds, extras)
        has_failed = ~is_finite.all(axis=1)
        causes = {}
        for row in np.flatnonzero(has_failed).tolist():
            column = is_finite[row].argmin()
            received = f"{self.output_names[column]!r} is {values[row, column]}"
            non_finite_error = ValueError(f"{received}; expected a finite number.")
            causes[int(indices[row])] = self.causes.get(start + row, non_finite_error)
        stopped = [index for index, cause in causes.items() if isinstance(cause, DeadlineError)]
        causes = {index: cause for index, cause in causes.items() if index not in stopped}
        reasons = {index: format_exception(cause) for index, cause in causes.items()}
        values = np.where(has_failed[:, None], np.nan, values)
        first_cause = causes[min(causes)] if causes else None
        return EvaluationResult(indices, values, seconds, extras, reasons, first_cause, stopped)

    def _select_extras(self, outputs: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in outputs.items() if name not in self.output_names}

    def _validate_keys(self, outputs: Any) -> None:
        if not isinstance(outputs, dict | Mapping):
            raise TypeError(
                f"`evaluate` must return a dict with the keys {self.output_names}; "
                f"got {format_brief(outputs)}."
            )
        for name in self.output_names:
            if name not in outputs:
                raise ValueError(
                    f"`evaluate` returned no {name!r}. Expected the keys {self.output_names}, "
                    f"which are the objectives and constraints; got {list(outputs)}."
                )


def format_exception(cause: BaseException) -> str:
    return f"{type(cause).__name__}: {cause}"


def _to_floats(name: str, value: Any, shape: tuple[int, ...]) -> Any:
    try:
        array = to_array(value)
        if array.dtype.kind in "USc":
            raise TypeError("text or complex")
        array = array.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name!r} must be real numbers; got {format_brief(value)}.") from error
    if array.shape != shape:
        remedy = "one number for each candidate" if shape else "a single number, such as a mean"
        raise ValueError(f"{name!r} has shape {array.shape}; expected {shape}. Return {remedy}.")
    return array


def _split_extra(value: Any, count: int) -> list[Any]:
    """Return an extra output per candidate, repeating `value` unless its length is `count`."""
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    if tuple(shape[:1]) != (count,):
        return [value] * count
    if isinstance(value, np.ndarray) or (is_instance(value, "torch", "Tensor") and len(shape) == 1):
        value = to_array(value)
        return list(value.tolist() if value.ndim == 1 else value.copy())
    return list(value)
