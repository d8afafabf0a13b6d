"""Real and integer parameters with lower and upper bounds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from minimoo.arrays import Floats
from minimoo.space.parameter import MAX_COLUMNS, Column, Parameter, parse_numbers
from minimoo.validation import format_brief, reject_unknown_options, validate_integer

Bound = float | Sequence[float] | NDArray[Any]


@dataclass(frozen=True)
class Range(Parameter):
    """The shared implementation of `Float` and `Int`."""

    low: Bound
    high: Bound
    log: bool = False
    size: int | None = None
    integer: ClassVar[bool]

    def __post_init__(self) -> None:
        call = f"{type(self).__name__}({format_brief(self.low)}, {format_brief(self.high)})"
        low, high = np.asarray(self.low), np.asarray(self.high)
        if any(bound.dtype.kind not in "iuf" or bound.ndim > 1 for bound in (low, high)):
            raise TypeError(f"{call}: each bound must be a number or a list of numbers.")
        sizes = {len(bound) for bound in (low, high) if bound.ndim}
        if self.size is not None:
            sizes.add(self.size)
        if len(sizes) > 1:
            raise ValueError(f"{call}: the bounds and `size` give different sizes, {sizes}.")
        if sizes:
            object.__setattr__(self, "size", validate_integer("size", sizes.pop(), 1, MAX_COLUMNS))
        if not (np.isfinite(low) & np.isfinite(high) & (low <= high)).all():
            raise ValueError(f"{call}: expected finite bounds with low <= high.")
        if not isinstance(self.log, bool | np.bool_):
            raise TypeError(f"{call}: `log` must be True or False; got {format_brief(self.log)}.")
        if self.log and (low <= 0).any():
            raise ValueError(f"{call}: log=True needs low > 0.")
        for bound in (low, high):
            if self.integer and ((bound % 1 != 0) | (abs(bound) > 2**52)).any():
                raise ValueError(f"{call}: expected integers within +-2**52; otherwise use Float.")

    def get_columns(self) -> list[Column]:
        lows = np.broadcast_to(self.low, self.size or 1).tolist()
        highs = np.broadcast_to(self.high, self.size or 1).tolist()
        return [Column(*bounds, self.log, self.integer) for bounds in zip(lows, highs, strict=True)]

    def to_batch(self, points: Floats) -> NDArray[Any]:
        return (points if self.size else points[:, 0]).astype(int if self.integer else float)

    def to_point(self, value: Any) -> Floats:
        numbers = parse_numbers(value, (self.size,) if self.size else (), self.low, self.high)
        if self.integer and (numbers % 1).any():
            raise ValueError("expected integers")
        return numbers

    def to_cells(self, name: str, value: Any) -> dict[str, Any]:
        if not self.size:
            return {name: value}
        return {f"{name}[{index}]": entry for index, entry in enumerate(value.tolist())}


@reject_unknown_options
class Float(Range):
    """A real number from `low` to `high`, searched on a log scale with `log=True`.

    With `size`, or with lists as bounds, the value is an array of that length.
    """

    integer = False


@reject_unknown_options
class Int(Range):
    """An integer from `low` to `high` inclusive. `log` and `size` work as in `Float`."""

    integer = True
