"""What the store relies on when a checkpoint is of another detector version, or a window is muted."""

from dataclasses import replace

import pytest

from driftkeel.monitor.analysis.analysis import Analysis
from tests.monitor.analysis.loans import WINDOW, edit, loans, settings_for, windows_of

SETTINGS = settings_for()


def observed(analysis, windows):
    for window in windows:
        analysis.observe(window)
    analysis.recompute()
    return analysis


def stepped(start):
    frame = edit(loans(70), "noise", lambda values: values + 5, start * WINDOW)
    return windows_of(frame, SETTINGS)


def counted(analysis):
    report = analysis.report()
    return report.rows, report.windows, report.stability, report.timeline, report.schema_changes


def culprits(analysis):
    return [incident.features[0] for incident in analysis.incidents if incident.state == "open"]


@pytest.mark.parametrize(("start", "found"), [(20, ["noise"]), (60, [])])
def test_relearning_counts_no_window_twice(start, found):
    windows = stepped(50)
    dump = observed(Analysis(SETTINGS), windows[:60]).dump()
    again = observed(Analysis.relearning(SETTINGS, dump, start), windows[start:])
    assert counted(again) == counted(observed(Analysis(SETTINGS), windows))
    assert culprits(again) == found


def test_relearning_judges_against_the_reference():
    windows, reference = stepped(50), windows_of(loans(30, seed=1), SETTINGS)
    dump = observed(Analysis(SETTINGS), windows[:60]).dump()
    assert culprits(observed(Analysis.relearning(SETTINGS, dump, 55, reference), windows[55:])) == ["noise"]


@pytest.mark.parametrize("mute", [{"muted": True}, {"muted_columns": ("Noise",)}])
def test_a_muted_fault_opens_nothing_and_is_not_learnt(mute):
    windows = [replace(window, **mute) if 25 <= window.number < 60 else window for window in stepped(25)]
    analysis = observed(Analysis(SETTINGS), windows[:60])
    assert analysis.incidents == []
    assert culprits(observed(analysis, windows[60:])) == ["noise"]
