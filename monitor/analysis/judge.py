"""Judges summarised windows under one layout: checks, schema, selection, and the incidents that follow."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np

from driftkeel.core.arrays import Mask
from driftkeel.core.coding import FAR, NEW
from driftkeel.core.detection import scan
from driftkeel.core.detection.association import association
from driftkeel.core.detection.casebook import Case
from driftkeel.core.detection.digest import Digest
from driftkeel.core.detection.finding import GROSS, Finding
from driftkeel.core.detection.lane import Lane
from driftkeel.core.detection.narrator import Narrator
from driftkeel.core.detection.panel import Panel
from driftkeel.core.detection.refitting import refit_due
from driftkeel.core.detection.severity import Standing
from driftkeel.core.detection.watch import NEVER
from driftkeel.core.profile.recurrence import recurrence
from driftkeel.core.report import StabilityPoint
from driftkeel.core.selectors.registry import default_selector, get_filter
from driftkeel.monitor.analysis.selection import Selection
from driftkeel.monitor.analysis.state import State
from driftkeel.monitor.settings import StreamSettings

NEIGHBOURLY = 0.4  # the correlation from which a column may be dragged along by another
OUTGROWN = 0.005  # the share of values beyond a column's bins at which an accepted change gets new ones
RESAMPLES = 10


class Judge:
    def __init__(self, settings: StreamSettings, state: State) -> None:
        self.settings, self.state, self.layout = settings, state, state.layout
        states = {False: state.unlabelled} | ({} if self.layout.target is None else {True: state.labelled})
        self.lanes = {
            labelled: Lane(Panel(self.layout, labelled, settings.false_alarms, settings.min_effect), lane)
            for labelled, lane in states.items()
        }
        self._narrator = Narrator(
            state.casebook,
            self.layout,
            self.lanes,
            self._standings,
            self._relevance,
            lambda column: state.samples.column(column),
        )

    @property
    def selection(self) -> Selection:
        present: Mask = ~np.isin(self.layout.features, list(self.state.schema.away))
        return Selection(self.settings, self.layout, present)

    def learn(self, digest: Digest) -> None:
        """Take a window that can only be baseline: one of the reference, or one that the bins came from."""
        for labelled in digest.glimpses:
            self.lanes[labelled].step(digest, self._clock(digest), [])
        if False in digest.glimpses:
            self.state.stuck.step(digest, self.lanes[False], [], judging=False)
        if digest.start.window >= 0:
            self._grow(digest)

    def judge(self, digest: Digest, excused: int | None = None) -> None:
        state, active = self.state, self.state.casebook.active
        findings = []
        if False in digest.glimpses and digest.start.window >= state.counted[0]:
            findings += state.schema.step(digest, self.layout, excused, active)
        for labelled in sorted(digest.glimpses):
            findings += self.lanes[labelled].step(digest, self._clock(digest), active)
            findings += state.straying.step(self.lanes[labelled], active + findings)
        if False in digest.glimpses:
            findings += state.stuck.step(digest, self.lanes[False], active, judging=True)
        self.file(findings)
        self._grow(digest)
        self.settle(digest.glimpses)

    def _clock(self, digest: Digest) -> float:
        """The middle of a window in local time, which is what daily habits follow."""
        if digest.start.time is None or digest.end.time is None:
            return np.nan
        middle = (digest.start.time + digest.end.time) / 2
        offset = datetime.fromtimestamp(
            min(max(middle, 0), 2**37), ZoneInfo(self.settings.timezone)
        ).utcoffset()
        return middle + (offset or timedelta()).total_seconds()

    def file(self, findings: list[Finding]) -> None:
        for finding in sorted(
            findings, key=lambda finding: (finding.kind == "dependence", -finding.strength)
        ):
            self.state.casebook.file(
                finding,
                self.state.now,
                self._neighbours(finding.columns) if len(finding.columns) == 1 else set(),
            )

    def settle(self, lanes: Iterable[bool]) -> None:
        """Bring the incidents up to date, and the baselines that are due."""
        self.state.casebook.reopen_unfinished(self.state.now.window - self.state.awaiting_labels)
        self._narrator.update(self.state.now.window)
        self.state.casebook.resolve_finished(self.state.now)
        for labelled in lanes:
            refit_due(self.lanes[labelled].watch, self.lanes[labelled].panel)

    def _neighbours(self, columns: list[int]) -> set[int]:
        panel, watch = self.lanes[False].panel, self.lanes[False].watch
        close = (
            (np.abs(watch.baseline[scan.LEVEL]) >= NEIGHBOURLY)
            & (panel.partners >= 0)
            & (watch.judged < NEVER)
        )
        close &= panel.touching(columns)
        return {*panel.columns[close].tolist(), *panel.partners[close].tolist()}

    def _grow(self, digest: Digest) -> None:
        state, growth = self.state, self.state.growth
        if digest.start.window < state.counted[self.layout.target is not None]:
            return
        glimpse = digest.glimpses.get(self.settings.target is not None)
        if glimpse is not None or self.layout.target is None:
            state.samples.add(digest)
        if glimpse is None or not len(self.layout.features):
            return
        growth.add(digest, glimpse.summary, self.layout)
        if growth.history.windows >= growth.due:
            self._read_selection(digest)
            growth.due += growth.interval

    def _read_selection(self, digest: Digest) -> None:
        growth, selection, casebook = self.state.growth, self.selection, self.state.casebook
        reading = selection.read(growth)
        growth.points.append(
            StabilityPoint(digest.end.window, digest.end.time, reading.scores, reading.bands)
        )
        entered, left = selection.movers(growth, reading)
        moved = set(self.layout.features[entered + left].tolist())
        turn = reading.turn
        displaced = set(self.layout.features[turn.entered + turn.left if turn else []].tolist())
        for finding in casebook.active:
            finding.active &= finding.source != "selection" or not displaced.isdisjoint(finding.columns)
        if not moved - set(growth.reported):
            return
        growth.reported = sorted({*growth.reported, *moved})
        finding = selection.finding(growth, reading, entered, left)
        casebook.file_slow(finding, self.state.now, self._entourage(finding))

    def _entourage(self, finding: Finding) -> set[str]:
        """The columns whose change could have moved the selection in this way."""
        columns = {
            *finding.columns,
            *self._neighbours(finding.columns),
            self.layout.target,
            self.layout.prediction,
        }
        return {self.layout.codings[column].name for column in columns if column is not None}

    def _standings(self, columns: list[int]) -> list[Standing]:
        """From the target or, until it has been seen, from the prediction."""
        layout, labelled = self.layout, self.layout.target is not None
        outcome, lane = layout.outcome(labelled), self.lanes[labelled]
        columns = [column for column in columns if column in self._positions]
        samples = self.state.samples.datasets(layout, layout.features, labelled) if columns else {}
        if outcome is None or not samples or not lane.glimpses:
            return []
        selection = self.selection
        selector = (
            selection.filter if selection.filter.supervised else get_filter(default_selector(outcome.task))
        )
        history, recent = (
            recurrence(data, selector, selection.k, self.settings.seed, RESAMPLES)
            for data in samples.values()
        )
        standings = []
        for column in columns:
            at, name = self._positions[column], layout.codings[column].name
            relevance = self._relevance(column)
            standings.append(Standing(name, outcome.coding.name, relevance, history[at], recent[at]))
        return standings

    def _relevance(self, column: int) -> float:
        """A column's association with the outcome over the older windows or the newest, whichever is more."""
        glimpses = self.lanes[self.layout.target is not None].glimpses
        if not glimpses:
            return 0.0
        tables = [
            glimpses.sight(column, windows).table
            for windows in (glimpses.windows[:-8], glimpses.windows[-8:])
        ]
        return float(np.nanmax([0.0, *association(np.array(tables), caution=4)]))

    @cached_property
    def _positions(self) -> dict[int, int]:
        return {column: at for at, column in enumerate(self.layout.features.tolist())}

    def accept(self, case: Case) -> list[str]:
        """Make a case's change the new normal. Returns the columns that need new bins for that."""
        state, active = self.state, [finding for finding in case.findings if finding.active]
        state.casebook.close(case, "accepted", state.now)
        still_open = {key for finding in state.casebook.active for key in finding.keys}
        changed = [
            c
            for finding in active
            if finding.source in ("statistics", "stuck", "straying")
            for c in finding.columns
        ]
        for lane in self.lanes.values():
            own = {key for finding in active if lane.owns(finding) for key in finding.keys}
            chosen = lane.panel.touching(
                [column for column in case.culprits if column in changed or column == case.broken]
            )
            chosen[[lane.panel.index[key] for key in own if key in lane.panel.index]] = True
            chosen[[lane.panel.index[key] for key in still_open if key in lane.panel.index]] = False
            if chosen.any() and lane.glimpses:
                latest = max(finding.onset.window for finding in active)
                lane.watch.restart(chosen, max(latest + 1, lane.watch.newest - 23))
        columns = {finding.columns[0] for finding in active if self._outgrown(finding)}
        return [self.layout.codings[column].name for column in sorted(columns)]

    def _outgrown(self, finding: Finding) -> bool:
        if finding.source == "retyped":
            return True
        if finding.kind not in ("distribution", "target") or finding.after is None:
            return False
        coding, shares = self.layout.codings[finding.columns[0]], finding.after.shares
        beyond = shares[NEW] if coding.categorical else shares[list(FAR)].sum()
        return bool(beyond > OUTGROWN or (not coding.categorical and finding.effect > GROSS))
