"""One lane of a stream: turns its statistics' departures into findings, and keeps those up to date."""

from dataclasses import dataclass, field
from typing import cast

import numpy as np

from driftkeel.core.arrays import Floats, Ints
from driftkeel.core.detection import scan
from driftkeel.core.detection.checks.performance import adwin_confirms
from driftkeel.core.detection.cycles import PHASES, phases, usual_step
from driftkeel.core.detection.digest import Digest
from driftkeel.core.detection.excuses import Episodes, dragged, over, recurs, unproven, young
from driftkeel.core.detection.finding import Finding
from driftkeel.core.detection.glimpses import MOST_WINDOWS, Glimpses
from driftkeel.core.detection.leaps import leaps
from driftkeel.core.detection.panel import Panel
from driftkeel.core.detection.statistic import CORRELATION, Change, Sight
from driftkeel.core.detection.watch import NEVER, ONSET_REACH, Watch
from driftkeel.core.incident import Kind

AFTER_WINDOWS = 24
SUDDEN = 4  # windows
SUPPORTING = 3.5  # standard errors at which a change beside an incident's own is mentioned too


@dataclass
class LaneState:
    watch: Watch = field(default_factory=Watch)
    episodes: Episodes = field(default_factory=Episodes)
    glimpses: Glimpses = field(default_factory=Glimpses)


class Lane:
    def __init__(self, panel: Panel, state: LaneState) -> None:
        self.panel, self.watch, self.glimpses, self._episodes = (
            panel,
            state.watch,
            state.glimpses,
            state.episodes,
        )

    def next_window(self, otherwise: int) -> int:
        return self.watch.newest + 1 if self.watch.record.size else otherwise

    def adopt(self, learnt: list[int], start: int, fitted_until: int, findings: list[Finding]) -> None:
        """Follow a new panel, in which the `learnt` columns have new bins from window `start` on. What
        `findings` hold in the old bins can no longer be compared, and is let go."""
        panel, outcome = self.panel, self.panel.layout.outcome(self.panel.labelled)
        self.watch.adopt(panel, start, fitted_until, panel.touching(learnt))
        self.glimpses.binned_from |= dict.fromkeys(learnt, start)
        held = {panel.keys[index] for index in np.flatnonzero(self.watch.held)}
        for finding in findings:
            if self.owns(finding):
                finding.keys = [key for key in finding.keys if key in held]
                finding.active &= bool(finding.keys)
            if (outcome and outcome.index in learnt) or not {*learnt}.isdisjoint(finding.columns):
                if finding.labelled == panel.labelled:
                    finding.before = finding.after = None
                finding.before_labelled = finding.after_labelled = None

    def step(self, digest: Digest, clock: float, active: list[Finding]) -> list[Finding]:
        """Judge a window. Findings in `active` are extended or ended in place; new ones are returned."""
        glimpse = digest.glimpses[self.panel.labelled]
        self.glimpses.add(glimpse)
        clock = clock if self.watch.timed else digest.start.window
        spans, doubted = self.watch.step(self.panel, digest.start.window, clock, glimpse.measured)
        departed = self._departed(spans, doubted) if doubted.any() else []
        leapt = leaps(self.watch, self.panel, self.glimpses)
        departed += [index for index in leapt if index not in departed and not recurs(self.watch, index, 2)]
        recovered, jumped = self.watch.review()
        if not (departed or recovered or jumped):
            return []
        mine = [finding for finding in active if self.owns(finding)]
        self._release(mine, {self.panel.keys[index] for index in recovered})
        return self._raise(departed, jumped, [finding for finding in mine if finding.active])

    def _departed(self, spans: Ints, doubted: Ints) -> list[int]:
        """The statistics that have newly left their baseline, with no excuse."""
        watch = self.watch
        for index in np.flatnonzero(doubted).tolist():
            if dragged(watch, self.panel, index, int(spans[index] or doubted[index])):
                doubted[index], watch.evidence[index] = 0, min(watch.evidence[index], 0.99)
        watch.doubt(doubted * ~young(watch, self.panel, watch.judged))
        candidates = np.flatnonzero((watch.evidence >= 1) & (doubted > 0)).tolist()
        watch.evidence[[index for index in candidates if self._excused(index, int(spans[index]))]] = 0.99
        return [index for index in candidates if watch.evidence[index] >= 1]

    def _excused(self, index: int, span: int) -> bool:
        return (
            over(self.watch, index, span)
            or unproven(self.watch, self.panel, index)
            or recurs(self.watch, index, span)
            or self._episodes.excuse(self.watch, self._columns(index), index, span)
        )

    def _release(self, findings: list[Finding], keys: set[str]) -> None:
        for finding in findings:
            released = [key for key in finding.keys if key in keys]
            finding.keys = [key for key in finding.keys if key not in keys]
            finding.active = bool(finding.keys)
            if released and not finding.active:
                self._episodes.learn(self.watch, self.panel, finding, self.panel.index[released[0]])

    def owns(self, finding: Finding) -> bool:
        return finding.source == "statistics" and finding.labelled == self.panel.labelled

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
                finding = raised[subject] = self.finding(index, *onsets)
                finding.sudden, finding.leap, finding.strength = sudden, leap, float(watch.evidence[index])
            finding.keys.append(self.panel.keys[index])
            if not watch.held[index]:
                watch.hold(index, onsets[0])
        return list(raised.values())

    def _loss_rose(self) -> bool:
        return adwin_confirms(np.concatenate([glimpse.losses for glimpse in self.glimpses.kept]))

    def _kind(self, index: int) -> Kind:
        return cast(Kind, str(self.panel.kinds[index]))

    def _columns(self, index: int) -> list[int]:
        columns = self.panel.statistics[index].columns
        return columns[:1] if self.panel.checks[index].kind == "relevance" else columns

    def finding(self, index: int, onset: int, earliest: int, latest: int) -> Finding:
        columns = self._columns(index)
        names = [self.panel.layout.codings[column].name for column in columns]
        finding = Finding(self._kind(index), columns, names, self.glimpses.moment(onset), earliest, latest)
        finding.labelled, finding.before = self.panel.labelled, self.before(columns[0], onset)
        if finding.kind in ("distribution", "target") and earliest <= self.watch.newest - ONSET_REACH:
            # It may be older than every window that is kept, so those cannot show what came before.
            finding.before = Sight.at_founding(
                self.panel.layout.codings[columns[0]], finding.before.table.shape[1]
            )
        return finding

    def before(self, column: int, onset: int) -> Sight:
        sight = self.glimpses.sight(column, self._ordinary(column, onset), tamed=True)
        oldest = self.glimpses.windows[0]
        return (
            sight
            if sight.counts.any()
            else self.glimpses.sight(column, range(oldest, max(onset, oldest + 1)))
        )

    def _ordinary(self, column: int, onset: int) -> list[int]:
        """The windows in which a column was as usual, less the last: the change may have begun in it."""
        recent = self.watch.record.last(MOST_WINDOWS)
        numbers = self.watch.record.numbers[recent]
        odd = self.watch.record.suspect[recent][:, self.panel.columns == column].any(axis=1)
        return [int(number) for number in numbers[~odd & (numbers < onset - 1)]]

    def after(self, column: int, onset: int) -> Sight:
        return self.glimpses.sight(column, range(self._settled(onset), NEVER))

    def _settled(self, onset: int) -> int:
        """The first window that shows the change in full, as the onset's own may show only a part."""
        newest = self.watch.newest
        return max(min(onset + 1, newest), newest - AFTER_WINDOWS + 1)

    def _in_phase(self, finding: Finding, period: float) -> Sight | None:
        """The column before the change, at the times of day or week that have been seen since."""
        record, column, onset = self.watch.record, finding.columns[0], finding.onset.window
        recent = record.last(MOST_WINDOWS)
        phase, numbers = phases(record.clocks[recent], period), record.numbers[recent]
        apart = np.abs(phase[:, None] - phase[numbers >= self._settled(onset)])
        near = np.minimum(apart, PHASES - apart) <= 0.6 * usual_step(record.clocks[recent]) / period * PHASES
        near &= np.isin(numbers, self._ordinary(column, onset))[:, None]
        return (
            self.glimpses.sight(column, numbers[near.any(axis=1)].tolist())
            if near.any(axis=0).all()
            else None
        )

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
        statistic, (was, floor) = (
            self.panel.statistics[index],
            watch.baseline[[scan.LEVEL, scan.FLOOR], index],
        )
        now = float(np.clip(was + gap, -1, 1))
        # A strong correlation that merely grows or shrinks a little has not changed much.
        effect = abs(gap) / max(floor, max(abs(was), abs(now)) / 5 * (statistic.form == CORRELATION))
        lately, later_half = (abs(float(seen.gaps[-n:, best].mean())) for n in (2, -(-len(seen.gaps) // 2)))
        recovering = effect < 1 or lately < 0.6 * abs(gap) or later_half < 0.8 * abs(gap)
        if finding.summary and recovering:
            return
        finding.strength, finding.effect = abs(gap) / float(errors[best]), float(effect)
        finding.strengthened = statistic.form == CORRELATION and abs(now) > 2 * abs(was)
        periods = [cycle.period for cycle in watch.cycles if index in cycle.statistics]
        usual = self._in_phase(finding, max(periods)) if periods else None
        finding.before, finding.after = usual or finding.before, self.after(finding.columns[0], onset)
        change = Change(
            statistic, self.panel.layout, finding.labelled, was, now, finding.before, finding.after
        )
        finding.summary = self.panel.checks[index].describe(change)
        if periods:
            finding.summary += (
                " for this point of its cycle" if usual else ", which its cycle does not explain"
            )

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
                finding = self.finding(index, like.onset.window, like.earliest, like.latest)
                finding.keys, finding.sudden = [self.panel.keys[index]], like.sudden
                self.watch.hold(index, like.onset.window)
                return finding
        return None
