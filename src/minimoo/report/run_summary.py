"""The results of a run, from which tables, charts and the report are built."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from minimoo.records import Batch, Failure, Solution, Unit
from minimoo.report.text import format_count, format_value
from minimoo.space import Space
from minimoo.validation import parse_bounds

OVERRUN_TOLERANCE = 0.1  # as a fraction of `seconds`


@dataclass(frozen=True, eq=False, repr=False)
class RunSummary:
    front: list[Solution]
    nearest: list[Solution]
    objectives: Mapping[str, str]
    space: Space
    passes: float
    seconds: float
    failures: list[Failure]
    history: list[Batch]
    ending: str
    rows: int = 0  # the row count of the full data
    constraints: Mapping[str, tuple[float | None, float | None]] = field(default_factory=dict)
    budget_seconds: float | None = None  # the `seconds` that were requested
    units: Mapping[str, Unit] = field(default_factory=dict)  # by the name of a value

    @property
    def overrun(self) -> float:
        """The seconds by which the run exceeded its time budget; 0 if it did not, or had none."""
        return max(0.0, self.seconds - self.budget_seconds) if self.budget_seconds else 0.0

    def describe_overrun(self) -> str:
        """Return a phrase that states the overrun, or "" if it is within the stated tolerance."""
        if not self.budget_seconds or self.overrun <= OVERRUN_TOLERANCE * self.budget_seconds:
            return ""
        return f"{format_value(self.overrun, 3)} s over the budget of {self.budget_seconds:g} s"

    def describe_violations(self) -> list[str]:
        """Return a sentence for each bound that the nearest miss violates, with its value."""
        sentences = []
        for name, bounds in self.constraints.items() if self.nearest else ():
            low, high = parse_bounds(name, bounds)
            value = self.nearest[0].values[name]
            if not low <= value <= high:
                bound = f">= {low:g}" if value < low else f"<= {high:g}"
                sentences.append(f"{name} {bound} is not met; the nearest miss has {value:.6g}.")
        return sentences

    def format_headline(self) -> str:
        """Return a one-line summary of the solution count, the cost and any problems."""
        outcome = format_count(len(self.front), "solution")
        if self.nearest:
            outcome = f"Nothing feasible; the {len(self.nearest)} nearest misses"
        passes = format_count(round(self.passes), "pass", "passes")
        phrases = [
            f"{outcome} after {format_value(self.seconds, 3)} s and {passes}",
            self.describe_overrun(),
            format_count(len(self.failures), "failure") if self.failures else "",
            "interrupted" if self.ending == "interrupted" else "",
        ]
        return ", ".join(filter(None, phrases))
