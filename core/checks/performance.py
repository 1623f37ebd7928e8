"""The model's ranking, loss and calibration, where labels have come; and the first two in each segment,
against the window's other rows, which cancels the wander they share.

AUC is taken as it is. A loss L is 2 log(1 + L / usual L), so that small changes are shares of the usual one.
The calibration gap is in standard deviations of the label, and a bias in units of the usual RMSE.
Each is two statistics, how far predictions run low and how far high, since a gap that closes is no harm.
"""

import math
from collections.abc import Iterator

import numpy as np

from driftkeel.core.arrays import Floats, Ints
from driftkeel.core.checks.check import (
    FEWEST_ROWS,
    NEVER,
    Change,
    Check,
    Measured,
    Plan,
    Precedence,
    Rows,
    Scope,
    Sentence,
    Specificity,
    Statistic,
    Tolerance,
)
from driftkeel.core.checks.dependence import joint_classes
from driftkeel.core.columns.window_summary import Period
from driftkeel.core.performance.metrics import METRICS, measure
from driftkeel.core.performance.model import Model
from driftkeel.core.performance.summary import PerformanceSummary, total
from driftkeel.core.wording import numbers

TOLERANCES = {
    "ranking": Tolerance((0.3, NEVER), (0, NEVER), variance=1.0),
    "loss": Tolerance((NEVER, 1), (NEVER, 0), variance=1.0, needs_confirmation=True),
    "low": Tolerance((NEVER, 1.5), (NEVER, 0), variance=1.0, needs_confirmation=True),
    "high": Tolerance((NEVER, 1.5), (NEVER, 0), variance=1.0, needs_confirmation=True),
}
IN_SEGMENT = {
    "ranking": Tolerance((0.7, NEVER), (0, NEVER), variance=1.0, needs_confirmation=True),
    "loss": Tolerance((NEVER, 2.5), (NEVER, 0), variance=1.0, needs_confirmation=True),
}
GAPS = ("low", "high")
SLIGHT = {"low": 0.45, "high": 0.45, "ranking": 0.2, "loss": 1.5}
OWN_FALL, OWN_RISE = 0.03, 1.1  # of a segment's AUC and its loss, without regard to the other rows
GAP_RISE = 1.25  # of the loss, beside a gap that wanders


def _metrics(model: Model) -> dict[str, str]:
    """By aspect, for those that the task has."""
    task = model.task
    ranking = {"ranking": "auc"} if task.kind == "binary" else {}
    gaps = dict.fromkeys(GAPS, "bias" if task.kind == "regression" else "calibration")
    return ranking | {"loss": task.loss} | ({} if task.kind == "labels" else gaps)


def _unit(model: Model, aspect: str) -> float:
    """A model that has made no mistake yet is taken to have a loss of one standard error."""
    task = model.task
    if aspect == "ranking":
        return 1.0
    if aspect in GAPS and task.kind != "regression":
        shares = model.baseline.counts.sum(axis=1) / model.baseline.rows
        return max(math.sqrt(shares.max() * (1 - shares.max())), 0.01)
    usual = model.usual[task.loss if aspect == "loss" else "rmse"]
    return max(float(usual.value), math.sqrt(float(usual.variance)), 1e-30)


def plan(scope: Scope) -> Iterator[Statistic]:
    layout, model = scope.layout, scope.layout.model
    if not scope.labelled or model is None or layout.target is None:
        return
    column = layout.target if layout.prediction is None else layout.prediction
    for aspect in _metrics(model):
        yield Statistic(aspect, TOLERANCES[aspect], column, layout.target, model=model.number)
        for segment in range(min(len(layout.segments), model.most_segments) if aspect in IN_SEGMENT else 0):
            yield Statistic(
                aspect, IN_SEGMENT[aspect], column, layout.target, segment=segment, model=model.number
            )


def measure_window(plan: Plan, window: Rows) -> Measured:
    model, scored = plan.scope.layout.model, window.scored
    if model is None or scored is None:
        return np.zeros(len(plan.statistics)), np.zeros(len(plan.statistics))
    count, found = len(scored.segments), []
    summary = PerformanceSummary.joined([scored.parts[:1], *scored.by_segment])
    for aspect, (value, variance) in _scaled(model, summary).items():
        found.append((value[:1], variance[:1]))
        if aspect in IN_SEGMENT:
            inside, outside = slice(1, count + 1), slice(count + 1, None)
            found.append((value[inside] - value[outside], variance[inside] + variance[outside]))
    values, variances = np.hstack(found)
    return values, 1 / np.maximum(variances, 1e-12)


def _scaled(model: Model, summary: PerformanceSummary) -> dict[str, tuple[Floats, Floats]]:
    """By aspect: the statistic and its variance, which is infinite where rows are too few."""
    names, found = _metrics(model), {}
    measured = measure(model.coarse, summary, set(names.values()), model.baseline)
    few = summary.rows < FEWEST_ROWS
    for aspect, name in names.items():
        unit = _unit(model, aspect)
        value, variance = measured[name].value / unit, measured[name].variance / unit**2
        if aspect in GAPS:
            value = np.maximum(value if (aspect == "low") == (name == "calibration") else -value, 0)
        elif aspect == "loss":
            value = 2 * np.log1p(np.maximum(value, 0))
        found[aspect] = value, np.where(few, np.inf, variance)
    return found


def is_slight(statistic: Statistic, change: float) -> bool:
    """Whether this is too little to be a harm where the statistic wanders. Calibration and a segment's
    figures follow the weather and the like, for days on end."""
    if statistic.model < 0 or not (statistic.aspect in GAPS or statistic.segment >= 0):
        return False
    return abs(change) < SLIGHT[statistic.aspect]


def is_harmless(change: Change, wanders: bool) -> bool:
    """Whether the model does about as well as before. A segment also falls behind when the other rows
    improve, and a gap that follows the seasons may cost nothing."""
    model, statistic = change.scope.layout.model, change.statistic
    if model is None or not (statistic.segment >= 0 or (wanders and statistic.aspect in GAPS)):
        return False
    name = "auc" if statistic.aspect == "ranking" else model.task.loss
    was, now = (_figure(change, period, model, name) for period in (change.before, change.after))
    if name == "auc":
        return now > was - OWN_FALL
    return now < was * (GAP_RISE if statistic.aspect in GAPS else OWN_RISE)


def title(model: Model, statistic: Statistic) -> str:
    """Of a chart of the statistic, with a place for the segment."""
    label = METRICS[_metrics(model)[statistic.aspect]].label
    if statistic.aspect in GAPS:
        return f"How far the model's predictions run too {statistic.aspect}"
    if statistic.segment < 0:
        return f"The model's {label}"
    against = "as a share of the usual one, less" if statistic.aspect == "loss" else "less"
    return f"The model's {label} where {{segment}}, {against} that of the other rows"


def unscaled(model: Model, statistic: Statistic, values: Floats) -> Floats:
    """In the metric's own unit, where it is of all rows."""
    if statistic.aspect == "ranking" or statistic.segment >= 0:
        return values
    plain = np.expm1(np.clip(values / 2, 0, 300)) if statistic.aspect == "loss" else values
    return np.asarray(plain * _unit(model, statistic.aspect))


def _figure(change: Change, period: Period, model: Model, name: str) -> float:
    segment = change.statistic.segment
    segments = change.scope.layout.segment_table if segment >= 0 else None
    scored = [w.model.scored for w in period.windows if w.model and w.model.scored]
    scored = [each for each in scored if each.is_like(model, segments)]
    if not scored:
        return math.nan
    if segment < 0 and all(len(each.versions) < 2 for each in scored):
        return float(measure(model.task, total(each.whole for each in scored), [name])[name].value)
    summary = total(each.parts[0 if segment < 0 else segment + 2] for each in scored)
    return float(measure(model.coarse, summary, [name])[name].value)


def describe(change: Change) -> Sentence:
    """In a segment the figures are not in brackets, since the incident goes on to say where."""
    model, aspect = change.scope.layout.model, change.statistic.aspect
    assert model is not None
    name = _metrics(model)[aspect]
    was, now = (_figure(change, period, model, name) for period in (change.before, change.after))
    claim = f"the model's predictions run too {aspect}" if aspect in GAPS else "the model got worse"
    if math.isnan(was + now):
        return Sentence("performance", claim, Specificity.VAGUE)
    figures = f"{METRICS[name].label} {numbers(was, now)}"
    text = f"{claim} ({figures})" if change.statistic.segment < 0 else f"{claim}: {figures}"
    return Sentence(
        "performance", text, Specificity.SIGNATURE if aspect == "ranking" else Specificity.SYMPTOM
    )


def classify(change: Change, sample: Floats) -> Ints:
    return joint_classes(change, sample, change.statistic.partner)


CHECK = Check(
    "performance",
    "performance",
    tuple(TOLERANCES),
    plan,
    describe,
    measure=measure_window,
    classify=classify,
    precedence=Precedence.MODEL,
)
