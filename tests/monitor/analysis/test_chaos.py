"""Seeded streams in which everything goes wrong. An error in the analysis would stall a stream for good."""

from dataclasses import replace

import msgspec
import numpy as np
import pyarrow as pa
import pytest

from driftkeel.core.window import Window
from driftkeel.monitor.analysis.analysis import Analysis
from driftkeel.monitor.settings import StreamSettings

FAULTS = [
    lambda values, rng: None,
    lambda values, rng: np.full(len(values), None),
    lambda values, rng: np.full(len(values), rng.choice([0, -1, 1e308, np.inf])),
    lambda values, rng: rng.permutation(values),
    lambda values, rng: np.char.add("#", values.astype(str)),
    lambda values, rng: rng.normal(1e6, 1, len(values)),
    lambda values, rng: rng.random(len(values)) < 0.5,
    lambda values, rng: np.where(rng.random(len(values)) < 0.5, None, values),
    lambda values, rng: np.where(rng.random(len(values)) < 0.5, 1e308, -1e308),
]


def windows(rng, count):
    faults, renamed, first_row = {}, {}, 0
    size = rng.choice([3, 40, 200])
    classes = rng.choice([0, 2, 4])
    for number in range(count):
        rows = int(rng.integers(1, 2 * size))
        z = rng.standard_normal((4, rows))
        y = np.digitize(z[0] + z[3], np.linspace(-1, 1, classes - 1)) if classes else z[0] + z[3]
        kind = np.array(["p", "q", "r", "s", "t"])[np.digitize(z[0], [-1, 0, 0.5, 1])]
        cells = {
            "a": z[0],
            "b": z[0] + z[1],
            "c": np.round(z[2]),
            "kind": kind,
            "y": y,
            "guess": 1 / (1 + np.exp(-z[0])),
        }
        if rng.random() < 0.12:
            faults[rng.choice([*cells, "new"])] = rng.choice(FAULTS)
        if faults and rng.random() < 0.08:
            del faults[rng.choice(list(faults))]
        if rng.random() < 0.03:
            renamed = {} if renamed else {rng.choice(list(cells)): "other"}
        cells |= {name: fault(cells.get(name, z[1]), rng) for name, fault in faults.items()}
        columns = {str(renamed.get(n, n)): pa.array(v.tolist()) for n, v in cells.items() if v is not None}
        time = None if rng.random() < 0.05 else number * 3600.0
        yield Window(number, first_row, pa.table(columns or {"a": z[0]}), time, time)
        first_row += rows


def run(seed, reloading):
    rng = np.random.default_rng(seed)
    roles = {"target": rng.choice(["y", "y", None]), "prediction": rng.choice(["guess", None])}
    settings = StreamSettings(**roles, time=("t",) * rng.integers(2))
    lag = rng.choice([0, 0, 3, 30]) if settings.target else 0
    analysis, pending = Analysis(settings), []
    for window in windows(rng, 120):
        unlabelled = window.table.select([name for name in window.table.column_names if name != "y"])
        analysis.observe(replace(window, table=unlabelled) if lag else window, labels_pending=bool(lag))
        pending += [window] * bool(lag)
        if len(pending) > lag:
            analysis.observe_labels(pending.pop(0))
        if rng.random() < 0.05:
            analysis.accept()
        if reloading and window.number % 7 == 0:
            analysis = Analysis.load(settings, analysis.dump())
            analysis.recompute(), analysis.report(), analysis.samples()
    analysis.recompute()
    return analysis.report()


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(10))
def test_nothing_breaks_and_a_restart_changes_nothing(seed):
    report = run(seed, reloading=False)
    assert msgspec.json.encode(report) == msgspec.json.encode(run(seed, reloading=True))
    for incident in report.incidents:
        assert incident.summary
        assert incident.features or incident.kind in ("volume", "duplicates")
        assert "nan" not in incident.summary.split()
        assert incident.onset_row < incident.opened_at_row
