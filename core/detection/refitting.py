"""When baselines are refitted, and on which windows."""

import numpy as np

from driftkeel.core.arrays import Floats, Ints
from driftkeel.core.detection.baseline import FEWEST_WINDOWS, Spread, fit_baseline, without_wild
from driftkeel.core.detection.cycles import FEWEST_PERIODS, learn_cycles, reach, usual_step
from driftkeel.core.detection.panel import Panel
from driftkeel.core.detection.watch import LONGEST_SPAN, NEVER, Watch

LONGEST_INTERVAL = 256


def refit_due(watch: Watch, panel: Panel) -> None:
    """Refit the baselines that are due: often while they are young, then at doubling intervals."""
    if not watch.record.size:
        return
    seen = watch.newest + 1
    # The largest power of two that divides the window count, which keeps refits in step.
    interval = seen & -seen
    # A period that was estimated slips out of phase if it is used for long.
    longest = LONGEST_INTERVAL // 8 if watch.cycles and not watch.timed else LONGEST_INTERVAL
    ages = seen - watch.born
    due = ages < (max(6 * interval, min(16 * interval, 128)) if 0 < interval < longest else NEVER)
    if due.any() and len(chosen := np.flatnonzero(due & (ages >= FEWEST_WINDOWS) & (watch.held == 0))):
        # The newest windows wait outside the baseline, so that a slow change cannot seep into it. Where a
        # statistic wanders anyway, it is worth more to learn its cycle soon.
        waiting = np.minimum(
            (ages[chosen] - FEWEST_WINDOWS) // 2, np.where(watch.wanders[chosen], 8, LONGEST_SPAN)
        )
        settled = np.where(watch.judged[chosen] < NEVER, watch.judged[chosen], min(seen, 0))
        _refit(watch, panel, chosen, np.maximum(seen - waiting, settled))


def _refit(watch: Watch, panel: Panel, chosen: Ints, ends: Ints) -> None:
    record, past = watch.record, slice(0, watch.record.size)
    numbers = record.numbers[past, None]
    counted = (numbers >= watch.born[chosen]) & (numbers < ends) & ~record.suspect[past][:, chosen]
    rows = record.rows[past][:, chosen] * counted
    enough = np.count_nonzero(rows, axis=0) >= FEWEST_WINDOWS - 1
    if enough.any():
        chosen, ends, rows = chosen[enough], ends[enough], rows[:, enough]
        values = _without_cycles(watch, panel, chosen, rows)
        watch.baseline[:, chosen] = fit_baseline(panel, chosen, values, rows, record.numbers[past])
        watch.judged[chosen] = ends


def _without_cycles(watch: Watch, panel: Panel, chosen: Ints, rows: Floats) -> Floats:
    """Relearn the chosen statistics' cycles, and return their past with those taken out."""
    past = slice(0, watch.record.size)
    clocks = watch.record.clocks[past]
    if watch.cycles:
        ages = np.full(len(watch.keys), -np.inf)
        ages[chosen] = reach(clocks, rows) + usual_step(clocks)
        # After a change is accepted, a cycle stays until there is enough to learn it again.
        kept = (
            cycle.keeping(ages[cycle.statistics] < FEWEST_PERIODS * cycle.period) for cycle in watch.cycles
        )
        watch.cycles = [cycle for cycle in kept if len(cycle.statistics)]
    values = watch.uncycled(past)[:, chosen]
    restless = np.flatnonzero(Spread(panel, chosen, values, rows).surprise > 4)
    if len(restless):
        tame = without_wild(values[:, restless], rows[:, restless], one_in=200)
        cycles, left = learn_cycles(chosen[restless], values[:, restless], tame, clocks, watch.timed)
        watch.cycles += cycles
        values[:, restless] = np.where(tame > 0, left, values[:, restless])
    return values
