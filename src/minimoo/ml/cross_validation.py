"""Cross-validation on all rows, or on a sample of them."""

import math
import time
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils import get_tags, indexable
from sklearn.utils.parallel import Parallel, delayed

from minimoo.arrays import Ints
from minimoo.data import Sample, Sampler
from minimoo.data.sampling import LabelIndex
from minimoo.ml.families import ModelSpec
from minimoo.ml.fold import FittedModel, Fold, FoldResult
from minimoo.ml.indexing import take_subset, to_dense
from minimoo.ml.rare_classes import check_rare_classes
from minimoo.ml.routing import Metadata
from minimoo.ml.scoring import Scoring
from minimoo.ml.training_data import Split, TrainingData
from minimoo.problem import VALIDATION_POWER
from minimoo.space.derivation import TrainingPlan


class CrossValidator:
    """Evaluates models on the splits of `cv`. `row_count` sums the training rows of all splits."""

    def __init__(
        self,
        estimator: Any,
        X: Any,
        y: Any,
        scoring: Scoring,
        cv: Any,
        metadata: Metadata | None = None,
        n_jobs: int | None = None,
    ) -> None:
        if y is None and get_tags(estimator).target_tags.required:
            name = type(estimator).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        self.metadata = metadata = metadata or Metadata()
        X, y = indexable(X, y)
        scoring.validate_data(X, y)
        self.data = TrainingData(X, y, metadata.fit, scoring, metadata.score)
        self._n_jobs = n_jobs
        self._is_classifier = is_classifier(estimator) and y is not None
        splits = check_cv(cv, y, classifier=self._is_classifier).split(X, y, **metadata.split)
        self.splits: Sequence[Split] = [(_to_indices(a), _to_indices(b)) for a, b in splits]
        if not self.splits or not all(len(rows) for split in self.splits for rows in split):
            raise ValueError("`cv` must yield splits that have both training and validation rows.")
        if self._is_classifier:
            check_rare_classes(self.data, self.splits)
        self.row_count = sum(len(train) for train, _ in self.splits)
        self._cached_folds: dict[bool, tuple[object, Sequence[Fold]]] = {}  # by `is_full`

    def fit_models(
        self, spec: ModelSpec, sample: Sample, checkpoints: Collection[int], plan: TrainingPlan
    ) -> list[tuple[FittedModel, FoldResult | None]]:
        """Train and score on each fold of `sample`. A stopped training has no result.

        `checkpoints` are those of `Fold.fit_model`. All folds share the seconds of `plan`.
        """
        folds, deadline = self.get_folds(sample), time.perf_counter() + plan.seconds
        for fold in folds:  # here, since `fit_model` may run on a copy in another process
            fold.clear_models()
        fit_fold = partial(_fit_fold, spec, checkpoints, plan.needs_result, sample.is_full)
        if not self._is_serial(len(folds)):
            seconds = plan.seconds / math.ceil(len(folds) / effective_n_jobs(self._n_jobs))
            return list(Parallel(self._n_jobs)(delayed(fit_fold)(fold, seconds) for fold in folds))
        return [
            fit_fold(fold, (deadline - time.perf_counter()) / (len(folds) - index))
            for index, fold in enumerate(folds)
        ]

    def shrink_splits(self, fraction: float, seed: int) -> Sequence[Split]:
        """Return splits that have `fraction` of `row_count` as training rows.

        It drops splits before it shrinks them, since scores of small splits are more biased.
        """
        if fraction >= 1:
            return self.splits
        split_count = int(fraction * len(self.splits)) + 1
        splits = self.splits[-split_count:]  # the last splits of a time series are the largest
        train_fraction = fraction * self.row_count / sum(len(train) for train, _ in splits)
        return [
            (
                self.draw_rows(train, train_fraction, seed),
                self.draw_rows(validation, train_fraction**VALIDATION_POWER, seed),
            )
            for train, validation in splits
        ]

    def draw_rows(self, rows: Ints, fraction: float, seed: int) -> Ints:
        """Return a random `fraction` of `rows` that includes every class in `rows`."""
        classes = keep = None
        if self._is_classifier:
            y = to_dense(take_subset(self.data.y, rows)).reshape(len(rows), -1)
            if y.shape[1] == 1 and len(LabelIndex(y[:, 0]).sizes) <= len(rows) // 2:
                classes = y[:, 0]
            else:  # there are too many classes or label combinations to stratify
                first_rows = [np.unique(column, return_index=True)[1] for column in y.T]
                keep = np.isin(np.arange(len(rows)), np.concatenate(first_rows))
        sampler = Sampler(None, Sample(len(rows), len(rows)), classes, keep=keep)
        return rows[sampler.draw(round(fraction * len(rows)), seed).indices]

    def get_folds(self, sample: Sample) -> Sequence[Fold]:
        """Return the folds of `sample`. Those of the full data and the latest sample are kept."""
        # Read once, since the threads of a Dask worker share it.
        key, folds = self._cached_folds.get(sample.is_full, (None, ()))
        if key != sample.key:
            splits = self.shrink_splits(sample.fraction, sample.seed)
            # Cached bins cannot be sent to the processes of `n_jobs`.
            options: dict[str, Any] = {} if self._is_serial(len(splits)) else {"trainer": None}
            folds = [Fold(self.data, split, **options) for split in splits]
            self._cached_folds[sample.is_full] = sample.key, folds
        return folds

    def _is_serial(self, fold_count: int) -> bool:
        return self._n_jobs in (None, 1) or fold_count == 1


def _fit_fold(
    spec: ModelSpec,
    checkpoints: Collection[int],
    needs_result: bool,
    check_constant: bool,
    fold: Fold,
    seconds: float,
) -> tuple[FittedModel, FoldResult | None]:
    fitted = fold.fit_model(spec, checkpoints, seconds, needs_result)
    if fitted.stopped_round < math.inf:
        return fitted, None
    return fitted, fold.score_model(fitted, spec, check_constant=check_constant)


def _to_indices(mask_or_indices: Any) -> Ints:
    rows = np.asarray(mask_or_indices)
    return np.flatnonzero(rows) if rows.dtype == bool else rows
