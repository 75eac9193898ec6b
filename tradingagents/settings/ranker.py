"""The constants of the layered memory ranking."""

import math
from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

_LAYER_NAMES = ("shallow", "intermediate", "deep")


class LayerRule(BaseModel):
    """The constants of one layer.

    Attributes:
        stability_days: The time constant of the recency's exponential decay.
        daily_decay: The factor applied to the importance for each day of age.
        base_importance: The importance, in points out of 100, before feedback and decay.
        promotion_threshold: The points, before decay, at which a memory moves one layer deeper. None is never.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    stability_days: float = Field(gt=0, le=1e6)
    daily_decay: float = Field(gt=0, le=1)
    base_importance: float = Field(gt=0, le=100)
    promotion_threshold: float | None = Field(default=None, gt=0)


class Ranker(BaseModel):
    """The constants of the ranking. One that is omitted, in a layer too, keeps its default.

    Attributes:
        shallow: The layer of news, posts and immediate reflections.
        intermediate: The layer of quarterly reports.
        deep: The layer of annual reports and reviews.
        points_per_win: The importance that a cited memory gains with a win, and loses with a loss.
        expiry_threshold: The recency or importance, as a fraction, below which a memory expires.
        recency_weight: The factor of the recency in the score.
        importance_weight: The factor of the importance in the score.
        relevance_weight: The factor of the relevance in the score.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    shallow: LayerRule = LayerRule(stability_days=14, daily_decay=0.9, base_importance=45, promotion_threshold=60)
    intermediate: LayerRule = LayerRule(
        stability_days=90, daily_decay=0.967, base_importance=62, promotion_threshold=80
    )
    deep: LayerRule = LayerRule(stability_days=365, daily_decay=0.988, base_importance=75)
    points_per_win: float = Field(default=5, ge=0, le=100)
    expiry_threshold: float = Field(default=0.05, gt=0, lt=1)
    recency_weight: float = Field(default=1, ge=0, le=100)
    importance_weight: float = Field(default=1, ge=0, le=100)
    relevance_weight: float = Field(default=1, ge=0, le=100)

    @field_validator(*_LAYER_NAMES, mode="before")
    @classmethod
    def _merge_layer_defaults(cls, value: Any, info: ValidationInfo) -> Any:
        defaults = cls.model_fields[info.field_name or ""].default.model_dump()
        return defaults | dict(value) if isinstance(value, Mapping) else value

    @model_validator(mode="after")
    def _check_deepest_layer(self) -> Self:
        if self.deep.promotion_threshold is not None:
            raise ValueError("deep is the last layer, so it takes no promotion_threshold")
        return self

    def get_rule(self, layer: str) -> LayerRule:
        """Return the constants of the layer named `layer`."""
        rule: LayerRule = getattr(self, layer)
        return rule

    def without_decay(self) -> Ranker:
        """Return a copy in which age lowers neither recency nor importance."""
        changes = {"stability_days": math.inf, "daily_decay": 1.0}
        return self.model_copy(update={name: self.get_rule(name).model_copy(update=changes) for name in _LAYER_NAMES})


DEFAULT_RANKER = Ranker()
