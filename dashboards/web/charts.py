"""Charts as data. static/charts.js draws each kind with Observable Plot."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from driftkeel.core.incident import SEVERITIES, Incident
from driftkeel.core.stream_history import Series
from driftkeel.core.wording import duration, percent, whole_percent
from driftkeel.dashboards.web.view import Span, View

Numbers = Sequence[float | None] | np.ndarray

COLOURS = ("accent", "teal", "violet", "amber", "pink", "faint")
MOST_MARKS = 60


@dataclass(frozen=True)
class Chart:
    title: str
    spec: dict[str, Any]
    note: str = ""
    legend: list[tuple[str, str]] = field(default_factory=list)  # a label, and the classes of its key
    column: str | None = None  # that a strip's title links to

    @property
    def json(self) -> str:
        return msgspec.json.encode(self.spec).decode()


@dataclass(frozen=True)
class Line:
    """`low` and `high` bound a band, and `least` and `most` a whisker at each point."""

    name: str
    x: Numbers
    y: Numbers
    low: Numbers = ()
    high: Numbers = ()
    least: Numbers = ()
    most: Numbers = ()
    colour: str = "accent"
    dashed: bool = False

    @property
    def is_known(self) -> bool:
        return bool(np.isfinite(np.array(self.y, float)).any())

    @property
    def leaves_band(self) -> bool:
        y, low, high = (np.array(part, float) for part in (self.y, self.low, self.high))
        return bool(len(low) and ((y < low) | (y > high)).any())


def line_of(view: View, series: Series, colour: str = "accent", factor: float = 1.0) -> Line:
    parts = [factor * part for part in (series.value, series.low, series.high)]
    extremes = [
        factor * part if view.history.recording.span > 1 else () for part in (series.least, series.most)
    ]
    return Line(series.name, view.middles, parts[0], parts[1], parts[2], extremes[0], extremes[1], colour)


def _rounded(values: Numbers) -> list[float | None]:
    """To a ten-thousandth of their range, which keeps a page small. What is not known becomes null."""
    numbers = np.array(values, float)
    known = numbers[np.isfinite(numbers)]
    reach = float(np.ptp(known)) if len(known) else 0.0
    rounded: list[float | None] = (
        numbers.round(4 - math.floor(math.log10(reach))) if reach > 1e-100 else numbers
    ).tolist()
    return rounded  # msgspec writes NaN as null


def _frame(view: View, domain: Span | None = None, labelled: bool = False) -> dict[str, Any]:
    """A blank has its ends, and then its reason in ever fewer words."""
    blanks: list[tuple[float | str, ...]] = [(*span, "No labels") for span in view.unlabelled if labelled]
    blanks += [(start, end, f"No rows for {duration(end - start)}", "No rows") for start, end in view.gaps]
    return {
        "domain": domain or view.domain,
        "dated": view.dated,
        "gaps": view.gaps,
        "blanks": blanks,
        "rules": [view.at(mark.row, mark.time) for mark in view.report.rebaselines[-MOST_MARKS:]],
    }


def severity_legend(severities: Iterable[str], shape: str) -> list[tuple[str, str]]:
    drawn = set(severities)
    return [
        (f"{each.capitalize()} incident", f"{shape} {each}") for each in SEVERITIES[::-1] if each in drawn
    ]


def over_time(
    view: View,
    title: str,
    lines: Sequence[Line],
    note: str = "",
    *,
    band: str = "Expected",
    share: bool = False,
    covers: Sequence[float] = (),
    incidents: Sequence[Incident] = (),
    domain: Span | None = None,
    labelled: bool = False,
) -> list[Chart]:
    """One chart, or none if nothing is known. Its scale `covers` these values too.

    `labelled` says that it needs labels, so that the stretches without any are left blank.
    """
    if not (lines := [line for line in lines if line.is_known]):
        return []
    fields = ("x", "y", "low", "high", "least", "most")
    drawn = [vars(line) | {name: _rounded(getattr(line, name)) for name in fields} for line in lines]
    marks = [(*view.span_of(each), each.severity) for each in incidents[-MOST_MARKS:]]
    spec = {"kind": "time", "lines": drawn, "share": share, "covers": covers, "marks": marks}
    spec["flagged"] = flagged = band == "Expected"
    legend = [(line.name, f"stroke {line.colour}{' dashed' * line.dashed}") for line in lines if lines[1:]]
    legend += [(band, "band")] * any(np.isfinite(np.array(line.low, float)).any() for line in lines)
    legend += [("Outside it", "round critical")] * (flagged and any(line.leaves_band for line in lines))
    legend += [("Range of single windows", "whisker")] * any(len(line.least) for line in lines)
    legend += severity_legend((severity for _, _, severity in marks), "shade")
    return [Chart(title, spec | _frame(view, domain, labelled), note, legend)]


def strip(
    view: View,
    title: str,
    cells: Iterable[dict[str, Any]] = (),
    dots: Iterable[dict[str, Any]] = (),
    column: str | None = None,
    labelled: bool = False,
) -> Chart:
    """One row of a timeline. A cell has `from` and `to`, a dot has `at`, and both `colour` and `title`."""
    spec = {"kind": "strip", "cells": list(cells), "dots": list(dots)}
    return Chart(title, spec | _frame(view, labelled=labelled), column=column)


def axis(view: View, labelled: bool = False) -> Chart:
    """What goes under the last strip. It says why a stretch of the strips is blank."""
    return Chart("UTC" if view.dated else "Row", {"kind": "axis"} | _frame(view, labelled=labelled))


def bars(
    title: str,
    labels: Sequence[str],
    sides: dict[str, Sequence[float | None]],
    note: str = "",
    leading: int = 0,
) -> Chart:
    """Shares by bin, on a scale from 0. The first `leading` rows are set apart from the bins."""
    colours = ("violet", "faint", "accent")[-len(sides) :]
    drawn = [
        {"name": name, "values": values, "colour": colour}
        for (name, values), colour in zip(sides.items(), colours, strict=True)
    ]
    figures = [
        " \N{RIGHTWARDS ARROW} ".join(map(_figure, row[-2:])) if set(row) != {None} else "too few rows"
        for row in zip(*sides.values(), strict=True)
    ]
    spec = {"kind": "bars", "labels": labels, "sides": drawn, "figures": figures, "leading": leading}
    return Chart(title, spec, note, list(zip(sides, colours, strict=True)))


def _figure(share: float | None) -> str:
    """Rounded as in an incident's sentence, but never to none or all."""
    if share is None:
        return "too few"
    return percent(share) if 0.001 <= share <= 0.999 else whole_percent(share)
