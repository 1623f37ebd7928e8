"""Figures 2, 3, A1 and A2."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from driftkeel.dashboards.figures.panels import FigurePanel, PanelGrid
from driftkeel.dashboards.figures.style import ACCENT, CALM, MUTED, WARNING, legend_below

ROLES = {"core": ACCENT, "proxy": CALM, "weak": WARNING, "noise": "#b9c2ce"}
SHOWN = 50
MEASURES = {
    "auc": "AUC, all budgets",
    "recall": "Core recall",
    "coverage": "Proxy coverage",
    "kuncheva": "Kuncheva",
}


def profiles(frequencies: pd.DataFrame, levels: Sequence[str]) -> PanelGrid:
    return PanelGrid([FigurePanel(partial(_draw_profile, frequencies, level)) for level in levels])


def _draw_profile(frequencies: pd.DataFrame, level: str, axes: Axes) -> None:
    top = frequencies[frequencies["level"] == level].head(SHOWN)
    axes.bar(np.arange(len(top)) + 1, top["frequency"], color=list(top["role"].map(ROLES)))
    axes.axhline(0.8, color=MUTED, linewidth=0.8, linestyle=":")
    axes.set_title("Null" if level == "null" else f"{level.capitalize()} signal")
    axes.set(xlabel="Features, by frequency", ylabel="Selection frequency", ylim=(0, 1.03))
    axes.grid(False)
    legend_below(axes, len(ROLES), [Patch(color=colour, label=role) for role, colour in ROLES.items()])


def divergence(cells: pd.DataFrame) -> PanelGrid:
    return PanelGrid([FigurePanel(partial(_draw_measure, cells, column), 2.5) for column in MEASURES])


def _draw_measure(cells: pd.DataFrame, column: str, axes: Axes) -> None:
    signal, null = cells[cells["level"] != "null"], cells[cells["level"] == "null"]
    places, levels = pd.factorize(signal["level"])
    offsets = (signal["seed"] - signal["seed"].mean()) * 0.04
    axes.plot(places + offsets, signal[column], ".", color=ACCENT, alpha=0.35)
    axes.plot(signal.groupby(places)[column].mean(), "o-", color=ACCENT)
    if null[column].notna().any():
        axes.axhline(null[column].mean(), color=MUTED, linestyle="--", linewidth=1, label="null")
        axes.legend(loc="lower left")
    axes.set_xticks(range(len(levels)), levels)
    axes.set(title=MEASURES[column], xlabel="Signal", ylim=(-0.03, 1.03))


def contamination(cells: pd.DataFrame) -> PanelGrid:
    return PanelGrid([FigurePanel(partial(_draw_noise, cells), 3.2)])


def _draw_noise(cells: pd.DataFrame, axes: Axes) -> None:
    for level, own in cells[cells["level"] != "null"].groupby("level", sort=False):
        noise = own.groupby("k")["noise"].agg(["mean", "sem"])
        axes.errorbar(noise.index.astype(str), noise["mean"], noise["sem"], fmt="o-", capsize=3, label=level)
    axes.set(xlabel="Budget k", ylabel="Share of noise in the recurrent set")
    axes.legend(title="Signal")
