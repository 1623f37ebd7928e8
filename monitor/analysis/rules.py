"""Fixed limits, which need no baseline: what a rule says, and whether a window's rows break it."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Annotated, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ConfigDict, Field, model_validator

from driftkeel.core.arrays import Mask
from driftkeel.core.checks.distribution import exactly
from driftkeel.core.columns.values import Column, as_numbers, as_text, holds_numbers
from driftkeel.core.incident import Severity
from driftkeel.core.wording import count, listed, percent, quoted

Figure = Literal["rows", "auc", "brier", "error_rate", "mae"]
Value = str | bool | int | float
Limit = Annotated[float, Field(allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]

FIGURE_NAMES = {
    "auc": "AUC",
    "brier": "Brier score",
    "error_rate": "error rate",
    "mae": "mean absolute error",
}
OF_COLUMNS = ("allowed", "max_missing", "unique", "tolerance", "min_effect")


class Rule(BaseModel):
    """One entry of `rules`: limits on a column's values, or on a figure of each window."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    column: str | None = None
    figure: Figure | None = None
    min: Limit | None = None
    max: Limit | None = None
    allowed: tuple[Value, ...] | None = Field(None, min_length=1)
    max_missing: Share | None = None
    unique: bool = False
    tolerance: Share = 0.0  # of the rows, which may be out of range, not allowed or repeated
    positive: Value | None = None  # the class that a score is for. By default, as the monitor reads it
    min_effect: float | None = Field(None, ge=0, le=100)
    severity: Severity = "warning"

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if (self.column is None) == (self.figure is None):
            raise ValueError("a rule needs either a `column` or a `figure`")
        if self.figure and (misplaced := [name for name in OF_COLUMNS if getattr(self, name)]):
            raise ValueError(f"`{misplaced[0]}` is for a column. A figure takes `min` and `max`")
        if not self.has_limits and self.min_effect is None:
            raise ValueError(f"the rule for {self.column or self.figure!r} sets no limit")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min = {exactly(self.min)} is above max = {exactly(self.max)}")
        return self

    @property
    def has_limits(self) -> bool:
        return self.unique or any(x is not None for x in (self.min, self.max, self.allowed, self.max_missing))

    @property
    def of_performance(self) -> bool:
        return self.figure in FIGURE_NAMES

    def passed(self, value: float) -> str | None:
        """The limit that the value is beyond, if any."""
        if self.min is not None and value < self.min:
            return f"below its limit of {exactly(self.min)}"
        return (
            f"above its limit of {exactly(self.max)}" if self.max is not None and value > self.max else None
        )


def column_breaches(rule: Rule, column: Column) -> list[str]:
    """Each way in which the column breaks the rule, as what follows its name in a sentence."""
    rows, found, text = len(column), [], cache(partial(as_text, column))  # spelling numbers is slow
    if holds_numbers(column.type):
        present = ~np.isnan(as_numbers(column))
    else:
        present = np.asarray((column if pa.types.is_nested(column.type) else text()).is_valid(), np.bool_)
    if rule.max_missing is not None and (missing := int((~present).sum())) / rows > rule.max_missing:
        found.append(f"is missing in {_of(missing, rows)} (its limit is {percent(rule.max_missing)})")
    for claim, broken, detail in _offences(rule, column, text, present):
        if broken.sum() / rows > rule.tolerance:
            found.append(f"{claim} in {_of(int(broken.sum()), rows)}{detail}")
    return found


def _offences(
    rule: Rule, column: Column, text: Callable[[], pa.Array], present: Mask
) -> Iterator[tuple[str, Mask, str]]:
    if rule.min is not None or rule.max is not None:
        numbers = as_numbers(column)
        yield "is not a number", present & np.isnan(numbers), ""
        if rule.min is not None and (low := numbers < rule.min).any():
            yield f"is below {exactly(rule.min)}", low, f" (lowest {exactly(numbers[low].min())})"
        if rule.max is not None and (high := numbers > rule.max).any():
            yield f"is above {exactly(rule.max)}", high, f" (highest {exactly(numbers[high].max())})"
    if rule.allowed:
        others = present & ~np.asarray(pc.is_in(text(), _spelt(rule.allowed)), np.bool_)
        examples = listed([quoted(value) for value in text().filter(others).unique()[:3].to_pylist()])
        yield "has a value that is not allowed", others, f", such as {examples}"
    if rule.unique:
        codes = text().dictionary_encode(null_encoding="encode").indices.to_numpy()
        repeated = present.copy()
        repeated[np.unique(codes, return_index=True)[1]] = False
        yield "repeats an earlier value", repeated, ""


def _spelt(values: tuple[Value, ...]) -> pa.Array:
    return pa.array([as_text(pa.array([value]))[0].as_py() for value in values], pa.string())


def _of(part: int, rows: int) -> str:
    return f"{part:,} of {count(rows, 'row')}"


def rows_breaches(rule: Rule, rows: int) -> list[str]:
    return [f"the number of rows is {rows:,}, {limit}"] if (limit := rule.passed(rows)) else []
