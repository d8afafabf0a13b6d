"""The default method. docs/ladder.md explains it."""

from minimoo.methods.ladder.ladder import Ladder

__all__ = ["Ladder"]
