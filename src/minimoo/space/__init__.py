"""Parameter types, and the mapping between their values and the unit cube."""

from minimoo.space.choices import Choice, Subset
from minimoo.space.derivation import Derivation
from minimoo.space.parameter import Parameter
from minimoo.space.ranges import Float, Int
from minimoo.space.simplex import Simplex
from minimoo.space.space import Candidates, GeneEncoding, Params, Space

__all__ = [
    "Candidates",
    "Choice",
    "Derivation",
    "Float",
    "GeneEncoding",
    "Int",
    "Parameter",
    "Params",
    "Simplex",
    "Space",
    "Subset",
]
