"""Whether an analysis has judged any row at all."""

import numpy as np

from driftkeel.core.detection.baseline import WARM_UP
from driftkeel.core.wording import first_few
from driftkeel.monitor.analysis.state import State


def why_unjudged(state: State) -> str | None:
    """None once a window has been tested against a baseline."""
    if state.ignored and not state.layout.watched(labelled=False):
        return no_watched_column(state.ignored)
    series = state.unlabelled.detector.states
    if np.isnan(series["score"]).all() and not series["alarm"].any():
        return (
            f"no row was judged, because the baseline takes the first {WARM_UP} windows or more. "
            "Give a reference, or a smaller window"
        )
    return None


def no_watched_column(ignored: dict[str, str]) -> str:
    reasons = first_few([f"{name}: {reason}" for name, reason in ignored.items()], 5)
    return f"no column is watched ({reasons})" if reasons else "no column is watched"
