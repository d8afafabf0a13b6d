"""Sending NumPy memory maps and their views to workers, without reading their contents."""

import mmap
import os
import stat
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

BLOCK_BYTES = 2**20  # the size of one read when comparing files


@dataclass(frozen=True)
class _Call:
    """Unpickles as `function(*arguments)`, once for all references to it."""

    function: Any
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments


class MappedFiles:
    """Pickles views of mapped files as references. A path may by now name another file, so child
    processes inherit `descriptors`, and other processes check which file they have opened."""

    def __init__(self, use_descriptors: bool) -> None:
        self.descriptors: list[int] = []
        self._use_descriptors = use_descriptors
        self._references: dict[mmap.mmap, _Call | None] = {}

    def reduce_array(self, array: NDArray[Any]) -> tuple[Any, ...] | None:
        """Return a reduce value, or `None` if the contents of `array` must be sent."""
        root = array
        while isinstance(base := getattr(root, "base", None), np.ndarray):
            root = base
        if not (isinstance(root, np.memmap) and isinstance(base, mmap.mmap) and array.size):
            return None
        if root.mode == "c":  # its modifications are not in the file
            return None
        if base not in self._references:
            self._references[base] = self._create_reference(root, base)
        reference = self._references[base]
        if reference is None:
            return None
        offset = root.offset + array.ctypes.data - root.ctypes.data
        layout = array.shape, array.dtype, offset, array.strides
        return _create_view, (reference, type(array), root.filename, *layout)

    def _create_reference(self, root: np.memmap[Any, Any], mapping: mmap.mmap) -> _Call | None:
        path = root.filename
        if os.name == "posix":  # Windows does not let a mapped file be replaced
            descriptors = _find_descriptors(mapping, root.offset)
            if descriptors and self._use_descriptors:
                self.descriptors.append(descriptors[0])
                return _Call(_map_descriptor, (descriptors[0],))
            if not path or not os.path.exists(path):
                return None
            if not any(os.path.samestat(os.stat(path), os.fstat(fd)) for fd in descriptors):
                return None
        return _Call(_map_path, (str(path), _get_identity(os.stat(path)))) if path else None


def _find_descriptors(mapping: mmap.mmap, offset: int) -> list[int]:
    """Return a descriptor for each open file that has the contents of `mapping`.

    A mapping keeps its file open but does not expose the descriptor. Contents are only compared
    while several files of the same size remain.
    """
    files: dict[tuple[int, int], int] = {}
    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):  # closed since the listing, or not readable
            status = os.fstat(descriptor)
            if stat.S_ISREG(status.st_mode) and status.st_size == mapping.size():
                os.pread(descriptor, 1, 0)
                files.setdefault((status.st_dev, status.st_ino), descriptor)
    descriptors, start = list(files.values()), offset - offset % mmap.ALLOCATIONGRANULARITY
    for position in range(0, len(mapping), BLOCK_BYTES):
        if position and len(descriptors) < 2:
            break
        expected = mapping[position : position + BLOCK_BYTES]
        descriptors = [
            fd for fd in descriptors if os.pread(fd, len(expected), start + position) == expected
        ]
    return descriptors


def _get_identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_ino, status.st_size  # `st_dev` differs between the clients of a file server


def _map_descriptor(descriptor: int) -> mmap.mmap:
    return mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)


def _map_path(path: str, identity: tuple[int, int]) -> mmap.mmap:
    with suppress(FileNotFoundError), open(path, "rb") as file:
        if _get_identity(os.fstat(file.fileno())) == identity:
            return _map_descriptor(file.fileno())
    raise OSError(
        f"On a worker, {path!r} is missing or is not the file that the problem has mapped. Keep "
        "it unchanged on a shared file system, or load it into memory with `np.array`."
    )


def _create_view(
    mapping: mmap.mmap,
    array_type: type[NDArray[Any]],
    filename: str | None,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    offset: int,
    strides: tuple[int, ...],
) -> NDArray[Any]:
    view = np.ndarray.__new__(array_type, shape, dtype, mapping, offset, strides)
    if array_type is np.memmap:
        vars(view).update(_mmap=mapping, filename=filename, offset=offset, mode="r")
    return view
