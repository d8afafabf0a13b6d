"""Plain data as one line of JSON followed by the bytes of its arrays. Decoding runs no code."""

import dataclasses
import json
import math
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from minimoo.data.containers import is_instance, to_array
from minimoo.store.names import get_stored_class, is_builtin
from minimoo.validation import get_label

SCALAR_TYPES = {str, int, float, bool, type(None)}
COLLECTION_TYPES: dict[str, type[Any]] = {"tuple": tuple, "set": set, "frozenset": frozenset}
ARRAY_KINDS = "biufcmMSU"  # an array of objects has no bytes of its own
MAX_DEPTH = 30  # which also ends a value that contains itself
MAX_LABEL_LENGTH = 1000


def encode_value(value: Any, classes: Collection[type] | None = None) -> bytes:
    """Return `value` as bytes, with other objects than plain data replaced by their labels.

    Raises:
        TypeError: `classes` is given, and an object is not of one of these data classes.
    """
    buffers: list[bytes] = []
    offset = 0

    def to_json(value: Any, depth: int) -> Any:
        nonlocal offset
        if type(value) in SCALAR_TYPES:
            return value
        if is_instance(value, "torch", "Tensor"):
            value = to_array(value)
        if isinstance(value, np.ma.MaskedArray):
            return to_json(value.tolist(), depth)
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            return float(value) if isinstance(value, np.floating) else value.item()
        if isinstance(value, np.ndarray) and value.dtype.kind in ARRAY_KINDS:
            order: Any = "F" if np.isfortran(value) else "C"
            buffers.append(value.tobytes(order))
            offset += value.nbytes
            return {"$array": [value.dtype.str, value.shape, order, offset - value.nbytes]}
        depth += 1
        if depth < MAX_DEPTH:
            if isinstance(value, Mapping):
                if all(type(key) is str and key[:1] != "$" for key in value):
                    return {key: to_json(item, depth) for key, item in value.items()}
                return {"$dict": [[to_json(k, depth), to_json(v, depth)] for k, v in value.items()]}
            if isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim):
                return [to_json(item, depth) for item in value]
            for name, kind in COLLECTION_TYPES.items():
                if isinstance(value, kind):
                    items = value if kind is tuple else sorted(value, key=get_label)
                    return {f"${name}": [to_json(item, depth) for item in items]}
        if classes is None:
            return get_label(value)[:MAX_LABEL_LENGTH]
        if type(value) not in classes:
            raise TypeError(f"{type(value).__name__} is not plain data.")
        stored = get_stored_class(type(value))
        fields = {
            stored.get_stored_name(field.name): getattr(value, field.name)
            for field in dataclasses.fields(value)
            if field.metadata.get("stored", True)
        }
        return {"$object": [stored.name, to_json(fields, depth)]}

    text = json.dumps(to_json(value, 0), separators=(",", ":"))
    return b"".join((text.encode(), b"\n", *buffers))


def decode_value(
    encoded: bytes,
    classes: Collection[type] = (),
    migrate: Callable[[str, dict[str, Any]], Any] | None = None,
) -> Any:
    """Return the value that `encode_value` encoded. Only objects of `classes` are created.

    Args:
        migrate: Gets the stored name and fields of each object that is not of a user's class. It
            returns the present fields, or the value that replaces an object of a removed class.
    """
    text_length = encoded.index(b"\n")
    classes_by_name = {get_stored_class(kind).name: kind for kind in classes}

    def create_object(name: str, fields: dict[str, Any]) -> Any:
        if migrate and (name not in classes_by_name or is_builtin(classes_by_name[name])):
            fields = migrate(name, fields)
            if not isinstance(fields, dict):
                return fields
        kind = classes_by_name[name]
        attributes = {stored: own for own, stored in get_stored_class(kind).renamed_fields.items()}
        return kind(**{attributes.get(key, key): value for key, value in fields.items()})

    def from_json(node: dict[str, Any]) -> Any:
        tag = next(iter(node), "")
        if not tag.startswith("$"):
            return node
        if tag == "$array":
            dtype, shape, order, offset = node[tag]
            flat = np.frombuffer(encoded, dtype, math.prod(shape), text_length + 1 + offset)
            return flat.copy().reshape(shape, order=order)
        if tag == "$object":
            return create_object(*node[tag])
        return (dict if tag == "$dict" else COLLECTION_TYPES[tag[1:]])(node[tag])

    return json.loads(encoded[:text_length], object_hook=from_json)
