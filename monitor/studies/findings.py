"""A study's results: tables, figures, and comparisons of our values with the published ones."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from driftkeel.dashboards.figures.panels import PanelGrid


@dataclass(frozen=True)
class PaperComparison:
    """One published value beside ours. Both are text as shown, such as "0.71 ± 0.06" or "p < 0.01"."""

    source: str  # where the paper has it, such as "Table 3"
    quantity: str
    ours: str
    published: str
    agrees: bool | None  # None if the two cannot be compared
    note: str = ""


def compare(
    source: str,
    quantity: str,
    ours: float,
    published: float,
    *,
    tolerance: float,
    spread: float | None = None,
    published_spread: float | None = None,
    note: str = "",
) -> PaperComparison:
    """Two numbers, which agree if they are within `tolerance`. State that rule in the study's notes."""
    agrees = bool(abs(ours - published) <= tolerance)
    return PaperComparison(
        source, quantity, shown(ours, spread), shown(published, published_spread), agrees, note
    )


def shown(value: float, spread: float | None = None) -> str:
    return f"{value:.3f}" if spread is None else f"{value:.3f} ± {spread:.3f}"


def agreeing(comparisons: Sequence[PaperComparison]) -> str:
    """Such as "26 of 27", among those that can be compared."""
    judged = [each.agrees for each in comparisons if each.agrees is not None]
    return f"{sum(judged)} of {len(judged)}"


@dataclass(frozen=True)
class ResultTable:
    """A table, saved as NAME.csv and NAME.json. Its index is not saved."""

    name: str
    title: str
    frame: pd.DataFrame
    note: str = ""
    on_page: bool = True  # False for raw results


@dataclass(frozen=True)
class ResultFigure:
    """A figure, saved as NAME.png."""

    name: str
    caption: str
    panels: PanelGrid


@dataclass(frozen=True)
class StudyResult:
    comparisons: list[PaperComparison] = field(default_factory=list)
    sheets: list[ResultTable] = field(default_factory=list)
    plates: list[ResultFigure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # the method, and the choices that the paper leaves open
    conclusion: str = ""  # what the study shows, in a sentence or two

    def unjudged(self) -> "StudyResult":
        """The same values with no verdict on them, as a run on too little data must give."""
        comparisons = [replace(each, agrees=None) for each in self.comparisons]
        return replace(self, comparisons=comparisons, conclusion="")
