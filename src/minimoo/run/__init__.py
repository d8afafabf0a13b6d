"""The scheduler and its two drivers, `optimize` and `Optimizer`; the budget and the history."""

from minimoo.run.driver import optimize
from minimoo.run.optimizer import Optimizer, Request
from minimoo.run.result import Result
from minimoo.run.resume import load
from minimoo.run.snapshot import Snapshot

__all__ = ["Optimizer", "Request", "Result", "Snapshot", "load", "optimize"]
