"""Figures made of panels that each fit a phone. A file has them in a grid, and a page lets them flow."""

from base64 import b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from driftkeel.dashboards.figures.style import new_figure, to_bytes

PANEL_WIDTH = 4.0  # inches, at which a phone shows 9-point text at about 10 pixels


@dataclass(frozen=True)
class FigurePanel:
    """One chart that can be read by itself."""

    draw: Callable[[Axes], None]
    height: float = 2.8  # inches


@dataclass(frozen=True)
class PanelGrid:
    panels: Sequence[FigurePanel]
    across: int = 2

    def figure(self) -> Figure:
        across = min(self.across, len(self.panels))
        rows = [self.panels[start : start + across] for start in range(0, len(self.panels), across)]
        heights = [max(panel.height for panel in row) for row in rows]
        with new_figure(PANEL_WIDTH * across, sum(heights)) as figure:
            cells = figure.subfigures(len(rows), across, squeeze=False, height_ratios=heights)
            for cell, panel in zip(cells.flat, self.panels, strict=False):
                panel.draw(cell.add_subplot())
        return figure

    def html(self, description: str) -> Markup:
        """An image for each panel, none of which needs another file."""
        images = Markup().join(
            Markup('<img alt="" src="data:image/svg+xml;base64,{}">').format(
                b64encode(to_bytes(PanelGrid([panel]).figure(), "svg")).decode()
            )
            for panel in self.panels
        )
        box = Markup('<div class="panels across-{}" role="img" aria-label="{}">{}</div>')
        return box.format(min(self.across, len(self.panels)), description, images)
