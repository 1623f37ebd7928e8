"""Each kind of change is caught once, soon, and put down to the right column."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import jensenshannon

from tests.monitor.analysis.loans import CHANGE, WINDOW, analyse, edit, loans, only, shuffle


def sometimes(share, value):
    return lambda values: np.where(np.random.default_rng(2).random(len(values)) < share, value, values)


def two_humps(values):
    return np.sign(values) * 0.95 + 0.31 * shuffle(values)


@pytest.mark.parametrize(
    ("column", "change", "kind", "words"),
    [
        ("debt", lambda v: v + 3, "distribution", "debt rose (mean 20"),
        ("debt", lambda v: 20 + (v - 20) * 1.5, "distribution", "debt varies more"),
        ("noise", two_humps, "distribution", "noise is more often between"),
        ("income", lambda v: v * 100, "distribution", "times its usual size"),
        ("income", lambda v: v * 0, "quality", "income is stuck at 0"),
        ("debt", sometimes(0.4, -999), "quality", "debt is -999 in"),
        ("debt", sometimes(0.2, np.nan), "missing", "debt is missing more often (0% -> 20%"),
        ("debt", lambda v: v * np.nan, "missing", "debt"),
        ("region", sometimes(0.1, "abroad"), "distribution", 'a new category, "abroad"'),
        ("region", sometimes(0.2, "west"), "distribution", 'region is "west" more often'),
        ("debt", shuffle, "relevance", "debt stopped predicting default"),
        ("debt", lambda v: 40 - v, "relevance", "the other way round"),
        ("age", shuffle, "relevance", "age, at its extremes, stopped predicting"),
        ("region", shuffle, "relevance", "region stopped predicting default"),
        ("income", shuffle, "relevance", "income stopped predicting default"),
        ("salary", shuffle, "relevance", "salary stopped predicting default"),
        ("default", shuffle, "relevance", "default no longer follows the features"),
    ],
)
def test_a_broken_column_is_named(column, change, kind, words):
    incident = only(analyse(edit(loans(), column, change)))
    assert (incident.features[0], incident.kind, incident.state) == (column, kind, "open")
    assert words in incident.summary
    assert (
        CHANGE
        < incident.opened_at_row
        <= CHANGE + (8 if change is shuffle and column == "region" else 6) * WINDOW
    )
    assert abs(incident.onset_row - CHANGE) <= 1.5 * WINDOW


def test_a_feature_that_starts_to_matter_is_critical():
    incident = only(analyse(loans(risk=lambda odds, z, frame: odds + 1.5 * z[4])))
    assert (incident.features[0], incident.severity) == ("noise", "critical")
    assert "is one of the best predictors" in incident.impact


def test_the_targets_own_rate():
    incident = only(analyse(loans(risk=lambda odds, z, frame: odds + 1)))
    assert (incident.kind, incident.features[0]) == ("target", "default")


def test_dependence_without_a_target():
    analysis = analyse(edit(loans().drop(columns="default"), "salary", shuffle), target=None)
    assert (only(analysis).kind, set(only(analysis).features)) == ("dependence", {"income", "salary"})
    assert analysis.report().cannot_judge["relevance"] == "no target is set"


@pytest.mark.parametrize("target", ["classes", "number"])
def test_other_kinds_of_target(target):
    frame = loans()
    latent = (frame["debt"] - 20) / 5 + np.random.default_rng(3).standard_normal(len(frame))
    labels = np.array(["mid", "low", "high"])[np.digitize(latent, [-0.7, 0.7])]
    frame["default"] = labels if target == "classes" else np.exp(latent)
    assert only(analyse(edit(frame, "debt", shuffle))).features[0] == "debt"


def test_a_link_spread_over_many_categories():
    frame, rng = loans(), np.random.default_rng(4)
    shops = rng.integers(0, 28, len(frame))
    frame["shop"] = [f"shop {number}" for number in shops]
    frame["default"] = rng.random(len(frame)) < 0.35 + 0.3 * (shops % 2)
    incident = only(analyse(edit(frame, "shop", shuffle)))
    assert incident.features[0] == "shop"
    assert incident.opened_at_row <= CHANGE + 3 * WINDOW


def test_severity_follows_how_much_the_feature_matters():
    severities = [only(analyse(edit(loans(), name, lambda v: v * 3))).severity for name in ("debt", "extra")]
    assert severities == ["critical", "warning"]


def test_distances_agree_with_scipy():
    frame = edit(loans(), "debt", lambda v: v + 4)
    incident = only(analyse(frame))
    drawn = incident.comparison
    assert incident.distances["ks"] == pytest.approx(
        stats.ks_2samp(frame.debt[:CHANGE], frame.debt[CHANGE:]).statistic, abs=0.02
    )
    assert incident.distances["jensen_shannon"] == pytest.approx(jensenshannon(drawn.before, drawn.after, 2))
    psi = stats.entropy(drawn.before, drawn.after) + stats.entropy(drawn.after, drawn.before)
    assert incident.distances["psi"] == pytest.approx(psi)


def test_a_gross_break_is_caught_in_the_tenth_window():
    incident = only(analyse(edit(loans(14), "debt", lambda v: v * 2, start=9 * WINDOW)))
    assert (incident.features[0], incident.opened_at_window) == ("debt", 10)


@pytest.mark.parametrize(
    "spoil", [lambda v: np.append(1e300, v[1:]), lambda v: v * np.nan, lambda v: v * 1e6]
)
@pytest.mark.parametrize("window", [2, 20])
def test_one_bad_window_in_the_baseline_does_not_blind(spoil, window):
    frame = edit(loans(), "debt", spoil, window * WINDOW, (window + 1) * WINDOW)
    late = [i for i in analyse(edit(frame, "debt", lambda v: v + 2.5)).incidents if i.opened_at_row > CHANGE]
    assert [incident.features[0] for incident in late] == ["debt"]
    assert late[0].opened_at_row <= CHANGE + 4 * WINDOW


def test_values_near_a_trillion():
    frame = edit(loans(), "debt", lambda v: v + 3)
    incident = only(analyse(frame.assign(debt=frame.debt + 1e12)))
    assert "debt rose (mean 1,000,000,000,020" in incident.summary


@pytest.mark.slow
def test_a_slow_creep_is_reported_and_then_settles():
    frame = edit(loans(400), "noise", lambda v: v + np.linspace(0, 0.4, len(v)))
    assert {(i.features[0], i.severity, i.state) for i in analyse(frame).incidents} == {
        ("noise", "info", "settled")
    }


def test_a_gross_step_in_a_column_whose_cycle_is_not_yet_learnt():
    frame = loans(24)
    frame["noise"] += 0.7 * np.sin(np.arange(len(frame)) / WINDOW / 24 * 2 * np.pi)
    incident = only(analyse(edit(frame, "noise", lambda v: v + 5, start=14 * WINDOW)))
    assert (incident.features[0], incident.opened_at_window) in (("noise", 15), ("noise", 16))


@pytest.mark.parametrize(
    ("values", "change", "words"),
    [
        (lambda z: z, np.round, "rounded to whole numbers"),
        (
            lambda z: np.char.add("z", (1e6 * z % 1500).astype(int).astype(str)),
            sometimes(0.15, "n/k"),
            '"n/k"',
        ),
        (lambda z: np.where(z > 1, 404, 200), sometimes(0.05, 302), "between 200 and 404"),
    ],
)
def test_changes_that_leave_the_moments_as_they_were(values, change, words):
    frame = loans()
    frame["extra"] = values(frame["extra"].to_numpy())
    incident = only(analyse(edit(frame, "extra", change)))
    assert incident.features[0] == "extra"
    assert words in incident.summary


def test_a_new_category_is_told_apart_from_the_rare_ones():
    frame = loans()
    frame["extra"] = np.char.add("shop ", (1e6 * frame["extra"].to_numpy() % 50).astype(int).astype(str))
    assert 'a new category, "popup"' in only(analyse(edit(frame, "extra", sometimes(0.04, "popup")))).summary


def test_a_sensor_that_dropped_out_before_and_then_dies():
    frame = edit(loans(), "debt", lambda v: v * 0 - 200, 2 * WINDOW, 5 * WINDOW)
    incident = only(analyse(edit(frame, "debt", lambda v: v * 0 - 200, 12 * WINDOW)))
    assert "debt is stuck at -200" in incident.summary
    assert incident.onset_row == 12 * WINDOW


def test_a_change_in_the_selection_too_slow_for_any_other_check():
    rng, rows = np.random.default_rng(5), 300 * WINDOW
    z, turn = rng.standard_normal((6, rows)), np.linspace(-1, 1, rows)
    scales = [3 + 0 * turn, 2.5 + 0 * turn, 2 - 0.5 * turn, 2 + 0.5 * turn, 1 + 0 * turn, 0.5 + 0 * turn]
    frame = pd.DataFrame({name: z[i] * scales[i] for i, name in enumerate("abcdef")})
    incidents = analyse(frame, target=None, time=None, min_effect=0.15).incidents
    told = [(i.kind, i.summary) for i in incidents] + [
        (s.kind, s.summary) for i in incidents for s in i.symptoms
    ]
    assert any(kind == "stability" and "d entered and c left the top 3" in words for kind, words in told), (
        told
    )
