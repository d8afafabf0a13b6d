"""The limits that the user set on a run, and the run's clock."""

import math
import time

from minimoo.validation import validate_positive

MIN_SEARCH_SHARE = 1 / 3  # of `seconds`, however long the preparation took


class Budget:
    """The clock starts at construction. Preparation, such as ranking features, counts too.

    Attributes:
        seconds, passes: The user's limits; infinite where there is none.
        search_seconds, search_passes: What the preparation left of them.
    """

    def __init__(self, seconds: float | None, passes: float | None) -> None:
        self.seconds = math.inf if seconds is None else validate_positive("seconds", seconds)
        self.passes = math.inf if passes is None else validate_positive("passes", passes)
        if self.passes < 1:
            raise ValueError(
                f"`passes` is {passes}, too few to score one candidate. Give at least 1."
            )
        self.is_timed = seconds is not None
        self.is_limited = self.is_timed or passes is not None
        self.search_seconds, self.search_passes = self.seconds, self.passes
        self.preparation_passes = 0.0
        self._preparation_seconds = 0.0
        self._start_time = time.perf_counter()

    def get_elapsed(self) -> float:
        """Return the seconds so far, including the preparation and any resumed run."""
        return time.perf_counter() - self._start_time

    def get_search_elapsed(self) -> float:
        return self.get_elapsed() - self._preparation_seconds

    def charge_preparation(self, passes: float) -> None:
        self.preparation_passes += passes
        self.search_passes = self.passes - self.preparation_passes

    def end_preparation(self) -> None:
        self._preparation_seconds = self.get_elapsed()
        remaining = self.seconds - self._preparation_seconds
        self.search_seconds = max(remaining, MIN_SEARCH_SHARE * self.seconds)

    def add_elapsed(self, seconds: float) -> None:
        """Count the `seconds` that a resumed run has already used."""
        self._start_time -= seconds
