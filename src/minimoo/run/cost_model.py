"""Predicts how long evaluations will take from how long they took."""

import math
import sys
from dataclasses import dataclass

import numpy as np

from minimoo.evaluation.evaluator import get_batch_size
from minimoo.problem import Problem

UNCACHED_ROW_COST = 1.3  # of a row of the full data, relative to one of a frequently used sample
HALF_LIFE = 50  # evaluations after which a measurement has half its weight
MIN_OVERHEAD_COUNT = 500  # evaluations over which overhead is spread, since much of it is start-up
TYPICAL_BATCH_SIZE = 16  # candidates that share a read of the full data, when pricing one pass
ROUNDING_UP = 0.25  # a candidate is affordable if all but this fraction of it fits


@dataclass
class _Totals:
    """Exponentially weighted sums over the evaluations on samples of about one size."""

    rows: float = 0
    count: float = 0
    calls: float = 0
    seconds: float = 0


class CostModel:
    """Times are wall seconds per candidate: an evaluation's duration over the number of workers.

    A vectorised call on the full data, or a job on partitioned data, has a large fixed cost for
    reading the data. The cost of each further candidate is estimated from the samples.

    Attributes:
        pass_seconds: The time per candidate of a typical batch on the full data.
    """

    def __init__(self, problem: Problem) -> None:
        self._row_count = problem.rows
        self._shares_reads = problem.vectorized or bool(problem.stream)
        self._full_batch_size = sys.maxsize if problem.stream else get_batch_size(problem.rows)
        self._totals: dict[int, _Totals] = {}  # by size class
        self._evaluation_count = 0
        self._explained_seconds = 0.0  # the elapsed time that is not overhead
        self._overhead = 0.0  # seconds per candidate outside `evaluate`
        self._max_full_count = 0  # the most candidates that were timed together on the full data
        self._call_seconds = self._candidate_seconds = 0.0  # on the full data
        self.pass_seconds = math.inf

    @property
    def has_measurements(self) -> bool:
        return bool(self._totals)

    @property
    def has_full_measurement(self) -> bool:
        return self._max_full_count > 0

    def exclude_seconds(self, seconds: float) -> None:
        """Leave a one-time cost, such as starting the workers, out of the overhead."""
        self._explained_seconds += seconds

    def record_timing(self, row_count: int, count: int, seconds: float, elapsed: float) -> None:
        """Learn that `count` candidates took `seconds`, at the run's time `elapsed`."""
        if self._evaluation_count == 1:
            self._totals.clear()  # the first call may have compiled or loaded something
        is_full = row_count == self._row_count
        batch_size = self._full_batch_size if is_full else get_batch_size(row_count)
        totals = self._totals.setdefault(_get_size_class(row_count), _Totals())
        decay = 0.5 ** (count / HALF_LIFE)
        totals.rows = decay * totals.rows + row_count * count
        totals.count = decay * totals.count + count
        totals.calls = decay * totals.calls + math.ceil(count / batch_size)
        totals.seconds = decay * totals.seconds + max(seconds, 1e-9)
        self._evaluation_count += count
        self._explained_seconds += seconds
        unexplained = max(0, elapsed - self._explained_seconds)
        self._overhead = unexplained / max(self._evaluation_count, MIN_OVERHEAD_COUNT)
        if is_full:
            self._max_full_count = max(self._max_full_count, count)
        self._update_pass_cost()

    def estimate_seconds(self, row_count: float) -> float:
        """Return the time per candidate on `row_count` rows, overhead included."""
        return self.estimate_evaluation_seconds(row_count) + self._overhead

    def estimate_evaluation_seconds(self, row_count: float) -> float:
        """Return the time per candidate inside `evaluate`, from the nearest measured sizes."""
        if totals := self._totals.get(_get_size_class(row_count)):
            return totals.seconds / totals.rows * row_count
        measured = [self._totals[size_class] for size_class in sorted(self._totals)]
        sizes = [totals.rows / totals.count for totals in measured]
        seconds = [totals.seconds / totals.count for totals in measured]
        if self._call_seconds:
            seconds[-1] = self._candidate_seconds
        # Outside the measured range, the time is proportional to the rows.
        nearest_size = min(max(row_count, sizes[0]), sizes[-1])
        return float(np.interp(row_count, sizes, seconds)) * (row_count / nearest_size)

    def count_sample_evaluations(self, seconds: float, row_count: int) -> float:
        """Return how many candidates to start on a sample, with `seconds` available."""
        count = seconds / self.estimate_seconds(row_count) + ROUNDING_UP
        if _get_size_class(row_count) < min(self._totals):  # it may be no cheaper than the smallest
            smallest = self._totals[min(self._totals)]
            count = min(count, max(1, seconds / (smallest.seconds / smallest.count)))
        # The first call's time is unreliable, so a second call is always allowed.
        return max(count, self._evaluation_count == 1 and seconds > 0)

    def count_full_evaluations(self, seconds: float, extra_seconds: float) -> float:
        """Return how many candidates to start on the full data, if each adds `extra_seconds`."""
        if not self.has_full_measurement or self._evaluation_count == 1:
            return max(seconds > 0, seconds / self.pass_seconds / 4)  # at least one, to measure
        candidate_seconds = self._candidate_seconds + self._overhead + extra_seconds
        batch_seconds = self._call_seconds + self._full_batch_size * candidate_seconds
        read_seconds = math.ceil(seconds / batch_seconds) * self._call_seconds
        count = (seconds - read_seconds) / candidate_seconds + ROUNDING_UP
        if self._call_seconds and self._max_full_count < min(count, self._full_batch_size) / 3:
            # The fixed cost was estimated from much smaller batches, so the size grows gradually.
            count = max(count / 2, 3 * self._max_full_count)
        return count

    def _update_pass_cost(self) -> None:
        full = self._totals.get(_get_size_class(self._row_count))
        if full is None:
            self.pass_seconds = self.estimate_seconds(self._row_count)
            return
        self._call_seconds, self._candidate_seconds = 0, full.seconds / full.count
        if self._shares_reads and full.count < full.calls * self._full_batch_size / 2:
            row_seconds = min(totals.seconds / totals.rows for totals in self._totals.values())
            marginal_seconds = UNCACHED_ROW_COST * row_seconds * self._row_count
            self._candidate_seconds = min(self._candidate_seconds, marginal_seconds)
            self._call_seconds = (full.seconds - full.count * self._candidate_seconds) / full.calls
        read_seconds = self._call_seconds / min(self._full_batch_size, TYPICAL_BATCH_SIZE)
        self.pass_seconds = read_seconds + self._candidate_seconds + self._overhead


def _get_size_class(row_count: float) -> int:
    """Return an index that is equal for sizes within a factor of about 1.26."""
    return round(3 * math.log2(row_count))
