"""Running predictions: those of all truncations of an ensemble, from one pass over its trees."""

import threading
from collections.abc import Collection
from contextlib import suppress
from copy import copy
from typing import Any

from sklearn.base import clone

from minimoo.ml.backends.base import MAX_RECORDED_VALUES, Backend
from minimoo.ml.backends.truncation import get_backend
from minimoo.ml.backends.verification import ROUND_COUNT, Probe, is_verified
from minimoo.ml.indexing import copy_table, get_length


class RunningPredictions(threading.local):
    """Holds them for one set of rows, and for the latest model. Each thread has its own."""

    def __init__(self) -> None:
        self.clear_stages()

    def clear_stages(self) -> None:
        self._source: Any = None
        self._other_limits: dict[str, int] = {}
        self._stages: dict[int, dict[str, Any]] = {}  # by round count

    def create_predictor(
        self, source: Any, truncated: Any, X: Any, checkpoints: Collection[int]
    ) -> Any:
        """Return a copy of `truncated` that replays its predictions for `X`, or `None`.

        The largest truncation of `source` should come first: lower `checkpoints` are stored too.
        """
        backend = get_backend(source)
        if not backend or not backend.iter_stages:
            return None
        other_limits = {name: getattr(truncated, name) for name in backend.truncations}
        round_count = other_limits.pop(backend.rounds_param)
        if source is not self._source or other_limits != self._other_limits:
            self._source, self._other_limits, self._stages = source, other_limits, {}
        if round_count not in self._stages:
            self._stages = {}
            counts = sorted(count for count in checkpoints if count < round_count)
            value_count = (get_length(X) or 1) * len(getattr(source, "classes_", [0]))
            counts = [*counts, round_count][-1 - MAX_RECORDED_VALUES // value_count :]
            with suppress(Exception):  # a plain prediction raises again if the model is at fault
                if is_verified(_check_stages, backend, source):
                    model = truncated if other_limits else source  # which is parsed already
                    stages = backend.iter_stages(model, copy_table(X), counts)
                    self._stages = dict(zip(counts, stages, strict=True))
        stage = self._stages.get(round_count)
        return stage and _apply_stage(truncated, stage)


def _apply_stage(model: Any, attributes: dict[str, Any]) -> Any:
    predictor = copy(model)
    vars(predictor).update(attributes)
    return predictor


def _check_stages(backend: Backend, probe: Probe) -> bool:
    assert backend.iter_stages
    counts = [1, ROUND_COUNT, ROUND_COUNT + 1]
    fitted = probe.fit(clone(probe.model).set_params(**{backend.rounds_param: counts[-1]}))
    _, stage, _ = backend.iter_stages(fitted, probe.X_validation, counts)
    expected = probe.compute_outputs(probe.reference)
    return probe.matches_outputs(_apply_stage(probe.reference, stage), expected)
