"""Argument validation, with errors that state the expected and the received value."""

import difflib
import functools
import math
import numbers
import re
import reprlib
from annotationlib import Format
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from inspect import Signature, signature
from typing import Any

MAX_LISTED_NAMES = 30


def get_signature(function: Callable[..., Any]) -> Signature:
    """Return the signature without evaluating annotations, which may name undefined types."""
    return signature(function, annotation_format=Format.FORWARDREF)


def format_brief(value: object) -> str:
    """Return a `repr` of bounded length, for error messages."""
    return reprlib.repr(value)


def get_label(value: object) -> str:
    """Return a name for any object that is identical in every process."""
    name = getattr(value, "__name__", None)
    return name if isinstance(name, str) else remove_addresses(str(value))


def remove_addresses(text: str) -> str:
    """Return `text` without the memory addresses of default `repr`s."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", text)


def format_suggestions(name: object, valid_names: Iterable[object]) -> str:
    """Return the end of an error message about `name`: the closest valid name, then the list."""
    names = list(map(str, valid_names))
    matches = difflib.get_close_matches(str(name), names, n=1)
    hint = f"Did you mean {matches[0]!r}? " if matches else ""
    ellipsis = ", ..." if len(names) > MAX_LISTED_NAMES else ""
    return f"{hint}Expected one of: {', '.join(names[:MAX_LISTED_NAMES])}{ellipsis}."


def validate_choice(description: str, name: object, valid_names: Collection[object]) -> None:
    """Raise `ValueError`, starting with "Unknown {description}", unless `name` is valid."""
    if not any(name == valid_name for valid_name in valid_names):
        suggestions = format_suggestions(name, valid_names)
        raise ValueError(f"Unknown {description} {format_brief(name)}. {suggestions}")


def validate_integer(
    name: str, value: object, minimum: float = -math.inf, maximum: float = math.inf
) -> int:
    """Return the argument `name` as an `int`, or raise unless it is one within the bounds."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"`{name}` must be an integer; got {format_brief(value)}.")
    if minimum <= int(value) <= maximum:
        return int(value)
    if maximum == math.inf:
        raise ValueError(f"`{name}` must be at least {minimum:,}; got {value}.")
    raise ValueError(f"`{name}` must be from {minimum:,} to {maximum:,}; got {value}.")


def validate_positive(name: str, value: object, maximum: float = math.inf) -> float:
    """Return the argument `name` as a `float`, or raise unless it is finite and in (0, maximum]."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"`{name}` must be a number; got {format_brief(value)}.")
    if not (0 < float(value) <= maximum and math.isfinite(value)):
        upper_bound = "finite" if maximum == math.inf else f"at most {maximum:g}"
        raise ValueError(f"`{name}` must be above 0 and {upper_bound}; got {value}.")
    return float(value)


def parse_bounds(name: str, pair: Any) -> tuple[float, float]:
    """Return the `(low, high)` bounds of the output `name`, with `None` replaced by infinity."""
    try:
        low, high = pair
        low = -math.inf if low is None else low + 0.0  # unlike `float`, this rejects strings
        high = math.inf if high is None else high + 0.0
    except TypeError, ValueError:
        raise TypeError(
            f"The bounds of {name!r} must be (low, high), each a number or None; "
            f"got {format_brief(pair)}."
        ) from None
    if not low <= high:
        raise ValueError(f"The bounds of {name!r} must have low <= high; got {format_brief(pair)}.")
    return float(low), float(high)


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Add the command that installs `minimoo[extra]` to an import error in the block."""
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = f"install it with: pip install 'minimoo[{extra}]'"
        raise ModuleNotFoundError(f"This needs {error.name}; {remedy}", name=error.name) from None


def reject_unknown_options[Target: Callable[..., Any]](target: Target) -> Target:
    """Decorate a function or class so that an unknown keyword's error lists the valid ones."""
    function = target.__init__ if isinstance(target, type) else target  # type: ignore[misc]
    options = [name for name in get_signature(function).parameters if name != "self"]

    @functools.wraps(function)
    def call_with_validation(*args: Any, **kwargs: Any) -> Any:
        for name in kwargs:
            if name not in options:
                hint = format_suggestions(name, options) if options else "It takes none."
                raise TypeError(f"{target.__name__}() has no option {name!r}. {hint}")
        return function(*args, **kwargs)

    if isinstance(target, type):
        target.__init__ = call_with_validation  # type: ignore[misc]
        return target
    return call_with_validation  # type: ignore[return-value]
