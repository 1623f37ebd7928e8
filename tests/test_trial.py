"""The scoring behind benchmarks/alert_quality.py, whose figures lead the README."""

import sys

import numpy as np
import pandas as pd
import pytest

from tests.manual import ROOT

sys.path.append(str(ROOT / "benchmarks"))

from trial.faults import FAULTS
from trial.ours import DriftkeelMonitor, Run
from trial.scoring import Case, Page, Score, cases, outcome
from trial.stream import Stream


@pytest.fixture(scope="module")
def stream():
    rng, rows = np.random.default_rng(0), 40 * 100
    table = pd.DataFrame(rng.normal(20, 5, (rows, 2)), columns=["a", "b"])
    table["c"], table["y"] = rng.choice(list("pqr"), rows), table.a > 20
    return Stream(table.assign(ts=pd.date_range("2026-01-01", periods=rows, freq="864s", tz="UTC")), "1d")


def test_each_fault_changes_the_rows_from_its_onset_and_only_in_its_columns(stream):
    planted = list(cases(stream, onsets=1, seed=0))
    assert [case.fault for case in planted] == list(FAULTS)
    for case in planted:
        table, start = case.stream.table, stream.first_row(case.stream.onset)
        pd.testing.assert_frame_equal(table[:start], stream.table[:start])
        if case.columns:
            changed = {name for name in table if not table[name].equals(stream.table[name][: len(table)])}
            assert changed == set(case.columns), case.fault
        else:
            assert len(table) - start != 1000, case.fault


@pytest.mark.parametrize(
    ("page", "delay"),
    [
        (Page(30, None, ("a", "b")), 1),
        (Page(37, None, ("a",)), 8),
        (Page(38, None, ("a",)), None),  # too late
        (Page(29, None, ("a",)), None),  # open before the fault
        (Page(31, None, ("b", "a")), None),  # names another column first
        (Page(33, None, ("a",)), None),  # the untouched stream has it too
    ],
)
def test_only_a_new_and_timely_page_on_the_broken_column_counts(page, delay):
    case = Case("fault", Stream(pd.DataFrame(), 100, onset=30), ("a",))
    assert outcome(case, [page], untouched=[Page(33, 35, ("a",))]).delay == delay


def test_overlapping_pages_are_counted_once():
    assert Score(20, [Page(2, 6, ()), Page(4, 8, ()), Page(18, None, ())], []).paged_windows == 8


def test_continuing_a_copied_run_equals_starting_afresh(stream):
    case = next(case for case in cases(stream, onsets=1, seed=0) if case.fault == "a hundred times as large")
    afresh = Run(case.stream)
    afresh.advance(case.stream, case.stream.windows)
    pages = DriftkeelMonitor(stream)(case.stream)
    assert pages == list(afresh.pages.values())
    assert outcome(case, pages, []).delay == 1
