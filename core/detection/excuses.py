"""Reasons why a departure from the baseline is not worth a page, or not yet."""

from dataclasses import dataclass, field

import numpy as np

from driftkeel.core.arrays import Floats, Ints, Mask
from driftkeel.core.detection import scan
from driftkeel.core.detection.cycles import DAY, WEEK, usual_step
from driftkeel.core.detection.panel import Panel
from driftkeel.core.detection.statistic import CORRELATION
from driftkeel.core.detection.watch import LONGEST_SPAN, Watch

YOUNG_WINDOWS = 24
ABRUPT, SMOOTH = 14.0, -4.0  # steepness
LONGEST_BLIP, BLIPS_REMEMBERED = 4, 1000  # windows


def young(watch: Watch, panel: Panel, until: Ints | int) -> Mask:
    """The statistics that had not seen a whole day by window `until`: a smooth change may be their cycle."""
    step = usual_step(watch.record.clocks[: watch.record.size]) if watch.timed else 0
    day = max(DAY / step if step else 0, YOUNG_WINDOWS)
    return np.asarray((until - watch.born < 1.2 * day) & (panel.forms != CORRELATION))


def steepness(watch: Watch, index: int, onset: int, windows: int) -> float:
    """How much better a step than a smooth curve fits a departure's first `windows`, and as many before
    them, in units of chi-square."""
    windows = min(windows, LONGEST_SPAN)
    around = slice(
        watch.record.since(onset - max(windows, 8)).start, watch.record.since(onset + windows).start
    )
    seen = watch.departures([index], around)
    used = seen.weights[:, 0] > 0
    gaps, weights, times = seen.gaps[used, 0], seen.weights[used, 0], seen.numbers[used] - onset
    if len(gaps) < 5:
        return np.inf
    curve = np.polynomial.Polynomial.fit(times, gaps, 2 + (len(gaps) > 12), w=np.sqrt(weights))
    # The step may fall inside a window, which then belongs to neither side.
    steps = [
        _squares(gaps[:at], weights[:at]) + _squares(gaps[at + 1 :], weights[at + 1 :])
        for at in range(1, len(gaps))
    ]
    return float(weights @ (gaps - curve(times)) ** 2 - min(steps))


def _squares(gaps: Floats, weights: Floats) -> float:
    return float(weights @ gaps**2 - (weights @ gaps) ** 2 / weights.sum()) if len(gaps) else 0.0


def over(watch: Watch, index: int, span: int) -> bool:
    """Whether a span's departure lies wholly in its past."""
    whole, newest = (
        watch.departures([index], watch.record.last(n)).mean()[0][0] for n in (span, -(-span // 4))
    )
    return bool(newest * whole < whole**2 / 5)


def recurs(watch: Watch, index: int, span: int) -> bool:
    """Whether this happened at the same time on every earlier day, or in every earlier week. Then it is a
    cycle that is too young to have been learnt, and its windows are let into the baseline."""
    record, now = watch.record, watch.record.last(span)
    if not watch.timed:
        return False
    clocks, shift = record.clocks[: record.size], watch.departures([index], now).mean()[0][0]
    length, counted = clocks[-1] - clocks[now.start], record.numbers[: record.size] >= watch.born[index]
    for period in (DAY, WEEK):
        slack = max(usual_step(clocks) / 2, period / 200)
        if not (length + 4 * slack <= period and shift):
            continue
        ago, phase = np.divmod(clocks[-1] + slack - clocks, period)
        alike = np.flatnonzero((ago > 0) & (phase < length + 2 * slack) & counted)
        echoes = (
            watch.departures([index], alike[ago[alike] == n]).mean()[0][0] for n in np.unique(ago[alike])
        )
        if len(alike) and all(0.4 < echo / shift < 2.5 for echo in echoes):
            record.suspect[alike, index] = record.suspect[now, index] = False
            watch.cleared[index] = watch.newest + 1
            return True
    return False


@dataclass(frozen=True)
class Blip:
    onset: int
    windows: int
    effect: float


@dataclass
class Blips:
    """Brief departures that ended by themselves. Once a column has had two, as a holiday flag soon has,
    the next must outlast or outgrow them."""

    by_column: dict[int, list[Blip]] = field(default_factory=dict)

    def note(self, column: int, blip: Blip) -> None:
        if blip.windows <= LONGEST_BLIP:
            kept = [
                old for old in self.by_column.get(column, []) if old.onset > blip.onset - BLIPS_REMEMBERED
            ]
            self.by_column[column] = [*kept[-7:], blip]

    def excuse(self, watch: Watch, columns: list[int], index: int, span: int) -> bool:
        blips = [blip for column in columns for blip in self.by_column.get(column, [])]
        blips = [blip for blip in blips if blip.onset > watch.newest - BLIPS_REMEMBERED]
        if len({blip.onset for blip in blips}) < 2:
            return False
        patience = max(blip.windows for blip in blips)
        gaps = watch.departures([index], watch.record.last(max(span, 2 * patience + 1))).gaps[:, 0]
        effects = gaps * np.sign(gaps[-span:].mean()) / watch.baseline[scan.FLOOR, index]
        lasted = np.median(effects) >= max(effects[-span:].mean() / 2, 1)
        return not lasted and effects.max() < 3 * max(blip.effect for blip in blips)
