"""Follows a panel's statistics from window to window: learns their baseline, and says when one leaves it."""

from dataclasses import dataclass, field

import numpy as np

from driftkeel.core.arrays import Floats, Ints, Mask
from driftkeel.core.detection import scan
from driftkeel.core.detection.baseline import FEWEST_WINDOWS, Spread, fit_baseline, without_wild
from driftkeel.core.detection.cycles import (
    DAY,
    FEWEST_PERIODS,
    WEEK,
    Cycle,
    expected,
    learn_cycles,
    reach,
    usual_step,
)
from driftkeel.core.detection.panel import Panel
from driftkeel.core.detection.record import Record, carried
from driftkeel.core.detection.statistic import CORRELATION

LONGEST_SPAN = scan.SPANS[-1]
LONGEST_REFIT = 128
ONSET_REACH = 48
YOUNG_WINDOWS = 24
NEVER = 2**60


def _none() -> Ints:
    return np.zeros(0, np.int64)


@dataclass(frozen=True)
class Departures:
    """Some statistics' distance from what was expected: windows by statistics."""

    numbers: Ints
    gaps: Floats
    weights: Floats  # one over the variance; 0 where there was nothing to measure
    lasting: Floats

    def mean(self) -> tuple[Floats, Floats]:
        """Over the windows: the mean gap and its standard error."""
        total = np.maximum(self.weights.sum(axis=0), 1e-300)
        return (self.gaps * self.weights).sum(axis=0) / total, np.sqrt(1 / total + self.lasting)


@dataclass
class Watch:
    keys: list[str] = field(default_factory=list)
    record: Record = field(default_factory=Record)
    baseline: Floats = field(default_factory=lambda: np.ones((scan.FIELDS, 0)))
    cycles: list[Cycle] = field(default_factory=list)
    timed: bool = False
    # By statistic, as window numbers:
    born: Ints = field(default_factory=_none)  # the first that may be in its baseline
    judged: Ints = field(default_factory=_none)  # the first that is not; NEVER while it has no baseline
    cleared: Ints = field(default_factory=_none)  # the first after its last departure ended
    held: Floats = field(default_factory=lambda: np.zeros(0))  # by how much it is off in an open incident
    evidence: Floats = field(default_factory=lambda: np.zeros(0))

    @property
    def newest(self) -> int:
        return int(self.record.numbers[self.record.size - 1])

    def adopt(self, panel: Panel, start: int, fitted_until: int, relearn: Mask) -> None:
        """Follow `panel`. What it shares with the last one keeps its past, unless it is to be relearnt."""
        known = {key: index for index, key in enumerate(self.keys)}
        sources = np.where(relearn, -1, np.array([known.get(key, -1) for key in panel.keys], np.int64))
        destinations = np.full(len(self.keys), -1)
        destinations[sources[sources >= 0]] = np.flatnonzero(sources >= 0)
        moved = (Cycle(c.period, destinations[c.statistics], c.table) for c in self.cycles)
        self.cycles = [cycle.keeping(cycle.statistics >= 0) for cycle in moved]
        self.keys = panel.keys
        self.record.rearrange(sources)
        self.baseline, self.born = carried(self.baseline, sources, 1), carried(self.born, sources, start)
        self.judged, self.cleared = (
            carried(self.judged, sources, NEVER),
            carried(self.cleared, sources, -NEVER),
        )
        self.held, self.evidence = carried(self.held, sources, 0), carried(self.evidence, sources, 0)
        self.born[(sources < 0) & panel.fitted] = fitted_until

    def step(self, panel: Panel, number: int, clock: float, measured: Floats) -> list[tuple[int, int]]:
        """Take the next window. Returns each statistic that has newly left its baseline, with the span."""
        record = self.record
        record.append(number, clock, measured, self.timed)
        last = record.last(LONGEST_SPAN)
        first = np.maximum(self.judged, self.cleared)
        self.evidence, spans, doubted = scan.scan(
            self._uncycled(last),
            record.rows[last],
            record.numbers[last],
            self.baseline,
            first,
            panel.rises_only,
        )
        free = self.held == 0
        record.suspect[record.size - 1] = ~free
        doubted *= free
        if not doubted.any():
            return []
        for index in np.flatnonzero(doubted * self._young(panel)).tolist():
            if not self._abrupt(index):
                doubted[index], self.evidence[index] = 0, min(self.evidence[index], 0.99)
        record.suspect[last] |= np.arange(last.stop - last.start)[::-1, None] < (doubted + 1) // 2
        departed = np.flatnonzero((self.evidence >= 1) & free).tolist()
        return [
            (index, int(spans[index])) for index in departed if not self._recurs(index, int(spans[index]))
        ]

    def _young(self, panel: Panel) -> Mask:
        """The statistics whose baseline has not seen a whole day: a smooth change may be their cycle."""
        step = usual_step(self.record.clocks[: self.record.size]) if self.timed else 0
        windows = max(DAY / step if step else 0, YOUNG_WINDOWS)
        return (self.judged - self.born < windows) & (panel.forms != CORRELATION)

    def _abrupt(self, index: int) -> bool:
        """Whether most of a departure came within two windows."""
        onset = self.onset(index)[0]
        seen = self.departures([index], self.record.since(onset - 3))
        gaps, at = seen.gaps[:, 0], int(np.searchsorted(seen.numbers, onset))
        level = gaps[min(at + 1, len(gaps) - 1) :].mean()
        ends = np.minimum([at, at + 1], len(gaps) - 1)
        return bool(((gaps[ends] - gaps[np.maximum([at - 2, at - 1], 0)]) / level).max() >= 0.8)

    def _uncycled(self, windows: slice | Ints) -> Floats:
        values = self.record.values[windows]
        return (
            values - expected(self.cycles, self.record.clocks[windows], len(self.keys))
            if self.cycles
            else values
        )

    def departures(self, statistics: Ints | list[int], windows: slice | Ints) -> Departures:
        rows, baseline = self.record.rows[windows][:, statistics], self.baseline[:, statistics]
        sampling, wobble = baseline[scan.ROW_VARIANCE], baseline[scan.WOBBLE]
        weights = rows / (sampling + wobble * np.maximum(rows, baseline[scan.TYPICAL_ROWS]))
        gaps = self._uncycled(windows)[:, statistics] - baseline[scan.LEVEL]
        weights *= self.judged[statistics] < NEVER
        return Departures(self.record.numbers[windows], gaps, weights, baseline[scan.LASTING])

    def _recurs(self, index: int, span: int) -> bool:
        """Whether this happened at the same time on every earlier day, or in every earlier week. Then it is
        a cycle that is too young to have been learnt, and its windows belong in the baseline."""
        record, now = self.record, self.record.last(span)
        if not self.timed:
            return False
        clocks = record.clocks[: record.size]
        start, end, step = clocks[now.start], clocks[-1], usual_step(clocks)
        shift = self.departures([index], now).mean()[0][0]
        for period in (DAY, WEEK):
            slack = max(step / 2, period / 200)
            if end - start + 4 * slack > period or not shift:
                continue
            ago, phase = np.divmod(end + slack - clocks, period)
            alike = np.flatnonzero(
                (ago > 0)
                & (phase < end - start + 2 * slack)
                & (record.numbers[: record.size] >= self.born[index])
            )
            echoes = [
                self.departures([index], alike[ago[alike] == n]).mean()[0][0] for n in np.unique(ago[alike])
            ]
            if echoes and all(0.4 < echo / shift < 2.5 for echo in echoes):
                record.suspect[alike, index] = record.suspect[now, index] = False
                self.evidence[index], self.cleared[index] = 0.0, self.newest + 1
                return True
        return False

    def onset(self, index: int) -> tuple[int, int, int]:
        """The likeliest first window of a departure, and the earliest and latest that fit about as well."""
        seen = self.departures(
            [index], self.record.since(max(self.newest - ONSET_REACH, self.cleared[index]))
        )
        gaps, weights = seen.gaps[::-1, 0], seen.weights[::-1, 0]
        sums, totals = np.cumsum(gaps * weights), np.maximum(np.cumsum(weights), 1e-300)
        fits = sums**2 / totals / (1 + seen.lasting[0] * weights.max())
        likely = seen.numbers[::-1][fits >= fits.max() - 6]
        return int(seen.numbers[::-1][np.argmax(fits)]), int(likely[-1]), int(likely[0])

    def hold(self, index: int, onset: int) -> None:
        """Keep a statistic's baseline as it is, until it recovers or its change is accepted."""
        windows = self.record.since(onset)
        self.held[index] = self.departures([index], windows).mean()[0][0] or 1e-9
        self.record.suspect[self.record.since(onset - 1), index] = True

    def review(self) -> tuple[Ints, Ints]:
        """The held statistics that are back to normal, now released, and those that jumped further off."""
        held = np.flatnonzero(self.held)
        if not len(held):
            return held, held
        seen, shifts = self.departures(held, self.record.last(24)), self.held[held]
        # Enough windows to tell the shift from none; gross ones need three, to outlast a flicker.
        needed = np.clip(49 / (shifts**2 * np.maximum(seen.weights.max(axis=0), 1e-9)), 3, 24)
        weights = seen.weights * (np.arange(len(seen.gaps))[::-1, None] < needed)
        gaps, errors = Departures(seen.numbers, seen.gaps, weights, seen.lasting).mean()
        near = np.abs(gaps) < np.maximum(self.baseline[scan.FLOOR, held], 3 * errors)
        recovered = held[near & (gaps / shifts < 1 / 3) & (np.count_nonzero(weights, axis=0) >= 3)]
        self.held[recovered], self.cleared[recovered] = 0, self.newest + 1
        return recovered, held[self._jumped(held, seen)]

    def _jumped(self, held: Ints, seen: Departures) -> Mask:
        before, newest = seen.gaps[-7:-1], seen.gaps[-1]
        settled = before.mean(axis=0)
        noise = np.maximum(before.std(axis=0), np.sqrt(1 / np.maximum(seen.weights[-1], 1e-9) + seen.lasting))
        least = np.maximum(
            1.5 * self.baseline[scan.SHORT_LIMIT, held] * noise, 3 * self.baseline[scan.FLOOR, held]
        )
        measured = (seen.weights[-7:] > 0).all(axis=0) & self.record.suspect[self.record.last(7)][
            :, held
        ].all(axis=0)
        return np.asarray(measured & (np.abs(newest - settled) > least) & (np.abs(newest) > np.abs(settled)))

    def restart(self, statistics: Mask, number: int) -> None:
        """Learn these statistics' baselines afresh, from window `number` on."""
        self.born[statistics] = np.maximum(self.born[statistics], number)
        self.judged[statistics], self.held[statistics], self.evidence[statistics] = NEVER, 0, 0
        self.record.suspect[:, statistics] = False

    def learn(self, panel: Panel) -> None:
        """Refit the baselines that are due: often while they are young, then at doubling intervals."""
        seen = self.newest + 1
        ages = seen - self.born
        # The largest power of two that divides the window count, which keeps refits in step.
        due = (ages < 16 * min(seen & -seen or NEVER, LONGEST_REFIT)) | (seen % LONGEST_REFIT == 0)
        chosen = np.flatnonzero(due & (ages >= FEWEST_WINDOWS) & (self.held == 0))
        if len(chosen):
            # The newest windows wait outside the baseline, so that a slow change cannot seep into it.
            ends = seen - np.minimum((ages[chosen] - FEWEST_WINDOWS) // 2, LONGEST_SPAN)
            self._refit(panel, chosen, np.maximum(ends, min(seen, 0)))

    def _refit(self, panel: Panel, chosen: Ints, ends: Ints) -> None:
        record, past = self.record, slice(0, self.record.size)
        numbers = record.numbers[past, None]
        counted = (numbers >= self.born[chosen]) & (numbers < ends) & ~record.suspect[past][:, chosen]
        rows = record.rows[past][:, chosen] * counted
        enough = np.count_nonzero(rows, axis=0) >= FEWEST_WINDOWS - 1
        if not enough.any():
            return
        chosen, ends, rows = chosen[enough], ends[enough], rows[:, enough]
        values = self._without_cycles(panel, chosen, rows)
        self.baseline[:, chosen] = fit_baseline(panel, chosen, values, rows, record.numbers[past])
        self.judged[chosen] = ends

    def _without_cycles(self, panel: Panel, chosen: Ints, rows: Floats) -> Floats:
        """Relearn the chosen statistics' cycles, and return their past with those taken out."""
        past = slice(0, self.record.size)
        clocks = self.record.clocks[past]
        ages = np.full(len(self.keys), -np.inf)
        ages[chosen] = reach(clocks, rows) + usual_step(clocks)
        # After a restart, a cycle stays until there is enough to learn it again.
        kept = (c.keeping(ages[c.statistics] < FEWEST_PERIODS * c.period) for c in self.cycles)
        self.cycles = [cycle for cycle in kept if len(cycle.statistics)]
        values = self._uncycled(past)[:, chosen]
        restless = np.flatnonzero(Spread(panel, chosen, values, rows).surprise > 3)
        if len(restless):
            tame = without_wild(values[:, restless], rows[:, restless], one_in=200)
            cycles, left = learn_cycles(chosen[restless], values[:, restless], tame, clocks, self.timed)
            self.cycles += cycles
            values[:, restless] = np.where(tame > 0, left, values[:, restless])
        return values
