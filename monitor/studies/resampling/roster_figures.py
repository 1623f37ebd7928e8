"""Figures 4, A3 and A4."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from driftkeel.dashboards.figures.panels import FigurePanel, PanelGrid
from driftkeel.dashboards.figures.profile import draw_sweep, tones
from driftkeel.dashboards.figures.style import ACCENT, HEAT, INK
from driftkeel.monitor.studies.resampling.roster_tables import PUBLISHED
from driftkeel.monitor.studies.resampling.roster_variants import AS_STATED


def periphery(frequency: Mapping[str, float]) -> PanelGrid:
    return PanelGrid([FigurePanel(partial(_draw_periphery, frequency), 0.9 + 0.13 * len(frequency))])


def _draw_periphery(frequency: Mapping[str, float], axes: Axes) -> None:
    shares = list(frequency.values())
    axes.barh(list(frequency), shares, color=tones(shares, ACCENT))
    axes.tick_params(axis="y", labelsize=8)
    axes.set_title("Every feature ever selected")
    axes.set(xlabel="Selection frequency", xlim=(0, 1), ylim=(len(shares) - 0.4, -0.6))
    axes.grid(False, axis="y")


def sweep(frequencies: Mapping[str, Mapping[str, float]]) -> PanelGrid:
    return PanelGrid([FigurePanel(partial(draw_sweep, frequencies), 3.2)])


def heat_map(cells: pd.DataFrame) -> PanelGrid:
    grid = cells.pivot_table("kuncheva", "table", ["selector", "variant"], sort=False)
    return PanelGrid([FigurePanel(partial(_draw_heat_map, grid), 1.3 + 0.36 * len(grid))])


def _draw_heat_map(grid: pd.DataFrame, axes: Axes) -> None:
    axes.imshow(grid, cmap=HEAT, vmin=0, vmax=1, aspect="auto")
    for (row, column), value in np.ndenumerate(grid):
        published = PUBLISHED["kuncheva"][grid.index[row], grid.columns[column][0]]
        text, colour = f"{value:.3f}\n({published:.3f})", "white" if value > 0.45 else INK
        axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=8)
    labels = [
        name if variant == AS_STATED else f"{name},\n{variant.partition(',')[0]}" for name, variant in grid
    ]
    axes.set_xticks(range(len(labels)), labels, rotation=90)
    axes.set_yticks(range(len(grid)), grid.index)
    axes.xaxis.tick_top()
    axes.grid(False)
