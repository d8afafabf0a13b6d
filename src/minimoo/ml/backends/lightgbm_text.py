"""Truncated LightGBM boosters as slices of one model text, which are parsed only when used.

A search needs just the size of most truncated boosters, and parsing takes longer than scoring.
"""

import copyreg
import re
from functools import cached_property
from itertools import accumulate
from typing import Any
from weakref import WeakKeyDictionary

import lightgbm

TREE_SIZES, IMPORTANCES, PARAMETERS = "\ntree_sizes=", "\nfeature_importances:\n", "\nparameters:\n"
_texts: WeakKeyDictionary[Any, ModelText] = WeakKeyDictionary()  # by booster


class ModelText:
    """The sections of a booster's text, in which the header states each tree's size in bytes."""

    def __init__(self, text: str) -> None:
        self._header, _, rest = text.partition(TREE_SIZES)
        sizes, _, rest = rest.partition("\n\n")
        self._sizes = sizes.split()
        self._ends = [0, *accumulate(map(int, self._sizes))]  # trees are ASCII
        self._trees = rest[: self._ends[-1]]
        self._parameters = rest[rest.index(PARAMETERS, self._ends[-1]) :]
        self._feature_names = re.findall("\nfeature_names=(.*)", self._header)[0].split(" ")

    def build_prefix(self, tree_count: int, round_count: int, split_counts: Any) -> str:
        """Return the text of the first trees. `split_counts` is each feature's count in them."""
        used = sorted(split_counts.nonzero()[0], key=lambda index: -split_counts[index])
        importances = "".join(f"{self._feature_names[i]}={split_counts[i]}\n" for i in used)
        parameters = re.sub(
            r"(?<=\[num_iterations: )\d+", str(round_count), self._parameters, count=1
        )
        header = f"{self._header}{TREE_SIZES}{' '.join(self._sizes[:tree_count])}\n\n"
        trees = self._trees[: self._ends[tree_count]]
        return f"{header}{trees}end of trees\n{IMPORTANCES}{importances}{parameters}"


class UnparsedBooster(lightgbm.Booster):  # type: ignore[misc]
    """A booster that holds its text until it needs a handle. It pickles as a `Booster`."""

    __slots__ = ("_text",)
    _text: str

    @property  # type: ignore[misc]
    def __class__(self) -> Any:  # which `pickle` compares with the class that it stores
        return lightgbm.Booster

    @cached_property
    def _handle(self) -> Any:
        super().__setstate__({"_handle": self._text})
        return vars(self)["_handle"]

    def model_to_string(self, *args: Any, **options: Any) -> str:
        return super().model_to_string(*args, **options) if args or options else self._text

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        others = {name: value for name, value in vars(self).items() if name != "_handle"}
        return copyreg.__newobj__, (lightgbm.Booster,), {"_handle": self._text} | others  # type: ignore[attr-defined]

    def __del__(self) -> None:
        if "_handle" in vars(self):
            super().__del__()


def slice_booster(booster: Any, iteration_count: int, round_count: int) -> Any:
    """Return the booster of `round_count` rounds, of which `iteration_count` added trees."""
    if booster not in _texts:
        _texts[booster] = ModelText(booster.model_to_string())
    split_counts = booster.feature_importance("split", iteration_count)
    tree_count = iteration_count * booster.num_model_per_iteration()
    sliced: Any = object.__new__(UnparsedBooster)
    sliced._text = _texts[booster].build_prefix(tree_count, round_count, split_counts)
    vars(sliced).update(vars(booster), params=booster.params | {"num_iterations": round_count})
    del vars(sliced)["_handle"]
    return sliced
