"""The 13 test problems under uncertainty of Chen, Gupta, Zhou and Ong, for any number of rows."""

from minimoo.problems.registry import NAMES, get

__all__ = ["NAMES", "get"]
