"""Notices a column that has left its first range for good, however slowly.

A drift that begins before the baseline has settled is learnt as wander, so no statistic would report it.
"""

from dataclasses import dataclass, field

import numpy as np

from driftkeel.core.detection.cycles import DAY, usual_step
from driftkeel.core.detection.finding import GROSS, Finding
from driftkeel.core.detection.lane import Lane
from driftkeel.core.detection.phrases import numbers

AWAY, BACK = 2.0, 1.0  # mean normal scores
WINDOWS = 16, 128  # the least and the most; between those, a day's
INTERVAL = 4


@dataclass
class Straying:
    """Each column is reported once for each set of bins."""

    reported: dict[int, int] = field(default_factory=dict)  # by column: the window since its bins stand

    def step(self, lane: Lane, active: list[Finding]) -> list[Finding]:
        watch, panel, record = lane.watch, lane.panel, lane.watch.record
        if watch.newest % INTERVAL or record.size < 2 * WINDOWS[0]:
            return []
        scores = record.values[record.last(WINDOWS[0]), panel.locations]
        back = (
            set(panel.columns[panel.locations[np.abs(scores[-INTERVAL:].mean(axis=0)) < BACK]].tolist())
            if active
            else set()
        )
        for finding in active:
            finding.active &= not (finding.source == "straying" and finding.columns[0] in back)
        far = panel.locations[(scores.min(axis=0) > AWAY) | (scores.max(axis=0) < -AWAY)]
        return [self._finding(lane, index) for index in far.tolist() if self._is_news(lane, index, active)]

    def _is_news(self, lane: Lane, index: int, active: list[Finding]) -> bool:
        record, column = lane.watch.record, int(lane.panel.columns[index])
        if self.reported.get(column) == lane.glimpses.binned_from[column]:
            return False
        step = usual_step(record.clocks[: record.size]) if lane.watch.timed else 0
        day = record.values[record.last(int(np.clip(DAY / step if step else 0, *WINDOWS))), index]
        known = any(f.columns == [column] and f.kind == lane.panel.kinds[index] for f in active)
        return not known and bool(np.abs(day).min() > AWAY)

    def _finding(self, lane: Lane, index: int) -> Finding:
        record, column = lane.watch.record, int(lane.panel.columns[index])
        self.reported[column], coding = lane.glimpses.binned_from[column], lane.panel.layout.codings[column]
        near = np.flatnonzero(np.abs(record.values[: record.size, index]) < BACK)
        onset = int(record.numbers[near[-1] if len(near) else 0])
        finding = lane.finding(index, onset, onset - WINDOWS[0], lane.watch.newest - WINDOWS[0])
        finding.after = lane.after(column, lane.watch.newest - INTERVAL)
        means = numbers(float(coding.middles @ coding.shares), finding.after.mean(coding.origin))
        finding.summary = f"{coding.name} has drifted out of its first range (mean {means})"
        finding.source, finding.strength, finding.effect = "straying", GROSS, 2 * GROSS
        return finding
