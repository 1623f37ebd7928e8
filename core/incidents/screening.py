"""Takes windows through the checks and the detector, and turns alarms into findings."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from driftkeel.core.arrays import Floats
from driftkeel.core.checks.check import MEMORY_DELAY, Change, Past, Precedence
from driftkeel.core.checks.panel import Panel
from driftkeel.core.checks.performance import is_harmless
from driftkeel.core.columns.window_summary import Period, WindowSummary
from driftkeel.core.detection.detector import Alarm
from driftkeel.core.detection.series import effect_size
from driftkeel.core.detection.state import KEPT, REGIME_CHANGE, STEADY
from driftkeel.core.incidents.contamination import Contamination
from driftkeel.core.incidents.finding import Finding
from driftkeel.core.incidents.screening_state import ScreeningState, Variability
from driftkeel.core.incidents.triage import Triage
from driftkeel.core.window import Moment

MOST_WINDOWS, FEWEST_WINDOWS, MOST_CELLS = 40, 16, 8_000_000  # of the recent summaries
BEFORE_WINDOWS = 16
POOLED = 0.8  # how much of the stream's overdispersion each statistic is taken to have, at least
VARIABILITY_EVERY = 4  # windows


class Screening:
    """A stream has two: one for the checks that wait for labels, and one for those that do not."""

    def __init__(self, panel: Panel, state: ScreeningState) -> None:
        self.panel, self.state = panel, state
        self.detector, self.labelled = state.detector, panel.scope.labelled
        self.contamination = Contamination(panel, state.detector)
        self._triage = Triage(panel, state.detector)

    def arrange(self, relearnt: list[int], start: int, findings: Iterable[Finding]) -> None:
        """Follow a new layout, in which the `relearnt` columns have new bins from window `start` on."""
        state, fresh = self.state, self.panel.touching(relearnt)
        places = {key: at for at, key in enumerate(self.detector.keys)}
        old = np.array([places.get(key, -1) for key in self.panel.keys], np.int64)
        self.detector.arrange(self.panel.keys, fresh)
        old[fresh] = -1
        state.recent = [self._rearranged(window, old) for window in state.recent]
        state.binned_from |= dict.fromkeys(relearnt, start)
        state.memory.widen(len(self.panel.scope.layout.codings))
        state.memory.forget(relearnt)
        self.refresh(findings)

    def next_window(self, otherwise: int) -> int:
        return self.state.recent[-1].end.window if self.state.recent else otherwise

    def _rearranged(self, window: WindowSummary, old: np.ndarray) -> WindowSummary:
        measured = np.hstack([window.measured[self.labelled], np.zeros((2, 1))]).take(old, axis=1)
        return replace(window, measured={self.labelled: measured})

    def step(
        self,
        window: WindowSummary,
        hour: float,
        stream: Variability,
        widespread: bool = False,
        judging: bool = True,
    ) -> list[Finding]:
        """`widespread` says that the other screening has seen the population change."""
        state, panel, detector = self.state, self.panel, self.detector
        past = Past(state.memory, state.recent)
        values, rows = panel.complete(window, past)
        rows = np.where(panel.exempted(window, past), -rows, rows)
        rows = rows if judging else rows * ~panel.fitted
        self._keep(window)
        alarms = detector.update(panel.specs, values, rows, hour, POOLED * stream.overdispersion, judging)
        self._remember(MEMORY_DELAY * judging)
        state.widespread = widespread or (not self.labelled and self._triage.is_widespread())
        if (detector.step + 1) % VARIABILITY_EVERY == 0:
            state.variability = self._triage.variability() or state.variability
        alarms = [
            detector.demote(a)
            if a.is_break
            and (self._triage.is_only_shift(a, stream, state.widespread) or self._is_harmless(a, stream))
            else a
            for a in alarms
        ]
        return [self._finding(alarm, stream.steady) for alarm in alarms]

    def _is_harmless(self, alarm: Alarm, stream: Variability) -> bool:
        """Of an alarm in the model's performance."""
        if self.panel.statistics[alarm.series].model < 0:
            return False
        finding = self._finding(alarm, stream.steady)
        change = self.change(finding, finding.onset.window, finding.found)
        wanders = max(alarm.overdispersion, stream.overdispersion) >= STEADY
        return change is not None and is_harmless(change, wanders)

    def _keep(self, window: WindowSummary) -> None:
        own, recent = self.labelled, self.state.recent
        recent.append(replace(window, tables={own: window.tables[own]}, measured={own: window.measured[own]}))
        del recent[: -min(max(MOST_CELLS // window.tables[own].counts.size, FEWEST_WINDOWS), MOST_WINDOWS)]
        self.state.unremembered += 1

    def _remember(self, delay: int) -> None:
        state = self.state
        while state.unremembered > delay:
            window = state.recent[-state.unremembered]
            sound = np.ones(len(self.panel.scope.layout.codings) + 1, np.bool_)
            sound[self.panel.columns[self.detector.states["alarm"] >= REGIME_CHANGE]] = False
            sound[window.unobserved] = False
            self.panel.remember(state.memory, window, np.flatnonzero(sound[: len(window.numbers)]))
            state.unremembered -= 1

    def _finding(self, alarm: Alarm, steady: bool) -> Finding:
        panel, recent = self.panel, self.state.recent
        statistic, check = panel.statistics[alarm.series], panel.checks[alarm.series]
        spec = panel.specs[alarm.series]
        layout, now, rose = panel.scope.layout, recent[-1].start.window, alarm.after > alarm.before
        columns = [statistic.column] if statistic.column >= 0 else []
        columns += [statistic.partner] * (check.kind == "dependence" and statistic.partner >= 0)
        onset = recent[-min(alarm.span, len(recent))].start
        if onset.window < 0:  # in the reference
            onset = Moment(0, 0, next(w.start.time for w in recent if w.start.window >= 0))
        if held := alarm.is_break and self.contamination.explains(alarm, onset.window, now):
            alarm = replace(alarm, is_break=False, is_regime_change=False)
        effect = abs(effect_size(spec, alarm.before, alarm.after))
        steady = steady and alarm.overdispersion < STEADY
        slight = effect < statistic.tolerance.lasting and not (steady and self.detector.step >= KEPT)
        return Finding(
            check.kind,
            columns,
            [layout.codings[column].column for column in columns],
            onset,
            now - alarm.longest_span + 1,
            now,
            alarm.is_break,
            effect / max(float(spec["least"][int(rose)]), 0.01),
            precedence=check.precedence if alarm.is_break else min(check.precedence, Precedence.VALUES),
            key=panel.keys[alarm.series],
            labelled=self.labelled,
            rose=rose,
            is_regime_change=alarm.is_regime_change or (alarm.is_break and slight),
            steady=steady and self._is_unusual(alarm),
            of_prediction=statistic.column in layout.predictions and statistic.model < 0,
            lasted=now,
            held=held,
        )

    def _is_unusual(self, alarm: Alarm) -> bool:
        """Whether a shift in a steady stream is more than its ordinary life. Two features that go more
        closely together have lost nothing, and a link to a target that wanders is not steady either."""
        statistic, target = self.panel.statistics[alarm.series], self.panel.scope.layout.target
        closer = self.panel.pairs[alarm.series] and abs(alarm.after) > abs(alarm.before)
        if statistic.segment >= 0 or alarm.precedented or closer:
            return False
        return self._triage.is_steady(statistic.column) and self._triage.is_steady(target)

    def own(self, findings: Iterable[Finding]) -> list[tuple[Finding, int]]:
        """Those of the findings that are of this screening's statistics, each with its statistic's index."""
        index = self.panel.index
        return [(f, index[f.key]) for f in findings if f.labelled == self.labelled and f.key in index]

    def refresh(self, findings: Iterable[Finding]) -> None:
        """End the findings whose alarms have ended."""
        states, index = self.detector.states, self.panel.index
        alarms, recovery = states["alarm"], states["recovery"]
        for finding in findings:
            if finding.key and finding.labelled == self.labelled:
                at = index.get(finding.key)
                finding.active = at is not None and bool(alarms[at])
                if (
                    finding.active
                    and not recovery[at]
                    and self.state.recent
                    and self.state.recent[-1].measured[self.labelled][1, at]
                ):
                    finding.lasted = self.state.recent[-1].start.window

    def adopt(self, findings: Collection[Finding]) -> None:
        """Make what these findings found the baseline."""
        own = self.own(findings)
        self.detector.adopt(self.panel.specs, [at for _, at in own])
        if columns := sorted(
            {column for finding, _ in own if finding.is_break for column in finding.columns}
        ):
            first = max(
                min(finding.onset.window for finding, _ in own),
                *(self.state.binned_from.get(c, 0) for c in columns),
            )
            for window in self.state.recent:
                if window.start.window >= first:
                    self.panel.remember(self.state.memory, window, np.array(columns))

    def restart(self, columns: list[int], since: int) -> None:
        """Relearn those statistics of the columns that have moved since a window, though too little for an
        alarm."""
        if self.state.recent and (steps := self.state.recent[-1].start.window - since) > 0:
            whole = self.panel.scope.layout.target in columns and self.labelled
            moved = (np.abs(self.detector.departures(steps)) > 2) & (self.detector.states["alarm"] == 0)
            self.detector.restart(moved & (self.panel.touching(columns) | whole), steps)

    def change(self, finding: Finding, first: int, last: int) -> Change | None:
        """The finding's statistic in these windows, against the windows before. None if either are gone."""
        index = self.panel.index.get(finding.key)
        if index is None:
            return None
        since = max(
            self.state.binned_from.get(column, -(2**31)) for column in self.panel.involved[index].tolist()
        )
        usable = [window for window in self.state.recent if window.start.window >= since]
        after = [window for window in usable if first <= window.start.window <= last]
        before = [window for window in usable if window.start.window < first][-BEFORE_WINDOWS:]
        if not before or not after:
            return None
        before = self._calm_part(
            [w for w in before if (w.start.window < 0) == (before[-1].start.window < 0)], index
        )
        # A fault that began within a window has only part of its size there.
        values = [window.measured[self.labelled][0, index] for window in after[:2]]
        if len(after) > 1 and (values[1] > values[0]) == finding.rose:
            after = after[1:]
        periods = Period(before, self.labelled), Period(after, self.labelled)
        return Change(
            self.panel.scope, self.panel.statistics[index], index, finding.rose, *periods, self.state.memory
        )

    def _calm_part(self, windows: list[WindowSummary], index: int) -> list[WindowSummary]:
        """The last run of windows that holds no earlier break of the statistic."""
        withheld, newest = self.detector.withheld(index), self.state.recent[-1].start.window
        run: list[WindowSummary] = []
        for window in reversed(windows):
            if newest - window.start.window not in withheld:
                run.insert(0, window)
            elif run:
                break
        return run or windows

    def departures(self, since: int) -> Floats:
        """By column: the sum of its statistics' squared departures since a window, beyond what chance
        gives."""
        found = np.zeros(len(self.panel.scope.layout.codings) + 2)
        if self.state.recent and (steps := self.state.recent[-1].start.window - since + 1) > 0:
            squares = np.maximum(self.detector.departures(steps) ** 2 - 4, 0)
            in_segment = self.panel.involved[:, 2] >= 0  # these are many, so only their alarms count
            squares *= ~in_segment | (self.detector.states["alarm"] > 0)
            np.add.at(found, self.panel.columns, squares)
            np.add.at(found, self.panel.involved[:, 1], squares * self.panel.pairs)
        return found[:-2]
