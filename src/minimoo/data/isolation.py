"""Copies of the user's rows that `evaluate` may modify, at little cost when it does not."""

import array
import copy
import dataclasses
import datetime
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from enum import Enum
from itertools import chain
from numbers import Number
from pathlib import PurePath
from types import ModuleType, NoneType, SimpleNamespace
from typing import Any, Self
from uuid import UUID

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from minimoo.arrays import as_read_only, to_object_array
from minimoo.data.containers import is_instance, is_sparse
from minimoo.data.write_guard import MAX_COPY_BYTES, WriteGuard, WriteMonitor
lazy from minimoo.data import tensors

MAX_DEPTH = 30  # deeper objects are shared, so that a linked structure cannot exhaust the stack
IMMUTABLE_TYPES = (
    *(str, bytes, Number, NoneType, Enum, PurePath, UUID, np.bool_, np.datetime64),
    *(datetime.date, datetime.time, datetime.timedelta),
)

# Serialises access to the user's own objects, which are restored rather than copied.
_shared_objects_lock = threading.RLock()


@dataclasses.dataclass(frozen=True, slots=True)
class _Factory:
    """A placeholder for a value that is recreated for each call."""

    create: Callable[[], Any]


class RowCopier(threading.local):
    """Returns the same rows any number of times, whatever was done to the previous copies.

    - NumPy and compressed sparse arrays are read-only views, of a private copy if torch is loaded.
    - Frames, series and tensors are copy-on-write.
    - Python containers inside the rows are copied once for each thread, and restored when they
      differ from a snapshot. The comparison costs a fraction of a copy.
    - Plain objects that compare by identity are restored too, but not copied: a copy would be
      missing from the user's sets and dicts. Use the copier as a context manager around calls.
    """

    def __init__(self, rows: Any, monitor: WriteMonitor | None = None) -> None:
        self._rows, self._monitor = rows, monitor or WriteMonitor()
        self._is_prepared = self._is_in_use = False

    def __enter__(self) -> Self:
        self._prepare_template()
        if self._has_shared_objects:
            _shared_objects_lock.acquire()
        return self

    def __exit__(self, *error: object) -> None:
        if self._has_shared_objects:
            try:
                self.restore_containers()
            finally:
                _shared_objects_lock.release()

    def copy_rows(self) -> Any:
        """Return the unmodified rows. They stay valid until the next call in this thread."""
        if not self._is_prepared:
            self._prepare_template()
        self.restore_containers()
        template, self._is_in_use = self._template, True
        return template.create() if type(template) is _Factory else template

    def restore_containers(self) -> None:
        """Undo any modification of the containers, objects and arrays in the returned rows."""
        if not self._is_in_use:
            return
        self._guard.restore_arrays()
        if not self._containers:
            return
        # Unmodified entries are identical objects, so `==` is only called on replaced ones.
        with suppress(Exception):
            if self._containers == self._snapshots:
                return
        for container, snapshot in zip(self._containers, self._snapshots, strict=True):
            _assign_contents(container, snapshot)

    def _prepare_template(self) -> None:
        if self._is_prepared:
            return
        self._containers: list[Any] = []
        self._snapshots: list[Any] = []
        self._guard = WriteGuard(self._monitor)
        self._memo: dict[int, tuple[Any, Any]] = {}
        self._tensor_bytes, self._has_shared_objects = 0, False
        with _shared_objects_lock:
            self._template = self._isolate_value(self._rows, depth=0, is_column=True)
        self._memo.clear()
        self._is_prepared = True

    def _isolate_value(self, value: Any, depth: int, is_column: bool = False) -> Any:
        """Return an isolated equivalent of `value`, or a `_Factory` of them.

        `is_column` is true for the rows themselves and for the members of their tuples and dicts.
        """
        if isinstance(value, IMMUTABLE_TYPES) or depth > MAX_DEPTH:
            return value
        if id(value) not in self._memo:
            self._memo[id(value)] = value, self._isolate_by_type(value, depth + 1, is_column)
        return self._memo[id(value)][1]

    def _isolate_by_type(self, value: Any, depth: int, is_column: bool) -> Any:
        if isinstance(value, list | dict | deque | set | bytearray | array.array):
            return self._isolate_container(value, depth, is_column)
        if isinstance(value, tuple):
            members = [self._isolate_value(member, depth, is_column) for member in value]
            if all(new is old for new, old in zip(members, value, strict=True)):
                return value
            return _combine_members(getattr(type(value), "_make", tuple), members)
        if isinstance(value, np.ndarray):
            view = self._isolate_array(value, depth)
            return _Factory(view.view) if is_column and isinstance(view, np.ndarray) else view
        if isinstance(value, np.void):
            return _Factory(value.copy)
        if is_instance(value, "torch", "Tensor"):
            self._tensor_bytes += value.numel() * value.element_size()
            may_copy = self._tensor_bytes <= MAX_COPY_BYTES
            return _Factory(tensors.create_tensor_factory(value, may_copy))
        if is_instance(value, "pandas", "DataFrame", "Series"):
            return self._isolate_pandas(value, depth)
        if is_instance(value, "polars", "DataFrame", "Series"):
            return _Factory(value.clone)
        if is_sparse(value):
            return _isolate_sparse(value, self._protect_buffer)
        if is_instance(value, "torch.utils.data", "Dataset"):
            return self._isolate_dataset(value, depth)
        return value if is_column else self._isolate_record(value, depth)

    def _isolate_container(self, source: Any, depth: int, is_column: bool) -> Any:
        is_dict = isinstance(source, dict)
        entries = source.values() if is_dict else source
        is_flat = isinstance(source, set) or _is_all_immutable(entries)
        container, snapshot = copy.copy(source), source
        if not is_flat:
            self._memo[id(source)] = source, container  # for circular references

            def fill_container(target: Any, values: Iterable[Any]) -> Any:
                _assign_contents(
                    target, dict(zip(source, values, strict=True)) if is_dict else values
                )
                return target

            members = self._isolate_entries(entries, depth, is_column and is_dict)
            fill_container(container, map(_get_value, members))
            if _Factory in map(type, members):
                if type(source) is dict:  # a fast path for the common case
                    pairs = list(zip(source, members, strict=True))
                    return _Factory(lambda: {key: _get_value(member) for key, member in pairs})
                return _Factory(lambda: fill_container(copy.copy(source), map(_get_value, members)))
            snapshot = copy.copy(container)
        if is_column:
            return _Factory(
                container.copy if type(source) is list else lambda: copy.copy(container)
            )
        self._containers.append(container)
        self._snapshots.append(snapshot)
        return container

    def _isolate_entries(self, entries: Any, depth: int, is_column: bool = False) -> list[Any]:
        """Rows of scalars are the common case, which needs no Python call for each row."""
        types = set(map(type, entries))
        if not is_column and types in ({list}, {tuple}, {dict}):
            rows = map(dict.values, entries) if types == {dict} else entries
            if _is_all_immutable(chain.from_iterable(rows)):
                if types == {tuple}:
                    return list(entries)
                copies = [row.copy() for row in entries]
                self._containers += copies
                self._snapshots += entries
                return copies
        return [self._isolate_value(entry, depth, is_column) for entry in entries]

    def _isolate_array(self, source: NDArray[Any], depth: int) -> Any:
        if isinstance(source, np.ma.MaskedArray):
            data = self._isolate_array(source.data, depth)
            return _Factory(lambda: _copy_mask(source, _get_value(data)))
        if source.dtype != object or _is_all_immutable(source.flat):
            return self._protect_buffer(source)
        cells = self._isolate_entries(list(source.flat), depth)
        return _combine_members(
            lambda values: as_read_only(to_object_array(values).reshape(source.shape)), cells
        )

    def _protect_buffer(self, source: NDArray[Any]) -> NDArray[Any]:
        if source.dtype.kind not in "biufc":
            return as_read_only(source)
        view = as_read_only(self._guard.copy_array(source))
        # The result of `as_strided` also refuses `setflags(write=True)`.
        return as_strided(view) if type(view) is np.ndarray else view

    def _isolate_pandas(self, source: Any, depth: int) -> _Factory:
        """Copy-on-write does not cover `.array`, extension arrays' buffers or objects in cells.

        pandas has no public way to replace a frame's buffers without changing their layout.
        """
        template = source.copy(deep=False)
        factories = []
        for block in template._mgr.blocks:
            if isinstance(block.values, np.ndarray):
                values = self._isolate_array(block.values, depth)
                block.values = _get_value(values)
                if isinstance(values, _Factory):
                    factories.append((block, values))
                continue
            buffers = {name: getattr(block.values, name, None) for name in ("_data", "_mask")}
            if all(isinstance(buffer, np.ndarray) for buffer in buffers.values()):
                block.values = type(block.values)(*map(self._protect_buffer, buffers.values()))  # type: ignore[arg-type]
            elif hasattr(block.values, "_ndarray"):
                block.values = block.values._from_backing_data(as_read_only(block.values._ndarray))

        def copy_frame() -> Any:
            for block, factory in factories:
                block.values = factory.create()
            frame = template.copy(deep=False)
            # pandas copies on a write only while another object refers to the buffers.
            vars(frame)["_minimoo_template"] = template
            return frame

        return _Factory(copy_frame)

    def _isolate_dataset(self, source: Any, depth: int) -> Any:
        """Only tensors and nested datasets are isolated; other attributes may be caches."""
        attributes = {
            name: self._isolate_value(value, depth, is_column=True)
            for name, value in vars(source).items()
            if tensors.has_tensors(value)
        }
        if not attributes:
            return source
        if is_instance(source, "torch.utils.data", "Subset") and isinstance(source.indices, list):
            attributes["indices"] = _Factory(source.indices.copy)
        return _Factory(lambda: _copy_object(source, attributes))

    def _isolate_record(self, source: Any, depth: int) -> Any:
        if callable(source) or isinstance(source, ModuleType):
            return source
        compares_by_identity = type(source).__eq__ is object.__eq__  # type: ignore[comparison-overlap]
        is_record = dataclasses.is_dataclass(source) or isinstance(source, SimpleNamespace)
        if is_record and not compares_by_identity:
            return self._copy_record(source, depth)
        attributes = getattr(source, "__dict__", None)
        if attributes is not None and (is_record or _is_plain_data(attributes, depth)):
            self._has_shared_objects = True
            self._track_container(attributes, depth)
            for shared in _iter_arrays(attributes, depth):
                self._guard.track_array(shared)
        return source

    def _copy_record(self, source: Any, depth: int) -> Any:
        record = copy.copy(source)
        self._memo[id(source)] = source, record  # for circular references
        has_dict = hasattr(source, "__dict__")
        names = [*vars(source)] if has_dict else [item.name for item in dataclasses.fields(source)]
        members = {name: self._isolate_value(getattr(source, name), depth) for name in names}
        if not has_dict or _Factory in map(type, members.values()):
            return _Factory(lambda: _copy_object(source, members))
        vars(record).update(members)
        self._containers.append(vars(record))
        self._snapshots.append(members)
        return record

    def _track_container(self, container: Any, depth: int) -> None:
        self._containers.append(container)
        self._snapshots.append(copy.copy(container))
        for entry in container.values() if isinstance(container, dict) else container:
            if isinstance(entry, list | dict | set) and _is_plain_data(entry, depth):
                self._track_container(entry, depth + 1)


def _is_all_immutable(values: Iterable[Any]) -> bool:
    return all(issubclass(value_type, IMMUTABLE_TYPES) for value_type in set(map(type, values)))


def _iter_arrays(value: Any, depth: int) -> Iterator[NDArray[Any]]:
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, list | tuple | dict) and depth < MAX_DEPTH:
        for entry in value.values() if isinstance(value, dict) else value:
            yield from _iter_arrays(entry, depth + 1)


def _get_value(member: Any) -> Any:
    return member.create() if type(member) is _Factory else member


def _combine_members(build: Callable[[list[Any]], Any], members: list[Any]) -> Any:
    """Return `build(members)`, or a factory of that if any member is a factory."""
    if _Factory in map(type, members):
        return _Factory(lambda: build(list(map(_get_value, members))))
    return build(members)


def _assign_contents(container: Any, contents: Any) -> None:
    container.clear()
    if isinstance(container, dict | set):
        container.update(contents)
    else:
        container.extend(contents)


def _copy_object(source: Any, attributes: dict[str, Any]) -> Any:
    duplicate = copy.copy(source)
    for name, value in attributes.items():
        object.__setattr__(duplicate, name, _get_value(value))  # also for frozen data classes
    return duplicate


def _is_plain_data(value: Any, depth: int) -> bool:
    """Return whether `value` holds no file, connection or other state that cannot be reset."""
    if isinstance(value, list | tuple | dict | set):
        entries = value.values() if isinstance(value, dict) else value
        return depth < MAX_DEPTH and all(_is_plain_data(entry, depth + 1) for entry in entries)
    return isinstance(value, (*IMMUTABLE_TYPES, np.ndarray))


def _copy_mask(source: Any, data: NDArray[Any]) -> Any:
    """The mask is copied, not read-only, because the results of ufuncs share it."""
    masked = np.ma.MaskedArray(data, np.ma.getmask(source).copy(), hard_mask=source.hardmask)
    # The setter of `fill_value` rejects the default of a small integer type.
    vars(masked)["_fill_value"] = copy.copy(source._fill_value)
    return masked


def _isolate_sparse(source: Any, protect: Callable[[NDArray[Any]], NDArray[Any]]) -> _Factory:
    if source.format in ("lil", "dok"):  # their routines need writable Python containers
        return _Factory(source.copy)
    template = copy.copy(source)
    if source.format in ("csr", "csc", "bsr") and not template.has_canonical_format:
        template = source.copy()
        template.sum_duplicates()  # SciPy would do this in place, even to read the matrix
    for name, value in vars(template).items():
        if name == "coords":
            template.coords = tuple(map(protect, value))
        elif isinstance(value, np.ndarray):
            setattr(template, name, protect(value))
    return _Factory(lambda: copy.copy(template))
