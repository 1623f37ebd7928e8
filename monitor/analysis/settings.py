"""The settings on which a stream's statistics and incidents depend."""

from pydantic import BaseModel, ConfigDict, Field

from driftkeel.core.report import ColumnKind


class AnalysisSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    target: str | None = None
    prediction: str | None = None
    id: str | None = None
    ignore: tuple[str, ...] = ()
    columns: dict[str, ColumnKind] = {}
    selector: str | None = None
    k: int | None = Field(None, ge=1)
    similarity: str = "jaccard"
    false_alarms: float = Field(1.0, gt=0, le=100)  # per 1,000 windows, for the whole stream
    min_effect: float = Field(0.1, ge=0, le=2)  # in standard deviations
    seed: int = Field(0, ge=0)
