"""Variation and survival operators. They work on arrays, independently of the data."""

from minimoo.evolution.base import Base, Population
from minimoo.evolution.dominance import find_nondominated, ranks
from minimoo.evolution.hybrid import Hybrid
from minimoo.evolution.moead import MOEAD
from minimoo.evolution.nsga2 import NSGA2
from minimoo.evolution.spea2 import SPEA2
from minimoo.evolution.variation import crossover, mutate, tournament
from minimoo.space import GeneEncoding

__all__ = [
    "MOEAD",
    "NSGA2",
    "SPEA2",
    "Base",
    "GeneEncoding",
    "Hybrid",
    "Population",
    "crossover",
    "find_nondominated",
    "mutate",
    "ranks",
    "tournament",
]
