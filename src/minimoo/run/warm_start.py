"""Parsing the option `start`."""

from collections.abc import Iterable, Mapping
from typing import Any

from minimoo.evolution.subset_selection import select_subset
from minimoo.records import Solution
from minimoo.report.choosing import to_minimized
from minimoo.run.result import Result
from minimoo.validation import format_brief

Start = Result | Solution | Mapping[str, Any] | Iterable[Mapping[str, Any] | Solution] | None


def parse_start(start: Start, population: int) -> list[Any]:
    """Return the parameter dicts. An earlier front is reduced to `population` well-spread ones."""
    if start is None:
        return []
    if isinstance(start, Result):
        members = start.front or start.nearest
        rows = select_subset(to_minimized(members, start.objectives), population)
        start = [members[row] for row in rows]
    elif isinstance(start, Mapping | Solution):
        start = [start]
    elif not isinstance(start, Iterable):
        raise TypeError(
            f"`start` must be a list of parameter dicts or a Result; got {format_brief(start)}."
        )
    return [item.params if isinstance(item, Solution) else item for item in start]
