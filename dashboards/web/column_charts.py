"""The charts of one column."""

from dataclasses import replace

import numpy as np

from driftkeel.core.stream_history import ColumnHistory
from driftkeel.dashboards.web import charts
from driftkeel.dashboards.web.charts import COLOURS, Chart, Line, line_of
from driftkeel.dashboards.web.view import View


def column_charts(view: View, name: str) -> list[Chart]:
    history = view.history.column(name)
    if history is None:
        return _relevance(view, name)
    incidents = view.incidents_of.get(name, [])
    missing = [line_of(view, history.missing)]
    return [
        *(_numbers(view, name, history) if history.quantiles else _levels(view, name, history)),
        *charts.over_time(
            view, "Share of rows missing", missing, share=True, covers=(0, 0.05), incidents=incidents
        ),
        *_relevance(view, name),
        *_distribution(view, name),
    ]


def _numbers(view: View, name: str, history: ColumnHistory) -> list[Chart]:
    incidents, x, labelled = view.incidents_of.get(name, []), view.middles, name == view.report.target
    low, median, high = (each.value for each in history.quantiles)
    typical = "The mean on a scale that is logarithmic for large values, so that a few cannot move it."
    return [
        *charts.over_time(
            view,
            "Typical value",
            [line_of(view, history.levels[0])],
            typical,
            incidents=incidents,
            labelled=labelled,
        ),
        *charts.over_time(
            view,
            "Median",
            [Line("Median", x, median, low, high)],
            "From a sample of the rows.",
            band="10th to 90th percentile",
            incidents=incidents,
            labelled=labelled,
        ),
    ]


def _levels(view: View, name: str, history: ColumnHistory) -> list[Chart]:
    lines = [line_of(view, each, colour) for each, colour in zip(history.levels, COLOURS, strict=False)]
    return charts.over_time(
        view,
        "Shares of the commonest values",
        [replace(line, least=(), most=()) for line in lines] if lines[2:] else lines,
        f"Of the rows that have a value, {lines[0].name}." if len(lines) == 1 else "",
        share=True,
        covers=(0,),
        incidents=view.incidents_of.get(name, []),
        labelled=name == view.report.target,
    )


def _distribution(view: View, name: str) -> list[Chart]:
    bins, sides = view.history.distributions(name, view.incidents_of.get(name, []))
    note = "Now is the last four windows, and the baseline the normal ones among those before."
    note += " The figures are of those two." * (len(sides) > 2)
    return [charts.bars("Distribution", bins, dict(sides), note)] if bins else []


def _relevance(view: View, name: str) -> list[Chart]:
    if (values := view.report.timeline.relevance.get(name)) is None:
        return []
    steps = Line(
        "Relevance",
        [x for span in view.relevance_spans for x in span],
        np.repeat(np.array(values, float), 2),
    )
    return charts.over_time(
        view,
        f"Relevance to {view.report.target}",
        [steps],
        "From 0 (it says nothing) to 1.",
        covers=(0, 0.2),
        incidents=view.incidents_of.get(name, []),
        labelled=True,
    )
