"""An incident: one change in a stream, from its onset to its end."""

from dataclasses import dataclass, field
from typing import Literal, get_args

Kind = Literal[
    "relevance",
    "stability",
    "distribution",
    "missing",
    "dependence",
    "target",
    "performance",
    "schema",
    "quality",
    "volume",
    "duplicates",
    "rule",
    "labels",
]
Severity = Literal["info", "warning", "critical"]
State = Literal["open", "resolved", "accepted", "settled"]

KINDS: tuple[Kind, ...] = get_args(Kind)
SEVERITIES: tuple[Severity, ...] = get_args(Severity)


def is_at_least(severity: Severity, least: str) -> bool:
    return SEVERITIES.index(severity) >= SEVERITIES.index(least)


@dataclass(frozen=True)
class RowRange:
    """The rows behind a figure: those from `from_row` up to, but without, `to_row`, counted from 0."""

    from_row: int
    to_row: int
    from_time: float | None = None
    to_time: float | None = None
    reference: bool = False  # whether they are rows of the reference, not of the stream


@dataclass(frozen=True)
class Condition:
    column: str
    value: str


@dataclass(frozen=True)
class IncidentSegment(Condition):
    """The rows to which a change is confined."""

    also: Condition | None = None  # a second condition that they meet


@dataclass(frozen=True)
class Symptom:
    """One of the changes that an incident groups."""

    kind: Kind
    features: list[str]
    summary: str
    before: RowRange | None = None
    after: RowRange | None = None


@dataclass(frozen=True)
class Highlight:
    """Values that an incident's sentence names and that have no bin to themselves, with their shares."""

    label: str
    before: float
    after: float
    exact: bool = True  # whether `label` is the value itself


@dataclass(frozen=True)
class Joint:
    """How a second column is distributed within each bin of the first, in a sample of the rows."""

    column: str
    bins: list[str]
    first_bins: list[str]
    before: list[list[float | None]]  # by bin of the first column, and then of this one
    after: list[list[float | None]]


@dataclass(frozen=True)
class Trace:
    """An incident's statistic in some of the windows around it, with the band that it was expected in."""

    statistic: str  # its key
    labelled: bool
    title: str
    share: bool
    # For each window: the row and the time at its end, the value, and the band's edges
    points: list[tuple[int, float | None, float, float | None, float | None]]


@dataclass(frozen=True)
class Comparison:
    """A column before and after the onset, bin by bin in the user's units."""

    column: str
    bins: list[str]
    before: list[float]  # each bin's share of the rows
    after: list[float]
    # What the next two measure, such as "share of y = 1" or "share of price above 20".
    outcome: str | None = None
    outcome_before: list[float | None] = field(default_factory=list)
    outcome_after: list[float | None] = field(default_factory=list)
    highlights: list[Highlight] = field(default_factory=list)
    joint: Joint | None = None
    in_segment: bool = False  # whether the bins hold a sample of the incident's segment, and not all rows


@dataclass(frozen=True)
class MetricChange:
    metric: str
    before: float
    after: float
    low: float  # the 95% interval of `after - before`
    high: float


@dataclass(frozen=True)
class LossParts:
    """Why the loss changed. The three parts add up to its change."""

    metric: str
    harder_rows: float
    broken_inputs: float
    changed_relation: float


@dataclass(frozen=True)
class IncidentCost:
    """What became of the model's performance since an incident's onset."""

    verdict: Literal["harmful", "harmless", "unclear"]
    estimated: bool  # or else measured on labels
    changes: list[MetricChange]  # the one that the verdict rests on first
    parts: LossParts | None = None


@dataclass(frozen=True)
class Incident:
    """Rows and windows are counts of those seen; times are event times in seconds since the epoch."""

    id: int  # from 1, within a stream
    kind: Kind
    severity: Severity
    features: list[str]  # the likeliest culprit first
    summary: str
    opened_at_row: int
    opened_at_window: int
    onset_row: int
    onset_window: int
    opened_at_time: float | None = None
    onset_time: float | None = None
    state: State = "open"
    closed_at_row: int | None = None
    closed_at_window: int | None = None
    closed_at_time: float | None = None
    impact: str = ""  # why it has this severity
    symptoms: list[Symptom] = field(default_factory=list)  # those beyond the one in `summary`
    distances: dict[str, float] = field(default_factory=dict)  # psi, jensen_shannon, ks
    comparison: Comparison | None = None
    segment: IncidentSegment | None = None
    before: RowRange | None = None  # the rows behind the figures of `summary`
    after: RowRange | None = None
    trace: Trace | None = None
    cost: IncidentCost | None = None
