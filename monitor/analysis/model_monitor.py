"""Follows a stream's model: its history, its versions, its labels, and incidents' costs."""

from dataclasses import dataclass, field, replace

from driftkeel.core.checks.model_reader import ModelReader
from driftkeel.core.columns.layout import Layout
from driftkeel.core.columns.window_summary import WindowSummary
from driftkeel.core.incident import Incident, IncidentCost
from driftkeel.core.incidents.finding import Finding
from driftkeel.core.incidents.grouping import Group
from driftkeel.core.incidents.screening_state import ScreeningState
from driftkeel.core.incidents.tracker import IncidentTracker
from driftkeel.core.performance.relate import Incomparable
from driftkeel.core.window import Moment
from driftkeel.monitor.analysis.costs import Assessment, Costs
from driftkeel.monitor.analysis.label_delays import LabelDelays
from driftkeel.monitor.analysis.model_estimates import Estimates
from driftkeel.monitor.analysis.model_history import ModelHistory
from driftkeel.monitor.analysis.model_warm_up import ModelWarmUp, learn_model
from driftkeel.monitor.analysis.settings import AnalysisSettings
from driftkeel.monitor.analysis.versions import Versions
from driftkeel.monitor.analysis.warm_up import WarmUp


@dataclass
class ModelState:
    warm_up: ModelWarmUp = field(default_factory=ModelWarmUp)
    history: ModelHistory = field(default_factory=ModelHistory)
    versions: Versions = field(default_factory=Versions)
    labels: LabelDelays = field(default_factory=LabelDelays)
    assessments: dict[int, Assessment] = field(default_factory=dict)  # by open incident

    def learn(self, reader: ModelReader, warm_up: WarmUp, threshold: float | None) -> Layout:
        """The reader's layout with the model that these windows show, or as it is if that takes more."""
        layout, found = reader.layout, learn_model(reader, warm_up.table(), threshold)
        windows, self.warm_up = warm_up.windows, ModelWarmUp()
        if isinstance(found, Incomparable):
            self.warm_up = ModelWarmUp(reason=found.reason, given_up=not found.wait, outdated=True)
            if found.wait:
                for window in windows:
                    self.warm_up.hold(window, reader)
                self.warm_up.untried = 0
                return layout
        if layout.model:
            self.history.retire(layout.model)
            self.versions.forget_scores()
        return replace(layout, model=None if isinstance(found, Incomparable) else found)


@dataclass(frozen=True)
class ModelMonitor:
    settings: AnalysisSettings
    layout: Layout
    state: ModelState
    labelled: ScreeningState
    tracker: IncidentTracker
    estimates: Estimates = field(default_factory=Estimates)

    def add(self, window: WindowSummary, now: Moment, late: bool) -> WindowSummary:
        """Returns the window without the sample, which is kept here."""
        if window.model is None:
            return window
        self.state.history.add(window)
        self.state.versions.add(window)
        self.state.labels.add(window, now, late)
        return replace(window, model=replace(window.model, sample=None))

    def step(self, window: WindowSummary, now: Moment) -> list[Finding]:
        """The findings that are of no single window's statistics."""
        layout, active, findings = self.layout, self.tracker.active, []
        if window.model is None or layout.target is None:
            return []
        muted = set(window.unobserved) - set(window.dropped)
        if layout.target not in muted and -1 not in muted:
            findings += self.state.labels.step(now, layout.codings[layout.target].name, active)
            if (
                self.settings.version
                and layout.model
                and window.model.scored
                and layout.prediction not in muted
            ):
                findings += self.state.versions.step(
                    window, layout.model.coarse, self.settings.version, active
                )
        for group in self.tracker.open:
            if group.stands_alone:
                group.outdated |= group.findings[0].summary != self.tracker.incidents[group.id - 1].summary
        return findings

    def cost(self, group: Group, incident: Incident, now: Moment) -> IncidentCost | None:
        model, state, groups = self.layout.model, self.state, self.tracker.open
        if model is None or group.stands_alone:
            return incident.cost
        for closed in state.assessments.keys() - {each.id for each in groups}:
            del state.assessments[closed]
        costs = Costs(
            self.layout,
            model,
            state.history,
            self.labelled.recent,
            groups,
            state.assessments,
            self.estimates,
            self.tracker.incidents,
        )
        return costs.assess(group, now.window - incident.opened_at_window, incident.cost)

    def accept(self, group: Group) -> None:
        if group.findings[0].kind == "labels":
            self.state.labels.accept()
