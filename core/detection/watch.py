"""Follows a panel's statistics from window to window: how far each is from its baseline."""

from dataclasses import dataclass, field

import numpy as np

from driftkeel.core.arrays import Floats, Ints, Mask, kernel
from driftkeel.core.detection import scan
from driftkeel.core.detection.cycles import (
    Cycle,
    expected,
)
from driftkeel.core.detection.panel import Panel
from driftkeel.core.detection.record import Record, carried

LONGEST_SPAN = scan.SPANS[-1]
ONSET_REACH = 48
REVIEWED = 24
STILL_OFF, RECOVERED, JUMPED = range(3)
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
    held_at: Ints = field(default_factory=_none)
    evidence: Floats = field(default_factory=lambda: np.zeros(0))

    @property
    def newest(self) -> int:
        return int(self.record.numbers[self.record.size - 1])

    @property
    def wanders(self) -> Mask:
        """The statistics that mostly vary slowly."""
        sampling = self.baseline[scan.ROW_VARIANCE] / self.baseline[scan.TYPICAL_ROWS]
        return np.asarray(self.baseline[scan.LASTING] > self.baseline[scan.WOBBLE] + sampling)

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
        self.held_at = carried(self.held_at, sources, 0)
        self.born[(sources < 0) & panel.fitted] = fitted_until

    def step(self, panel: Panel, number: int, clock: float, measured: Floats) -> tuple[Ints, Ints]:
        """Take the next window, and weigh the evidence. Returns, for each statistic that is not held, the
        span with the most evidence and the longest span in doubt."""
        record = self.record
        record.append(number, clock, measured, self.timed)
        last, first = record.last(LONGEST_SPAN), np.maximum(self.judged, self.cleared)
        self.evidence, spans, doubted = scan.scan(
            self.uncycled(last),
            record.rows[last],
            record.numbers[last],
            self.baseline,
            first,
            panel.rises_only,
        )
        record.suspect[record.size - 1] = held = self.held != 0
        doubted[held] = 0
        return spans, doubted

    def doubt(self, spans: Ints) -> None:
        """Keep the newer half of each span out of the baseline."""
        last = self.record.last(LONGEST_SPAN)
        self.record.suspect[last] |= np.arange(last.stop - last.start)[::-1, None] < (spans + 1) // 2

    def uncycled(self, windows: slice | Ints) -> Floats:
        values = self.record.values[windows]
        if not self.cycles:
            return values
        return values - expected(self.cycles, self.record.clocks[windows], len(self.keys))

    def departures(self, statistics: Ints | list[int], windows: slice | Ints) -> Departures:
        rows, baseline = self.record.rows[windows][:, statistics], self.baseline[:, statistics]
        sampling, wobble = baseline[scan.ROW_VARIANCE], baseline[scan.WOBBLE]
        weights = rows / (sampling + wobble * np.maximum(rows, baseline[scan.TYPICAL_ROWS]))
        gaps = self.uncycled(windows)[:, statistics] - baseline[scan.LEVEL]
        weights *= self.judged[statistics] < NEVER
        return Departures(self.record.numbers[windows], gaps, weights, baseline[scan.LASTING])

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
        self.held_at[index] = self.newest
        self.record.suspect[self.record.since(onset - 1), index] = True

    def review(self) -> tuple[list[int], list[int]]:
        """The held statistics that are back to normal, now released, and those that jumped further off."""
        held = np.flatnonzero(self.held)
        if not len(held):
            return [], []
        seen = self.departures(held, self.record.last(REVIEWED))
        since = seen.numbers[:, None] >= self.held_at[held]
        verdicts = _review(seen.gaps, seen.weights * since, self.held[held], self.baseline[:, held])
        recovered, jumped = held[verdicts == RECOVERED], held[verdicts == JUMPED]
        self.held[recovered], self.cleared[recovered], self.held_at[jumped] = 0, self.newest + 1, self.newest
        return recovered.tolist(), jumped.tolist()

    def restart(self, statistics: Mask, number: int) -> None:
        """Learn these statistics' baselines afresh, from window `number` on."""
        self.born[statistics] = np.maximum(self.born[statistics], number)
        self.judged[statistics], self.held[statistics], self.evidence[statistics] = NEVER, 0, 0
        self.record.suspect[:, statistics] = False


@kernel
def _review(gaps: Floats, weights: Floats, shifts: Floats, baseline: Floats) -> Ints:
    """A verdict on each held statistic, from the windows since it was held, which have weight."""
    verdicts = np.full(len(shifts), STILL_OFF)
    for s in range(len(shifts)):
        count, total, weight = 0, 0.0, 0.0
        for at in range(len(gaps) - 1, -1, -1):
            count += weights[at, s] > 0
            total += gaps[at, s] * weights[at, s]
            weight += weights[at, s]
            # Enough windows to tell the shift from none; a gross one needs three, to outlast a flicker.
            if count >= 3 and (
                shifts[s] ** 2 * weight >= 49 or (at == 0 and len(gaps) == REVIEWED and count > 16)
            ):
                error = np.sqrt(1 / weight + baseline[scan.LASTING, s])
                left, gap = total / weight / shifts[s], abs(total / weight)
                # A swing to the other side ends this departure too, and is then judged as a new one.
                if left < -1 or (left < 1 / 3 and gap < max(baseline[scan.FLOOR, s], 3 * error)):
                    verdicts[s] = RECOVERED
                break
        count, total, square = 0, 0.0, 0.0
        for at in range(len(gaps) - 1):
            if weights[at, s] > 0:
                count, total, square = count + 1, total + gaps[at, s], square + gaps[at, s] ** 2
        if count >= 8 and weights[-1, s] > 0 and abs(gaps[-1, s]) > abs(total / count):
            noise = np.sqrt(max(square / count - (total / count) ** 2, 1 / weights[-1, s]))
            if abs(gaps[-1, s] - total / count) > max(15 * noise, 4 * baseline[scan.FLOOR, s]):
                verdicts[s] = JUMPED
    return verdicts
