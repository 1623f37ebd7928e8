"""How values are to be read, where the data cannot settle it."""

from pydantic import BaseModel, ConfigDict


class ReadOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    missing: tuple[str | float, ...] = ()
    day_first: bool | None = None
    timezone: str = "UTC"
