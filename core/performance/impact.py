"""What a change costs the model, and why its loss rose."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import hypot, sqrt

import numpy as np

from driftkeel.core.arrays import Mask
from driftkeel.core.performance.backtest import outcome_metrics
from driftkeel.core.performance.estimate import Estimate, estimate, estimated_names
from driftkeel.core.performance.estimators import outcomes
from driftkeel.core.performance.intervals import Figure, Z, figures
from driftkeel.core.performance.metrics import METRICS, measure
from driftkeel.core.performance.samples import WindowSample, as_outputs, usable
from driftkeel.core.performance.summary import PerformanceSummary, total
from driftkeel.core.performance.task import Task

MATERIAL = 0.1


@dataclass(frozen=True)
class Cost:
    before: float
    after: float
    change: Figure
    estimated: bool
    share: float  # how much worse: of a loss or accuracy as it was, or of AUC's lead over one half
    certain: bool  # the whole interval is on the bad side

    @property
    def material(self) -> bool:
        return self.share >= MATERIAL

    @property
    def harmful(self) -> bool:
        """An incident's cost is looked at several times, so its whole interval must be material."""
        nearest = min(abs(self.change.low), abs(self.change.high))
        return self.material and self.certain and nearest >= abs(self.change.value) * MATERIAL / self.share


def cost(
    task: Task, before: Sequence[PerformanceSummary], during: Sequence[PerformanceSummary] | Estimate
) -> dict[str, Cost]:
    """Each main metric's change from the windows `before` an incident, if both sides define it.

    Measured intervals are widened by how much more the windows before varied than chance explains.
    """
    if not before or not during:
        return {}
    pooled, found = total(before), {}
    was = figures(task, pooled)
    now = during.metrics if isinstance(during, Estimate) else figures(task, total(during))
    for name in (name for name in estimated_names(task) if name in was and name in now):
        widening, old, new = sqrt(_overdispersion(task, name, before, pooled)), was[name], now[name]
        own = 1.0 if isinstance(during, Estimate) else widening
        below, above = (
            hypot(own * (end - new.value), Z * widening * old.error) for end in (new.low, new.high)
        )
        step, worse = new.value - old.value, METRICS[name].worse
        change = Figure(step, hypot(own * new.error, widening * old.error), step - below, step + above)
        share = worse * step / max(old.value - 0.5 * (name == "auc"), old.error, np.finfo(float).eps)
        certain = min(worse * change.low, worse * change.high) > 0
        found[name] = Cost(old.value, new.value, change, isinstance(during, Estimate), float(share), certain)
    return found


def _overdispersion(
    task: Task, name: str, windows: Sequence[PerformanceSummary], pooled: PerformanceSummary
) -> float:
    centre = measure(task, pooled, [name])[name].value
    each = (measure(task, window, [name], pooled)[name] for window in windows)
    squares = [float((one.value - centre) ** 2 / one.variance) for one in each if 0 < one.variance < np.inf]
    return max(sum(squares) / max(len(squares) - 1, 1), 1.0)


@dataclass(frozen=True)
class LossSplit:
    """The three parts add up to `after - before`."""

    metric: str
    before: float
    after: float
    harder_rows: float  # the model would have done this much worse on these rows before, too
    broken_inputs: float
    changed_relation: float  # what neither explains
    margin: float  # half the 95% interval of `changed_relation`


def split_loss(
    task: Task,
    before: Sequence[WindowSample],
    after: Sequence[WindowSample],
    categorical: Mask,
    broken: Collection[int] = (),
) -> LossSplit | None:
    """Split the change in the loss between two labelled stretches. None if the estimate is withheld.

    With S the later loss as estimated when every prediction is relied on, and E that when faults are allowed
    for: harder rows = S - before, broken inputs = E - S, changed relation = after - E.
    """
    before, after = usable(before, labelled=True), usable(after, labelled=True)
    found = estimate(task, before, after, categorical, broken)
    expected = found.metrics.get(task.loss)
    if found.suspect_share:
        found = estimate(task, before, after, categorical, trusting=True)
    if expected is None or task.loss not in found.metrics:
        return None
    was, now, sound = _loss(task, before), _loss(task, after), found.metrics[task.loss].value
    margin = max(expected.high - expected.value, expected.value - expected.low)
    return LossSplit(task.loss, was, now, sound - was, expected.value - sound, now - expected.value, margin)


def _loss(task: Task, samples: Sequence[WindowSample]) -> float:
    losses = []
    for sample in samples:
        prediction = as_outputs(task, sample.prediction)
        outcome = outcomes(task, prediction, sample.target)
        losses.append(outcome_metrics(task, prediction, outcome, np.ones(len(sample)))[task.loss])
    return float(np.average(losses, weights=[sample.rows for sample in samples]))
