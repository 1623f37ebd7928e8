"""All that a stream's page is made from, and the axis that its charts share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from driftkeel.core.incident import Incident
from driftkeel.core.report import StreamReport
from driftkeel.core.stream_history import StreamHistory
from driftkeel.core.window import Moment

Span = tuple[float, float]

NARROWEST_GAP = 0.01  # of the axis


@dataclass(frozen=True)
class View:
    report: StreamReport
    history: StreamHistory = field(default_factory=StreamHistory)
    url: str | None = None  # the daemon's. None for a report in a file
    problems: Mapping[str, str] = field(default_factory=dict)  # what is failing in the daemon, and why

    @property
    def live(self) -> bool:
        return self.url is not None

    @cached_property
    def moments(self) -> list[Moment]:
        """The points of the stream at which its row, its window and any time are known, in order."""
        past, bounds = self.report.timeline, self.history.bounds
        offset = self.report.windows - bounds[-1].window if bounds else 0
        known = [Moment(each.window + offset, each.row, each.time) for each in bounds]
        known += map(Moment, past.windows, past.rows, past.times)
        ordered = sorted({each.row: each for each in reversed(known)}.values(), key=lambda each: each.row)
        if not ordered:
            return [Moment(0, 0, None), Moment(self.report.windows, max(self.report.rows, 1), None)]
        return ordered if not ordered[0].row else [_start_before(ordered), *ordered]

    @cached_property
    def dated(self) -> bool:
        """Whether the axis is event time. Times that do not run forward give way to rows."""
        times = [each.time for each in self.moments if each.time is not None]
        return len(times) == len(self.moments) and times == sorted(times) and times[-1] > times[0]

    @cached_property
    def _places(self) -> list[float]:
        return [(each.time or 0) if self.dated else each.row for each in self.moments]

    @property
    def domain(self) -> Span:
        return self._places[0], self._places[-1]

    @cached_property
    def relevance_spans(self) -> list[Span]:
        past = self.report.timeline
        return list(pairwise([self.domain[0], *map(self.at, past.rows, past.times)]))

    def at(self, row: int, time: float | None) -> float:
        """A point's place on the axis: seconds since the epoch, or rows."""
        if not self.dated:
            return row
        rows = (each.row for each in self.moments)
        return float(np.interp(row, list(rows), self._places)) if time is None else time

    def at_window(self, window: int) -> float:
        return float(np.interp(window, [each.window for each in self.moments], self._places))

    def span_of(self, incident: Incident) -> Span:
        row = incident.closed_at_row
        end = self.domain[1] if row is None else self.at(row, incident.closed_at_time)
        return self.at(incident.onset_row, incident.onset_time), end

    @cached_property
    def stretches(self) -> list[Span]:
        """Those of the history."""
        return list(pairwise(self.at(each.row, each.time) for each in self.history.bounds))

    @cached_property
    def middles(self) -> list[float]:
        """Where each stretch is drawn. One that holds a gap is drawn at its end, where its rows are."""
        halves = [((start + end) / 2, end) for start, end in self.stretches]
        return [end if any(a < middle < b for a, b in self.gaps) else middle for middle, end in halves]

    @cached_property
    def gaps(self) -> list[Span]:
        """The times without rows that are long enough to see."""
        least = (self.domain[1] - self.domain[0]) * NARROWEST_GAP
        return sorted(gap for gap in self.history.recording.gaps if self.dated and gap[1] - gap[0] >= least)

    @cached_property
    def unlabelled(self) -> list[Span]:
        """The runs of stretches in which no row has a label, less the gaps."""
        runs: list[Span] = []
        for (start, end), share in zip(self.stretches, self.history.labelled, strict=True):
            if self.report.target and not share:
                runs.append((runs.pop()[0] if runs and runs[-1][1] == start else start, end))
        for low, high in self.gaps:
            sides = [
                side for start, end in runs for side in ((start, min(end, low)), (max(start, high), end))
            ]
            runs = [(start, end) for start, end in sides if start < end]
        return runs

    @cached_property
    def incidents_of(self) -> dict[str, list[Incident]]:
        """By each column that they name."""
        found: dict[str, list[Incident]] = {}
        for incident in self.report.incidents:
            for name in incident.features:
                found.setdefault(name, []).append(incident)
        return found

    def touching(self, column: str) -> list[Incident]:
        """The incidents that name a column, or have it in a symptom or as their segment."""
        return [
            each for each, names in zip(self.report.incidents, self._touched, strict=True) if column in names
        ]

    @cached_property
    def _touched(self) -> list[set[str]]:
        return [
            {*each.features, *(name for one in each.symptoms for name in one.features)}
            | ({each.segment.column} if each.segment else set())
            for each in self.report.incidents
        ]

    @cached_property
    def columns(self) -> dict[str, str]:
        """Each column's kind. One that the rows no longer have is "dropped"."""
        last = {change.column: change.change for change in self.report.schema_changes}
        layout = self.history.layout
        away = [c.name for at, c in enumerate(layout.codings) if at != layout.loss]
        lost = {name: "retyped" if last.get(name) == "retyped" else "dropped" for name in away}
        return {**lost, **self.report.columns}


def _start_before(known: list[Moment]) -> Moment:
    """An earlier baseline left only the ends of its stretches, so the first is taken to be like the next."""
    first, second = known[0], known[min(1, len(known) - 1)]
    if first.time is None or second.time is None or first is second:
        return Moment(0, 0, first.time)
    return Moment(0, 0, first.time - (second.time - first.time) * first.row / (second.row - first.row))
