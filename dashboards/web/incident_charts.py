"""The charts of one incident."""

import math

from driftkeel.core.incident import Comparison, Incident, Joint, Trace
from driftkeel.core.wording import first_upper, segment_words
from driftkeel.dashboards.web import charts
from driftkeel.dashboards.web.charts import Chart, Line
from driftkeel.dashboards.web.stream_charts import label_coverage
from driftkeel.dashboards.web.view import View

ABOUT_VALUES = ("distribution", "quality", "missing")  # kinds whose sentence is of one column's own values


def evidence(view: View, incident: Incident) -> list[Chart]:
    """Those that show the change come first."""
    found = _trace(view, incident, incident.trace) if incident.trace and incident.trace.points else []
    if incident.kind == "labels" and not found:
        return label_coverage(view, [incident])
    if (comparison := incident.comparison) is None:
        return found
    where = f" where {segment_words(incident.segment)}" if comparison.in_segment and incident.segment else ""
    joint = comparison.joint
    # Within a segment the partner can have one value only, which shows no link.
    if joint and len(joint.bins) > 1 and incident.kind not in ABOUT_VALUES:
        return [*found, _joint(comparison.column, joint, where)]
    shares = _shares(comparison, where)
    if comparison.outcome is None or not any(comparison.outcome_before + comparison.outcome_after):
        return [*found, shares]
    outcomes = _outcomes(comparison, where)
    unmoved = incident.distances.get("psi", 1) < 0.01 and not (comparison.highlights or where)
    return [*found, outcomes, shares] if incident.kind == "relevance" or unmoved else [*found, shares]


def _trace(view: View, incident: Incident, trace: Trace) -> list[Chart]:
    points = [(view.at(row, time), value, low, high) for row, time, value, low, high in trace.points]
    onset = view.span_of(incident)[0]
    # What came before an earlier gap would squeeze the rest into a corner.
    since = max((end for _, end in view.gaps if end < onset and incident.kind != "volume"), default=-math.inf)
    x, values, lows, highs = zip(*([each for each in points if each[0] >= since] or points), strict=True)
    start = min(*x, onset)
    return charts.over_time(
        view,
        trace.title,
        [Line(trace.title, x, values, lows, highs)],
        "Each point is a window, drawn at its end.",
        share=trace.share,
        incidents=[incident],
        domain=(start, max(*x, start + 1)),
    )


def _shares(comparison: Comparison, where: str) -> Chart:
    named = comparison.highlights
    apart = "What is above the line is " + ("of the whole stream." if where else "also in the bins below it.")
    return charts.bars(
        f"Share of rows{where}, by {comparison.column}",
        [each.label for each in named] + comparison.bins,
        {
            "Before": [each.before for each in named] + comparison.before,
            "After": [each.after for each in named] + comparison.after,
        },
        _source(where) + (apart if named else ""),
        len(named),
    )


def _outcomes(comparison: Comparison, where: str) -> Chart:
    title = f"{first_upper(comparison.outcome or '')}{where}, by {comparison.column}"
    sides = {"Before": comparison.outcome_before, "After": comparison.outcome_after}
    return charts.bars(title, comparison.bins, dict(sides), _source(where))


def _joint(column: str, joint: Joint, where: str) -> Chart:
    spec = {
        "kind": "joint",
        "rows": joint.first_bins,
        "columns": joint.bins,
        "sides": {"Before": joint.before, "After": joint.after},
    }
    note = (
        f"Each line is a range of {column}, split by {joint.column} into shares that add up to 100%. "
        "Unrelated columns give equal lines, and an empty one had too few rows. From a sample."
    )
    return Chart(f"{column} (down) and {joint.column} (across){where}", spec, note)


def _source(where: str) -> str:
    return "From a sample of the segment, so figures can differ from the sentence's. " if where else ""
