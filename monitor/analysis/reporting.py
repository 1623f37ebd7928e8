"""Builds a stream's report from what its analysis knows."""

from dataclasses import replace

import numpy as np

from driftkeel.core.coding import MISSING
from driftkeel.core.detection.baseline import FEWEST_WINDOWS
from driftkeel.core.detection.cycles import DAY, HOUR, WEEK
from driftkeel.core.detection.lane import Lane
from driftkeel.core.detection.phrases import listed, number
from driftkeel.core.detection.watch import NEVER
from driftkeel.core.incident import KINDS, Kind
from driftkeel.core.report import ColumnKind, StabilityPoint, StreamReport, Timeline
from driftkeel.core.stability.streaming import LEAST_BLOCKS
from driftkeel.monitor.analysis.judge import Judge

RECENT_WINDOWS = 8
PERIOD_NAMES = {HOUR: "hourly", DAY: "daily", WEEK: "weekly"}
NEED_LABELS: tuple[Kind, ...] = ("relevance", "target", "performance")


def describe_selection(judge: Judge) -> StreamReport:
    """The part of the report that costs a pass over the summaries."""
    state, layout, growth, selection = judge.state, judge.layout, judge.state.growth, judge.selection
    report = StreamReport(columns=_columns(judge), ignored=dict(state.ignored), task=selection.task)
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
        selected=[names[feature] for feature in reading.selected],
        timeline=timeline,
    )


def describe_progress(judge: Judge, recomputed: StreamReport) -> StreamReport:
    """`recomputed` with all that changes from window to window."""
    state, settings = judge.state, judge.settings
    if judge.layout.codings:
        recomputed = replace(
            recomputed, columns=recomputed.columns | _columns(judge), ignored=dict(state.ignored)
        )
    away = {judge.layout.codings[column].name for column in state.schema.away} | _old_names(judge)
    return replace(
        recomputed,
        rows=state.now.row,
        windows=state.now.window,
        state="watching" if (state.unlabelled.watch.judged < NEVER).any() else "learning",
        target=settings.target,
        prediction=settings.prediction,
        columns={n: kind for n, kind in recomputed.columns.items() if n not in away},
        evidence=_evidence(judge),
        cannot_judge=_obstacles(judge),
        cycles=_cycles(judge),
        incidents=list(state.casebook.incidents),
        schema_changes=list(state.schema.changes),
        performance=_performance(judge),
    )


def _old_names(judge: Judge) -> set[str]:
    return {
        name for name, column in judge.layout.aliases.items() if judge.layout.codings[column].name != name
    }


def _columns(judge: Judge) -> dict[str, ColumnKind]:
    layout = judge.layout
    kinds = {coding.name: coding.kind for index, coding in enumerate(layout.codings) if index != layout.loss}
    kinds |= dict.fromkeys(judge.state.ignored, "ignored")
    return {name: kinds[name] for name in judge.state.schema.order if name in kinds} | kinds


def _evidence(judge: Judge) -> dict[str, float]:
    layout = judge.layout
    most = np.full(len(layout.codings), -1.0)
    for lane in judge.lanes.values():
        judged = lane.watch.judged < NEVER
        if judged.any():
            np.maximum.at(most, lane.panel.columns[judged], lane.watch.evidence[judged])
    most[[*judge.state.schema.away, *([] if layout.loss is None else [layout.loss])]] = -1
    return {layout.codings[index].name: round(float(most[index]), 3) for index in np.flatnonzero(most >= 0)}


def _cycles(judge: Judge) -> list[str]:
    watches, now = [lane.watch for lane in judge.lanes.values()], judge.state.now
    periods = sorted({cycle.period for watch in watches for cycle in watch.cycles if len(cycle.statistics)})
    if watches[0].timed:
        return [PERIOD_NAMES[period] for period in periods]
    rows = now.row / max(now.window, 1)
    return list(dict.fromkeys(f"about every {number(period * rows)} rows" for period in periods))


def _performance(judge: Judge) -> dict[str, float]:
    layout, glimpses = judge.layout, judge.state.labelled.glimpses
    if layout.loss is None or layout.prediction is None or not glimpses:
        return {}
    loss = layout.codings[layout.loss]
    recent, outcome = glimpses.windows[-RECENT_WINDOWS:], layout.outcome(labelled=True)
    losses = glimpses.sight(layout.loss, recent)
    figures = {loss.name: losses.mean(loss.origin)} if losses.present else {}
    if loss.name == "brier" and outcome is not None:
        table = glimpses.sight(layout.prediction, recent).table[:MISSING, :-1]
        positives = table @ outcome.contrasts[0].weights
        negatives = table.sum(axis=1) - positives
        if pairs := positives.sum() * negatives.sum():
            figures["auc"] = float(positives @ (np.cumsum(negatives) - negatives / 2) / pairs)
    return figures


def _obstacles(judge: Judge) -> dict[Kind, str]:
    """Why each check that is not judging, or not on every column, is not."""
    state, settings, layout = judge.state, judge.settings, judge.layout
    if not layout.codings:
        learning = bool(state.features_nursery.windows) or not state.now.window
        reason = _learning(state.now.window) if learning else "no column can be used as a feature"
        found = dict.fromkeys(KINDS, reason)
    else:
        found = {kind: reason for lane in judge.lanes.values() for kind, reason in _gaps(lane).items()}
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
        labelled = len(state.target_nursery.windows)
        reason = (
            _learning(labelled, " with labels") if labelled else f"no row has had a {settings.target!r} yet"
        )
        found |= dict.fromkeys(
            NEED_LABELS, reason + (", so the prediction stands in" * (layout.prediction is not None))
        )
    elif state.awaiting_labels > 1:
        found |= dict.fromkeys(
            NEED_LABELS, f"the last {state.awaiting_labels:,} windows are waiting for labels"
        )
    if settings.prediction is None:
        found["performance"] = "no prediction column is set"
    elif layout.target is not None and layout.loss is None:
        found["performance"] = f"{settings.prediction!r} cannot be compared with {settings.target!r}"
    return found


def _learning(windows: int, qualifier: str = "") -> str:
    needed = (
        f"{windows} of {FEWEST_WINDOWS} windows{qualifier}" if windows < FEWEST_WINDOWS else "too few rows"
    )
    return f"learning the baseline ({needed} so far)"


def _gaps(lane: Lane) -> dict[Kind, str]:
    """By kind, the columns on which none of its statistics has a baseline and recent rows."""
    panel, record = lane.panel, lane.watch.record
    if not record.size or len(lane.watch.keys) != len(panel.keys):
        return {}
    able = (lane.watch.judged < NEVER) & record.rows[record.last(RECENT_WINDOWS)].any(axis=0)
    gaps: dict[Kind, str] = {}
    for kind in dict.fromkeys(panel.kinds.tolist()):
        own = panel.kinds == kind
        blind = np.setdiff1d(panel.columns[own], panel.columns[own & able])
        # Missing labels are reported as coverage.
        if (
            len(blind)
            and not (kind == "missing" and panel.labelled)
            and (kind != "dependence" or not (own & able).any())
        ):
            names = [panel.layout.codings[column].name for column in blind[:5]] + [""] * len(blind[5:])
            gaps[kind] = f"too few windows with varied values so far in {listed(names)}"
    return gaps
