"""A stream's report as a frame, a figure, a page and a JSON document."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

import msgspec

from driftkeel.connectors.source import Reject
from driftkeel.core.incident import SEVERITIES, Incident, Severity, is_at_least
from driftkeel.core.model_report import PerformanceEstimate, PerformancePoint
from driftkeel.core.names import require
from driftkeel.core.report import Definition, StreamReport
from driftkeel.core.stream_history import StreamHistory
from driftkeel.monitor.replay.gate import failures
from driftkeel.monitor.settings import StreamSettings

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

INCIDENT_COLUMNS = ["id", "kind", "severity", "state", "features", "summary"]
ROW_COLUMNS = ["onset_row", "opened_at_row", "closed_at_row"]
TIME_COLUMNS = ["onset_time", "opened_at_time", "closed_at_time"]
PERFORMANCE_COLUMNS = ["from_window", "to_window", "rows", "from_time", "to_time", "estimated"]


@dataclass(frozen=True, repr=False)
class ReplayResult:
    """What is known of a stream after some rows. `report` has all of it."""

    report: StreamReport
    settings: StreamSettings  # as used, with the window that was chosen
    rejects: list[Reject] = field(default_factory=list)  # some of the rows that could not be used
    reordered: bool = False  # whether the rows had to be put in time order
    history: StreamHistory = field(default_factory=StreamHistory, compare=False)  # for the page

    @property
    def incidents(self) -> list[Incident]:
        return self.report.incidents

    @property
    def stability(self) -> dict[Definition, float | None]:
        return self.report.stability

    @property
    def window(self) -> int | str:
        """As a config file spells it."""
        spelt: int | str = self.settings.model_dump(include={"window"})["window"]
        return spelt

    def reached(self, severity: Severity) -> bool:
        """Whether any incident, open or closed, is this severe or worse."""
        least = require(severity, SEVERITIES, "severity", "severity")
        return any(is_at_least(incident.severity, least) for incident in self.incidents)

    def failures(self, severity: Severity = "warning") -> list[str]:
        """Why `--fail-on` would fail: incidents this severe, or rows that were not judged."""
        least = require(severity, SEVERITIES, "severity", "severity")
        return failures(self.report, cast(Severity, least))

    def to_frame(self) -> "pd.DataFrame":
        """A row for each incident."""
        import pandas as pd

        frame = pd.DataFrame(map(vars, self.incidents), columns=INCIDENT_COLUMNS + ROW_COLUMNS + TIME_COLUMNS)
        return _with_times(frame, TIME_COLUMNS).astype(dict.fromkeys(ROW_COLUMNS, "Int64")).set_index("id")

    def performance_frame(self) -> "pd.DataFrame":
        """A row for each labelled window, and a last one for the estimate if rows await their labels.

        Each metric has a column, and two more for its 95% interval, such as `auc_low` and `auc_high`.
        """
        import pandas as pd

        model, estimate = self.report.model, self.report.estimate
        points: list[PerformancePoint | PerformanceEstimate] = [
            *(model.series if model else ()),
            *([estimate] if estimate else ()),
        ]
        records = [
            {name: getattr(point, name) for name in ("from_window", "to_window", "rows")}
            | {
                "from_time": point.span.from_time,
                "to_time": point.span.to_time,
                "estimated": point is estimate,
            }
            | {
                name + suffix: value
                for name, each in point.metrics.items()
                for suffix, value in (("", each.value), ("_low", each.low), ("_high", each.high))
            }
            for point in points
        ]
        frame = pd.DataFrame(records, columns=None if records else PERFORMANCE_COLUMNS)
        return _with_times(frame, ["from_time", "to_time"])

    def plot(self) -> "Figure":
        """The features' relevance and the incidents, window by window."""
        from driftkeel.dashboards.figures.stream import stream_figure

        return stream_figure(self.report)

    def to_html(self) -> str:
        """The report, as one page that needs no other file."""
        from driftkeel.dashboards.web.pages import render_report
        from driftkeel.dashboards.web.view import View

        return render_report(View(self.report, self.history))

    def to_dict(self) -> dict[str, Any]:
        """The document that `driftkeel replay --json` prints."""
        document: dict[str, Any] = msgspec.to_builtins(self.report)
        return document | {"window": self.window, "reordered": self.reordered}

    def __repr__(self) -> str:
        report = self.report
        return (
            f"ReplayResult(rows={report.rows}, windows={report.windows}, incidents={len(report.incidents)})"
        )

    def _repr_html_(self) -> str:
        from html import escape

        frame = '<iframe title="Driftkeel" sandbox="allow-scripts" style="{}" srcdoc="{}"></iframe>'
        return frame.format("width:100%;height:720px;border:0", escape(self.to_html()))


def _with_times(frame: "pd.DataFrame", names: list[str]) -> "pd.DataFrame":
    import pandas as pd

    return frame.assign(
        **{name: pd.to_datetime(frame[name].astype(float), unit="s", utc=True) for name in names}
    )
