"""Why a check that is set up is not judging some columns."""

import numpy as np

from driftkeel.core.incident import Kind
from driftkeel.core.incidents.screening import Screening
from driftkeel.core.wording import listed
from driftkeel.monitor.analysis.evaluation import RECENT_WINDOWS
from driftkeel.monitor.analysis.state import State

NAMED = 5


def windows_without_labels(state: State) -> int:
    """Of the newest that no longer wait for any."""
    until = state.recording.labelled_until
    return state.now.window - state.awaiting_labels - until if until else 0


def gaps(screening: Screening, state: State) -> dict[Kind, str]:
    """By kind, the columns on which none of its statistics has a baseline and recent rows."""
    panel, detector = screening.panel, screening.detector
    if not detector.keys:
        return {}
    observed, found = detector.observed(RECENT_WINDOWS), {}
    able, measured = detector.judged & observed, set(panel.columns[observed].tolist())
    for kind in dict.fromkeys(panel.kinds.tolist()):
        own = (panel.kinds == kind) & (panel.involved[:, 2] < 0)
        blind = np.setdiff1d(panel.columns[own], panel.columns[own & able]).tolist()
        if not blind or (kind == "dependence" and (own & able).any()):
            continue
        young = set(panel.columns[own & observed].tolist())
        reasons: dict[str, list[str]] = {}
        for column in blind:
            if reason := _reason(screening, state, column, column in young, column in measured):
                names = reasons.setdefault(reason, [])
                names.append(state.layout.codings[column].name if len(names) < NAMED and column >= 0 else "")
        if reasons:
            found[kind] = "; ".join(reason.format(listed(names)) for reason, names in reasons.items())
    return found


def _reason(screening: Screening, state: State, column: int, has_values: bool, is_measured: bool) -> str:
    """`has_values` is of the kind's own statistics, and `is_measured` of any of the column's."""
    recent, layout = screening.state.recent, state.layout
    if column < 0:
        return "" if recent and column in recent[-1].unobserved else "too few windows so far"
    if column in state.schema.away:
        retyped = recent and column in recent[-1].retyped
        return "the type of {} has changed" if retyped else "the rows no longer have {}"
    waiting = state.features_warm_up.relearn + state.target_warm_up.relearn
    if has_values or layout.codings[column].name in waiting:
        return "still learning the baseline of {}"
    if recent and column in recent[-1].unobserved:
        return ""  # it is muted, which the mute says
    if screening.labelled and windows_without_labels(state) >= RECENT_WINDOWS:
        return "no label has come lately"
    if not is_measured:
        return "still learning the baseline of {}"
    return "too few varied values lately in {}"
