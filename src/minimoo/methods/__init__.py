"""Methods decide which candidates are scored on which rows. They never evaluate or read a clock."""

from minimoo.methods.full_data import FullData
from minimoo.methods.ladder import Ladder
from minimoo.methods.method import Method, State
from minimoo.methods.minions import Minions

__all__ = ["FullData", "Ladder", "Method", "Minions", "State"]
