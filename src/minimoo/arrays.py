"""Array type aliases and small array helpers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def as_read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Return a read-only view of `array`, which is safe to pass to user code."""
    view = array.view()
    view.flags.writeable = False
    return view


def take_array_rows(array: Floats, rows: Ints | Mask | slice) -> Floats:
    """Return `array[rows]`, using `take` where possible: it is much faster for narrow rows."""
    if isinstance(rows, slice) or rows.dtype == bool:
        return array[rows]
    return array.take(rows, axis=0)


def to_object_array(values: Any) -> NDArray[np.object_]:
    """Return a 1-D object array of `values`, even if they are sequences that NumPy would unpack."""
    return np.fromiter(values, dtype=object, count=len(values))
