"""Reasons why a departure from the baseline is not worth a page, or not yet."""

from dataclasses import dataclass, field

import numpy as np

from driftkeel.core.arrays import Floats, Ints, Mask
from driftkeel.core.detection import scan
from driftkeel.core.detection.cycles import DAY, WEEK, usual_step
from driftkeel.core.detection.finding import Finding
from driftkeel.core.detection.panel import Panel
from driftkeel.core.detection.statistic import CORRELATION
from driftkeel.core.detection.watch import LONGEST_SPAN, ONSET_REACH, Watch

YOUTH, WANDERING_YOUTH = (29, 60), (60, 300)  # in windows: the least and the most
ABRUPT, SMOOTH = 14.0, -4.0  # steepness
LONGEST_BLIP, BLIPS_REMEMBERED = 4, 1000  # windows


def young(watch: Watch, panel: Panel, until: Ints | int) -> Mask:
    """The statistics that had seen too little by window `until` to tell a smooth change from a cycle: less
    than a day or, if they already wander, a week."""
    step = usual_step(watch.record.clocks[: watch.record.size]) if watch.timed else 0
    day, week = (1.2 * period / step if step else 0 for period in (DAY, WEEK))
    windows = np.where(watch.wanders, np.clip(week, *WANDERING_YOUTH), np.clip(day, *YOUTH))
    # A reference without event times has seen no day.
    born = np.maximum(watch.born, 0) if watch.timed and np.isnan(watch.record.clocks[0]) else watch.born
    return np.asarray((until - born < windows) & (panel.forms != CORRELATION))


def dragged(watch: Watch, panel: Panel, index: int, span: int) -> bool:
    """Whether a column's usual wander accounts for a change in its spread or shape. Those are measured about
    the baseline's centre, so they move whenever the column is far from it."""
    location = panel.location_of.get(int(panel.columns[index]))
    if location is None or panel.statistics[index].aspect not in ("spread", "skew", "tails", "shape"):
        return False
    if not (watch.wanders[location] or any(location in cycle.statistics for cycle in watch.cycles)):
        return False
    windows = watch.record.last(span)
    away = float(np.sqrt(np.mean(watch.record.values[windows, location] ** 2)))
    return bool(abs(watch.departures([index], windows).mean()[0][0]) < away + away**2)


def unproven(watch: Watch, panel: Panel, index: int) -> bool:
    """Whether a departure began while the baseline was young, and is not clearly a step."""
    if not young(watch, panel, watch.newest - ONSET_REACH)[index]:
        return False
    onset = watch.onset(index)[0]
    return (
        bool(young(watch, panel, onset)[index])
        and steepness(watch, index, onset, watch.newest - onset + 1) < ABRUPT
    )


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
        if len(alike) and _echoes(
            watch, index, shift, [alike[ago[alike] == n] for n in np.unique(ago[alike])]
        ):
            record.suspect[alike, index] = record.suspect[now, index] = False
            watch.cleared[index] = watch.newest + 1
            return True
    return False


def _echoes(watch: Watch, index: int, shift: float, occasions: list[Ints]) -> bool:
    """Whether the occasions together show a good part of the shift, and none of them clearly lacks it."""
    each = np.array([watch.departures([index], windows).mean() for windows in occasions])[..., 0]
    echo, error = (part[0] for part in watch.departures([index], np.concatenate(occasions)).mean())
    lacking = each[:, 0] / shift + 2 * each[:, 1] / abs(shift) < 0.4
    return bool(0.35 < echo / shift < 2.5 and abs(echo) > 2 * error and not lacking.any())


@dataclass(frozen=True)
class Episode:
    onset: int
    windows: int
    effect: float


@dataclass
class Episodes:
    """Departures that ended by themselves. They say something about what is normal for a column."""

    by_column: dict[int, list[Episode]] = field(default_factory=dict)

    def learn(self, watch: Watch, panel: Panel, finding: Finding, index: int) -> None:
        """Wander swells and fades, and a cycle comes at equal gaps. Their windows belong in the baseline."""
        onset = finding.onset.window
        lasted = max(watch.newest - onset - 2, 1)  # recovery takes three windows to show
        for column in finding.columns:
            earlier = [old for old in self.by_column.get(column, [])[-7:] if old.onset + old.windows < onset]
            self.by_column[column] = [*earlier, Episode(onset, lasted, finding.effect)]
        onsets = [episode.onset for episode in self.by_column[finding.columns[0]][-3:]]
        regular = len(onsets) == 3 and abs(onsets[0] + onset - 2 * onsets[1]) <= 0.05 * (onset - onsets[1])
        if regular or (lasted > LONGEST_BLIP and steepness(watch, index, onset, lasted * 2 // 3) < SMOOTH):
            alike = (panel.columns == finding.columns[0]) & (panel.kinds == finding.kind) & (watch.held == 0)
            watch.record.suspect[
                watch.record.since((onsets[0] if regular else onset) - LONGEST_SPAN), alike
            ] = False

    def excuse(self, watch: Watch, columns: list[int], index: int, span: int) -> bool:
        """After two blips, as a holiday flag soon has, a column's next must outlast or outgrow them."""
        episodes = [episode for column in columns for episode in self.by_column.get(column, [])]
        blips = [
            e for e in episodes if e.windows <= LONGEST_BLIP and e.onset > watch.newest - BLIPS_REMEMBERED
        ]
        if len({blip.onset for blip in blips}) < 2:
            return False
        patience = max(blip.windows for blip in blips)
        gaps = watch.departures([index], watch.record.last(max(span, 2 * patience + 1))).gaps[:, 0]
        effects = gaps * np.sign(gaps[-span:].mean()) / watch.baseline[scan.FLOOR, index]
        lasted = np.median(effects) >= max(effects[-span:].mean() / 2, 1)
        return not lasted and effects.max() < 3 * max(blip.effect for blip in blips)
