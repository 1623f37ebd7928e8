"""Builds a stream's report from what its analysis knows."""

from dataclasses import replace

import numpy as np

from driftkeel.core.detection.baseline import WARM_UP
from driftkeel.core.incident import KINDS, Kind
from driftkeel.core.report import StabilityPoint, StreamReport, Timeline, WatchedAs
from driftkeel.core.stability.streaming import LEAST_BLOCKS
from driftkeel.monitor.analysis.coverage import why_unjudged
from driftkeel.monitor.analysis.evaluation import RECENT_WINDOWS, Evaluator
from driftkeel.monitor.analysis.gaps import gaps, windows_without_labels
from driftkeel.monitor.analysis.model_reporting import recent_performance

SEASON_NAMES = {1: "daily", 2: "weekly"}
NEED_LABELS: tuple[Kind, ...] = ("relevance", "target", "performance")


def describe_selection(evaluator: Evaluator) -> StreamReport:
    """The part of the report that costs a pass over the summaries."""
    state, layout, growth, selection = (
        evaluator.state,
        evaluator.layout,
        evaluator.state.growth,
        evaluator.selection,
    )
    report = StreamReport(columns=_columns(evaluator), ignored=dict(state.ignored), task=selection.task)
    if growth.end is None or not growth.history.windows:
        return report
    reading, names = selection.read(growth), layout.feature_names
    ends = [*growth.starts[1:], growth.end]
    points = [point for point in growth.points if point.window < growth.end.window]
    points.append(StabilityPoint(growth.end.window, growth.end.time, reading.scores, reading.bands))
    timeline = Timeline(points, [e.window for e in ends], [e.row for e in ends], [e.time for e in ends])
    if selection.task != "none":
        heat = np.array([selection.relevance(block.counts) for block in growth.history.blocks]).T.round(3)
        rows = np.where(np.isnan(heat), None, heat).tolist()  # type: ignore[call-overload]
        timeline = replace(timeline, relevance=dict(zip(names, rows, strict=True)))
        overall = selection.relevance(growth.history.total.counts).tolist()
        report = replace(report, relevance={n: r for n, r in zip(names, overall, strict=True) if r == r})
    return replace(
        report,
        selector=selection.filter.name,
        k=selection.k,
        stability=reading.scores,
        bands=reading.bands,
        recent=evaluator.selection_changes.recent(),
        selected=[names[feature] for feature in reading.selected],
        timeline=timeline,
    )


def describe_progress(evaluator: Evaluator, recomputed: StreamReport) -> StreamReport:
    """`recomputed` with all that changes from window to window."""
    state, settings = evaluator.state, evaluator.settings
    if evaluator.layout.codings:
        recomputed = replace(
            recomputed, columns=recomputed.columns | _columns(evaluator), ignored=dict(state.ignored)
        )
    away = {evaluator.layout.codings[column].column for column in state.schema.away} | _old_names(evaluator)
    return replace(
        recomputed,
        rows=state.now.row,
        windows=state.now.window,
        state="watching" if state.unlabelled.detector.judged.any() else "learning",
        target=settings.target,
        prediction=settings.main_prediction,
        predictions=list(settings.predictions),
        columns={n: kind for n, kind in recomputed.columns.items() if n not in away},
        evidence=_evidence(evaluator),
        cannot_judge=_obstacles(evaluator),
        unjudged=why_unjudged(state),
        cycles=_cycles(evaluator),
        incidents=list(state.tracker.incidents),
        schema_changes=list(state.schema.changes),
        performance=recent_performance(evaluator.model),
        model=recomputed.model
        and replace(recomputed.model, current=state.model.labels.is_current(state.now)),
    )


def _old_names(evaluator: Evaluator) -> set[str]:
    return {
        name
        for name, column in evaluator.layout.aliases.items()
        if evaluator.layout.codings[column].name != name
    }


def _columns(evaluator: Evaluator) -> dict[str, WatchedAs]:
    layout = evaluator.layout
    kinds: dict[str, WatchedAs] = {
        coding.column: "derived" if coding.source else coding.kind
        for index, coding in enumerate(layout.codings)
        if index != layout.loss
    }
    kinds |= dict.fromkeys(evaluator.state.ignored, "ignored")
    return {name: kinds[name] for name in evaluator.state.schema.order if name in kinds} | kinds


def _evidence(evaluator: Evaluator) -> dict[str, float]:
    layout = evaluator.layout
    most = np.full(len(layout.codings), -1.0)
    for screening in evaluator.screenings.values():
        detector, panel = screening.detector, screening.panel
        if (
            judged := detector.judged & (panel.columns >= 0) if detector.keys else np.zeros(0, np.bool_)
        ).any():
            np.maximum.at(most, panel.columns[judged], detector.evidence(panel.specs)[judged])
    most[[*evaluator.state.schema.away, *([] if layout.loss is None else [layout.loss])]] = -1
    found: dict[str, float] = {}
    for index in np.flatnonzero(most >= 0):
        name = layout.codings[index].column
        found[name] = max(round(float(most[index]), 3), found.get(name, 0.0))
    return found


def _cycles(evaluator: Evaluator) -> list[str]:
    seasons = {season for each in evaluator.screenings.values() for season in each.detector.clear_seasons()}
    return [SEASON_NAMES[season] for season in sorted(seasons)]


def _obstacles(evaluator: Evaluator) -> dict[Kind, str]:
    """Why each check that is not judging, or not on every column, is not."""
    state, settings, layout = evaluator.state, evaluator.settings, evaluator.layout
    if not layout.codings:
        learning = bool(state.features_warm_up.windows) or not state.now.window
        reason = _learning(state.now.window) if learning else "no column can be used as a feature"
        found = dict.fromkeys(KINDS, reason)
        del found["rule"]  # which needs no baseline
    else:
        found = {
            kind: reason
            for each in evaluator.screenings.values()
            for kind, reason in gaps(each, state).items()
        }
        if len(layout.features) < 2:
            found["dependence"] = found["stability"] = "there are fewer than two features"
        elif state.growth.history.full_blocks < LEAST_BLOCKS:
            found["stability"] = f"it needs {LEAST_BLOCKS} windows" + (
                " with labels" if settings.target else ""
            )
    if settings.target is None:
        found |= dict.fromkeys(
            NEED_LABELS if layout.prediction is None else ("performance",), "no target is set"
        )
    elif layout.target is None and layout.codings:
        labelled = len(state.target_warm_up.windows)
        reason = (
            _learning(labelled, " with labels") if labelled else f"no row has had a {settings.target!r} yet"
        )
        found |= dict.fromkeys(
            NEED_LABELS, reason + (", so the prediction stands in" * (layout.prediction is not None))
        )
    elif layout.target is not None and (silent := windows_without_labels(state)) >= RECENT_WINDOWS:
        found |= dict.fromkeys(NEED_LABELS, f"no label has come for the last {silent:,} windows")
    elif state.awaiting_labels > 1:
        found |= dict.fromkeys(
            NEED_LABELS, f"the last {state.awaiting_labels:,} windows are waiting for labels"
        )
    if not settings.time:
        found["volume"] = "no time column is set"
    if settings.prediction is None:
        found["performance"] = "no prediction column is set"
    elif layout.target is not None and (layout.model is None or state.model.warm_up.outdated):
        found["performance"] = (
            state.model.warm_up.reason or "learning how the prediction relates to the target"
        )
    return found


def _learning(windows: int, qualifier: str = "") -> str:
    needed = f"{windows} of {WARM_UP} windows{qualifier}" if windows < WARM_UP else "too few rows"
    return f"learning the baseline ({needed} so far)"
