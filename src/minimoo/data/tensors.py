"""Copy-on-write and read-only torch tensors. Import this module only once torch is in use."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from minimoo.arrays import as_read_only
from minimoo.data.containers import ReadOnlyError

OPERATORS = "add sub mul div truediv floordiv mod pow and or xor lshift rshift"
INPLACE_METHODS = {"__setitem__", *(f"__i{operator}__" for operator in OPERATORS.split())}


class ReadOnlyTensor(torch.Tensor):  # type: ignore[misc]
    """Raises before an in-place operation. Its views are read-only; other results are ordinary."""

    def __deepcopy__(self, memo: Any) -> Any:
        return self.clone()

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs, name = kwargs or {}, getattr(function, "__name__", "")
        is_inplace = name in INPLACE_METHODS or kwargs.get("inplace")
        is_inplace = is_inplace or (name.endswith("_") and not name.endswith("__"))
        arguments = [*args, *kwargs.values()]
        target = arguments[0] if is_inplace and name != "requires_grad_" else kwargs.get("out")
        if any(isinstance(tensor, cls) for tensor in _flatten_sequences([target])):
            raise ReadOnlyError(
                f"`evaluate` called `{name}` to modify a tensor of the data in place. The data is "
                "too large to copy for each call, so it is read-only. Use `rows = rows - x` in "
                "place of `rows -= x`, or `.clone()` the part to modify."
            )
        with torch._C.DisableTorchFunctionSubclass():
            sources = [value for value in _flatten_sequences(arguments) if isinstance(value, cls)]
            return _wrap_views(function(*args, **kwargs), sources)


def create_tensor_factory(source: Any, may_copy: bool) -> Callable[[], Any]:
    """Return a function that creates tensors equal to `source`, through which it cannot change."""
    tensor, requires_grad = source.detach(), source.requires_grad
    if tensor.layout != torch.strided or tensor.device.type not in ("cpu", "cuda"):
        create = tensor.clone
    elif type(tensor) is ReadOnlyTensor or (type(tensor) is torch.Tensor and not may_copy):
        create = tensor.as_subclass(ReadOnlyTensor).detach
    else:
        # A lazy clone of `source` itself would let torch move its storage, and so leave the
        # user's NumPy views of it dangling.
        create = tensor.clone()._lazy_clone
    return (lambda: create().requires_grad_()) if requires_grad else create


def has_tensors(value: Any) -> bool:
    """Return whether `value` is a tensor, a dataset with tensors, or a sequence of those."""
    if isinstance(value, list | tuple):
        return bool(value) and has_tensors(value[0])
    if isinstance(value, Dataset):
        return any(map(has_tensors, vars(value).values()))
    return isinstance(value, torch.Tensor)


def _flatten_sequences(values: list[Any]) -> list[Any]:
    sequences = (value if isinstance(value, list | tuple) else [value] for value in values)
    return [entry for sequence in sequences for entry in sequence]


def _wrap_views(result: Any, sources: list[Any]) -> Any:
    """Return `result` with every view of a tensor in `sources` made read-only."""
    if type(result) in (list, tuple) and result and isinstance(result[0], torch.Tensor):
        return type(result)(_wrap_views(entry, sources) for entry in result)
    if type(result) is torch.Tensor:
        is_view = any(torch._C._is_alias_of(result, source) for source in sources)
        return result.as_subclass(ReadOnlyTensor) if is_view else result
    if isinstance(result, np.ndarray) and not result.flags.owndata:
        return as_read_only(result)
    return result
