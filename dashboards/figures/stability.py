"""A table's three stabilities as a figure, as a page, and as a notebook shows them."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from driftkeel.core.report import Definition
from driftkeel.core.stability.report import TITLES, StabilityReport
from driftkeel.core.stability.trial import Score
from driftkeel.dashboards.figures.panels import FigurePanel, PanelGrid
from driftkeel.dashboards.figures.style import ACCENT, INK, MUTED, legend_below
from driftkeel.dashboards.web.pages import render

STEPS: dict[Definition, str] = {"record": "Tenths of the rows", "feature": "Features", "lyapunov": "Features"}
MOST_POINTS = 100  # a longer chain is drawn as means of runs of steps


def stability_panels(report: StabilityReport) -> PanelGrid:
    return PanelGrid([FigurePanel(partial(_draw_panel, report, name), 3.4) for name in report.scores], 3)


def _draw_panel(report: StabilityReport, name: Definition, axes: Axes) -> None:
    score, chained = report.scores[name], report.variant == "increasing"
    lowest = min(each.steps.min(initial=0) for each in report.scores.values())
    axes.set_title(TITLES[name] + ("" if score.value is None else f" {score.value:.3f}"))
    axes.set_xlabel(STEPS[name] if chained else "Pair of tables")
    _draw(axes, score, chained)
    axes.set(ylim=(lowest - 0.04, 1.04), ylabel=f"{report.similarity.capitalize()} similarity")


def _draw(axes: Axes, score: Score, chained: bool) -> None:
    if score.value is None:
        return
    runs = np.array_split(np.arange(len(score.steps)), min(len(score.steps), MOST_POINTS))
    places, means = [run[-1] + 1 + chained for run in runs], [score.steps[run].mean() for run in runs]
    label = "Each table against the one before" if chained else "Each comparison"
    axes.plot(places, means, "o-" if chained else "o", color=MUTED, markersize=3, linewidth=0.8, label=label)
    axes.axhline(score.value, color=INK, linewidth=1.2, label="Score: their mean")
    if score.band:
        axes.axhspan(*score.band, color=ACCENT, alpha=0.2, linewidth=0, label="Score in shuffled order (95%)")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    legend_below(axes, 1)


def render_report(report: StabilityReport) -> str:
    return _render("stability.html.j2", report)


def render_notebook_view(report: StabilityReport) -> str:
    return _render("stability_view.html.j2", report)


def _render(template: str, report: StabilityReport) -> str:
    image = stability_panels(report).html("The three stabilities, step by step")
    return render(template, report=report, titles=TITLES, image=image)
