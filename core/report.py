"""What is known of a stream at one moment. The JSON document, the page and the metrics all show this."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from driftkeel.core.dataset import Task
from driftkeel.core.incident import Incident, Kind, RowRange
from driftkeel.core.model_report import ModelReport, PerformanceEstimate

Definition = Literal["record", "feature", "lyapunov"]
ColumnKind = Literal["numeric", "boolean", "categorical", "ignored"]
WatchedAs = Literal[ColumnKind, "derived"]  # lists and free text are watched through derived columns
ChangeKind = Literal["added", "dropped", "retyped", "renamed", "reordered"]
SampleName = Literal["history", "recent"]
ProfileOutcome = Literal["steady", "noise", "proxy_swap", "changed"]

DEFINITIONS: tuple[Definition, ...] = get_args(Definition)


@dataclass(frozen=True)
class SchemaChange:
    change: ChangeKind
    column: str
    summary: str
    row: int
    window: int
    time: float | None = None


@dataclass(frozen=True)
class StabilityPoint:
    """The three scores after `window` windows, each with its band in shuffled order."""

    window: int
    time: float | None
    scores: dict[Definition, float | None]
    bands: dict[Definition, tuple[float, float]]


@dataclass(frozen=True)
class RecentStability:
    """The three scores on the newest windows alone, each with the band that the baseline's windows give."""

    record: float | None = None
    feature: float | None = None
    lyapunov: float | None = None
    departed: bool | None = None  # None until there is a baseline
    departure: float | None = None  # as a share of the threshold at which `departed` is true
    bands: dict[Definition, tuple[float, float]] = field(default_factory=dict)
    covers: RowRange | None = None
    selected: list[str] = field(default_factory=list)
    moved: list[str] = field(default_factory=list)  # the features whose weights departed, the furthest first
    incident: int | None = None  # the one that explains the departure

    @property
    def scores(self) -> dict[Definition, float | None]:
        return {name: getattr(self, name) for name in DEFINITIONS}


@dataclass(frozen=True)
class Timeline:
    """A stream's past at a bounded resolution."""

    stability: list[StabilityPoint] = field(default_factory=list)
    windows: list[int] = field(default_factory=list)  # where each stretch of the heat map ends
    rows: list[int] = field(default_factory=list)
    times: list[float | None] = field(default_factory=list)
    relevance: dict[str, list[float | None]] = field(default_factory=dict)  # 0 to 1, by feature and stretch


@dataclass(frozen=True)
class Rebaseline:
    """A new baseline, which holds for what follows `row` rows and `window` windows."""

    row: int
    window: int
    time: float | None = None
    reference: str | None = None  # the fingerprint of the training data, if it was learnt from any


@dataclass(frozen=True)
class MutedPeriod:
    """Windows that raise no incident and stay out of the baseline. Times are seconds since the epoch."""

    column: str | None  # None for the whole stream
    from_row: int
    to_row: int | None = None  # None while it lasts
    until: float | None = None
    holiday: str | None = None  # its date and name, unless the period was asked for with `mute`
    from_window: int | None = None  # None until it has met a window
    to_window: int | None = None


@dataclass(frozen=True)
class ProfileVerdict:
    """The recurrent set of recent rows against those of equally large samples of the baseline."""

    outcome: ProfileOutcome
    summary: str = ""
    entered: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    swaps: list[tuple[str, str]] = field(default_factory=list)  # a feature that left, and its proxy
    baseline_frequency: dict[str, float] = field(default_factory=dict)  # the mean over those samples
    kuncheva_band: tuple[float, float] | None = None  # the lowest and highest among them
    baseline: RowRange | None = None


@dataclass(frozen=True)
class RecurrenceProfile:
    """The headline figures of a resampling profile on a sample of the stream."""

    sample: SampleName
    selector: str
    k: int
    rows: int
    window: int  # how many windows had been seen when the sample was taken
    frequency: dict[str, float]
    jaccard: float
    kuncheva: float | None
    score: float | None
    score_name: str
    covers: RowRange | None = None  # the rows that the sample is drawn from
    verdict: ProfileVerdict | None = None  # of the recent sample, once there is a baseline


@dataclass(frozen=True)
class LabelFeed:
    """How late labels are coming in. Silences and delays are in windows."""

    received: int = 0
    unmatched: int = 0  # no row has come with their id
    corrected: int = 0  # they changed an earlier label
    late: int = 0  # they were a row's first, and its window had been judged already
    recent_unmatched: float | None = None  # their share of the latest 1,000
    waiting_windows: int = 0
    silence: int | None = None  # since a row last got a label. None until one has
    usual_silence: int | None = None  # the second longest so far
    delay: float | None = None  # from rows to their labels, in the last three windows in which any came
    usual_delay: float | None = None  # the median of the 100 such windows before


@dataclass(frozen=True)
class Note:
    """Why someone accepted, muted or rebaselined."""

    action: Literal["accept", "mute", "rebaseline"]
    text: str
    time: float  # by the daemon's clock
    row: int
    incidents: list[int] = field(default_factory=list)  # that the action closed
    column: str | None = None


@dataclass(frozen=True)
class StreamReport:
    """A value that is not known yet is None or absent, never 0."""

    name: str = ""
    rows: int = 0  # stored rows, the open window included
    rejected_rows: int = 0
    windows: int = 0
    state: Literal["learning", "watching"] = "learning"
    stale: bool = False
    target: str | None = None
    prediction: str | None = None
    predictions: list[str] = field(default_factory=list)  # all its columns, where it has several
    task: Task = "none"
    selector: str | None = None
    k: int | None = None
    columns: dict[str, WatchedAs] = field(default_factory=dict)
    ignored: dict[str, str] = field(default_factory=dict)  # why each ignored column is left out
    stability: dict[Definition, float | None] = field(default_factory=lambda: dict.fromkeys(DEFINITIONS))
    bands: dict[Definition, tuple[float, float]] = field(default_factory=dict)
    recent: RecentStability = field(default_factory=RecentStability)
    selected: list[str] = field(default_factory=list)
    relevance: dict[str, float] = field(default_factory=dict)  # 0 to 1
    evidence: dict[str, float] = field(default_factory=dict)  # by feature, as a share of its threshold
    cannot_judge: dict[Kind, str] = field(default_factory=dict)  # why a check is not running
    unjudged: str | None = None  # why no row has been judged yet, or why the last rows were not
    cycles: list[str] = field(default_factory=list)  # those learned, such as "24 windows (1 day)"
    incidents: list[Incident] = field(default_factory=list)
    noticed_at: dict[int, float] = field(default_factory=dict)  # by incident: a daemon's clock at its opening
    schema_changes: list[SchemaChange] = field(default_factory=list)
    label_coverage: float | None = None
    labels: LabelFeed | None = None  # None unless the stream takes late labels
    performance: dict[str, float] = field(default_factory=dict)  # recent, realised; by measure
    model: ModelReport | None = None  # None until the prediction has been compared with labels
    estimate: PerformanceEstimate | None = None  # None unless rows with a prediction lack their labels
    profiles: list[RecurrenceProfile] = field(default_factory=list)
    timeline: Timeline = field(default_factory=Timeline)
    rebaselines: list[Rebaseline] = field(default_factory=list)
    mutes: list[MutedPeriod] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)  # the latest, oldest first
    misplaced_rows: int = 0  # they are in another time window than their own
    erased_rows: int = 0  # they still count in `rows`, so that no row number changes
