"""A fault in some rows is found and placed; one in all rows is not placed; a changed mix is told as such."""

import numpy as np
import pyarrow as pa
import pytest

import driftkeel
from driftkeel.core.incident import Condition, IncidentSegment
from driftkeel.monitor.daemon.demo import payments
from tests.monitor.analysis.loans import CHANGE, WINDOW, analyse, edit, loans, only, shuffle
from tests.monitor.analysis.test_detection import sometimes

FAULTS = [lambda v: v * 1.6, lambda v: v * 0, lambda v: v * np.nan, sometimes(0.5, -999), shuffle]


def stream(windows=60):
    frame = loans(windows)
    return frame.assign(client=np.random.default_rng(7).choice(["web", "ios", "android"], len(frame)))


def within(frame, rows, column, change):
    rows = rows & (frame.index >= CHANGE)
    frame = frame.copy()
    frame.loc[rows, column] = change(frame.loc[rows, column].to_numpy())
    return frame


@pytest.mark.parametrize("change", FAULTS)
def test_the_segment_is_named(change):
    frame = stream()
    incident = only(analyse(within(frame, frame.region == "west", "salary", change)))
    assert incident.segment == IncidentSegment("region", "west")
    assert ("salary" in incident.features, incident.severity != "info") == (True, True)
    assert "where region is west (" in incident.summary


def test_the_sentence_is_true_of_the_segments_rows():
    frame = stream()
    frame = within(frame, frame.region == "east", "debt", lambda v: v * 1.6)
    incident = only(analyse(frame))
    before, after = (frame[side.from_row : side.to_row] for side in (incident.before, incident.after))
    was, now = (side.debt[side.region == "east"].mean() for side in (before, after))
    assert incident.summary == (
        "debt is 1.6 times its usual size where region is east"
        f" ({(after.region == 'east').mean():.0%} of rows,"
        f" mean {was:.1f} -> {now:.1f}); elsewhere it is unchanged"
    )


@pytest.mark.parametrize("change", FAULTS)
def test_a_fault_in_all_rows_has_no_segment(change):
    assert only(analyse(edit(stream(), "debt", change))).segment is None


def test_two_conditions():
    frame = stream()
    rows = (frame.region == "north") & (frame.client == "ios")
    segment = only(analyse(within(frame, rows, "debt", lambda v: v * np.nan))).segment
    found = {Condition(segment.column, segment.value), segment.also}
    assert found == {Condition("region", "north"), Condition("client", "ios")}


@pytest.mark.parametrize(
    ("chosen", "expected"), [((), None), (False, None), (["client"], None), ("Region", "west")]
)
def test_segments_can_be_chosen_or_switched_off(chosen, expected):
    frame = stream()
    incident = only(analyse(within(frame, frame.region == "west", "debt", lambda v: v * 0), segments=chosen))
    assert (incident.segment and incident.segment.value) == expected


def test_a_changed_mix_is_no_change_within_the_segments():
    frame = stream(80).assign(extra=lambda f: f.extra + 4 * (f.client == "ios"))
    dropped = (frame.index >= CHANGE) & (frame.client != "ios") & (frame.index % 2 == 0)
    incident = only(analyse(frame[~dropped].drop(columns="at"), time=None))
    assert (incident.features, incident.segment) == (["client"], None)
    assert "only this change of mix moved extra" in incident.summary


def test_a_segment_whose_rows_stop():
    frame = stream()
    incident = only(analyse(frame[(frame.index < 40 * WINDOW) | (frame.client != "ios")], window="1h"))
    assert (incident.features[0], incident.severity != "info") == ("client", True)
    assert incident.summary.startswith('client is no longer ever "ios"')


@pytest.mark.slow
def test_a_fault_in_one_segment_that_comes_twice_opens_nothing_as_it_ends(monkeypatch):
    cents = payments.Fault("amount", "", lambda values, _: values * 100, channel="app")
    monkeypatch.setattr(payments, "fault_in", lambda window: cents if window // 20 in (4, 7) else None)
    table = pa.concat_tables(payments.payments(n, 3600 * n, 3600 * (n + 1)) for n in range(200))
    result = driftkeel.replay(table, "fraud", prediction="fraud_score", time="paid_at", window=500)
    found = [
        (each.features[0], each.segment.value, each.onset_window, each.state) for each in result.incidents
    ]
    assert found == [("amount", "app", 80, "resolved"), ("amount", "app", 140, "resolved")]


@pytest.mark.parametrize("change", FAULTS[1:4])
def test_the_segment_is_named_in_a_column_that_is_on_the_move(change):
    frame = stream()
    frame["debt"] += 100 + 1.5 * np.maximum(frame.index // WINDOW - 30, 0)
    frame = within(frame, frame.region == "south", "debt", change)
    page = [incident for incident in analyse(frame).incidents if incident.kind != "distribution"][-1]
    assert (page.features, page.segment) == (["debt"], IncidentSegment("region", "south"))
