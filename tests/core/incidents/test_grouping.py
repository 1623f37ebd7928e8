"""Which findings make one incident, and when that incident is over."""

from itertools import permutations

import pytest

from driftkeel.core.checks.check import Precedence
from driftkeel.core.columns.layout import Layout
from driftkeel.core.incidents.finding import Finding
from driftkeel.core.incidents.grouping import common_cause
from driftkeel.core.incidents.tracker import SETTLING, IncidentTracker
from driftkeel.core.window import Moment

INCOME, SALARY, AGE, SCORE, ROWS = 0, 1, 2, 3, -1
LINKED = {INCOME: {SALARY}, SALARY: {INCOME}}
PRECEDENCE = {"dependence": Precedence.LINKS, "performance": Precedence.MODEL, "volume": Precedence.VOLUME}


def moment(window):
    return Moment(window, 100 * window, None)


def finding(kind, column, onset, is_break=True, found=None, **fields):
    columns, found = [column] * (column >= 0), found or onset
    fields = {"key": f"{kind} {column}", "precedence": PRECEDENCE.get(kind, Precedence.VALUES)} | fields
    return Finding(
        kind, columns, list(map(str, columns)), moment(onset), onset, found, is_break, 3.0, **fields
    )


def related(finding, group):
    return common_cause(finding, group, Layout(prediction=SCORE), lambda column: LINKED.get(column, set()))


def track(*findings):
    tracker = IncidentTracker()
    for window in sorted({each.found for each in findings}):
        tracker.file([each for each in findings if each.found == window], moment(window + 1), related)
        for group in tracker.open:
            group.pages = bool(group.breaks)
    return tracker


@pytest.mark.parametrize(
    ("first", "second", "incidents"),
    [
        (("quality", INCOME, 40), ("distribution", INCOME, 40), 1),
        (("quality", INCOME, 40), ("distribution", INCOME, 41), 1),  # it began at the very end of a window
        (("quality", INCOME, 40), ("dependence", SALARY, 41), 1),
        (("quality", INCOME, 40), ("performance", SCORE, 41), 1),
        (("missing", INCOME, 40), ("missing", AGE, 40), 1),
        (("volume", ROWS, 40), ("distribution", AGE, 41), 1),
        (("quality", INCOME, 40), ("missing", AGE, 40), 2),
        (("quality", INCOME, 40), ("missing", INCOME, 50), 2),
        (("missing", INCOME, 40), ("quality", SALARY, 41), 2),  # a cause does not follow its effects
        (("performance", SCORE, 40), ("quality", AGE, 41), 2),
        (("distribution", INCOME, 40, False), ("quality", SALARY, 41), 2),
        (("quality", INCOME, 40), ("performance", SCORE, 60), 2),
    ],
)
def test_findings_merge_only_on_one_onset_and_a_link(first, second, incidents):
    assert len(track(finding(*first), finding(*second)).incidents) == incidents


def test_the_cause_does_not_depend_on_the_order_of_a_windows_findings():
    for order in permutations([("quality", INCOME), ("dependence", SALARY), ("performance", SCORE)]):
        (group,) = track(*(finding(*each, 40) for each in order)).open
        assert [cause.kind for cause in group.causes] == ["quality"]


def test_an_incident_ends_with_its_cause_and_not_with_its_symptoms():
    cause, symptom = finding("quality", INCOME, 40), finding("dependence", SALARY, 40)
    tracker = track(cause, symptom)
    symptom.active = False
    assert (tracker.close_finished(moment(45), 45, related), len(tracker.open)) == ([], 1)
    symptom.active, cause.active = True, False
    assert tracker.close_finished(moment(46), 46, related) == [symptom]
    assert (tracker.incidents[0].state, tracker.incidents[0].closed_at_window) == ("resolved", 46)


@pytest.mark.parametrize(
    ("fields", "lasts"),
    [({"is_break": False}, SETTLING), ({"is_regime_change": True}, SETTLING // 2), ({}, None)],
)
def test_a_shift_and_a_regime_change_settle_and_a_break_never_does(fields, lasts):
    tracker = track(finding("distribution", AGE, 40, **fields))
    settled = [window - 41 for window in range(41, 500) if tracker.settle(moment(window), window)]
    assert settled == ([lasts] if lasts else [])


def test_labels_that_show_a_mended_fault_open_nothing():
    fault = finding("quality", INCOME, 40)
    tracker, fault.active = track(fault), False
    tracker.close_finished(moment(44), 30, related)
    tracker.file([finding("relevance", INCOME, 40, labelled=True)], moment(55), related)
    assert (len(tracker.incidents), tracker.open) == (1, [])
