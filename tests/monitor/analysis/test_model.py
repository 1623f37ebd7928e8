"""Whether the model is hurt: its measured figures, the estimate, incidents' costs, segments and versions."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, softmax
from sklearn import metrics

import driftkeel
from driftkeel.core.errors import InputError
from driftkeel.monitor.analysis import model_history
from driftkeel.monitor.analysis.analysis import Analysis
from driftkeel.monitor.analysis.model_estimates import Estimates
from driftkeel.monitor.analysis.state import dump_state, erase_values, load_state, load_summaries
from tests.monitor.analysis.loans import (
    CHANGE,
    WINDOW,
    analyse,
    edit,
    loans,
    only,
    settings_for,
    shuffle,
    windows_of,
)


def reported(analysis):
    analysis.recompute()
    return analysis.report()


def scored(frame, **changes):
    return analyse(frame, **{"prediction": "score"} | changes)


def pages(analysis):
    return [incident for incident in analysis.incidents if incident.severity != "info"]


def unlabelled(frame, windows):
    return edit(frame, "default", lambda values: np.nan, start=len(frame) - windows * WINDOW)


def late(frame, lag, **changes):
    """`lag` gives, for a window's number, how many windows its labels take."""
    settings = settings_for(prediction="score", **changes)
    analysis, windows, released = Analysis(settings), windows_of(frame, settings), 0
    for window in windows:
        bare = window.table.drop_columns("default")
        analysis.observe(type(window)(**vars(window) | {"table": bare}), labels_pending=True)
        while released <= window.number and released + lag(released) <= window.number:
            analysis.observe_labels(windows[released])
            released += 1
    return analysis


def rescored(frame, honest, column, weight):
    """The scores that the model gives when it is fed `frame`'s column in place of `honest`'s."""
    return frame.assign(score=expit(logit(honest.score) + weight * (frame[column] - honest[column])))


def test_each_window_has_scikit_learns_metrics():
    frame = loans(12)
    report = reported(scored(frame, threshold=0.3))
    assert [point.from_window for point in report.model.series] == list(range(12))
    for point in report.model.series:
        rows = frame[point.span.from_row : point.span.to_row]
        y, p = rows.default, rows.score
        assert point.span.from_time == pytest.approx(rows["at"].iloc[0].timestamp())
        expected = {
            "brier": metrics.brier_score_loss(y, p),
            "log_loss": metrics.log_loss(y, p),
            "precision": metrics.precision_score(y, p >= 0.3),
            "recall": metrics.recall_score(y, p >= 0.3),
            "macro_f1": metrics.f1_score(y, p >= 0.3, average="macro"),
        }
        assert {name: point.metrics[name].value for name in expected} == pytest.approx(expected)
        assert point.metrics["auc"].value == pytest.approx(metrics.roc_auc_score(y, p), abs=0.001)
        assert all(each.low <= each.value <= each.high for each in point.metrics.values())


def test_the_series_and_the_estimate_are_a_frame():
    result = driftkeel.replay(
        unlabelled(loans(20), 4), "default", prediction="score", time="at", window=WINDOW
    )
    frame = result.performance_frame()
    assert frame.estimated.tolist() == [False] * 16 + [True]
    assert frame.brier.iloc[-1] == result.to_dict()["estimate"]["brier"]
    assert frame.from_time[1] == pd.Timestamp("2026-03-02 01:00", tz="UTC")
    assert ((frame.auc_low < frame.auc) & (frame.auc < frame.auc_high)).all()
    assert driftkeel.replay(loans(2), "default", window=WINDOW).performance_frame().empty


def test_a_long_series_merges_its_oldest_windows(monkeypatch):
    monkeypatch.setattr(model_history, "MOST_POINTS", 16)
    series = reported(scored(loans(40))).model.series
    assert len(series) == 16
    assert [point.to_window for point in series[:-1]] == [point.from_window for point in series[1:]]
    assert sum(point.rows for point in series) == 40 * WINDOW
    assert {point.rows for point in series[-8:]} == {WINDOW}


def test_a_regression_keeps_its_released_measure():
    frame = loans(12)
    frame["default"] = 100 * frame.score + frame.noise
    frame["score"] = 100 * frame.score + 0.5
    figures, recent = scored(frame).report().performance, frame[-8 * WINDOW :]
    assert figures["mean_absolute_error"] == pytest.approx(
        metrics.mean_absolute_error(recent.default, recent.score)
    )
    assert figures["bias"] == pytest.approx((recent.score - recent.default).mean())


def test_labels_that_are_spelt_otherwise_than_predictions():
    frame = loans(10)
    frame["score"] = (frame.score > 0.5).astype(int)
    wrong = (frame.score != frame.default)[-8 * WINDOW :].mean()
    frame["default"] = np.array(["no", "yes"])[frame.default]
    assert scored(frame).report().performance["error_rate"] == pytest.approx(wrong)


@pytest.mark.parametrize("form", ["columns", "list"])
def test_a_probability_for_each_class(form):
    frame, names = loans(10).drop(columns="score"), np.array(["cat", "dog", "fox"])
    chances = softmax(np.column_stack([frame.noise, frame.extra, -frame.noise]), axis=1)
    classes = (np.random.default_rng(5).random((len(frame), 1)) > chances.cumsum(axis=1)).sum(axis=1)
    given = {f"p_{name}": chances[:, at] for at, name in enumerate(names)}
    given = given if form == "columns" else {"p": chances.tolist()}
    frame = frame.assign(default=names[classes], **given)
    report = driftkeel.replay(frame, "default", prediction=list(given), window=WINDOW).report
    recent = slice(-8 * WINDOW, None)
    assert report.performance["log_loss"] == pytest.approx(metrics.log_loss(classes[recent], chances[recent]))
    assert not set(given) & set(report.relevance)
    assert not report.incidents


def test_a_prediction_that_cannot_be_compared_says_so():
    frame = loans(20)
    report = reported(scored(frame.assign(default=frame.region)))
    assert "score is one number, but the target has 4 classes" in report.cannot_judge["performance"]
    assert (report.performance, report.model) == ({}, None)


def test_a_model_is_learnt_once_a_rare_class_has_come():
    report = reported(scored(edit(loans(24), "default", lambda y: 0, start=2, end=12 * WINDOW)))
    assert [point.from_window for point in report.model.series] == list(range(24))


@pytest.mark.parametrize("wrong", [{"threshold": 0.5}, {"version": "v"}, {"prediction": ["p", "P"]}])
def test_settings_that_make_no_sense_are_refused(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        driftkeel.replay(loans(1), "default", **wrong)


def rare_positives(broken):
    """An input that is not logged breaks. The scores keep their distribution, and lose their order."""
    rng, rows = np.random.default_rng(3), 100 * 1000
    hidden = rng.standard_normal(rows)
    seen = np.where(np.isin(np.arange(rows) // 1000, broken), rng.standard_normal(rows), hidden)
    frame = pd.DataFrame({"x": rng.standard_normal(rows), "score": expit(seen - 3.5)})
    return frame.assign(default=(rng.random(rows) < expit(hidden - 3.5)).astype(int))


def test_a_fall_in_ranking_is_a_harm_that_lasts_until_the_model_recovers():
    incident = only(scored(rare_positives(range(40, 85)), time=(), window=1000))
    assert (incident.kind, incident.severity, incident.state) == ("performance", "critical", "resolved")
    assert "ROC AUC" in incident.summary
    assert incident.opened_at_window <= 44
    assert 85 < incident.closed_at_window < 92


def test_probabilities_that_run_low_are_a_harm_though_the_order_holds():
    analysis = scored(loans(risk=lambda odds, z, frame: odds + 1))
    incident = only(analysis)
    said = [incident.summary, *(symptom.summary for symptom in incident.symptoms)]
    assert incident.severity == "critical"
    assert any("run too low" in sentence or "Brier" in sentence for sentence in said)
    assert not any("ROC AUC" in sentence for sentence in said)


def test_a_harm_stays_out_of_an_older_incident():
    frame = edit(loans(80), "noise", lambda values: values + 0.6, start=30 * WINDOW)
    frame = edit(frame, "score", shuffle, start=45 * WINDOW, end=52 * WINDOW)
    older, harm = scored(frame).incidents
    assert (older.features, older.severity, older.state) == (["noise"], "info", "settled")
    assert (harm.features, harm.severity, harm.state) == (["score"], "critical", "resolved")


@pytest.mark.parametrize("lag", [3, 6])
def test_a_fault_that_is_mended_before_its_labels_are_in_pages_once(lag):
    frame = edit(loans(66), "score", shuffle, start=40 * WINDOW, end=48 * WINDOW)
    incident = only(late(frame, lambda _: lag))
    assert (incident.onset_window, incident.state, incident.cost.verdict) == (40, "resolved", "harmful")


def test_a_harm_that_outlasts_its_fault_pages_with_late_labels_too():
    frame = loans(72, risk=lambda odds, z, frame: 0 * odds)
    frame = edit(frame, "debt", lambda values: values * 100, end=48 * WINDOW)
    assert any(
        each.state == "open" and each.severity == "critical" for each in late(frame, lambda _: 6).incidents
    )


def test_a_mended_harm_is_no_part_of_the_next_ones_baseline():
    frame = loans(60)
    for start in (36, 50):
        frame = edit(frame, "score", shuffle, start=start * WINDOW, end=(start + 6) * WINDOW)
    first, second = (each.cost for each in pages(scored(frame)))
    assert second.verdict == "harmful"
    assert second.changes[0].before == pytest.approx(first.changes[0].before, abs=0.01)


def test_a_segment_is_not_hurt_by_the_other_rows_improving():
    frame = loans()[["region", "noise", "extra"]]
    error = frame.pop("noise") * np.where((frame.index < CHANGE) | (frame.region == "north"), 1, 0.4)
    frame = frame.assign(default=20 * frame.extra, score=20 * frame.extra + error)
    assert not pages(scored(frame, time=()))


@pytest.mark.parametrize(("spread", "severities"), [(0.4, []), (1.3, ["critical"])])
def test_a_bias_that_wanders_is_a_harm_only_if_the_error_rises(spread, severities):
    rng, number = np.random.default_rng(0), np.repeat(np.arange(60), WINDOW)
    x, error = rng.standard_normal((2, len(number)))
    error = np.where(number < 45, error, 0.7 + spread * error) + rng.normal(0, 0.1, 60)[number]
    frame = pd.DataFrame({"x": x, "default": 20 * x, "score": 20 * x + error})
    assert [each.severity for each in pages(scored(frame, time=()))] == severities


def test_a_model_that_goes_on_decaying_pages_once():
    rng, number = np.random.default_rng(0), np.repeat(np.arange(110), WINDOW)
    x, error = rng.standard_normal((2, len(number)))
    error = error * np.where(number < 40, 1, 1.5) + 0.01 * np.maximum(number - 60, 0)
    frame = pd.DataFrame({"x": x, "default": 20 * x, "score": 20 * x + error})
    assert only(scored(frame, time=())).onset_window == 40


def test_predicted_classes_that_follow_a_new_population_settle_with_it():
    values = np.random.default_rng(0).standard_normal((70 * WINDOW, 8))
    values[40 * WINDOW :] += 1.5
    classes = np.array(["low", "middle", "high"])[np.digitize(values.mean(axis=1), [-0.2, 0.2])]
    frame = pd.DataFrame(values).add_prefix("x").assign(score=classes)
    assert {each.state for each in scored(frame, target=None, time=()).incidents} == {"settled"}


def test_a_join_that_breaks_just_after_a_harm_opened_is_a_new_page():
    frame = loans(50, risk=lambda odds, z, frame: odds - 1.8 * z[2]).drop(columns="debt")
    opened = only(scored(frame)).opened_at_window
    incidents = pages(scored(edit(frame, "salary", shuffle, start=opened * WINDOW)))
    assert [(each.features[0], each.onset_window) for each in incidents] == [
        ("score", 40),
        ("salary", opened),
    ]


def test_a_changed_relation_is_told_from_harder_rows():
    cost = only(scored(loans(risk=lambda odds, z, frame: odds - 2.4 * z[2]))).cost
    (loss,) = (change for change in cost.changes if change.metric == "brier")
    parts, rise = cost.parts, loss.after - loss.before
    assert (cost.verdict, cost.estimated) == ("harmful", False)
    assert parts.harder_rows + parts.broken_inputs + parts.changed_relation == pytest.approx(rise)
    assert parts.changed_relation > 0.8 * rise


def test_harder_rows_are_told_from_a_changed_relation():
    pool = loans(200)
    hard = pool[CHANGE:][lambda rows: (rows.score - 0.5).abs() < 0.2]
    frame = pd.concat([pool[:CHANGE], hard])[: 60 * WINDOW].assign(at=pool["at"][: 60 * WINDOW].to_numpy())
    parts = pages(scored(frame))[0].cost.parts
    assert parts.harder_rows > 3 * abs(parts.changed_relation)


def test_the_estimate_holds_the_truth_and_shows_its_past():
    frame = loans(50)
    report, truth = reported(scored(unlabelled(frame, 8))), frame[-8 * WINDOW :]
    estimate = report.estimate
    assert (estimate.rows, estimate.from_window, estimate.span.from_row) == (8 * WINDOW, 42, 42 * WINDOW)
    assert (
        estimate.metrics["auc"].low
        < metrics.roc_auc_score(truth.default, truth.score)
        < estimate.metrics["auc"].high
    )
    assert estimate.brier == pytest.approx(metrics.brier_score_loss(truth.default, truth.score), rel=0.06)
    for past in estimate.past:
        rows = frame[past.span.from_row : past.span.to_row]
        assert past.realised["brier"] == pytest.approx(metrics.brier_score_loss(rows.default, rows.score))
    assert len(estimate.past) >= 3
    assert reported(scored(frame)).estimate is None


def test_rows_that_came_before_any_label_are_estimated():
    settings = settings_for(prediction="score")
    analysis, windows = Analysis(settings), windows_of(loans(30), settings)
    for window in windows:
        analysis.observe(window, labels_pending=True)
    for window in windows[:24]:
        analysis.observe_labels(window)
    estimate = reported(analysis).estimate
    assert (estimate.rows, estimate.auc > 0.7) == (6 * WINDOW, True)


def test_before_labels_a_harmless_change_of_mix_does_not_page():
    pool = loans(200)
    southern = pool[CHANGE:][lambda rows: (rows.region == "south") | (rows.noise.rank() % 3 == 0)]
    frame = pd.concat([pool[:CHANGE], southern])[: 55 * WINDOW].assign(
        at=pool["at"][: 55 * WINDOW].to_numpy()
    )
    incident = only(late(frame, lambda _: 20))
    assert (incident.features[0], incident.severity) == ("region", "info")
    assert (incident.cost.verdict, incident.cost.estimated) == ("harmless", True)


def test_before_labels_a_harmful_broken_join_is_critical():
    honest = loans(55).assign(wage=lambda rows: rows.salary * np.exp(0.2 * rows.extra))
    frame = edit(honest, "income", shuffle)
    frame = frame.assign(score=expit(logit(honest.score) - 2 * np.log(frame.income / honest.income)))
    incident = only(late(frame, lambda _: 20))
    auc = incident.cost.changes[0]
    assert (incident.features[0], incident.severity, incident.cost.estimated) == ("income", "critical", True)
    after = frame[CHANGE:]
    assert auc.after == pytest.approx(metrics.roc_auc_score(after.default, after.score), abs=0.04)


def test_an_estimate_is_made_again_only_for_other_windows_or_columns():
    state = load_state(scored(unlabelled(loans(16), 4)).dump())
    model, estimates = state.layout.model, Estimates()
    ask = partial(estimates.of, model.task, state.model.history.evidence(state.layout, model.relation))
    assert ask([]) is ask([], since=12)
    assert ask([]) is not ask([0])
    assert (ask([]).rows, ask([], since=15).rows) == (4 * WINDOW, WINDOW)


def test_a_break_that_does_no_harm_is_a_warning():
    incident = only(scored(edit(loans(), "debt", lambda values: values * 100)))  # only in the log
    assert (incident.severity, incident.cost.verdict) == ("warning", "harmless")


@pytest.mark.slow
def test_late_labels_replace_the_estimated_cost():
    honest = loans(60)
    frame = rescored(edit(honest, "debt", lambda values: values * 0), honest, "debt", 0.18)
    incident = only(late(frame, lambda _: 10))
    assert (incident.severity, incident.cost.verdict, incident.cost.estimated) == (
        "critical",
        "harmful",
        False,
    )


def test_a_segment_that_falls_is_named_and_listed_first():
    west = lambda odds, z, frame: np.where(frame.region == "west", -odds, odds)  # noqa: E731
    frame = loans(risk=west)
    analysis = scored(frame)
    incident, weakest = pages(analysis)[0], reported(analysis).model.segments[0]
    assert (incident.severity, incident.segment.column, incident.segment.value) == (
        "critical",
        "region",
        "west",
    )
    rows = frame[-16 * WINDOW :][lambda rows: rows.region == "west"]
    assert (weakest.value, weakest.weak, weakest.rows) == ("west", True, len(rows))
    assert weakest.metrics["brier"].value == pytest.approx(metrics.brier_score_loss(rows.default, rows.score))
    assert weakest.metrics["auc"].value == pytest.approx(
        metrics.roc_auc_score(rows.default, rows.score), abs=0.003
    )
    assert sum(each.weak for each in reported(analysis).model.segments) == 1


def with_version(frame, share, score):
    """`share` is that of the rows, window by window, which the second version scores."""
    new = np.random.default_rng(7).random(len(frame)) < np.repeat(share, WINDOW)
    return frame.assign(model=np.where(new, "v2", "v1"), score=np.where(new, score, frame.score))


def test_a_canary_with_random_scores_pages_until_it_is_withdrawn():
    frame, share = loans(), [0] * 30 + [0.1] * 20 + [0] * 10
    incident = only(
        scored(with_version(frame, share, np.random.default_rng(9).random(len(frame))), version="model")
    )
    assert (incident.severity, incident.segment.value, incident.state) == ("critical", "v2", "resolved")
    assert 'model "v2" is worse than "v1"' in incident.summary
    assert (incident.opened_at_window <= 34, incident.closed_at_window) == (True, 53)


@pytest.mark.slow
@pytest.mark.parametrize(("rollout", "lag"), [(1, 10), (7, 0)])
def test_a_better_version_is_no_incident_and_gets_its_own_baseline(rollout, lag):
    good = loans(110)
    weak = good.assign(score=expit(0.4 * (logit(good.score) + 2 * good.noise)))
    frame = with_version(weak, np.clip((np.arange(110) - 19) / rollout, 0, 1), good.score)
    assert not late(frame[: 80 * WINDOW], lambda _: lag, version="model").incidents
    relapse = edit(frame, "score", lambda _: weak.score[80 * WINDOW :], start=80 * WINDOW)
    analysis = late(relapse, lambda _: lag, version="model")
    assert [incident.severity for incident in analysis.incidents] == ["critical"]
    assert [(each.version, each.share) for each in reported(analysis).model.versions] == [
        ("v1", 0),
        ("v2", 1),
    ]


def test_a_worse_version_that_replaces_the_other_at_once_pages():
    frame = loans()
    analysis = scored(with_version(frame, [0] * 30 + [1] * 30, shuffle(frame.score)), version="model")
    assert (only(analysis).severity, only(analysis).state) == ("critical", "open")


def test_a_worse_versions_sentence_follows_its_figures():
    frame = loans(70)
    worse = np.where(frame.index < 40 * WINDOW, shuffle(frame.score), 1 - frame.score)
    frame = with_version(frame, [0] * 30 + [0.2] * 40, worse)
    rows = frame[-24 * WINDOW :][lambda rows: rows.model == "v2"]
    said = float(only(scored(frame, version="model")).summary.split()[-1].rstrip(")"))
    assert said == pytest.approx(metrics.roc_auc_score(rows.default, rows.score), abs=0.01)


def test_an_accepted_version_is_not_reported_again():
    settings, frame = settings_for(prediction="score", version="model"), loans(50)
    analysis = Analysis(settings)
    for window in windows_of(with_version(frame, [0] * 20 + [0.2] * 30, shuffle(frame.score)), settings):
        analysis.observe(window)
        if window.number == 30:
            analysis.accept()
    assert only(analysis).state == "accepted"


def test_labels_that_stop_are_an_incident_and_their_figures_are_not_current():
    analysis = late(loans(70), lambda number: 3 if number < 40 else 1000)
    incident, report = only(analysis), reported(analysis)
    assert (incident.kind, incident.severity, incident.state) == ("labels", "warning", "open")
    assert (incident.onset_window, incident.opened_at_window) == (40, 48)
    assert (report.performance, report.model.current) == ({}, False)
    assert report.estimate.rows == 30 * WINDOW
    assert "waited 30 windows" in incident.summary


def test_labels_that_catch_up_end_their_incident():
    analysis = late(loans(70), lambda number: max(55 - number, 3) if number >= 30 else 3)
    assert (only(analysis).kind, only(analysis).state) == ("labels", "resolved")
    assert analysis.report().performance


def test_labels_that_come_in_weekly_batches_are_on_time():
    assert not late(loans(70), lambda number: 9 - number % 7).incidents


def test_an_export_whose_newest_labels_are_not_in_yet_has_no_incident():
    analysis = scored(unlabelled(loans(70, seconds=86_400), 30))
    assert not analysis.incidents
    assert analysis.report().cannot_judge["performance"] == "no label has come for the last 30 windows"


def test_inline_labels_that_stay_away_are_an_incident():
    incident = only(scored(unlabelled(loans(70, seconds=86_400), 45)))
    assert (incident.kind, incident.severity) == ("labels", "warning")
    assert incident.summary == "no default has come for the last 45 windows"


@pytest.mark.slow
def test_a_restored_analysis_goes_on_alike():
    honest, settings = loans(56), settings_for(prediction="score", version="model")
    frame = rescored(edit(honest, "debt", lambda values: values * 0), honest, "debt", 0.18)
    windows = windows_of(unlabelled(with_version(frame, [0] * 20 + [0.8] * 36, frame.score), 18), settings)
    steady, restored = Analysis(settings), Analysis(settings)
    for window in windows:
        steady.observe(window)
        restored.observe(window)
        if window.number % 3 == 0:
            restored = Analysis.load(settings, restored.dump())
    assert reported(restored) == reported(steady)
    assert pages(steady)[0].cost.estimated


def test_erasure_leaves_no_class_or_version_in_the_summaries():
    frame = loans(10).assign(model="secret-version")
    frame["default"] = np.array(["secret-no", "secret-yes"])[frame.default]
    summaries = load_summaries(scored(frame, version="model").dump())
    assert b"secret" in dump_state(summaries)
    assert b"secret" not in dump_state(erase_values(summaries, {"default": None}))
