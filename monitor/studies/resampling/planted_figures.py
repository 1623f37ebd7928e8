"""Figures 2, 3, A1 and A2."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from driftkeel.dashboards.figures.style import ACCENT, CALM, MUTED, WARNING, new_figure

ROLES = {"core": ACCENT, "proxy": CALM, "weak": WARNING, "noise": "#b9c2ce"}
SHOWN = 50


def profiles(frequencies: pd.DataFrame, levels: Sequence[str]) -> Figure:
    down = len(levels) // 2
    with new_figure(10, 0.6 + 2.5 * down) as figure:
        for axes, level in zip(np.ravel(figure.subplots(down, 2, sharey=True)), levels, strict=True):
            top = frequencies[frequencies["level"] == level].head(SHOWN)
            axes.bar(np.arange(len(top)) + 1, top["frequency"], color=list(top["role"].map(ROLES)))
            axes.axhline(0.8, color=MUTED, linewidth=0.8, linestyle=":")
            axes.set(
                title="Null" if level == "null" else f"{level.capitalize()} signal",
                xlabel="Features, by frequency",
                ylabel="Selection frequency",
            )
            axes.grid(False)
        keys = [Patch(color=colour, label=role) for role, colour in ROLES.items()]
        figure.legend(handles=keys, loc="outside lower center", ncols=len(keys))
    return figure


def divergence(cells: pd.DataFrame) -> Figure:
    panels = {
        "auc": "AUC, all budgets",
        "recall": "Core recall",
        "coverage": "Proxy coverage",
        "kuncheva": "Kuncheva",
    }
    signal, null = cells[cells["level"] != "null"], cells[cells["level"] == "null"]
    places, levels = pd.factorize(signal["level"])
    offsets = (signal["seed"] - signal["seed"].mean()) * 0.04
    with new_figure(10, 3) as figure:
        for axes, (column, title) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
            axes.plot(places + offsets, signal[column], ".", color=ACCENT, alpha=0.35)
            axes.plot(signal.groupby(places)[column].mean(), "o-", color=ACCENT)
            if null[column].notna().any():
                axes.axhline(null[column].mean(), color=MUTED, linestyle="--", linewidth=1, label="null")
                axes.legend(loc="lower left")
            axes.set_xticks(range(len(levels)), levels)
            axes.set(title=title, xlabel="Signal", ylim=(-0.03, 1.03))
    return figure


def contamination(cells: pd.DataFrame) -> Figure:
    with new_figure(6, 3.2) as figure:
        axes = figure.subplots()
        for level, own in cells[cells["level"] != "null"].groupby("level", sort=False):
            noise = own.groupby("k")["noise"].agg(["mean", "sem"])
            axes.errorbar(
                noise.index.astype(str), noise["mean"], noise["sem"], fmt="o-", capsize=3, label=level
            )
        axes.set(xlabel="Budget k", ylabel="Share of noise in the recurrent set")
        axes.legend(title="Signal")
    return figure
