"""A seeded stream of loan applications, and a way to run it through an analysis."""

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit

from driftkeel.monitor.analysis.analysis import Analysis
from driftkeel.monitor.pipeline.windows.windower import Windower
from driftkeel.monitor.settings import StreamSettings

WINDOW = 400
CHANGE = 40 * WINDOW + 150
REGIONS = np.array(["north", "south", "east", "west"])


def loans(windows=60, seed=0, window=WINDOW, risk=None, seconds=3600):
    """`salary` nearly copies `income`; `noise` and `extra` predict nothing. `risk` changes the log-odds."""
    rng, rows = np.random.default_rng(seed), windows * window
    z = rng.standard_normal((6, rows))
    frame = pd.DataFrame(
        {
            "at": pd.Timestamp("2026-03-02") + pd.to_timedelta(np.arange(rows) * seconds / window, "s"),
            "income": np.exp(10 + 0.5 * z[0]),
            "salary": np.exp(10 + 0.5 * (0.95 * z[0] + 0.31 * z[1])),
            "debt": 20 + 5 * z[2],
            "age": np.round(40 + 9 * z[3]),
            "noise": z[4],
            "extra": z[5],
            "region": rng.choice(REGIONS, rows, p=[0.4, 0.3, 0.2, 0.1]),
        }
    )
    odds = -z[0] + 0.9 * z[2] + 0.7 * (z[3] ** 2 - 1) + 1.2 * (frame["region"] == "south").to_numpy()
    frame["score"] = expit(odds)
    odds = odds if risk is None else np.where(np.arange(rows) >= CHANGE, risk(odds, z, frame), odds)
    frame["default"] = (rng.random(rows) < expit(odds)).astype(int)
    return frame


def edit(frame, column, change, start=CHANGE, end=None):
    values = frame[column].to_numpy(float if frame[column].dtype.kind in "if" else object, copy=True)
    values[start:end] = change(values[start:end])
    return frame.assign(**{column: values})


def shuffle(values):
    return np.random.default_rng(1).permutation(values)


def settings_for(**changes):
    settings = {"target": "default", "time": "at", "window": WINDOW} | changes
    return StreamSettings(**settings, ignore=() if settings.get("prediction") else ("score",))


def windows_of(frames, settings):
    windower, frames = Windower(settings), frames if isinstance(frames, list) else [frames]
    tables = (pa.Table.from_pandas(frame, preserve_index=False) for frame in frames)
    return [window for table in tables for window in windower.add(table)[0]]


def analyse(frames, **changes):
    settings = settings_for(**changes)
    analysis = Analysis(settings)
    for window in windows_of(frames, settings):
        analysis.observe(window)
    return analysis


def only(analysis):
    assert len(analysis.incidents) == 1, [incident.summary for incident in analysis.incidents]
    return analysis.incidents[0]
