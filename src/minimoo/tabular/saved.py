"""The model that the commands save."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minimoo.arrays import Floats
from minimoo.tabular.encoding import Encoder
from minimoo.tabular.target import Target


@dataclass(frozen=True)
class SavedModel:
    """Predicts from a pandas or Polars data frame, or a file, with the training file's columns."""

    encoder: Encoder
    estimator: Any
    target: Target

    @property
    def features(self) -> list[str]:
        return [feature.name for feature in self.encoder.features]

    @property
    def classes_(self) -> NDArray[Any]:
        """The class of each column of `predict_proba`, or with several targets, its label."""
        classes, names = self.target.classes, self.target.names
        if classes is None:
            raise AttributeError("A regression has no classes; use `predict`.")
        return np.array(classes[0] if len(names) == 1 else names)

    def predict(self, table: Any) -> NDArray[Any]:
        """Return the original labels or values, with shape (rows,) or (rows, targets)."""
        return self.target.decode_labels(self.estimator.predict(self.encoder(table)))

    def predict_proba(self, table: Any) -> Floats:
        """Return probabilities with shape (rows, len(classes_))."""
        column_count = len(self.classes_)  # raises for a regression
        class_count = column_count if len(self.target.names) == 1 else None
        return predict_probabilities(self.estimator, self.encoder(table), class_count)


def predict_probabilities(model: Any, X: Any, class_count: int | None) -> Floats:
    """Return `model.predict_proba(X)`, with zeros for the classes that training lacked.

    `class_count` is `None` for a multi-label model, which has a column for each label.
    """
    probabilities: Floats = model.predict_proba(X)
    if class_count is None or len(model.classes_) == class_count:
        return probabilities
    padded = np.zeros((len(probabilities), class_count))
    padded[:, model.classes_] = probabilities[:, : len(model.classes_)]
    return padded
