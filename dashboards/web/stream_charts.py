"""The charts of a stream as a whole."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from driftkeel.core import wording
from driftkeel.core.incident import Incident
from driftkeel.core.report import Definition
from driftkeel.dashboards.web import charts
from driftkeel.dashboards.web.charts import Chart, Line
from driftkeel.dashboards.web.view import View

MOST_LANES, MOST_HEAT_ROWS, MOST_EVENTS = 10, 20, 200


def incident_lanes(incidents: Sequence[Incident]) -> list[tuple[str, list[Incident]]]:
    """Incidents by leading feature, those with an open one first. The last lane takes any overflow."""
    ranked = sorted(wording.worst_first(incidents), key=lambda incident: incident.state != "open")
    groups: dict[str, list[Incident]] = defaultdict(list)
    for incident in ranked:
        groups[next(iter(incident.features), incident.kind.capitalize())].append(incident)
    lanes = list(groups.items())
    if len(lanes) > MOST_LANES:
        rest = lanes[MOST_LANES - 1 :]
        lanes[MOST_LANES - 1 :] = [(f"{len(rest):,} others", [one for _, group in rest for one in group])]
    return lanes


def incident_cells(view: View, incidents: Sequence[Incident], page: str = "") -> list[dict[str, Any]]:
    """An incident is pale from its onset, and solid from when it was noticed. The first lies on top."""
    cells = []
    for each in reversed(incidents):
        onset, end = view.span_of(each)
        cell = {"to": end, "colour": each.severity, "href": f"{page}#incident-{each.id}"}
        cell["title"] = f"#{each.id} {wording.arrows(each.summary)} ({each.state})"
        opened = view.at(each.opened_at_row, each.opened_at_time)
        cells += [cell | {"from": onset, "opacity": 0.3}, cell | {"from": min(opened, end)}]
    return cells


def overview_strip(view: View, page: str) -> Chart:
    incidents = wording.worst_first(view.report.incidents[-MOST_EVENTS:])
    return charts.strip(view, "Incidents", incident_cells(view, incidents, page))


def timeline(view: View) -> list[Chart]:
    report = view.report
    lanes = [
        charts.strip(view, label, incident_cells(view, own), column=label if label in view.columns else None)
        for label, own in incident_lanes(report.incidents)
    ]
    changes = [(each.row, each.time, each.summary) for each in report.schema_changes]
    baselines = [(m.row, m.time, f"From {wording.position(m.time, m.row)}") for m in report.rebaselines]
    for label, events in (("Schema", changes), ("New baseline", baselines)):
        dots = [{"at": view.at(row, time), "colour": "ink", "title": text} for row, time, text in events]
        lanes += [charts.strip(view, label, dots=dots[-MOST_EVENTS:])] if dots else []
    muted = [
        {
            "from": view.at_window(period.from_window),
            "to": view.at_window(period.to_window or report.windows),
            "colour": "faint",
            "title": period.holiday or f"{period.column or 'The stream'} was muted",
        }
        for period in report.mutes[-MOST_EVENTS:]
        if period.from_window is not None
    ]
    return lanes + ([charts.strip(view, "Muted", muted)] if muted else [])


@dataclass(frozen=True)
class HeatMap:
    rows: list[Chart]
    peak: float  # the relevance that gets the strongest colour
    left_out: int

    @property
    def severities(self) -> set[str]:
        return {dot["colour"] for row in self.rows for dot in row.spec["dots"]}


def heat_map(view: View, most: int = MOST_HEAT_ROWS) -> HeatMap:
    """The features that led an incident, open ones first, and those that have mattered most."""
    history = view.report.timeline.relevance
    table = np.nan_to_num(np.array(list(history.values()), float), nan=-1.0)
    peaks = dict(zip(history, table.max(axis=1, initial=-1.0).tolist() if history else [], strict=True))

    def led(name: str) -> list[Incident]:
        return [each for each in view.incidents_of.get(name, []) if each.features[0] == name]

    def interest(name: str) -> tuple[bool, bool, float]:
        return any(one.state == "open" for one in led(name)), bool(led(name)), peaks[name]

    by_peak = sorted((name for name in peaks if peaks[name] >= 0), key=lambda name: -peaks[name])
    kept = set(list(dict.fromkeys(by_peak[: most // 2] + sorted(by_peak, key=interest, reverse=True)))[:most])
    peak = max([0.1, *peaks.values()])
    rows = [_heat_row(view, name, peak, led(name)) for name in by_peak if name in kept]
    return HeatMap(rows, peak, len(by_peak) - len(rows))


def _heat_row(view: View, name: str, peak: float, incidents: list[Incident]) -> Chart:
    cells = [
        {
            "from": start,
            "to": end,
            "colour": "heat",
            "opacity": round(0.05 + 0.95 * value / peak, 2),
            "title": f"{value:.2f}",
        }
        for (start, end), value in zip(
            view.relevance_spans, view.report.timeline.relevance[name], strict=True
        )
        if value is not None and math.isfinite(value)
    ]
    dots = [
        {
            "at": view.span_of(each)[0],
            "colour": each.severity,
            "title": each.summary,
            "href": f"#incident-{each.id}",
        }
        for each in incidents
    ]
    return charts.strip(view, name, cells, dots, name, labelled=True)


def outside_band(score: float | None, band: tuple[float, float] | None) -> bool:
    return score is not None and band is not None and (score < band[0] - 1e-9 or score > band[1] + 1e-9)


def stability(view: View, definition: Definition) -> list[Chart]:
    points = view.report.timeline.stability
    bands = [point.bands.get(definition, (math.nan, math.nan)) for point in points]
    line = Line(
        definition.capitalize(),
        [point.time if view.dated and point.time else view.at_window(point.window) for point in points],
        [point.scores.get(definition) for point in points],
        [low for low, _ in bands],
        [high for _, high in bands],
    )
    # A tighter scale would make a wobble look like a slide.
    return charts.over_time(
        view, "All history so far", [line], band="Band of shuffled order", covers=(0.8, 1)
    )


def traffic(view: View) -> list[Chart]:
    """Volume, and the share of it that has labels."""
    history, incidents = view.history, view.report.incidents
    if not history.bounds:
        return []
    first, last = history.bounds[0], history.bounds[-1]
    seconds = ((last.time or 0) - (first.time or 0)) / max(last.window - first.window, 1)
    unit = wording.unit_of(seconds)
    rate = charts.line_of(view, history.rate, factor=wording.UNITS[unit])
    volume = [each for each in incidents if each.kind in ("volume", "duplicates")]
    found = charts.over_time(view, f"Rows per {unit}", [rate], covers=(0,), incidents=volume)
    return found + label_coverage(view, [each for each in incidents if each.kind == "labels"])


def label_coverage(view: View, incidents: Sequence[Incident]) -> list[Chart]:
    if not (view.report.target and view.history.bounds):
        return []
    line = Line("Labelled", view.middles, view.history.labelled)
    note = "As each window was judged. The newest may still be waiting for theirs." * bool(view.report.labels)
    return charts.over_time(
        view, "Rows with a label", [line], note, share=True, covers=(0, 1), incidents=incidents
    )


def segment_shares(view: View, most: int = 4) -> list[Chart]:
    """How the rows are divided among the segments that are watched."""
    layout, found = view.history.layout, []
    for column in list(dict.fromkeys(each.column for each in layout.segments))[:most]:
        name = layout.codings[column].name
        levels = history.levels if (history := view.history.column(name)) else []
        lines = [
            Line(each.name, view.middles, each.value, colour=colour)
            for each, colour in zip(levels, charts.COLOURS, strict=False)
        ]
        incidents = [each for each in view.report.incidents if each.segment and each.segment.column == name]
        drawn = charts.over_time(view, name, lines, share=True, covers=(0,), incidents=incidents)
        found += [replace(chart, column=name) for chart in drawn]
    return found
