"""Sees a gross step in a column that wanders or cycles.

Such a column's level says little, and normal scores stop growing beyond the baseline's range. But its
mean moves only so far from one window to the next.
"""

import numpy as np

from driftkeel.core.coding import MISSING
from driftkeel.core.detection.baseline import student
from driftkeel.core.detection.glimpses import Glimpses
from driftkeel.core.detection.panel import Panel
from driftkeel.core.detection.watch import NEVER, Watch

FEWEST_STEPS = 6
LEAST_SCORE, LEAST_DEVIATIONS = 1.0, 1.5
LEAST_MULTIPLE, MOST_MULTIPLE = 8.0, 12.0  # of the usual step


def leaps(watch: Watch, panel: Panel, glimpses: Glimpses) -> list[int]:
    """The location statistics of the columns that leapt two windows ago, and have stayed there."""
    record, locations = watch.record, panel.locations
    if len(glimpses) < FEWEST_STEPS + 5:
        return []
    moved = np.abs(record.values[record.size - 2, locations] - record.values[record.size - 4, locations])
    if not (moved > LEAST_SCORE).any():
        return []
    candidates = locations[
        (moved > LEAST_SCORE) & (watch.held[locations] == 0) & (watch.judged[locations] < NEVER)
    ]
    return [index for index in candidates.tolist() if _leapt(glimpses, panel, index)]


def _leapt(glimpses: Glimpses, panel: Panel, index: int) -> bool:
    column = int(panel.columns[index])
    kept = [g.summary for g in glimpses.kept if g.start.window >= glimpses.binned_from.get(column, -NEVER)]
    rows = np.array([summary.counts[column, :MISSING].sum() for summary in kept])
    if len(kept) < FEWEST_STEPS + 5 or rows[-4:].min() < 8:
        return False
    means, squares = (
        np.array([summary.moments[column].sum(axis=0) for summary in kept])[rows > 0] / rows[rows > 0, None]
    ).T
    steps = np.sort(np.abs(means[2:-3] - means[:-5]))
    # One wild window makes two wild steps.
    steps = steps[:-2] if len(steps) > 4 and steps[-2] > 10 * steps[-3] else steps
    if len(steps) < FEWEST_STEPS - 2:
        return False
    multiple = np.clip(
        student(panel.thresholds[index], np.array(len(steps) + 2.0)), LEAST_MULTIPLE, MOST_MULTIPLE
    )
    deviation = np.sqrt(max(np.median((squares - means**2)[:-3]), 0))
    least = max(multiple * np.sqrt(np.mean(steps**2)), 2 * steps[-1], LEAST_DEVIATIONS * deviation)
    jumps = means[-2:] - means[-4]
    return bool(jumps.min() > least or jumps.max() < -least)
