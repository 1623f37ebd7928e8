import msgspec
import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit, softmax
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from driftkeel.core.performance.intervals import figures
from driftkeel.core.performance.metrics import measure, metric_names
from driftkeel.core.performance.relate import relate
from driftkeel.core.performance.summary import PerformanceSummary, summarise, summarise_segments
from driftkeel.core.performance.task import Task

BINARY, MULTICLASS = Task("binary", 2, 0.1), Task("multiclass", 4)
LABELS, REGRESSION = Task("labels", 4), Task("regression")
TASKS = pytest.mark.parametrize("task", [BINARY, MULTICLASS, LABELS, REGRESSION], ids=lambda task: task.kind)


def draw(task, rows, seed=0):
    """With two classes, 4.5% of rows are positive and AUC is 0.76."""
    rng = np.random.default_rng(seed)
    if task.kind == "regression":
        target = rng.normal(50, 10, rows)
        return target + rng.laplace(1, 3, rows), target
    if task.kind == "binary":
        chances = expit(rng.normal(-3.5, 1, rows))
        return chances, (rng.random(rows) < chances).astype(float)
    chances = softmax(rng.normal([0, 0.5, 1, 1.5], 1.5, (rows, 4)), axis=1)
    target = (chances.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1).astype(float)
    return chances if task.kind == "multiclass" else chances.argmax(axis=1).astype(float), target


def values(task, prediction, target):
    return {name: each.value for name, each in figures(task, summarise(task, prediction, target)).items()}


def ece(hits, chances):
    seen, said = calibration_curve(hits, chances, n_bins=10)
    counts = np.bincount(np.searchsorted(np.linspace(0, 1, 11)[1:-1], chances))
    return np.abs(seen - said) @ counts[counts > 0] / len(hits)


def of_labels(y, guesses):
    return {"accuracy": sk.accuracy_score(y, guesses), "macro_f1": sk.f1_score(y, guesses, average="macro")}


def test_two_classes_equal_scikit_learn():
    p, y = draw(BINARY, 3000)
    p[:40] = np.tile([0, 1, 0.1, 0.5], 10)
    found = values(BINARY, p, y)
    del found["auc"], found["average_precision"]
    assert found == pytest.approx(
        of_labels(y, p >= 0.1)
        | {
            "brier": sk.brier_score_loss(y, p),
            "log_loss": sk.log_loss(y, p),
            "calibration": y.mean() - p.mean(),
            "ece": ece(y, p),
            "precision": sk.precision_score(y, p >= 0.1),
            "recall": sk.recall_score(y, p >= 0.1),
        }
    )


def test_several_classes_equal_scikit_learn():
    p, y = draw(MULTICLASS, 2000)
    top = p.argmax(axis=1)
    assert values(MULTICLASS, p, y) == pytest.approx(
        of_labels(y, top)
        | {
            "brier": sk.brier_score_loss(y, p),
            "log_loss": sk.log_loss(y, p),
            "calibration": (top == y).mean() - p.max(axis=1).mean(),
            "ece": ece(top == y, p.max(axis=1)),
        }
    )
    assert values(Task("labels", 6), top, y) == pytest.approx(
        of_labels(y, top) | {"error_rate": (top != y).mean()}
    )


def test_regression_equals_scikit_learn():
    p, y = draw(REGRESSION, 500)
    assert values(REGRESSION, p, y) == pytest.approx(
        {
            "mae": sk.mean_absolute_error(y, p),
            "rmse": sk.root_mean_squared_error(y, p),
            "bias": (p - y).mean(),
        }
    )


@pytest.mark.parametrize(
    "reshape",
    [
        lambda p: p,
        lambda p: 0.04 + p / 1000,
        lambda p: p**6,
        lambda p: 1 - (1 - p) / 1e4,
        lambda p: p.round(2),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_ranking_is_as_near_to_scikit_learn_as_stated(reshape, seed):
    first, labels = draw(BINARY, 2000, seed + 10)
    relation = relate({"p": pa.array(reshape(first))}, pa.array(labels), numeric=False)
    p, y = draw(BINARY, 5000, seed)
    p, y = relation.read({"p": pa.array(reshape(p))}, pa.array(y))
    found = values(relation.task, p, y)
    assert found["auc"] == pytest.approx(sk.roc_auc_score(y, p), abs=0.001)
    assert found["average_precision"] == pytest.approx(sk.average_precision_score(y, p), abs=0.01)


def test_the_variance_of_auc_is_delongs():
    p, y = draw(BINARY, 2000)
    p = np.round(p * 4) / 8 + 0.01
    wins = (np.sign(p[y == 1, None] - p[y == 0]) + 1) / 2
    delong = sum(
        (wins.mean(axis).var() * n + 0.25) / n**2 for axis, n in zip((1, 0), wins.shape, strict=True)
    )
    found = measure(BINARY, summarise(BINARY, p, y))["auc"]
    assert (found.value, found.variance) == pytest.approx((wins.mean(), delong))


@TASKS
def test_segments_add_up_and_leave_out_what_is_missing(task):
    p, y = draw(task, 900)
    segments = np.arange(900) % 4 - 1
    p[:20], y[20:40] = np.nan, np.nan
    parts, kept = summarise_segments(task, p, y, segments, 4), (segments >= 0) & (np.arange(900) >= 40)
    whole = parts[0] + parts[1] + parts[2] + parts[3]
    encoded = msgspec.msgpack.encode(whole, enc_hook=np.ndarray.tolist)
    whole = msgspec.msgpack.decode(
        encoded, type=PerformanceSummary, dec_hook=lambda _, value: np.array(value)
    )
    assert {name: each.value for name, each in figures(task, whole).items()} == pytest.approx(
        values(task, p[kept], y[kept])
    )
    alone = values(task, p[kept & (segments == 1)], y[kept & (segments == 1)])
    for name, measured in measure(task, parts).items():
        assert measured.value[1] == pytest.approx(alone[name])
        assert np.isnan(measured.value[3])
        assert measured.variance[3] == np.inf


def test_a_window_without_positives_has_no_auc_and_is_not_certain():
    found = figures(BINARY, summarise(BINARY, np.full(50, 0.04), np.zeros(50)))
    assert not {"auc", "average_precision", "recall", "precision"} & set(found)
    assert found["brier"].high > 0.04
    assert found["calibration"].low < 0 < found["calibration"].high


def windows(task, count, rows):
    p, y = draw(task, count * rows)
    return summarise_segments(task, p, y, np.arange(count * rows) // rows, count), summarise(task, p, y)


@TASKS
@pytest.mark.parametrize("rows", [100, 1000])
def test_intervals_hold_the_truth(task, rows):
    each, whole = windows(task, 300, rows)
    truth, found = figures(task, whole), [figures(task, each[index]) for index in range(300)]
    for name in metric_names(task):
        held = [one[name].low <= truth[name].value <= one[name].high for one in found if name in one]
        assert np.mean(held) > 0.95 - 3 * np.sqrt(0.95 * 0.05 / 300), name


@TASKS
@pytest.mark.parametrize("rows", [100, 1000])
def test_against_a_baseline_errors_have_the_stated_variance(task, rows):
    each, whole = windows(task, 1000, rows)
    names = set(metric_names(task)) - {"ece", "average_precision"}  # both are biased in small windows
    truth = measure(task, whole)
    for name, measured in measure(task, each, names, whole).items():
        z = (measured.value - truth[name].value) / np.sqrt(measured.variance)
        assert 0.85 < np.sqrt(np.nanmean(z**2)) < 1.15, name


def test_ranking_and_calibration_move_apart():
    p, y = draw(BINARY, 20_000)
    before = summarise(BINARY, p, y)

    def moved(changed):
        found = measure(BINARY, summarise(BINARY, changed, y), ["auc", "calibration"], before)
        was = measure(BINARY, before)
        return {name for name, now in found.items() if abs(now.value - was[name].value) > now.variance**0.5}

    assert moved(p / 2) == {"calibration"}
    assert moved(np.random.default_rng(1).permutation(p)) == {"auc"}
