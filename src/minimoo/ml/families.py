"""Descriptions of the models that a search can train."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from minimoo.arrays import Ints
from minimoo.ml.decisions import DecisionRule
from minimoo.problem import PortfolioMember
from minimoo.space import Parameter, Params


@dataclass(frozen=True)
class ModelSpec:
    """The unfitted model of a candidate, and the columns that it uses; `None` means all."""

    model: Any
    columns: Ints | None = None
    values: Mapping[str, float] = field(default_factory=dict)  # outputs that need no training
    rule: DecisionRule | None = None  # that is applied to the fitted model


@dataclass(frozen=True)
class ModelFamily:
    """A search space, and the model for each of its points."""

    create_spec: Callable[[Params], ModelSpec]
    space: Mapping[str, Parameter]
    default_params: Params = field(default_factory=dict)  # the first candidate, once clipped
    #: The names of an ensemble's round count, and of any other parameter that can be truncated.
    truncation_params: Sequence[str] = ()
    rule_params: tuple[str, ...] = ()  # the names in `space` that affect only `ModelSpec.rule`
    portfolio: Sequence[PortfolioMember] = ()  # as `Problem.portfolio`, before clipping
    can_stop: bool = False  # whether boosting stops at the deadline

    @property
    def rounds_param(self) -> str | None:
        return next(iter(self.truncation_params), None)
