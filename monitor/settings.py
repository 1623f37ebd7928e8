"""A stream's settings, and the types of their values."""

import re
from collections.abc import Collection
from datetime import timedelta
from typing import Annotated, Self

import pyarrow as pa
from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    model_validator,
)

from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.registry import AnySourceSettings, HttpSettings
from driftkeel.connectors.secrets import ConfigPath
from driftkeel.core.columns.values import as_text
from driftkeel.core.names import find, fold
from driftkeel.monitor.analysis.settings import AnalysisSettings
from driftkeel.monitor.holidays import check_holiday

UNITS = {
    spelling: seconds
    for seconds, spellings in {
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86_400: "d day days",
        604_800: "w week weeks",
    }.items()
    for spelling in spellings.split()
}
DURATIONS = 'a duration such as "30s", "15m", "1h", "1d" or "1w"'
LONGEST = timedelta(days=36_500)


def read_duration(value: object) -> timedelta:
    if isinstance(value, timedelta) and timedelta(0) <= value <= LONGEST:
        return value
    spelt = re.fullmatch(r"(\d{1,10}(?:\.\d+)?) *([a-zA-Z]+)", str(value).strip())
    # "1M" is a month to pandas and a minute to others, so it is neither here.
    if spelt and spelt[2] != "M" and spelt[2].lower() in UNITS:
        seconds = float(spelt[1]) * UNITS[spelt[2].lower()]
        if seconds <= LONGEST.total_seconds():
            return timedelta(seconds=seconds)
    raise ValueError(f"it should be {DURATIONS}, of at most 100 years")


def _span(value: object) -> int | timedelta:
    try:
        span = int(str(value)) if re.fullmatch(r"[\d_]+", str(value)) else read_duration(value)
    except ValueError:
        span = 0
    if not span:
        raise ValueError(f"it should be a whole number from 1, or {DURATIONS}")
    return span


def _spell(span: int | timedelta) -> int | str:
    """The shortest form that a config file accepts."""
    if isinstance(span, int):
        return span
    seconds = span.total_seconds()
    unit = next((unit for unit in "dhm" if seconds and seconds % UNITS[unit] == 0), "s")
    return f"{seconds / UNITS[unit]:.15g}{unit}"


def is_within(name: str, names: Collection[str]) -> bool:
    """Whether a column is one of `names`, or is nested in one, as `user.email` is in `user`."""
    folded = fold(name)
    return any(folded == each or folded.startswith(f"{each}.") for each in map(fold, names))


def _one_or_more(value: object) -> object:
    if isinstance(value, list | tuple):
        return value
    return () if value is None else (str(value),)


def _label(value: object) -> str:
    """In the one spelling that labels are stored in."""
    if not isinstance(value, str | int | float) or not str(value).strip():
        raise ValueError('it should be one label, such as 0, false or "legitimate"')
    return str(as_text(pa.array([str(value).strip()]))[0].as_py())


Label = Annotated[str, PlainValidator(_label)]


def _segment_names(value: object) -> object:
    """True leaves the choice open, as no setting does, and False chooses none."""
    if value is None or isinstance(value, bool):
        return () if value is False else None
    return _one_or_more(value)


Duration = Annotated[timedelta, PlainValidator(read_duration), PlainSerializer(_spell)]
Span = Annotated[int | timedelta, PlainValidator(_span), PlainSerializer(_spell)]
Names = Annotated[tuple[str, ...], BeforeValidator(_one_or_more)]
Holiday = Annotated[str, BeforeValidator(check_holiday)]


class StreamSettings(AnalysisSettings, ReadOptions):
    """Everything under `[streams.NAME]`."""

    ignore: Names = ()
    segments: Annotated[tuple[str, ...] | None, BeforeValidator(_segment_names)] = None
    drop: Names = ()  # columns that are never stored
    holidays: Annotated[tuple[Holiday, ...], BeforeValidator(_one_or_more)] = ()  # dates and countries
    time: Names = ()  # one column, or a date and a time of day
    window: Span = 1000  # rows, or event time
    lateness: Duration = timedelta(0)  # how long a time window stays open past its end
    max_window_rows: int = Field(1_000_000, ge=100)  # a fuller time window is sealed in parts
    stale_after: Duration | None = None
    reference: Annotated[tuple[ConfigPath, ...], BeforeValidator(_one_or_more)] = ()  # the training data
    label_coverage: float = Field(0.95, ge=0, le=1)
    label_wait: Span | None = None  # windows, or event time
    label_default: Label | None = None  # what a row's label is, if none has come by then
    retention: Span | None = None  # windows, or time since they were sealed
    source: AnySourceSettings = HttpSettings()
    labels: AnySourceSettings | None = None

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        for name in ("window", "label_wait"):
            span = getattr(self, name)
            if isinstance(span, timedelta) and not self.time:
                raise ValueError(f"{name} = {_spell(span)!r} is a duration, so `time` must name a column")
        if self.target and (same := find(self.target, self.predictions)):
            raise ValueError(f"prediction = {same!r} is the target. Name the model's output")
        if isinstance(self.window, timedelta) and self.window < timedelta(seconds=1):
            raise ValueError(f"window = {_spell(self.window)!r}: it should be 1s or longer")
        if self.lateness and isinstance(self.window, int):
            raise ValueError(f"lateness = {_spell(self.lateness)!r} needs a `window` that is a duration")
        if self.labels is not None and not self.joins_labels:
            raise ValueError("`labels` needs `id` and `target`: they name the columns that a label has")
        if self.label_default is not None and not (self.joins_labels and self.label_wait):
            raise ValueError(
                "`label_default` needs `id`, `target`, and a `label_wait` after which a row is given it"
            )
        if self.holidays and not self.time:
            raise ValueError("`holidays` are days of event time, so `time` must name a column")
        for name in filter(None, (self.target, *self.predictions, self.version, self.id, *self.time)):
            if is_within(name, self.drop):
                raise ValueError(
                    f"drop: {name!r} is the target, prediction, version, id or time, so it must be stored"
                )
        for rule in self.rules:
            if rule.column and is_within(rule.column, self.drop):
                raise ValueError(
                    f"drop: {rule.column!r} has a rule, which cannot be checked once it is dropped"
                )
        return self

    @property
    def joins_labels(self) -> bool:
        return self.id is not None and self.target is not None

    @property
    def named_columns(self) -> list[str]:
        return [
            *filter(None, (self.target, *self.predictions, self.version, self.id)),
            *self.time,
            *self.columns,
            *(self.segments or ()),
        ]

    @property
    def silence(self) -> timedelta:
        """How long without a row makes the stream stale."""
        if self.stale_after is not None:
            return self.stale_after
        return self.window + self.lateness if isinstance(self.window, timedelta) else timedelta(hours=1)
