"""One change is one incident, from its opening to its end; and the same however the analysis is run."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

from driftkeel.core.errors import InputError
from driftkeel.monitor.analysis.analysis import Analysis
from driftkeel.monitor.pipeline.windows.reference import reference_windows
from tests.monitor.analysis.loans import WINDOW, analyse, edit, loans, only, settings_for, shuffle, windows_of


def story(analysis):
    return [(incident.features[0], incident.state) for incident in analysis.incidents]


def test_it_resolves_and_can_break_again():
    frame = edit(loans(130), "debt", shuffle, end=55 * WINDOW)
    analysis = analyse(edit(frame, "debt", shuffle, 100 * WINDOW))
    assert story(analysis) == [("debt", "resolved"), ("debt", "open")]
    assert 55 < analysis.incidents[0].closed_at_window <= 60
    assert "stopped predicting" in analysis.incidents[0].summary


def test_everything_else_is_watched_while_it_is_open():
    frame = edit(edit(loans(90), "debt", lambda v: v + 4), "region", shuffle, 50 * WINDOW)
    frame = edit(frame, "debt", lambda v: np.where(np.arange(len(v)) % 3, v, np.nan), 70 * WINDOW)
    analysis = analyse(frame)
    assert [(i.features[0], i.kind) for i in analysis.incidents] == [
        ("debt", "distribution"),
        ("region", "relevance"),
        ("debt", "missing"),
    ]


def test_a_regime_change_on_top_of_an_open_change_is_news():
    frame = edit(edit(loans(90), "debt", lambda v: v + 2), "debt", lambda v: v * 100, 70 * WINDOW)
    assert [incident.opened_at_window for incident in analyse(frame).incidents][1:] == [71]


def test_columns_that_break_together_are_one_incident():
    frame = edit(edit(loans(), "debt", lambda v: v * np.nan), "age", lambda v: v * np.nan)
    incident = only(analyse(frame))
    assert set(incident.features) == {"debt", "age"}
    assert [symptom.kind for symptom in incident.symptoms][:1] == ["missing"]


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("debt", lambda v: v + 3),
        ("debt", lambda v: v * 100),
        ("debt", shuffle),
        ("region", lambda v: np.where(v == "north", "arctic", v)),
        ("default", lambda v: np.where(np.arange(len(v)) % 4, v, 2)),
    ],
)
def test_an_accepted_change_is_the_new_normal(column, change):
    settings, frame = settings_for(), edit(loans(150), column, change, end=120 * WINDOW)
    analysis = Analysis(settings)
    for window in windows_of(frame, settings):
        analysis.observe(window)
        if window.number == 50:
            assert [incident.state for incident in analysis.accept(1)] == ["accepted"]
    assert [name for name, _ in story(analysis)] == [column, column]
    assert analysis.incidents[1].opened_at_window > 120


def test_accepting_what_is_not_open_says_what_is():
    with pytest.raises(InputError, match=r"Incident 7 does not exist\. Open incidents: 1"):
        analyse(edit(loans(), "debt", shuffle)).accept(7)


@pytest.mark.parametrize("order", ["by time", "by target"])
def test_a_reference_lets_the_first_window_be_judged(order):
    training, settings = loans(30, seed=1), settings_for()
    training = training if order == "by time" else training.drop(columns="at").sort_values("default")
    outcomes = []
    for frame in (loans(30), edit(loans(30), "debt", lambda v: v + 4, start=0)):
        analysis = Analysis(settings)
        analysis.learn_reference(
            reference_windows(pa.Table.from_pandas(training, preserve_index=False), settings)
        )
        for window in windows_of(frame, settings):
            analysis.observe(window)
        outcomes.append([(i.features[0], i.opened_at_window, i.onset_row) for i in analysis.incidents])
    assert outcomes == [[], [("debt", 1, 0)]]


def eventful():
    frame = edit(loans(70), "debt", shuffle, end=52 * WINDOW)
    frame["noise"] += np.sin(np.arange(len(frame)) / WINDOW / 24 * 2 * np.pi)
    return [frame[: 58 * WINDOW], frame[58 * WINDOW :].drop(columns="age").assign(fee=frame.extra * 2)]


def finished(analysis):
    analysis.recompute()
    return analysis.report()


@pytest.mark.slow
def test_saving_and_loading_at_every_window_changes_nothing():
    settings = settings_for(prediction="score")
    analysis = Analysis(settings)
    for window in windows_of(eventful(), settings):
        analysis = Analysis.load(settings, analysis.dump())
        analysis.observe(window)
    assert len(analysis.incidents) == 2
    assert finished(analysis) == finished(analyse(eventful(), prediction="score"))


def test_digests_made_ahead_and_recomputing_change_nothing():
    settings, absorbed = settings_for(), 0
    analysis, summariser = Analysis(settings), None
    for window in windows_of(eventful(), settings):
        if summariser and analysis.absorb(summariser(window)):
            absorbed += 1
        else:
            analysis.observe(window)
            summariser = analysis.summariser()
        analysis.recompute()
    assert absorbed > 50
    assert finished(analysis) == finished(analyse(eventful()))


def with_late_labels(frame, lag, **changes):
    settings = settings_for(**changes)
    analysis, windows = Analysis(settings), windows_of(frame, settings)
    for window in windows:
        analysis.observe(replace(window, table=window.table.drop_columns("default")), labels_pending=True)
        if window.number >= lag:
            analysis.observe_labels(windows[window.number - lag])
    return analysis


def test_checks_without_labels_run_at_once_and_the_others_when_labels_come():
    frame = edit(edit(loans(90), "debt", shuffle), "extra", lambda v: v + 1, 50 * WINDOW)
    analysis = with_late_labels(frame, lag=20)
    assert [(i.features[0], i.opened_at_window // 3, i.onset_window // 3) for i in analysis.incidents] == [
        ("extra", 17, 16),
        ("debt", 21, 13),
    ]
    assert analysis.report().cannot_judge["relevance"] == "the last 20 windows are waiting for labels"


def test_the_prediction_stands_in_for_the_target():
    analysis = with_late_labels(edit(loans(), "debt", shuffle), lag=1000, prediction="score")
    assert "debt stopped predicting score" in only(analysis).summary
    assert only(analysis).severity == "critical"


def test_a_model_that_gets_worse():
    frame = loans(risk=lambda odds, z, frame: odds - 2.4 * z[2])
    analysis = analyse(frame, prediction="score")
    incident, recent = only(analysis), frame[-8 * WINDOW :]
    assert (incident.kind, incident.severity, incident.features[0]) == ("performance", "critical", "debt")
    figures = analysis.report().performance
    assert figures["brier"] == pytest.approx(((recent.score - recent.default) ** 2).mean())
    assert figures["auc"] == pytest.approx(roc_auc_score(recent.default, recent.score), abs=0.01)


@pytest.mark.parametrize("words", [("repaid", "default"), ("good", "lost")])
def test_a_probability_is_matched_to_its_class(words):
    frame = loans(20)
    expected = analyse(frame, prediction="score").report().performance
    frame["default"] = np.array(words)[frame["default"]]
    found = analyse(frame, prediction="score").report().performance
    assert found["brier"] == pytest.approx(expected["brier"])
    assert found["auc"] == pytest.approx(expected["auc"], abs=1e-4)  # either class may be the positive one


@pytest.mark.slow
def test_a_changed_model_is_not_blamed_on_a_feature():
    incident = only(analyse(edit(loans(), "score", shuffle), prediction="score"))
    assert (incident.kind, incident.features[0]) == ("performance", "score")


def test_late_labels_do_not_page_again_for_an_incident_that_is_over():
    frame = edit(loans(100), "debt", lambda v: v * 0, end=48 * WINDOW)
    frame = edit(frame, "score", lambda v: 1 - v, end=48 * WINDOW)
    assert story(with_late_labels(frame, lag=25, prediction="score")) == [("debt", "resolved")]


def test_a_young_stream_has_stabilities_and_says_that_it_cannot_judge():
    report = finished(analyse(loans(3)))
    assert report.state == "learning"
    assert "3 of 8 windows" in report.cannot_judge["distribution"]
    assert all(0 <= score <= 1 for score in report.stability.values())
    assert (report.columns["region"], report.ignored["at"]) == ("categorical", "the event time")


def test_a_target_that_never_comes_is_said_to_be_absent():
    report = finished(analyse(loans(20).drop(columns="default")))
    assert report.cannot_judge["relevance"] == "no row has had a 'default' yet"
    assert report.stability["record"] is None


@pytest.mark.parametrize(("share", "state"), [(0.03, "settled"), (0.3, "open")])
def test_a_few_new_categories_in_a_young_stream_settle_and_many_do_not(share, state):
    drawn = np.random.default_rng(0).random
    frame = edit(loans(), "region", lambda v: np.where(drawn(len(v)) < share, "isles", v), 20 * WINDOW)
    incident = only(analyse(frame))
    assert (incident.severity != "info", incident.state) == (True, state)
    assert 'a new category, "isles"' in incident.summary


def pages(analysis):
    return [incident for incident in analysis.incidents if incident.severity != "info"]


def with_a_season(frame, column, size, offset=60):
    """The column is raised by `offset`, climbs and falls by `size` over 120 windows, and wanders."""
    windows = frame.index // WINDOW
    walk = np.random.default_rng(3).normal(0, size / 25, windows.max() + 1)[windows]
    return frame.assign(**{column: frame[column] + size * np.sin(windows * np.pi / 60) + walk + offset})


def test_a_lasting_fault_pages_once_though_its_symptoms_come_and_go():
    frame = edit(with_a_season(loans(110), "debt", 25), "debt", lambda v: np.round(v / 10) * 10)
    assert [(i.features[0], i.state) for i in pages(analyse(frame))] == [("debt", "open")]


@pytest.mark.parametrize("change", [lambda v: v * 100, lambda v: np.where(np.arange(len(v)) % 25, v, -999)])
def test_mending_a_long_fault_in_a_column_that_has_moved_on_is_no_new_page(change):
    frame = edit(with_a_season(loans(115), "debt", 15), "debt", change, end=85 * WINDOW)
    assert [(i.features[0], i.state) for i in pages(analyse(frame))] == [("debt", "resolved")]


def test_mending_a_long_fault_that_made_values_finer_is_no_new_page():
    jitter = np.random.default_rng(0).uniform(-0.5, 0.5, 60 * WINDOW)
    frame = edit(loans(130), "age", lambda v: v + jitter, 40 * WINDOW, 100 * WINDOW)
    assert [(i.features[0], i.state) for i in pages(analyse(frame))] == [("age", "resolved")]


def test_an_absurd_step_in_a_column_that_wanders_never_settles():
    frame = edit(with_a_season(loans(80), "debt", 15, offset=10_000), "debt", lambda v: v * 1.6)
    assert [(i.features[0], i.state) for i in pages(analyse(frame))] == [("debt", "open")]


@pytest.mark.parametrize("seed", range(4))
def test_a_link_that_only_halves_is_no_break(seed):
    frame = loans(90, seed, window=150, risk=lambda odds, z, _: odds - 0.45 * z[2])
    assert all(incident.state != "open" for incident in analyse(frame, window=150).incidents)


def test_a_column_that_wanders_below_zero_has_no_new_sign():
    assert pages(analyse(with_a_season(loans(115), "debt", 15, offset=0))) == []
