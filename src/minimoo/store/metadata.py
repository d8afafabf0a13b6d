"""What a run file stores of its problem: enough to refuse another, and to read the file alone."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from minimoo.problem import Problem
from minimoo.space import Choice, Float, Int, Parameter, Simplex, Space, Subset
from minimoo.store.codec import decode_value, encode_value
from minimoo.store.names import get_stored_class
from minimoo.validation import format_brief, parse_bounds

PARAMETER_CLASSES = {
    get_stored_class(kind).name: kind for kind in (Float, Int, Choice, Subset, Simplex)
}
OBJECT_FIELDS = "values", "items", "names"  # which hold the user's own objects


def describe_problem(problem: Problem) -> dict[str, Any]:
    """Return the problem's part of the fact `run`."""
    constraints = {name: parse_bounds(name, pair) for name, pair in problem.constraints.items()}
    return {
        "space": {name: _describe_parameter(problem.space, name) for name in problem.space},
        "objectives": problem.objectives,
        "constraints": constraints,
        "rows": problem.rows,
        "data": problem.compute_fingerprint(),
    }


def describe_difference(stored: Mapping[str, Any], given: Mapping[str, Any]) -> str | None:
    """Return the first difference between two descriptions, to follow "It was made with"."""
    for key, new in decode_value(encode_value(given)).items():
        old = stored[key]
        if encode_value(old) == encode_value(new):
            continue
        if key == "data":
            return "other data: the rows, their order or their split have changed"
        if key == "rows":
            return f"other data: {old:,} rows, not {new:,}"
        if key != "space":
            return f"the {key} {old}, not {new}"
        changed = [
            name for name in old | new if encode_value(old.get(name)) != encode_value(new.get(name))
        ]
        if changed:
            return f"another space: see {format_brief(changed)}"
        return "the space in another order"
    return None


def build_stub_problem(description: Mapping[str, Any]) -> Problem:
    """Return the described problem, without its function or its rows."""
    parameters: dict[str, Parameter] = {
        name: PARAMETER_CLASSES[stored["kind"]](**stored["settings"])
        for name, stored in description["space"].items()
    }
    space = {}
    for name, stored in description["space"].items():
        conditions = {
            parent: parameters[parent].to_values(np.array(points)[:, None])
            for parent, points in stored["when"].items()
        }
        space[name] = replace(parameters[name], when=conditions or None)
    return Problem(
        lambda params, rows: {},
        space=space,
        data=range(description["rows"]),
        objectives=description["objectives"],
        constraints=description["constraints"],
    )


def _describe_parameter(space: Space, name: str) -> dict[str, Any]:
    parameter = space[name]
    kind = next(kind for kind in PARAMETER_CLASSES.values() if isinstance(parameter, kind))
    settings = {field.name: getattr(parameter, field.name) for field in fields(kind)}
    del settings["when"]
    for key, value in settings.items():
        if key in OBJECT_FIELDS:
            settings[key] = _to_distinct_labels(value)
        elif key in ("low", "high"):
            settings[key] = np.asarray(value, dtype=float).tolist()
    conditions = {
        parent: points.tolist() for parent, points in space.conditions.get(name, {}).items()
    }
    return {"kind": get_stored_class(kind).name, "settings": settings, "when": conditions}


def _to_distinct_labels(values: Sequence[Any]) -> list[Any]:
    """Return `values` as they will be read back. Equal labels, as of lambdas, are numbered."""
    counts: Counter[bytes] = Counter()
    labels = []
    for value in decode_value(encode_value(list(values))):
        encoded = encode_value(value)
        counts[encoded] += 1
        labels.append(value if counts[encoded] == 1 else f"{value} #{counts[encoded]}")
    return labels
