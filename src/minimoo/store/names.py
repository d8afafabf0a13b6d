"""The names under which run files hold minimoo's classes. They are part of the file format."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field

from minimoo.validation import remove_addresses


@dataclass(frozen=True)
class StoredClass:
    name: str
    renamed_fields: Mapping[str, str] = field(default_factory=dict)  # attribute -> stored name

    def get_stored_name(self, attribute: str) -> str:
        return self.renamed_fields.get(attribute, attribute)


#: By import path within minimoo, since most of these classes are in higher layers.
STORED_CLASSES = {
    "data.sampling.Sample": StoredClass(
        "Sample", {"selection": "chosen", "validation_indices": "validated"}
    ),
    "space.space.Candidates": StoredClass("Candidates"),
    "space.ranges.Float": StoredClass("Float"),
    "space.ranges.Int": StoredClass("Int"),
    "space.choices.Choice": StoredClass("Choice"),
    "space.choices.Subset": StoredClass("Subset"),
    "space.simplex.Simplex": StoredClass("Simplex"),
    "evolution.hybrid.Hybrid": StoredClass("Hybrid"),
    "evolution.nsga2.NSGA2": StoredClass("NSGA2"),
    "evolution.spea2.SPEA2": StoredClass("SPEA2"),
    "evolution.moead.MOEAD": StoredClass("MOEAD"),
    "methods.population.ScoredPopulation": StoredClass("Scored", {"constraint_values": "excess"}),
    "methods.full_data.FullData": StoredClass("FullData"),
    "methods.full_data.FullDataState": StoredClass("FullDataState"),
    "methods.minions.Minions": StoredClass("Minions"),
    "methods.minions.MinionsState": StoredClass("MinionsState"),
    "methods.ladder.ladder.Ladder": StoredClass("Ladder"),
    "methods.ladder.generations.EvolutionaryState": StoredClass(
        "EvolvingState",
        {
            "population": "members",
            "references": "anchors",
            "initial_population": "arrivals",
            "generations": "broods",
            "stagnant_epochs": "idle",
            "recovery_generations": "overtime",
            "last_rung_size": "left_at",
        },
    ),
    "methods.ladder.rung.Rung": StoredClass("Rung", {"diagnostics": "evidence"}),
    "methods.ladder.diagnostics.SampleDiagnostics": StoredClass(
        "Evidence", {"actual": "true", "sampled": "seen", "failure_count": "failed"}
    ),
    "methods.ladder.bayesian.BayesianState": StoredClass(
        "GuidedState",
        {
            "observations": "trials",
            "population": "members",
            "batch_size": "batch",
            "hyperparameters": "processes",
        },
    ),
    "methods.ladder.observations.Observations": StoredClass("Trials"),
    "methods.jobs.Job": StoredClass("Job"),
    "ml.subsets.Doubling": StoredClass("Doubling"),
    "ml.subsets.Stepwise": StoredClass("Stepwise"),
    "ml.subsets.RankedSubset": StoredClass("RankedSubset"),
}


def get_stored_class(kind: type) -> StoredClass:
    """Return the table's entry for one of minimoo's classes. A user's class keeps its own name."""
    return _find_entry(kind) or StoredClass(kind.__name__)


def is_builtin(kind: type) -> bool:
    return _find_entry(kind) is not None


def describe_settings(value: object) -> str:
    """Return the text by which a run file recognises a method: its `repr` under stored names."""
    if not (stored := _find_entry(type(value))):
        return remove_addresses(repr(value))
    assert dataclasses.is_dataclass(value)
    arguments = [
        f"{stored.get_stored_name(item.name)}={describe_settings(getattr(value, item.name))}"
        for item in dataclasses.fields(value)
        if item.repr
    ]
    return f"{stored.name}({', '.join(arguments)})"


def _find_entry(kind: type) -> StoredClass | None:
    package, _, module = kind.__module__.partition(".")
    return STORED_CLASSES.get(f"{module}.{kind.__qualname__}") if package == "minimoo" else None
