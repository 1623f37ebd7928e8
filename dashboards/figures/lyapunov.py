"""The figures of the studies on record-, feature- and Lyapunov-stability."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from driftkeel.core.stability.report import TITLES
from driftkeel.dashboards.figures.style import INK, RULE, SERIES, new_figure

BAR = 0.26


def selector_bars(scores: pd.DataFrame, title: str) -> Figure:
    """Each stability's mean and standard deviation, by selector."""
    groups = scores.groupby("selector", sort=False)[list(TITLES)]
    means, deviations = groups.mean(), groups.std()
    places = np.arange(len(means))
    with new_figure(max(5.5, 1.15 * len(means)), 3.2) as figure:
        axes = figure.subplots()
        whiskers = {"ecolor": INK, "elinewidth": 0.8}
        for offset, (name, label) in enumerate(TITLES.items(), -1):
            axes.bar(
                places + offset * BAR, means[name], BAR, yerr=deviations[name], label=label, error_kw=whiskers
            )
        axes.set_xticks(places, [name.replace("_", "\n") for name in means.index])
        axes.set(title=title, ylabel="Stability (Jaccard)", ylim=(0, 1.1))
        axes.grid(visible=False, axis="x")
        axes.legend(ncols=len(TITLES), loc="lower right", bbox_to_anchor=(1, 0.98), borderaxespad=0)
    return figure


def roc_panels(curves: pd.DataFrame) -> Figure:
    """A row for each kind of drift, a column for each selector, and a curve for each detector."""
    with new_figure(9, 6) as figure:
        panels = figure.subplots(curves.drift.nunique(), curves.selector.nunique(), sharex=True, sharey=True)
        cases = curves.groupby(["drift", "selector"], sort=False)
        for axes, ((drift, selector), case) in zip(panels.flat, cases, strict=True):
            axes.plot([0, 1], [0, 1], color=RULE, linewidth=1)
            for colour, (detector, curve) in zip(SERIES, case.groupby("detector", sort=False), strict=False):
                raw = detector in TITLES
                label = f"Raw {detector}" if raw else detector.replace("_", " ").capitalize()
                axes.plot(
                    curve.false_alarms, curve.caught, color=colour, linewidth=1.1 if raw else 2, label=label
                )
            axes.set(title=f"{drift.capitalize()}, {selector}", xlabel="False alarms", ylabel="Drifts caught")
            axes.label_outer()
        figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    return figure
