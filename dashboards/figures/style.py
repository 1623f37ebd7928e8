"""One look for every matplotlib figure."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.transforms import ScaledTranslation

INK, MUTED, RULE = "#16202c", "#5b6878", "#e1e6ec"
ACCENT, CRITICAL, WARNING, CALM = "#1f62d0", "#c5283d", "#d98a0b", "#17835a"
SERIES = [ACCENT, WARNING, CALM, CRITICAL, "#7a4fc9", "#1aa0b5", "#c2559c", MUTED]
HEAT = LinearSegmentedColormap.from_list("driftkeel", ["#f1f5fb", "#7fadee", ACCENT, "#0b2559"])

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.color": INK,
    "axes.prop_cycle": cycler("color", SERIES),
    "axes.edgecolor": RULE,
    "axes.labelcolor": MUTED,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "grid.color": RULE,
    "grid.linewidth": 0.6,
    "xtick.color": RULE,
    "ytick.color": RULE,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "legend.frameon": False,
    "lines.linewidth": 1.8,
    "text.parse_math": False,  # a column may be named "$ in, $ out"
    "svg.fonttype": "none",  # the browser sets the text, in any script
    "svg.hashsalt": "driftkeel",  # the same figure gives the same bytes
}


class NotebookFigure(Figure):
    """Shows itself in a notebook. A plain figure does so only once pyplot has been started."""

    def _repr_png_(self) -> bytes:
        return to_bytes(self, "png")


@contextmanager
def new_figure(width: float = 8, height: float = 4) -> Iterator[Figure]:
    """A figure of this size in inches, outside pyplot. Draw on it inside the block."""
    with matplotlib.rc_context(_STYLE):
        figure = NotebookFigure(figsize=(width, height), layout="constrained")
        yield figure
        # Ticks are made on demand and take the style then in force, so make them now.
        for axes in figure.axes:
            axes.get_xticklabels()
            axes.get_yticklabels()


def legend_below(axes: Axes, columns: int, keys: Sequence[Artist] | None = None) -> None:
    """Under the axis's label, where it covers no data."""
    under = axes.transAxes + ScaledTranslation(0, -0.42, axes.figure.dpi_scale_trans)
    place: dict[str, Any] = {"loc": "upper right", "bbox_to_anchor": (1, 0), "bbox_transform": under}
    axes.legend(handles=keys, ncols=columns, fontsize=8, columnspacing=1, borderpad=0, **place)


def short_label(name: str, length: int) -> str:
    """A user's name, cut to `length` in the middle, since names tend to differ at their ends.

    A control character would make an SVG invalid.
    """
    text = "".join(character if character.isprintable() else " " for character in name)
    return text if len(text) <= length else text[: length // 2] + "…" + text[-((length - 1) // 2) :]


def to_bytes(figure: Figure, kind: Literal["svg", "png"]) -> bytes:
    buffer = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        if kind == "svg":  # the browser has the glyphs that matplotlib's font lacks
            warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(buffer, format=kind, dpi=160, metadata={"Date": None} if kind == "svg" else None)
    return buffer.getvalue()
