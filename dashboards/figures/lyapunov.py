"""The figures of the studies on record-, feature- and Lyapunov-stability."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from driftkeel.core.stability.report import TITLES
from driftkeel.dashboards.figures.panels import FigurePanel, PanelGrid
from driftkeel.dashboards.figures.style import INK, RULE, SERIES, legend_below

BAR = 0.26


def selector_bars(scores: pd.DataFrame, title: str) -> PanelGrid:
    """Each stability's mean and standard deviation, by selector."""
    return PanelGrid(
        [FigurePanel(partial(_draw_bars, scores, title), 1.2 + 0.42 * scores.selector.nunique())]
    )


def _draw_bars(scores: pd.DataFrame, title: str, axes: Axes) -> None:
    groups = scores.groupby("selector", sort=False)[list(TITLES)]
    means, deviations = groups.mean(), groups.std()
    places, whiskers = np.arange(len(means)), {"ecolor": INK, "elinewidth": 0.8}
    for offset, (name, label) in enumerate(TITLES.items(), -1):
        axes.barh(
            places + offset * BAR, means[name], BAR, xerr=deviations[name], label=label, error_kw=whiskers
        )
    axes.set_yticks(places, [name.replace("_", "\n") for name in means.index])
    axes.set(title=title, xlabel="Stability (Jaccard)", xlim=(0, 1.1), ylim=(len(means) - 0.5, -0.5))
    axes.grid(visible=False, axis="y")
    legend_below(axes, len(TITLES))


def roc_panels(curves: pd.DataFrame) -> PanelGrid:
    """A row for each kind of drift, a column for each selector, and a curve for each detector."""
    cases = curves.groupby(["drift", "selector"], sort=False)
    panels = [
        FigurePanel(partial(_draw_roc, case, f"{drift.capitalize()}, {selector}"), 3.8)
        for (drift, selector), case in cases
    ]
    return PanelGrid(panels, curves.selector.nunique())


def _draw_roc(case: pd.DataFrame, title: str, axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], color=RULE, linewidth=1)
    for colour, (detector, curve) in zip(SERIES, case.groupby("detector", sort=False), strict=False):
        raw = detector in TITLES
        label = f"Raw {detector}" if raw else detector.replace("_", " ").capitalize()
        axes.plot(curve.false_alarms, curve.caught, color=colour, linewidth=1.1 if raw else 2, label=label)
    axes.set(title=title, xlabel="False alarms", ylabel="Drifts caught")
    legend_below(axes, 2)
