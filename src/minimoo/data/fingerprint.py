"""A content hash that detects changes to data in any supported container."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128

from minimoo.data.arrow import cast_view_types
from minimoo.data.containers import is_arrow, is_instance, is_sparse, to_array, to_table
from minimoo.validation import get_label

CHUNK_CELLS = 2**17  # the maximum that is copied at a time
SCALAR_TYPES = {str, bytes, int, float, bool, type(None)}


class Fingerprint:
    """A hash that is equal in every process. Of lazily generated rows it covers only the count."""

    def __init__(self, *values: Any) -> None:
        self._hash, self._is_inside_object = xxh3_128(), False
        for value in values:
            self.add(value)

    def __str__(self) -> str:
        return self._hash.hexdigest()

    def add(self, data: Any) -> None:
        if isinstance(data, Mapping):
            self.add(sorted(data.items(), key=lambda item: str(item[0])))
        elif isinstance(data, list | tuple):
            self._add_list(data)
        elif isinstance(data, np.ndarray) or is_instance(data, "torch", "Tensor"):
            self._add_array(data)
        elif is_sparse(data):
            matrix = data.tocsr()
            self.add((matrix.shape, matrix.data, matrix.indices, matrix.indptr))
        elif is_instance(data, "torch.utils.data", "TensorDataset"):
            self.add(data.tensors)
        elif is_arrow(data) and (converted := cast_view_types(data)) is not data:
            self.add(converted)
        elif is_instance(data, "pyarrow", "RecordBatch"):
            self.add(data.columns)
        elif is_instance(data, "pandas", "DataFrame", "Series"):
            columns = data.items() if data.ndim == 2 else [(data.name, data)]
            self.add([(name, column.to_numpy()) for name, column in [("", data.index), *columns]])
        elif isinstance(data, str | bytes | range | np.generic) or not hasattr(data, "__len__"):
            self._add_object(data)
        elif (table := to_table(data)) is not None:
            for column in table.iter_columns() if hasattr(table, "columns") else [table]:
                self.add((column.name, column.to_numpy()))
        elif hasattr(data, "__array__"):
            self._add_array(data if hasattr(data, "dtype") else np.asarray(data))
        else:
            self._add_text(len(data))

    def _add_object(self, value: Any) -> None:
        """Hash the label and, if the `repr` is the default, the attributes to a depth of one."""
        self._add_text(get_label(value))
        if callable(value) or self._is_inside_object:
            return
        if repr(value) == object.__repr__(value):
            self._is_inside_object = True
            self.add(getattr(value, "__dict__", None))
            self._is_inside_object = False

    def _add_list(self, entries: list[Any] | tuple[Any, ...]) -> None:
        self._add_text(len(entries))
        if set(map(type, entries)) <= SCALAR_TYPES:
            self._add_text(entries)
        else:
            for entry in entries:
                self.add(entry)

    def _add_array(self, array: Any) -> None:
        self._add_text((tuple(array.shape), str(array.dtype)))
        array = array if array.ndim else array.reshape(1)
        chunk_rows = max(1, CHUNK_CELLS // max(1, int(np.prod(array.shape[1:]))))
        for start in range(0, len(array), chunk_rows):
            chunk = array[start : start + chunk_rows]
            self._add_cells(to_array(chunk).ravel())
            if np.ma.isMaskedArray(chunk):
                self._add_cells(np.ma.getmaskarray(chunk).ravel())

    def _add_cells(self, cells: NDArray[Any]) -> None:
        if cells.dtype.hasobject:
            self._add_list(cells.tolist())
        else:
            self._hash.update(cells.view(np.uint8).data)

    def _add_text(self, value: object) -> None:
        self._hash.update(ascii(value).encode())
