import numpy as np
import pytest

from tests.monitor.analysis.loans import CHANGE, WINDOW, analyse, edit, loans, only, shuffle


def reshaped(change, at=CHANGE, frame=None):
    frame = loans(80) if frame is None else frame
    return [frame[:at], change(frame[at:])]


def changes(analysis):
    return [(change.change, change.column) for change in analysis.report().schema_changes]


@pytest.mark.parametrize("at", [CHANGE, 40 * WINDOW])
@pytest.mark.parametrize(
    ("change", "recorded", "words", "severity"),
    [
        (lambda f: f.drop(columns="debt"), ("dropped", "debt"), "debt was dropped", "critical"),
        (lambda f: f.drop(columns="extra"), ("dropped", "extra"), "extra was dropped", "warning"),
        (lambda f: f.assign(fee=f.noise.abs()), ("added", "fee"), "fee was added", "info"),
        (lambda f: f.rename(columns={"debt": "owed"}), ("renamed", "debt"), "renamed to owed", "critical"),
        (
            lambda f: f.assign(debt=f.debt.map("${:.2f}".format)),
            ("retyped", "debt"),
            "holds text",
            "critical",
        ),
        (lambda f: f.assign(region=f.region.str.len()), ("retyped", "region"), "holds numbers", None),
        (lambda f: f.drop(columns="default"), ("dropped", "default"), "default was dropped", None),
    ],
)
def test_a_change_is_recorded_and_is_one_incident(change, recorded, words, severity, at):
    analysis = analyse(reshaped(change, at))
    incident = only(analysis)
    assert changes(analysis) == [recorded]
    assert (incident.kind, incident.severity) == ("schema", severity or incident.severity)
    assert words in incident.summary


@pytest.mark.parametrize(
    "change",
    [
        lambda f: f.assign(age=f.age.astype(int), default=f.default.astype(float)),
        lambda f: f.assign(age=f.age.astype(str), default=f.default.astype(str)),
        lambda f: f.rename(columns=str.upper),
    ],
)
def test_another_spelling_is_no_change(change):
    analysis, plain = analyse(reshaped(change)), analyse(loans(80))
    analysis.recompute(), plain.recompute()
    assert analysis.report() == plain.report()


def test_an_unrelated_newcomer_is_not_taken_for_a_renamed_column():
    analysis = analyse(reshaped(lambda f: f.drop(columns="debt").assign(owed=shuffle(f.debt))))
    assert sorted(changes(analysis)) == [("added", "owed"), ("dropped", "debt")]


def test_a_new_order_is_recorded_without_an_incident():
    analysis = analyse(reshaped(lambda f: f[f.columns[::-1]], 40 * WINDOW))
    assert ([change for change, _ in changes(analysis)], analysis.incidents) == (["reordered"], [])


def test_a_column_that_comes_back_resolves():
    frame = loans(80)
    parts = [frame[:CHANGE], frame[CHANGE : 50 * WINDOW].drop(columns="debt"), frame[50 * WINDOW :]]
    assert only(analyse(parts)).state == "resolved"


@pytest.mark.parametrize(
    ("change", "column"),
    [(lambda f: f.assign(fee=f.extra * 2), "fee"), (lambda f: f.rename(columns={"debt": "owed"}), "owed")],
)
def test_an_added_or_renamed_column_is_watched(change, column):
    before, after = reshaped(change)
    analysis = analyse([before, edit(after, column, lambda v: v + 30, start=30 * WINDOW)])
    assert [(i.kind, i.features[0]) for i in analysis.incidents][1:] == [("distribution", column)]


def test_a_change_of_schema_is_a_step_of_the_chains():
    plain, dropped = analyse(loans(80)), analyse(reshaped(lambda f: f.drop(columns="debt")))
    plain.recompute(), dropped.recompute()
    assert "debt" in plain.report().selected
    assert "debt" not in dropped.report().selected
    assert dropped.report().stability["feature"] != plain.report().stability["feature"]


def test_a_sparse_column_that_json_often_omits_is_no_change():
    frame = loans().assign(coupon=lambda f: np.where(shuffle(np.arange(len(f))) < 30, 5.0, np.nan))
    parts = [frame[row : row + WINDOW].dropna(axis=1, how="all") for row in range(0, len(frame), WINDOW)]
    assert analyse(parts).incidents == []
