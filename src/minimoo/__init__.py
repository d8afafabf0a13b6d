"""Multi-objective optimisation where every evaluation runs over a large data set."""

# Names load on first use, so that the command and the workers start quickly.
lazy from minimoo import evolution, problems
lazy from minimoo.data import Sample
lazy from minimoo.evolution import MOEAD, NSGA2, SPEA2, Hybrid
lazy from minimoo.methods import FullData, Ladder, Minions
lazy from minimoo.problem import Problem
lazy from minimoo.records import Batch, Failure, Solution
lazy from minimoo.report.comparison import compare
lazy from minimoo.run import Optimizer, Request, Result, Snapshot, load, optimize
lazy from minimoo.space import Choice, Float, Int, Simplex, Subset

__all__ = [
    "MOEAD",
    "NSGA2",
    "SPEA2",
    "Batch",
    "Choice",
    "Failure",
    "Float",
    "FullData",
    "Hybrid",
    "Int",
    "Ladder",
    "Minions",
    "Optimizer",
    "Problem",
    "Request",
    "Result",
    "Sample",
    "Simplex",
    "Snapshot",
    "Solution",
    "Subset",
    "compare",
    "evolution",
    "load",
    "optimize",
    "problems",
]
