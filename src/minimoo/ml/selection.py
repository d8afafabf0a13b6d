"""Selecting features."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import TransformerTags, _safe_indexing  # public, despite its name
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from minimoo.arrays import Mask
from minimoo.ml.backends.scikit_learn import get_output_format
from minimoo.ml.estimator import ParetoEstimator
from minimoo.ml.subsets import FeatureSpace
from minimoo.run.budget import Budget


class ParetoFeatureSelector(SelectorMixin, ParetoEstimator):  # type: ignore[misc]
    """Finds the subsets of features with the best score for their number or their cost.

    Args:
        scoring: A scorer, or a dict of scorers by name, for which greater is better.
        costs: The cost of each feature, as a list or by name. The objective is then "cost"
            instead of "n_features".
        feature_groups: A label for each column. Columns with one label are one feature.
        pick: Which subset `transform` keeps: by default the knee; else an objective's name, a dict
            of options for `Result.pick`, or a function from `cv_results_` to a row.
        The other arguments are those of `ParetoSearchCV`.

    Attributes:
        result_, cv_results_, support_, best_index_.
    """

    __metadata_request__fit: ClassVar = {"groups": UNUSED}  # it is routed, not consumed

    def __init__(
        self,
        estimator: Any,
        *,
        scoring: Any = None,
        cv: Any = None,
        costs: Any = None,
        feature_groups: Any = None,
        min_features: int = 1,
        max_features: int | None = None,
        objectives: Any = None,
        constraints: Any = None,
        pick: Any = None,
        seconds: float | None = None,
        passes: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        workers: Any = None,
        evaluation_timeout: float | None = None,
        store: Any = None,
        progress: bool | None = None,
    ) -> None:
        self.estimator, self.scoring, self.cv = estimator, scoring, cv
        self.costs, self.feature_groups = costs, feature_groups
        self.min_features, self.max_features = min_features, max_features
        self.objectives, self.constraints, self.pick = objectives, constraints, pick
        self.seconds, self.passes, self.random_state = seconds, passes, random_state
        self.n_jobs, self.progress = n_jobs, progress
        self.workers, self.evaluation_timeout, self.store = workers, evaluation_timeout, store

    def fit(self, X: Any, y: Any = None, *, groups: Any = None, **params: Any) -> Self:
        """Run the search. `groups` and `params` are routed as in `GridSearchCV.fit`."""
        budget = Budget(self.seconds, self.passes)
        if not hasattr(X, "columns"):
            # The tags of a meta-estimator do not tell whether one of its steps encodes strings.
            is_composite = any(
                hasattr(value, "fit") for value in self.estimator.get_params().values()
            )
            dtype = None if is_composite or self.__sklearn_tags__().input_tags.string else "numeric"
            X = check_array(X, accept_sparse="csr", dtype=dtype, ensure_all_finite=False)
        validate_data(self, X, y, skip_check_array=True)
        features = FeatureSpace(
            self.estimator, self._get_groups(), self.costs, self.min_features, self.max_features
        )
        validator = self._create_validator(X, y, groups, params)
        study = self._run_study(validator, features, budget, self.pick)
        spec = features.create_spec(self._choose_trial(study, self.pick).solution.params)
        self.support_: Mask = np.zeros(self.n_features_in_, dtype=bool)
        self.support_[spec.columns] = True
        return self

    def transform(self, X: Any) -> Any:
        """Return the selected columns of `X`, which may hold any values, NaN included."""
        columns = self.get_support(indices=True)
        if not hasattr(X, "columns"):
            X = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
        validate_data(self, X, reset=False, skip_check_array=True)
        selected = _safe_indexing(X, columns, axis=1)
        library = type(X).__module__.partition(".")[0]
        if not hasattr(X, "columns") or library == get_output_format(self):
            return selected
        try:  # which converts nullable numeric columns to floats with NaN
            return check_array(selected, dtype=None, accept_sparse="csr", ensure_all_finite=False)
        except TypeError, ValueError:  # the columns have no common type but `object`
            return np.asarray(selected, dtype=object)

    def inverse_transform(self, X: Any) -> Any:
        """Return `X` with columns of zeros in place of the features that were not selected."""
        if issparse(X):
            return super().inverse_transform(X)
        support, X = self.get_support(), check_array(X, dtype=None, ensure_all_finite=False)
        if X.shape[1] != support.sum():
            raise ValueError(f"`X` has {X.shape[1]} columns; expected {support.sum()}.")
        restored = np.zeros((len(X), len(support)), dtype=X.dtype)
        restored[:, support] = X
        return restored

    def _get_groups(self) -> list[Any]:
        names = getattr(self, "feature_names_in_", range(self.n_features_in_))
        groups = list(names if self.feature_groups is None else self.feature_groups)
        if len(groups) != self.n_features_in_:
            raise ValueError(
                f"`feature_groups` has {len(groups)} labels; expected one for each of the "
                f"{self.n_features_in_} columns."
            )
        return groups

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags(preserves_dtype=["float64", "float32"])
        return tags
