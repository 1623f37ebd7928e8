"""Reports a change in the selection: within the incident that explains it or, failing that, as a finding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from driftkeel.core.checks.check import Precedence
from driftkeel.core.incident import Incident
from driftkeel.core.incidents.finding import Finding
from driftkeel.core.incidents.grouping import Group
from driftkeel.core.incidents.tracker import IncidentTracker
from driftkeel.core.report import RecentStability, StabilityPoint
from driftkeel.core.stability.chains import SHUFFLES
from driftkeel.core.stability.horizon import HORIZON, STRIDE
from driftkeel.core.window import Moment
from driftkeel.monitor.analysis.selection import Growth, Selection, SelectionChange

RECENT, GROWING = "recent selection", "selection"  # the sources of findings
BANDED_EVERY = 3  # points of the timeline. A band costs most of a reading, and changes slowly
CONFIRMED = 3 * STRIDE  # windows for which a departure holds before it is reported by itself


@dataclass(frozen=True)
class SelectionChanges:
    growth: Growth
    selection: Selection
    tracker: IncidentTracker
    steady: bool  # whether the stream as a whole varies little more than sampling makes it

    def step(self, now: Moment) -> list[Finding]:
        """Make whichever readings are due."""
        recent = self._read_recent(now) if self.growth.horizon.due else []
        return recent + (self._read_growing(now) if self.growth.history.windows >= self.growth.due else [])

    def recent(self) -> RecentStability:
        """The recent scores as they are now, with the incident that explains any departure."""
        shift = self.selection.shift(self.growth)
        incident = self._explanation(shift.moved) if shift and shift.moved else None
        return replace(
            self.selection.read_recent(self.growth, shift), incident=incident.id if incident else None
        )

    def accept(self, group: Group) -> None:
        """Make the departure that this open incident explains the baseline."""
        shift = self.selection.shift(self.growth)
        if shift and shift.moved and self._group(self._explanation(shift.moved)) is group:
            self.growth.horizon.settle()

    def _explanation(self, features: Sequence[int]) -> Incident | None:
        """The incident that explains the present departure of these features, an open one if there is one."""
        horizon = self.growth.horizon
        onset = (horizon.onset or horizon.recent[0].start).window
        return max(self._explaining(features, onset, onset), key=_preference, default=None)

    def _read_recent(self, now: Moment) -> list[Finding]:
        horizon, shift = self.growth.horizon, self.selection.shift(self.growth)
        moved = shift.moved if shift else []
        incident = self._explanation(moved) if moved else None
        group, findings = self._group(incident), []
        if shift and moved and (incident or horizon.unexplained + STRIDE >= CONFIRMED):
            told = group and any(finding.source == RECENT for finding in group.findings)
            if (
                (group or not incident)
                and not told
                and (change := self.selection.recent_change(self.growth, shift))
            ):
                findings = self._report(change, RECENT, group, now)
        own = [finding for finding in self.tracker.active if finding.source == RECENT]
        for finding in own:
            finding.active = bool(moved)
        horizon.advance(bool(moved), explained=group is not None and bool(group.breaks))
        return findings

    def _read_growing(self, now: Moment) -> list[Finding]:
        growth = self.growth
        reading = self.selection.read(growth, 0 if len(growth.points) % BANDED_EVERY else SHUFFLES)
        growth.points.append(StabilityPoint(now.window, now.time, reading.scores, reading.bands))
        # While the recent windows depart, they tell the change better.
        change = None if growth.horizon.onset else self.selection.growing_change(growth, reading)
        growth.due += growth.interval
        if change is None:
            return []
        growth.reported = sorted({*growth.reported, *self._columns(change.features)})
        # The growing data holds every change that there ever was, and shows it long after the windows did.
        incident = max(
            self._explaining(change.features, change.onset.window, 0), key=_preference, default=None
        )
        group = self._group(incident)
        return self._report(change, GROWING, group, now) if group or not incident else []

    def _explaining(self, features: Sequence[int], onset: int, since: int) -> Iterator[Incident]:
        """The incidents that began about the `onset`, or that were on related columns after `since`."""
        related = self._related(features)
        for incident in reversed(self.tracker.incidents):
            if incident.closed_at_window is not None and incident.closed_at_window < since - HORIZON:
                continue
            named = set(incident.features).union(*(symptom.features for symptom in incident.symptoms))
            if -HORIZON <= incident.onset_window - onset <= HORIZON or not related.isdisjoint(named):
                yield incident

    def _related(self, features: Sequence[int]) -> set[str]:
        layout, columns = self.selection.layout, set(self._columns(features))
        links = ({column, *partners} for column, partners in layout.partners.items() if column in columns)
        backwards = (
            column for column, partners in layout.partners.items() if not columns.isdisjoint(partners)
        )
        related = columns.union(*links, backwards, [] if layout.target is None else [layout.target])
        return {layout.codings[column].name for column in related}

    def _columns(self, features: Sequence[int]) -> list[int]:
        columns: list[int] = self.selection.layout.features[np.array(features, np.int64)].tolist()
        return columns

    def _group(self, incident: Incident | None) -> Group | None:
        return next((group for group in self.tracker.open if incident and group.id == incident.id), None)

    def _report(
        self, change: SelectionChange, source: str, group: Group | None, now: Moment
    ) -> list[Finding]:
        """Within an incident the change is a symptom, which neither keeps it open nor makes it worse."""
        names, found = self.selection.layout.feature_names, now.window - 1
        finding = Finding(
            "stability",
            self._columns(change.features),
            [names[feature] for feature in change.features],
            change.onset,
            earliest=group.onset if group else change.earliest,
            found=found,
            is_break=False,
            effect=0.0 if group else change.effect,
            source=source,
            summary=change.summary,
            precedence=Precedence.MODEL if group else Precedence.LINKS,
            active=group is None,
            labelled=self.selection.layout.target is not None,
            steady=group is None and self.steady and change.steady,
            held=group is not None,
        )
        if group is None:
            return [finding]
        group.findings.append(finding)
        group.described = None
        return []


def _preference(incident: Incident) -> tuple[bool, bool, int]:
    return incident.state == "open", incident.severity != "info", incident.id
