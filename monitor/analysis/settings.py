"""The settings on which a stream's statistics and incidents depend."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from driftkeel.core.names import find, fold
from driftkeel.core.report import ColumnKind
from driftkeel.core.selectors.registry import get_filter
from driftkeel.core.similarity import get_similarity
from driftkeel.monitor.analysis.rules import Rule


class AnalysisSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    target: str | None = None
    prediction: str | tuple[str, ...] | None = None  # one column, or one for each class
    threshold: float | None = Field(None, allow_inf_nan=False)  # on the prediction's own scale
    version: str | None = None  # the column that holds the model's version
    id: str | None = None
    ignore: tuple[str, ...] = ()
    columns: dict[str, ColumnKind] = {}
    segments: tuple[str, ...] | None = None  # None leaves the choice to the stream's first windows
    selector: str | None = None
    k: int | None = Field(None, ge=1)
    similarity: str = "jaccard"
    false_alarms: float = Field(1.0, gt=0, le=100)  # per 1,000 windows, for the whole stream
    min_effect: float = Field(0.1, ge=0, le=2)  # in standard deviations
    rules: tuple[Rule, ...] = ()
    seed: int = Field(0, ge=0)

    @field_validator("prediction")
    @classmethod
    def _one_as_text(cls, given: str | tuple[str, ...] | None) -> str | tuple[str, ...] | None:
        if not isinstance(given, tuple):
            return given
        if len({fold(name) for name in given}) < len(given):
            raise ValueError("it names a column twice")
        return given if len(given) > 1 else next(iter(given), None)

    @property
    def predictions(self) -> tuple[str, ...]:
        return (self.prediction,) if isinstance(self.prediction, str) else self.prediction or ()

    @property
    def main_prediction(self) -> str | None:
        """Of two classes, the second is by convention the positive one."""
        return next(reversed(self.predictions), None)

    @model_validator(mode="after")
    def _check_model(self) -> Self:
        for name in ("threshold", "version"):
            if getattr(self, name) is not None and not self.predictions:
                raise ValueError(f"`{name}` needs a `prediction`: the column that holds the model's output")
        if self.version and find(self.version, [*self.predictions, self.target or ""]):
            raise ValueError(f"version = {self.version!r} is the prediction or the target")
        return self

    @model_validator(mode="after")
    def _check_selection(self) -> Self:
        get_similarity(self.similarity)
        if self.selector is not None and get_filter(self.selector).supervised and self.target is None:
            raise ValueError(
                f"selector = {self.selector!r} needs a `target`. Without one, use variance or missing_ratio"
            )
        for rule in self.rules:
            if rule.of_performance and not (self.target and self.prediction):
                raise ValueError(f"rules: figure = {rule.figure!r} needs a `target` and a `prediction`")
        return self
