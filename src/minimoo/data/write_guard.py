"""Protection for the NumPy arrays that the read-only flag cannot protect.

`torch.from_numpy` ignores the flag, and the arrays of a shared row object cannot be given it.
"""

import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

MAX_COPY_BYTES = 2**28  # of the tensors, and of the arrays, of one `RowCopier`
MIN_CHECK_COUNT = 20  # calls without a write, after which larger arrays are no longer copied


class WriteMonitor:
    """Records whether one `evaluate` has written to read-only arrays, on any sample."""

    def __init__(self) -> None:
        self._check_count, self._has_seen_write = 0, False

    def record_check(self, is_modified: bool) -> None:
        self._check_count += 1
        self._has_seen_write |= is_modified

    def get_copy_limit(self) -> float:
        """Return how many bytes of the next rows need a private copy."""
        if "torch" not in sys.modules:  # but the first call may import it
            return 0 if self._check_count else MAX_COPY_BYTES
        is_trusted = self._check_count >= MIN_CHECK_COUNT and not self._has_seen_write
        return MAX_COPY_BYTES if is_trusted else math.inf


class WriteGuard:
    """Undoes writes to the arrays of one set of rows."""

    def __init__(self, monitor: WriteMonitor) -> None:
        self._monitor, self._bytes_left = monitor, monitor.get_copy_limit()
        self._copies: list[tuple[NDArray[Any], NDArray[Any], int]] = []  # copy, source, its hash
        self._backups: dict[int, tuple[NDArray[Any], bytes]] = {}  # by the array's `id`

    def copy_array(self, source: NDArray[Any]) -> NDArray[Any]:
        """Return a private copy of a numeric array, or `source` if it needs none."""
        # The operating system protects such a file, which may be larger than the memory.
        is_protected = getattr(source, "mode", None) == "r" and source.nbytes > MAX_COPY_BYTES
        if is_protected or not 0 < source.nbytes <= self._bytes_left:
            return source
        self._bytes_left -= source.nbytes
        private = source.copy(order="K")
        self._copies.append((private, source, _hash_array(private)))
        return private

    def track_array(self, shared: NDArray[Any]) -> None:
        """Back up an array that `evaluate` gets itself."""
        if (
            shared.flags.writeable
            and not shared.dtype.hasobject
            and id(shared) not in self._backups
        ):
            self._backups[id(shared)] = shared, shared.tobytes()

    def restore_arrays(self) -> None:
        """Undo the writes of the last call. This reads the arrays once."""
        for shared, backup in self._backups.values():
            if shared.tobytes() != backup:
                shared[...] = np.frombuffer(backup, shared.dtype).reshape(shared.shape)
        is_modified = False
        for private, source, expected_hash in self._copies if "torch" in sys.modules else ():
            if _hash_array(private) != expected_hash:
                private[...], is_modified = source, True
        self._monitor.record_check(is_modified)


def _hash_array(array: NDArray[Any]) -> int:
    return xxh3_64_intdigest(array.ravel("K").data)
