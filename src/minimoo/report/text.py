"""Formatting of values for display and for JSON."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from minimoo.validation import get_label


def escape_control_characters(text: object) -> str:
    """Return `text` with unprintable characters escaped, so that no terminal interprets them."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def format_count(count: int, singular: str, plural: str | None = None) -> str:
    """Return a phrase such as "1 row" or "1,200 rows"."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def truncate_text(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else text[: max_length - 3] + "..."


def format_value(value: Any, digits: int = 4) -> str:
    """Return a short display form: floats to `digits` significant digits, and "" for None."""
    if isinstance(value, float | np.floating):
        is_large = min(1e4, 10**digits - 0.5) <= abs(float(value)) < 1e10
        return f"{value:,.0f}" if is_large else f"{value:.{digits}g}"
    if isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim):
        return f"[{', '.join(map(format_value, value[:6]))}{', ...' if len(value) > 6 else ''}]"
    return "" if value is None else truncate_text(get_label(value), 40)


def to_serializable(value: Any) -> Any:
    """Return JSON data: non-finite floats as None, arrays as lists, other objects as labels."""
    if hasattr(value, "tolist") and not isinstance(value, type):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, Mapping):
        return {str(key): to_serializable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_serializable(item) for item in value]
    return get_label(value)
