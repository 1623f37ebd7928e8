"""Decides which column caused a case, as opposed to those that only correlate with it."""

from collections.abc import Iterable

import numpy as np

from driftkeel.core.arrays import Floats
from driftkeel.core.detection import scan
from driftkeel.core.detection.casebook import DRAGGED, Case
from driftkeel.core.detection.finding import GROSS, LARGE, Finding
from driftkeel.core.detection.lane import Lane
from driftkeel.core.detection.layout import Layout
from driftkeel.core.incident import Kind

# Where a column shows several changes, the earlier kind explains the later.
ROOT_FIRST: tuple[Kind, ...] = (
    "schema", "missing", "distribution", "target", "relevance", "dependence", "performance", "stability",
)  # fmt: skip
NOISE = 4.0  # a squared deviate that chance gives often


def suspicion(lane: Lane, deviates: Floats, others_keys: Iterable[str]) -> Floats:
    """By column: the evidence in every statistic that involves it, less those of other incidents.

    A broken column is in all of the pairs that changed, and each of its neighbours in only one.
    """
    panel, width = lane.panel, len(lane.panel.layout.codings)
    evidence = np.maximum(deviates**2 - NOISE, 0)
    evidence[[panel.index[key] for key in others_keys if key in panel.index]] = 0
    paired = np.isin(panel.partners, panel.layout.features)
    own = np.bincount(panel.columns, evidence, width)
    return np.asarray(own + np.bincount(panel.partners[paired], evidence[paired], width), np.float64)


def rank_culprits(case: Case, layout: Layout, suspicions: Floats) -> list[int]:
    """The fewest columns that cover the findings, likeliest first."""
    scores = suspicions.copy()
    for finding in case.findings:
        if finding.source != "statistics" and finding.columns:
            scores[finding.columns[0]] += finding.strength**2
    # The prediction and the loss only pass on what happened to the features or the target.
    scores[[index for index in (layout.prediction, layout.loss) if index is not None]] *= 1e-6
    if (
        layout.target is not None
        and not layout.codings[layout.target].categorical
        and _took_over(case.findings)
    ):
        scores[layout.target] *= 1e-6
    findings = without_echoes(case.findings, layout)
    candidates = {column for finding in findings for column in finding.columns} - {layout.loss}
    chosen: list[int] = []
    uncovered = [set(finding.columns) for finding in findings]
    partners: dict[int, set[int]] = {column: set() for column in candidates}
    for columns in uncovered:
        for column in columns & candidates:
            partners[column] |= {-1} if len(columns) == 1 else columns - {column}
    for column in sorted(candidates, key=lambda column: (-scores[column], column)):
        rival = bool(chosen) and scores[column] > 0.8 * scores[chosen[0]]
        if rival or not partners[column] <= set(chosen):
            chosen.append(column)
    return chosen


def without_echoes(findings: list[Finding], layout: Layout) -> list[Finding]:
    """A bad input moves the prediction, and with it every feature's link to the prediction. A gross change
    in the target's own values bends every link to the target."""
    outcomes = (layout.target, layout.prediction, layout.loss)
    bad_input = any(f.kind in ROOT_FIRST[:3] and f.columns and f.columns[0] not in outcomes for f in findings)
    echoes = {(False, "relevance"), (False, "target")} if bad_input else set()
    echoes |= {(True, "relevance")} if _target_moved(findings) else set()
    return [finding for finding in findings if (finding.labelled, finding.kind) not in echoes]


def _target_moved(findings: list[Finding]) -> bool:
    gross = any(
        finding.kind == "target" and finding.labelled and finding.effect > GROSS for finding in findings
    )
    return gross and not _took_over(findings)


def _took_over(findings: list[Finding]) -> bool:
    """Whether a feature has come to drive the target, which widens a numeric one."""
    return any(
        f.kind == "relevance" and f.labelled and f.strengthened and f.effect >= 2 * LARGE for f in findings
    )


def model_changed(case: Case, labelled: Lane, suspicions: Floats) -> bool:
    """Whether features' links to the prediction changed while, by the labels, nothing about them did."""
    features = set(labelled.panel.layout.features.tolist())
    found = [finding for finding in case.findings if finding.columns and finding.columns[0] in features]
    if not found or any(finding.labelled or finding.kind != "relevance" for finding in found):
        return False
    seen = labelled.watch.newest >= case.first.onset.window
    return seen and all(suspicions[finding.columns[0]] < 2 * NOISE for finding in found)


def outcome_broke(lane: Lane, case: Case) -> bool:
    """Whether nearly every feature lost or reversed its link to the outcome at once.
    Then the outcome's own column is what changed."""
    watch, panel = lane.watch, lane.panel
    relevance = [f for f in case.findings if f.kind == "relevance" and lane.owns(f)]
    if not relevance or _target_moved(case.findings):
        return False
    trends = np.flatnonzero((panel.partners >= 0) & ~np.isin(panel.partners, panel.layout.features))
    levels = watch.baseline[scan.LEVEL, trends]
    floors, since = watch.baseline[scan.FLOOR, trends], max(case.first.onset.window, watch.newest - 23)
    gaps, errors = watch.departures(trends, watch.record.since(since)).mean()
    strong = (np.abs(levels) >= 2 * floors) & (errors < 1)
    faded = strong & (gaps * levels < -0.4 * levels**2)
    altered = [f.columns[0] for f in case.findings if f.kind in ROOT_FIRST[:3] and f.columns]
    faded &= ~np.isin(panel.columns[trends], altered)
    # One feature that comes to dominate makes all others fade.
    risen = np.abs(levels + gaps) - np.abs(levels) > np.maximum(3 * floors, 5 * errors)
    return (
        len(set(panel.columns[trends[faded]])) >= 3 and faded.sum() >= 0.85 * strong.sum() and not risen.any()
    )


def lead_finding(findings: list[Finding], culprit: int | None) -> Finding:
    """The finding that best tells what happened to the culprit."""
    own = [f for f in findings if culprit in f.columns] or findings
    # What a long incident gathers later must not replace the change that its onset is that of.
    begun = min(finding.onset.window for finding in own)
    own = [finding for finding in own if finding.onset.window <= begun + DRAGGED]
    strongest = max(finding.strength for finding in own)
    clear = [f for f in own if f.strength >= 0.25 * strongest or f.kind in ("schema", "relevance")]
    return min(
        clear,
        key=lambda f: (
            ROOT_FIRST.index(f.kind),
            not f.active,
            f.source != "stuck",
            not f.labelled,
            -f.strength,
        ),
    )
