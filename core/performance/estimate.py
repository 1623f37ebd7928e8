"""The model's performance on rows whose labels have not come.

Each estimator gives every row the chance of each class, or its expected error, and the metrics follow as
expectations. With the score as the only input, that is CBPE (Kivimäki et al., "Performance Estimation in
Binary Classification Using Calibrated Confidence", 2025). The others also use the features, and do without
the score on rows where `integrity` finds a fault. Backtests on the labelled past weigh them, and the estimate
is their weighted median.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from driftkeel.core.arrays import Floats, Mask
from driftkeel.core.performance.backtest import FEWEST_TO_FIT, Trial, Trials
from driftkeel.core.performance.estimators import ESTIMATORS, USE_PREDICTION
from driftkeel.core.performance.integrity import examine, taken_as_sound
from driftkeel.core.performance.intervals import Figure
from driftkeel.core.performance.samples import WindowSample, tabulate, usable
from driftkeel.core.performance.task import Task
from driftkeel.core.performance.uncertainty import FEWEST_BACKTESTS, judge

FEWEST_WINDOWS = FEWEST_TO_FIT + FEWEST_BACKTESTS
FEWEST_ROWS = 200
FEWEST_OF_A_CLASS = 10


@dataclass(frozen=True)
class Backtest:
    """How the estimate would have fared on labelled windows, counted back from the last, which is 0."""

    oldest: int
    newest: int
    estimated: dict[str, float]
    realised: dict[str, float]


@dataclass(frozen=True)
class Estimate:
    rows: int
    metrics: dict[str, Figure] = field(default_factory=dict)
    withheld: dict[str, str] = field(default_factory=dict)  # the other metrics, each with the reason
    estimators: dict[str, float] = field(default_factory=dict)  # each one's weight
    backtests: tuple[Backtest, ...] = ()
    suspect_share: float = 0.0  # of rows whose prediction was not relied on
    suspect_columns: tuple[int, ...] = ()
    score_departed: bool = False  # the score no longer follows from the columns as it did


def estimated_names(task: Task) -> list[str]:
    others = {"binary": ["auc", "accuracy"], "regression": ["rmse"]}
    return [task.loss, *others.get(task.kind, ["accuracy"])]


def estimate(
    task: Task,
    labelled: Sequence[WindowSample],
    unlabelled: Sequence[WindowSample],
    categorical: Mask,
    broken: Collection[int] = (),
    *,
    trusting: bool = False,
) -> Estimate:
    """Estimate the metrics of the newest `unlabelled` windows together. Their targets are not looked at.

    Windows come oldest first. `categorical` and `broken` go by a column's place in the samples. If
    `trusting`, no fault is looked for.
    """
    past = usable(labelled, labelled=True)
    later = usable(unlabelled, labelled=False)
    rows = round(sum(sample.rows for sample in later))
    if reason := _shortfall(task, past, later):
        return Estimate(rows, withheld=dict.fromkeys(estimated_names(task), reason))
    table = tabulate(task, past, later, categorical)
    integrity = taken_as_sound(table) if trusting else examine(table, broken)
    trials = Trials(table, integrity)
    history = trials.backtests()
    weights, backtests = _select(history, len(past))
    turns = np.unique(integrity.hypotheses)
    rivals = [trials.present.only(integrity.hypotheses == turn) for turn in turns]
    judged = {
        name: judge(name, table, trials.present, rivals, weights, history, _pairs(name, backtests))
        for name in estimated_names(task)
    }
    share = float(np.average(integrity.groups > 0, weights=trials.present.weights))
    shares = (weights * np.where(USE_PREDICTION, 1 - share, share)).tolist()
    return Estimate(
        rows,
        {name: found for name, found in judged.items() if isinstance(found, Figure)},
        {name: found for name, found in judged.items() if isinstance(found, str)},
        {each.name: weight for each, weight in zip(ESTIMATORS, shares, strict=True) if weight},
        backtests,
        share,
        tuple(table.columns[integrity.suspect].tolist()),
        integrity.score_departed,
    )


def _shortfall(task: Task, past: Sequence[WindowSample], later: Sequence[WindowSample]) -> str | None:
    if not later:
        return "no row with a prediction is waiting for its label"
    if len(past) < FEWEST_WINDOWS or sum(map(len, past)) < FEWEST_ROWS:
        return f"it needs {FEWEST_WINDOWS} labelled windows, with {FEWEST_ROWS} labelled rows in all"
    if task.kind != "regression":
        counts = np.bincount(np.concatenate([sample.target for sample in past]).astype(np.int64))
        if counts.sum() - counts.max() < FEWEST_OF_A_CLASS:
            return f"it needs {FEWEST_OF_A_CLASS} recent labels outside the commonest class"
    return None


def _select(history: Sequence[Trial], windows: int) -> tuple[Floats, tuple[Backtest, ...]]:
    """The estimators' weights, and the backtests, each with weights that were chosen without it."""
    errors, backtests = np.array([trial.errors() for trial in history]), []
    for index, trial in enumerate(history):
        truth = trial.realised
        estimated = trial.estimated(trial.median_mix(_weights(np.delete(errors, index, axis=0))))
        defined = [name for name in truth if np.isfinite(truth[name] + estimated[name])]
        sides = ({name: side[name] for name in defined} for side in (estimated, truth))
        backtests.append(Backtest(windows - 1 - trial.origin, windows - trial.end, *sides))
    return _weights(errors), tuple(backtests)


def _pairs(name: str, backtests: Sequence[Backtest]) -> Floats:
    return np.array(
        [(test.estimated[name], test.realised[name]) for test in backtests if name in test.realised]
    )


def _weights(errors: Floats) -> Floats:
    """Each estimator's weight, from `errors` by backtest, estimator and window.

    Whole backtests show the error that matters, but are few; single windows are many. So the weight is
    (mean |error| of the backtests * mean |error| of their windows) ** -3, times the prior.
    """
    whole, by_window = np.abs(errors.sum(axis=2)).mean(axis=0), np.abs(errors).mean(axis=(0, 2))
    means = np.sqrt(whole) * np.sqrt(by_window) + np.finfo(float).tiny
    weights = np.array([each.prior for each in ESTIMATORS])
    for rivals in (USE_PREDICTION, ~USE_PREDICTION):
        weights[rivals] *= (means[rivals].min() / means[rivals]) ** 6
        weights[rivals] /= weights[rivals].sum()
    return weights
