"""Evaluates summarised windows under one layout: checks, schema, selection, and the incidents that follow."""

from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np

from driftkeel.core.arrays import Floats, Mask
from driftkeel.core.association import association
from driftkeel.core.checks.check import Scope
from driftkeel.core.checks.panel import Panel
from driftkeel.core.columns.coding import FAR, NEW
from driftkeel.core.columns.window_summary import WindowSummary
from driftkeel.core.incident import Incident, IncidentCost
from driftkeel.core.incidents.contamination import Faults
from driftkeel.core.incidents.description import Describer
from driftkeel.core.incidents.finding import Finding
from driftkeel.core.incidents.grouping import Group, common_cause
from driftkeel.core.incidents.screening import Screening
from driftkeel.core.incidents.screening_state import Variability
from driftkeel.core.incidents.trace import extend_traces
from driftkeel.core.recording import Recorder
from driftkeel.monitor.analysis.model_monitor import ModelMonitor
from driftkeel.monitor.analysis.roles import Roles
from driftkeel.monitor.analysis.selection import Selection
from driftkeel.monitor.analysis.selection_changes import SelectionChanges
from driftkeel.monitor.analysis.state import State
from driftkeel.monitor.analysis.versions import is_taken_over
from driftkeel.monitor.settings import StreamSettings

OUTGROWN = 0.005  # the share of values beyond a column's bins at which an accepted change gets new ones
RECENT_WINDOWS = 8


class Evaluator:
    def __init__(self, settings: StreamSettings, state: State) -> None:
        self.settings, self.state, self.layout, self._tracker = settings, state, state.layout, state.tracker
        states = {False: state.unlabelled} | ({} if self.layout.target is None else {True: state.labelled})
        self.screenings = {
            labelled: Screening(
                Panel(
                    Scope(self.layout, labelled, settings.id is not None, bool(settings.time)),
                    settings.false_alarms,
                    settings.min_effect,
                    Roles(settings).min_effects(self.layout),
                ),
                own,
            )
            for labelled, own in states.items()
        }
        self.model = ModelMonitor(settings, self.layout, state.model, state.labelled, state.tracker)
        self._relevant: tuple[WindowSummary | None, Floats] | None = None  # as of the newest window

    @property
    def selection(self) -> Selection:
        present: Mask = ~np.isin(self.layout.features, list(self.state.schema.away))
        return Selection(self.settings, self.layout, present)

    @property
    def selection_changes(self) -> SelectionChanges:
        steady = self.state.unlabelled.variability.steady
        return SelectionChanges(self.state.growth, self.selection, self._tracker, steady)

    def learn(self, window: WindowSummary) -> None:
        """Take a window that can only be baseline: one of the reference, or one that the bins came from."""
        window = self.model.add(window, self.state.now, late=self.state.awaiting_labels > 0)
        for labelled in window.tables:
            self.screenings[labelled].step(window, self._hour(window), Variability(), judging=False)
            self._record(window, labelled)
        if window.start.window >= 0:
            self.state.had_target |= True in window.tables
            self._grow(window)

    def evaluate(self, window: WindowSummary, awaited: int | None = None) -> None:
        """`awaited` is the target, where labels come apart from the rows."""
        state, active, hour = self.state, self._tracker.active, self._hour(window)
        if waiting := state.features_warm_up.relearn + state.target_warm_up.relearn:  # for new bins
            known = [column for name in waiting for column in self.layout.columns_of(name)]
            window = replace(window, unobserved=window.unobserved + known)
        state.had_target |= self.layout.target not in (None, *window.dropped)
        awaited = awaited if state.had_target else self.layout.target
        window, findings = self.model.add(window, state.now, late=False not in window.tables), []
        if False in window.tables and window.start.window >= state.counted[0]:
            findings += state.schema.step(window, self.layout, awaited, active)
        faults = Faults.among(active, window.start.window)
        for labelled in sorted(window.tables):
            self.screenings[labelled].contamination.mark(faults)
            findings += self.screenings[labelled].step(
                window, hour, state.unlabelled.variability, labelled and state.unlabelled.widespread
            )
            self.screenings[labelled].refresh(active)
            self._record(window, labelled)
            extend_traces(self._tracker, self.screenings[labelled])
        self.file(findings + self.model.step(window, state.now) + self._grow(window))
        if False in window.tables and not waiting and is_taken_over(window, self.layout.model_version):
            state.features_warm_up.relearn += self.settings.predictions

    def _record(self, window: WindowSummary, labelled: bool) -> None:
        if window.start.window >= self.state.counted[labelled]:
            self._recorders[labelled].add(self.state.recording, window)

    @cached_property
    def _recorders(self) -> dict[bool, Recorder]:
        return {labelled: Recorder(screening) for labelled, screening in self.screenings.items()}

    def _hour(self, window: WindowSummary) -> float:
        """The middle of a window in local hours, which is what daily habits follow."""
        if window.start.time is None or window.end.time is None:
            return np.nan
        middle = (window.start.time + window.end.time) / 2
        offset = datetime.fromtimestamp(
            min(max(middle, 0), 2**37), ZoneInfo(self.settings.timezone)
        ).utcoffset()
        return (middle + (offset or timedelta()).total_seconds()) / 3600

    def file(self, findings: list[Finding]) -> None:
        """Add findings, and bring the incidents up to date."""
        tracker, now, labelled_windows = self._tracker, self.state.now, self._labelled_windows
        if not (findings or tracker.open or tracker.closed or tracker.late_findings):
            return
        tracker.file(findings, now, self._common_cause)
        ended = tracker.settle(now, labelled_windows)
        broken = (
            Faults.among(tracker.active, now.window).broken if ended else {}
        )  # whose present level is no baseline
        settled = [finding for finding in ended if broken.keys().isdisjoint(finding.columns)]
        released = [finding for finding in ended if not broken.keys().isdisjoint(finding.columns)]
        self._describe()
        released += tracker.close_finished(now, labelled_windows, self._common_cause)
        self._describe()
        for screening in self.screenings.values():
            screening.detector.withhold([at for finding, at in screening.own(findings) if finding.held])
            screening.adopt(settled)
            screening.detector.release([at for _, at in screening.own(self._alone(released))])
        constant = {
            c
            for finding in settled
            if finding.key
            for c in finding.columns
            if self.layout.codings[c].constant
        }
        self._learn_again(sorted(constant))

    @property
    def _labelled_windows(self) -> int:
        return self.state.now.window - self.state.awaiting_labels

    def _alone(self, findings: list[Finding]) -> list[Finding]:
        """Those whose statistic no open incident has."""
        taken = {(finding.labelled, finding.key) for finding in self._tracker.active} if findings else set()
        return [finding for finding in findings if (finding.labelled, finding.key) not in taken]

    def _describe(self) -> None:
        tracker = self._tracker
        for group in (group for group in tracker.open if group.described is not None):
            incident = tracker.incidents[group.id - 1]
            if (cost := self._cost(group, incident)) is not incident.cost:
                tracker.incidents[group.id - 1], group.described = replace(incident, cost=cost), None
        for group in tracker.due(self.state.now):
            tracker.incidents[group.id - 1] = self._describer.describe(group, tracker.incidents[group.id - 1])
            group.described, group.outdated = self.state.now.window, False

    @cached_property
    def _describer(self) -> Describer:
        columns = Roles(self.settings).segment_columns(self.layout)
        if columns is None:
            columns = [c for c in self.layout.features.tolist() if self.layout.codings[c].kind != "numeric"]
        return Describer(self.layout, self.screenings, self._relevance, self.selection.k, columns, self._cost)

    def _cost(self, group: Group, incident: Incident) -> IncidentCost | None:
        return self.model.cost(group, incident, self.state.now)

    def _common_cause(self, finding: Finding, group: Group) -> bool:
        return common_cause(finding, group, self.layout, self._linked.__getitem__)

    @cached_property
    def _linked(self) -> list[set[int]]:
        linked: list[set[int]] = [set() for _ in self.layout.codings]
        for column, partners in self.layout.partners.items():
            for partner in partners:
                linked[column].add(partner)
                linked[partner].add(column)
        return linked

    def _relevance(self) -> Floats:
        """Each column's association with the outcome over the older windows or the newest, whichever is
        more."""
        labelled = self.layout.target is not None
        recent = self.screenings[labelled].state.recent
        if not recent or self._relevant is None or self._relevant[0] is not recent[-1]:
            self._relevant = next(reversed(recent), None), self._associations(recent, labelled)
        return self._relevant[1]

    def _associations(self, recent: list[WindowSummary], labelled: bool) -> Floats:
        found = np.full(len(self.layout.codings), np.nan)
        tables = [window.tables[labelled].counts for window in recent]
        tables = [table for table in tables if table.shape == tables[-1].shape]
        for part in (tables[:-RECENT_WINDOWS], tables[-RECENT_WINDOWS:]):
            if part and np.count_nonzero((total := np.add.reduce(part))[0, :, :-1].sum(axis=0)) > 1:
                found[: len(total)] = np.fmax(found[: len(total)], association(total, caution=4))
        return np.where(np.isin(np.arange(len(found)), self.layout.features), found, np.nan)

    def _grow(self, window: WindowSummary) -> list[Finding]:
        state, growth = self.state, self.state.growth
        if window.start.window < state.counted[self.layout.target is not None]:
            return []
        if self.layout.target is not None and window.model and not window.model.labels:
            return []
        table = window.tables.get(self.settings.target is not None)
        if table is not None or self.layout.target is None:
            state.samples.add(window, growth.horizon)
        if table is None or not len(self.layout.features):
            return []
        growth.add(window, table, self.layout)
        due = growth.horizon.due or growth.history.windows >= growth.due
        return self.selection_changes.step(window.end) if due else []

    def accept(self, group: Group) -> None:
        """Make an incident's change the new normal."""
        findings = group.active
        self.selection_changes.accept(group)
        self.model.accept(group)
        self._tracker.close(group, "accepted", self.state.now, self._labelled_windows)
        for screening in self.screenings.values():
            screening.restart(group.culprits, group.causes[0].onset.window)
            screening.adopt(self._alone(findings))
        changed = {
            c for f in findings if f.key or f.source == "retyped" for c in f.columns if c in group.culprits
        }
        self._learn_again([column for column in sorted(changed) if self._outgrown(column)])

    def _outgrown(self, column: int) -> bool:
        labelled, coding = column == self.layout.target, self.layout.codings[column]
        if column in self.state.schema.away or coding.constant:
            return True
        counts = self.screenings[labelled].state.recent[-1].tables[labelled].counts[column, :-1].sum(axis=1)
        shares = counts / max(counts.sum(), 1)
        beyond = shares[NEW] if coding.categorical else shares[list(FAR)].sum()
        return bool(beyond > OUTGROWN or np.abs(shares - coding.shares).sum() > 1)

    def _learn_again(self, columns: list[int]) -> None:
        for column in columns:
            warm_up = (
                self.state.target_warm_up if column == self.layout.target else self.state.features_warm_up
            )
            warm_up.relearn.append(self.layout.codings[column].column)
