"""Converts what older formats of the run file hold to the present format."""

from typing import Any

import numpy as np

from minimoo.store.codec import encode_value


def migrate_checkpoint(fields: dict[str, Any]) -> dict[str, Any]:
    """Return a checkpoint's fields with those that its format lacks. `format` stays as stored."""
    if "format" in fields:
        return fields
    stall = fields["stall"]
    return fields | {
        "format": 1,
        "unfinished": [],  # format 1 had one job at a time
        "open_jobs": np.frombuffer(encode_value([]), np.uint8),
        "thinned_at": 0,
        "cached_after": fields["remembered_from"],
        "convergence": [stall[name] for name in ("steps", "next_look", "before", "first_front")],
    }


def migrate_format_1_object(name: str, fields: dict[str, Any]) -> Any:
    """Return the present fields of one of minimoo's classes, or what replaces a removed class."""
    if name == "Process":  # a Gaussian process is now stored as its hyperparameters
        return fields["settings"]
    if name == "GuidedState":  # the cost of a derived candidate now comes from the observations
        return {key: value for key, value in fields.items() if key != "cut_cost"}
    if name == "Trials":  # a cost of NaN marked a derived candidate
        return fields | {"is_derived": np.isnan(fields["costs"])}
    return fields
