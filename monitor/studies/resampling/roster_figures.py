"""Figures 4, A3 and A4."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from driftkeel.dashboards.figures.profile import draw_sweep, tones
from driftkeel.dashboards.figures.style import ACCENT, HEAT, INK, new_figure
from driftkeel.monitor.studies.resampling.roster_tables import PUBLISHED
from driftkeel.monitor.studies.resampling.roster_variants import AS_STATED


def periphery(frequency: Mapping[str, float]) -> Figure:
    shares = list(frequency.values())
    with new_figure(9, 3.2) as figure:
        axes = figure.subplots()
        axes.bar(list(frequency), shares, color=tones(shares, ACCENT))
        axes.tick_params(axis="x", labelrotation=90, labelsize=6.5)
        axes.set(
            xlabel="Every feature ever selected", ylabel="Selection frequency", ylim=(0, 1), xmargin=0.01
        )
        axes.grid(False, axis="x")
    return figure


def sweep(frequencies: Mapping[str, Mapping[str, float]]) -> Figure:
    with new_figure(6, 3.2) as figure:
        draw_sweep(figure.subplots(), frequencies)
    return figure


def heat_map(cells: pd.DataFrame) -> Figure:
    grid = cells.pivot_table("kuncheva", "table", ["selector", "variant"], sort=False)
    with new_figure(8, 1.0 + 0.3 * len(grid)) as figure:
        axes = figure.subplots()
        axes.imshow(grid, cmap=HEAT, vmin=0, vmax=1, aspect="auto")
        for (row, column), value in np.ndenumerate(grid):
            published = PUBLISHED["kuncheva"][grid.index[row], grid.columns[column][0]]
            colour = "white" if value > 0.45 else INK
            axes.text(column, row, f"{value:.3f} ({published:.3f})", ha="center", va="center", color=colour)
        labels = [
            name if variant == AS_STATED else f"{name},\n{variant.partition(',')[0]}"
            for name, variant in grid
        ]
        axes.set_xticks(range(len(labels)), labels)
        axes.set_yticks(range(len(grid)), grid.index)
        axes.xaxis.tick_top()
        axes.grid(False)
    return figure
