"""One lane of a stream: turns its statistics' departures into findings, and keeps those up to date."""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from driftkeel.core.arrays import Floats, Ints
from driftkeel.core.detection import scan
from driftkeel.core.detection.checks.performance import adwin_confirms
from driftkeel.core.detection.digest import Digest, Glimpse, Moment
from driftkeel.core.detection.excuses import (
    ABRUPT,
    LONGEST_BLIP,
    SMOOTH,
    Blip,
    Blips,
    over,
    recurs,
    steepness,
    young,
)
from driftkeel.core.detection.finding import Finding
from driftkeel.core.detection.panel import Panel
from driftkeel.core.detection.statistic import Change, Sight
from driftkeel.core.detection.watch import LONGEST_SPAN, NEVER, ONSET_REACH, Watch
from driftkeel.core.incident import Kind

MOST_GLIMPSES, FEWEST_GLIMPSES, MOST_CELLS = 72, 24, 8_000_000
AFTER_WINDOWS = 24
SUDDEN = 4  # windows
SUPPORTING = 3.5  # standard errors at which a change beside an incident's own is mentioned too


@dataclass
class LaneState:
    watch: Watch = field(default_factory=Watch)
    blips: Blips = field(default_factory=Blips)
    glimpses: list[Glimpse] = field(default_factory=list)
    binned_from: dict[int, int] = field(default_factory=dict)  # by column: the window since its bins stand


class Lane:
    def __init__(self, panel: Panel, state: LaneState) -> None:
        self.panel, self.state, self.watch = panel, state, state.watch

    def next_window(self, otherwise: int) -> int:
        return self.watch.newest + 1 if self.watch.record.size else otherwise

    def adopt(self, learnt: list[int], start: int, fitted_until: int, findings: list[Finding]) -> None:
        """Follow a new panel, in which the `learnt` columns have new bins from window `start` on. What
        `findings` hold in the old bins can no longer be compared, and is let go."""
        panel, outcome = self.panel, self.panel.layout.outcome(self.panel.labelled)
        self.watch.adopt(panel, start, fitted_until, panel.touching(learnt))
        self.state.binned_from |= dict.fromkeys(learnt, start)
        held = {panel.keys[index] for index in np.flatnonzero(self.watch.held)}
        for finding in findings:
            if self.owns(finding):
                finding.keys = [key for key in finding.keys if key in held]
                finding.active &= bool(finding.keys)
            if (outcome and outcome.index in learnt) or not {*learnt}.isdisjoint(finding.columns):
                if finding.labelled == panel.labelled:
                    finding.before = finding.after = None
                finding.before_labelled = finding.after_labelled = None

    def step(self, digest: Digest, active: list[Finding]) -> list[Finding]:
        """Judge a window. Findings in `active` are extended or ended in place; new ones are returned."""
        glimpse, glimpses = digest.glimpses[self.panel.labelled], self.state.glimpses
        glimpses.append(glimpse)
        del glimpses[: -min(max(MOST_CELLS // glimpse.summary.counts.size, FEWEST_GLIMPSES), MOST_GLIMPSES)]
        spans, doubted = self.watch.step(
            self.panel, digest.start.window, self._clock(digest), glimpse.measured
        )
        departed = self._departed(spans, doubted) if doubted.any() else []
        recovered, jumped = self.watch.review()
        if not (departed or recovered or jumped):
            return []
        mine = [finding for finding in active if self.owns(finding)]
        self._release(mine, {self.panel.keys[index] for index in recovered})
        return self._raise(departed, jumped, [finding for finding in mine if finding.active])

    def _departed(self, spans: Ints, doubted: Ints) -> list[int]:
        """The statistics that have newly left their baseline, with no excuse."""
        watch = self.watch
        watch.doubt(doubted * ~young(watch, self.panel, watch.judged))
        candidates = np.flatnonzero((watch.evidence >= 1) & (doubted > 0)).tolist()
        watch.evidence[[index for index in candidates if self._excused(index, int(spans[index]))]] = 0.99
        return [index for index in candidates if watch.evidence[index] >= 1]

    def _excused(self, index: int, span: int) -> bool:
        watch = self.watch
        if over(watch, index, span):
            return True
        if young(watch, self.panel, watch.newest - ONSET_REACH)[index]:
            onset = watch.onset(index)[0]
            if (
                young(watch, self.panel, onset)[index]
                and steepness(watch, index, onset, watch.newest - onset + 1) < ABRUPT
            ):
                return True
        return recurs(watch, index, span) or self.state.blips.excuse(watch, self._columns(index), index, span)

    def _release(self, findings: list[Finding], keys: set[str]) -> None:
        for finding in findings:
            released = [key for key in finding.keys if key in keys]
            finding.keys = [key for key in finding.keys if key not in keys]
            finding.active = bool(finding.keys)
            if released and not finding.active:
                self._learn_from(finding, self.panel.index[released[0]])

    def _learn_from(self, finding: Finding, index: int) -> None:
        """A departure that ended by itself says something about what is normal."""
        watch, onset = self.watch, finding.onset.window
        lasted = max(watch.newest - onset - 2, 1)  # recovery takes three windows to show
        for column in finding.columns:
            self.state.blips.note(column, Blip(onset, lasted, finding.effect))
        if steepness(watch, index, onset, lasted * 2 // 3) < SMOOTH and lasted > LONGEST_BLIP:
            # It swelled and faded, as wander and cycles do, so its windows belong in the baseline.
            alike = (
                (self.panel.columns == finding.columns[0])
                & (self.panel.kinds == finding.kind)
                & (watch.held == 0)
            )
            watch.record.suspect[watch.record.since(onset - LONGEST_SPAN), alike] = False

    def owns(self, finding: Finding) -> bool:
        return finding.source == "statistics" and finding.labelled == self.panel.labelled

    def _clock(self, digest: Digest) -> float:
        if not self.watch.timed:
            return digest.start.window
        start, end = digest.start.time, digest.end.time
        return np.nan if start is None or end is None else (start + end) / 2

    def _raise(self, departed: list[int], jumped: list[int], active: list[Finding]) -> list[Finding]:
        """One finding for each kind of change in each column or pair."""
        watch, standing = self.watch, {(finding.kind, *finding.columns): finding for finding in active}
        raised: dict[tuple[object, ...], Finding] = {}
        for index in jumped + sorted(departed, key=lambda index: -watch.evidence[index]):
            if self._kind(index) == "performance" and not self._loss_rose():
                continue
            subject = (self._kind(index), *self._columns(index))
            onsets = (watch.newest,) * 3 if watch.held[index] else watch.onset(index)
            sudden = watch.newest - onsets[0] < SUDDEN
            # On top of an open change of the same kind, only a leap is news.
            leap = bool(watch.held[index]) or (sudden and self.panel.statistics[index].aspect == "very far")
            finding = raised.get(subject) or (None if leap else standing.get(subject))
            if finding is None:
                finding = raised[subject] = self._finding(index, *onsets)
                finding.sudden, finding.leap, finding.strength = sudden, leap, float(watch.evidence[index])
            finding.keys.append(self.panel.keys[index])
            if not watch.held[index]:
                watch.hold(index, onsets[0])
        return list(raised.values())

    def _loss_rose(self) -> bool:
        return adwin_confirms(np.concatenate([glimpse.losses for glimpse in self.state.glimpses]))

    def _kind(self, index: int) -> Kind:
        return cast(Kind, str(self.panel.kinds[index]))

    def _columns(self, index: int) -> list[int]:
        columns = self.panel.statistics[index].columns
        return columns[:1] if self.panel.checks[index].kind == "relevance" else columns

    def _finding(self, index: int, onset: int, earliest: int, latest: int) -> Finding:
        columns = self._columns(index)
        names = [self.panel.layout.codings[column].name for column in columns]
        finding = Finding(self._kind(index), columns, names, self.moment(onset), earliest, latest)
        finding.labelled, finding.before = self.panel.labelled, self.before(columns[0], onset)
        return finding

    def moment(self, window: int) -> Moment:
        starts = [glimpse.start for glimpse in self.state.glimpses]
        return next((start for start in starts if start.window >= max(window, 0)), starts[-1])

    def before(self, column: int, onset: int) -> Sight:
        """The column in its ordinary windows. The last is left out, as the change may have begun in it."""
        record = self.watch.record
        recent = record.last(MOST_GLIMPSES)
        odd = record.suspect[recent][:, self.panel.columns == column].any(axis=1)
        sight = self.sight(column, -NEVER, onset - 1, set(record.numbers[recent][odd].tolist()))
        return sight if sight.counts.any() else self.sight(column, -NEVER, max(onset, self.oldest + 1))

    def after(self, column: int, onset: int) -> Sight:
        return self.sight(column, self._settled(onset), NEVER)

    @property
    def oldest(self) -> int:
        return self.state.glimpses[0].start.window

    def _settled(self, onset: int) -> int:
        """The first window that shows the change in full, as the onset's own may show only a part."""
        newest = self.watch.newest
        return max(min(onset + 1, newest), newest - AFTER_WINDOWS + 1)

    def sight(self, column: int, first: int, end: int, skipped: Container[int] = ()) -> Sight:
        first = max(first, self.state.binned_from.get(column, -NEVER))
        glimpses = [glimpse for glimpse in self.state.glimpses if first <= glimpse.start.window < end]
        table, moments = np.zeros(self.state.glimpses[-1].summary.counts.shape[1:]), np.zeros(2)
        levels: Counter[str] = Counter()
        for glimpse in (glimpse for glimpse in glimpses if glimpse.start.window not in skipped):
            table += glimpse.summary.counts[column]
            moments += glimpse.summary.moments[column].sum(axis=0)
            levels.update(glimpse.new_levels.get(column, ()))
        return Sight(table, moments, [level for level, _ in levels.most_common(3)])

    def reword(self, finding: Finding) -> None:
        """Describe a finding as it now stands. One that is recovering keeps the words that it had."""
        watch, onset = self.watch, finding.onset.window
        indexes = [self.panel.index[key] for key in finding.keys if key in self.panel.index]
        if not indexes or finding.before is None:
            return
        seen = watch.departures(indexes, watch.record.since(self._settled(onset)))
        gaps, errors = seen.mean()
        best = int(np.argmax(np.abs(gaps) / errors))
        index, gap = indexes[best], float(gaps[best])
        effect = abs(gap) / float(watch.baseline[scan.FLOOR, index])
        recovering = abs(float(seen.gaps[-2:, best].mean())) < 0.6 * abs(gap) or effect < 0.6 * finding.effect
        if finding.summary and recovering:
            return
        finding.strength, finding.effect = abs(gap) / float(errors[best]), effect
        finding.after, was = self.after(finding.columns[0], onset), float(watch.baseline[scan.LEVEL, index])
        statistic, layout = self.panel.statistics[index], self.panel.layout
        now = float(np.clip(was + gap, -1, 1))
        change = Change(statistic, layout, finding.labelled, was, now, finding.before, finding.after)
        finding.summary = self.panel.checks[index].describe(change)
        if any(index in cycle.statistics for cycle in watch.cycles):
            finding.summary += ", which its usual cycle does not explain"

    def deviates(self, onset: int) -> tuple[Floats, Floats]:
        """Every statistic's distance from normal since `onset`: in standard errors, and in floors."""
        windows = self.watch.record.since(max(onset, self.watch.newest - AFTER_WINDOWS + 1))
        gaps, errors = self.watch.departures(np.arange(len(self.panel.keys)), windows).mean()
        gaps = np.where(self.panel.rises_only, np.maximum(gaps, 0), np.abs(gaps))
        rows = np.maximum(self.watch.record.rows[windows].sum(axis=0), 1)
        rare = self.watch.baseline[scan.JUMP] * gaps / (3 * rows)
        return gaps / np.sqrt(errors**2 + rare), gaps / self.watch.baseline[scan.FLOOR]

    def supporting(self, column: int, like: Finding, deviates: Floats, effects: Floats) -> Finding | None:
        """A change in a culprit's relevance that is clear given the incident, though not on its own."""
        candidates = (self.panel.columns == column) & (effects >= 1.5) & (self.watch.held == 0)
        for index in np.flatnonzero(candidates & (deviates >= SUPPORTING)).tolist():
            if self.panel.statistics[index].aspect == "trend":
                finding = self._finding(index, like.onset.window, like.earliest, like.latest)
                finding.keys, finding.sudden = [self.panel.keys[index]], like.sudden
                self.watch.hold(index, like.onset.window)
                return finding
        return None
