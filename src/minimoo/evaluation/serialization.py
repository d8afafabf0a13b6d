"""A problem as bytes, from which other processes can use its arrays without copying them."""

import copy
import io
import pickle
import sys
from contextlib import suppress
from dataclasses import dataclass
from types import FunctionType, LazyImportType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from minimoo.data.containers import is_instance
from minimoo.evaluation.mapped_files import MappedFiles
from minimoo.problem import Problem

ALIGNMENT = 64


@dataclass(frozen=True)
class SerializedProblem:
    """`buffers` hold the header's size, the header with the pickle, and each array's memory.
    The process that deserializes them must inherit the file `descriptors`."""

    buffers: list[bytes | memoryview]
    descriptors: list[int]


def serialize_problem(problem: Problem, use_descriptors: bool = False) -> SerializedProblem:
    """Return what workers need of `problem`. Pass `use_descriptors` for child processes only."""
    unused = ["repair", "sampler", "stratify", "groups", "keep", "full", "holdout_sample"]
    if problem.stream:
        unused.append("data")
    stripped = copy.copy(problem)
    vars(stripped).update(dict.fromkeys(unused))
    mapped_files = MappedFiles(use_descriptors)
    pickler = _Pickler(mapped_files)
    try:
        pickler.dump((stripped, pickler.definitions))
    except (TypeError, pickle.PicklingError) as error:
        raise TypeError(
            f"The problem cannot be sent to workers: {error}. Open files, locks and connections "
            "inside `evaluate`, or in a module that the workers can import."
        ) from error
    finally:
        for module in pickler.registered_modules:
            cloudpickle.unregister_pickle_by_value(module)
    arrays = [buffer.raw() for buffer in pickler.buffers]
    header = pickle.dumps((pickler.file.getvalue(), list(map(len, arrays))))
    buffers: list[bytes | memoryview] = []
    for buffer in (memoryview(len(header).to_bytes(8) + header), *arrays):
        buffers += buffer, bytes(-len(buffer) % ALIGNMENT)
    return SerializedProblem(buffers, mapped_files.descriptors)


def deserialize_problem(payload: memoryview) -> Problem:
    """Return the problem in the concatenated `buffers`. Its arrays are views of `payload`."""
    end = 8 + int.from_bytes(payload[:8])
    pickled, sizes = pickle.loads(payload[8:end])
    arrays = []
    for size in sizes:
        start = end + -end % ALIGNMENT
        end = start + size
        arrays.append(payload[start:end])
    loaded: tuple[Problem, list[Any]] = _Unpickler(io.BytesIO(pickled), buffers=arrays).load()
    problem, definitions = loaded
    for definition in definitions:  # `pickle` must find them by name to measure a model's size
        module = sys.modules.setdefault(definition.__module__, ModuleType(definition.__module__))
        vars(module).setdefault(definition.__name__, definition)
    return problem


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, name: str) -> Any:
        return np.dtype(name[1:]) if name.startswith(":") else sys.intern(name)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles by value the code that a worker cannot import, and sends arrays out of band."""

    def __init__(self, mapped_files: MappedFiles) -> None:
        self._mapped_files = mapped_files
        self.file = io.BytesIO()
        self.buffers: list[pickle.PickleBuffer] = []
        self.definitions: list[Any] = []  # top-level classes and functions sent by value
        self.registered_modules: list[ModuleType] = []
        self._importable = {"__main__": False}
        super().__init__(self.file, protocol=5, buffer_callback=self.buffers.append)

    def persistent_id(self, value: Any) -> str | None:
        """Return an ID for interned names and built-in dtypes, so that they stay singletons.
        A pickle includes every copy, so a model's size would otherwise differ on a worker."""
        if type(value) is str and value.isidentifier():
            duplicate = f"{value} "[:-1]  # interning `value` itself would change the result
            return value if sys.intern(duplicate) is value else None
        return f":{value.char}" if isinstance(value, np.dtype) and value.isbuiltin == 1 else None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType) and not self._can_import(value.__module__):
            if value.__name__ == value.__qualname__:
                self.definitions.append(value)
        elif type(value) is LazyImportType:
            return _reduce_lazy_import(value)
        elif type(value) in (np.ndarray, np.memmap):
            if reference := self._mapped_files.reduce_array(value):
                return reference
            if type(value) is np.memmap:
                return np.asarray, (np.asarray(value),)
            if not (value.flags.forc or value.dtype.hasobject):
                return np.asarray, (np.ascontiguousarray(value),)
        elif is_instance(value, "torch", "Tensor") and type(value).__name__ == "Tensor":
            with suppress(TypeError, RuntimeError):  # it is on a GPU, or NumPy lacks its dtype
                return sys.modules["torch"].from_numpy, (value.numpy(),)
        elif is_instance(value, "polars", "DataFrame"):
            return type(value), (value.to_dict(),)  # a list would rename an unnamed column
        elif is_instance(value, "polars", "Series") and _has_numpy_dtype(value):
            return type(value), (value.name, value.to_numpy())
        return super().reducer_override(value)

    def _can_import(self, name: str | None) -> bool:
        name = name or "builtins"
        if name not in self._importable:
            package = name.partition(".")[0]
            specs = (finder.find_spec(package, None) for finder in sys.meta_path)
            self._importable[name] = any(specs)
            if not self._importable[name] and name in sys.modules:
                cloudpickle.register_pickle_by_value(sys.modules[name])
                self.registered_modules.append(sys.modules[name])
        return self._importable[name]


def _has_numpy_dtype(series: Any) -> bool:
    is_number = series.dtype.is_float() or series.dtype.is_integer()
    return is_number and "128" not in str(series.dtype) and not series.null_count()


def _reduce_lazy_import(lazy_import: Any) -> tuple[Any, ...]:
    """Send the imported object. A failed import stays lazy, since it may never be used."""
    try:
        target = lazy_import.resolve()
    except ImportError as error:
        return _FailedImport, (str(error),)
    # `lazy import a.b` binds `a`, and only this process knows to import `b` on first use.
    prefix = f"{target.__name__}." if isinstance(target, ModuleType) else None
    submodules = [name for name in sys.lazy_modules if prefix and name.startswith(prefix)]
    return _restore_import, (target, submodules)


def _restore_import(target: Any, submodules: list[str]) -> Any:
    for name in submodules:
        exec(f"lazy import {name}", {})
    return target


class _FailedImport:
    def __init__(self, message: str) -> None:
        self._message = message

    def __getattr__(self, name: str) -> Any:
        raise ImportError(self._message)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise ImportError(self._message)
