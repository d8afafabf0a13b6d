"""Tune scikit-learn models and select their features, for several objectives at once."""

from minimoo.validation import require_extra

with require_extra("ml"):
    from minimoo.ml.scorers import FairnessGap, LabelError, Latency, ModelSize
    from minimoo.ml.selection import ParetoFeatureSelector
    from minimoo.ml.tuning import ParetoSearchCV

__all__ = [
    "FairnessGap",
    "LabelError",
    "Latency",
    "ModelSize",
    "ParetoFeatureSelector",
    "ParetoSearchCV",
]
