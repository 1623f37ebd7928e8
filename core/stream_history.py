"""What the page draws beyond the report. It is too large for the JSON document, so it is read on demand."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from driftkeel.core import recording as recorded
from driftkeel.core.arrays import Floats
from driftkeel.core.columns.layout import Layout
from driftkeel.core.columns.window_summary import WindowSummary
from driftkeel.core.incident import Incident
from driftkeel.core.incidents.comparison import histograms
from driftkeel.core.incidents.screening_state import ScreeningState
from driftkeel.core.recording import Recording
from driftkeel.core.window import Moment

NOW_WINDOWS = 4


@dataclass(frozen=True)
class Series:
    """By stretch: the mean over its windows, that of their expected bands, and the extremes. NaN if none."""

    name: str
    value: Floats
    low: Floats
    high: Floats
    least: Floats
    most: Floats


@dataclass(frozen=True)
class ColumnHistory:
    levels: list[Series]  # a number's location, or the shares of the commonest categories
    quantiles: list[Series]
    missing: Series


@dataclass(frozen=True)
class StreamHistory:
    """The time since the present baseline began. Windows are numbered from then."""

    layout: Layout = field(default_factory=Layout)
    recording: Recording = field(default_factory=Recording)
    recent: Mapping[bool, list[WindowSummary]] = field(default_factory=dict)  # by whether they have labels
    binned_from: Mapping[int, int] = field(default_factory=dict)  # by column. Below 0 is the reference
    window: int | timedelta | None = None

    @classmethod
    def of(
        cls,
        layout: Layout,
        recording: Recording,
        screenings: Mapping[bool, ScreeningState],
        window: int | timedelta | None,
    ) -> Self:
        """A snapshot, which copies no array."""
        kept = replace(
            recording,
            bounds=list(recording.bounds),
            figures=list(recording.figures),
            judged=tuple(map(list, recording.judged)),
            judged_windows=list(recording.judged_windows),
        )
        recent = {labelled: list(each.recent) for labelled, each in screenings.items()}
        binned_from = dict(screenings[False].binned_from)
        if layout.target in screenings[True].binned_from:
            binned_from[layout.target] = screenings[True].binned_from[layout.target]
        return cls(layout, kept, recent, binned_from, window)

    @property
    def bounds(self) -> list[Moment]:
        return self.recording.bounds

    @property
    def rate(self) -> Series:
        """Rows a second."""
        return _series("Rows", self._figures(0)[:, recorded.RATE])

    @cached_property
    def labelled(self) -> Floats:
        """By stretch: the share of its rows that have a label."""
        rows = np.diff([bound.row for bound in self.bounds])
        return np.asarray(self._figures(0)[:, recorded.LABELLED, recorded.VALUE] / np.maximum(rows, 1))

    def unjudged(self, labelled: bool) -> list[tuple[Moment, Moment]]:
        """The runs of windows that the checks with labels did not judge, or those without."""
        if not self.bounds:
            return []
        runs = [(self.bounds[0],) * 2, *self.recording.judged[labelled], (self.bounds[-1],) * 2]
        return [(one[1], other[0]) for one, other in pairwise(runs) if one[1].window < other[0].window]

    def column(self, name: str) -> ColumnHistory | None:
        index = self.layout.find(name)
        if index is None or not self.bounds:
            return None
        coding, figures = self.layout.codings[index], self._figures(index + 1)
        missing = _series("Missing", figures[:, recorded.MISSING_SLOT])
        numeric = coding.kind == "numeric"
        names = (
            [name, *(f"{share:.0%}" for share in recorded.QUANTILES)]
            if numeric
            else recorded.slot_names(coding)
        )
        series = [_series(str(each), figures[:, slot]) for slot, each in enumerate(names)]
        return (
            ColumnHistory(series[:1], series[1:], missing) if numeric else ColumnHistory(series, [], missing)
        )

    def distributions(
        self, name: str, incidents: Sequence[Incident]
    ) -> tuple[list[str], dict[str, list[float]]]:
        """Bins, and their shares in the rows that they came from, in the baseline and in the last windows.

        The baseline is the recent windows before those, but for any that the column's `incidents` set apart.
        """
        index = self.layout.find(name)
        if index is None:
            return [], {}
        coding, labelled, since = (
            self.layout.codings[index],
            index == self.layout.target,
            self.binned_from.get(index, 0),
        )
        windows = [each for each in self.recent.get(labelled, []) if each.start.window >= max(since, 0)]
        usual = [each for each in windows[:-NOW_WINDOWS] if all(_is_normal(each, one) for one in incidents)]
        sides = {"Reference" if since < 0 else "First windows": coding.counts}
        for side, own in (("Baseline", usual), ("Now", windows[-NOW_WINDOWS:])):
            if own:
                sides[side] = np.sum([each.tables[labelled].counts[index] for each in own], axis=(0, 2))
        bins, shares = histograms(coding, list(sides.values()))
        return bins, dict(zip(sides, shares, strict=True))

    def _figures(self, row: int) -> Floats:
        rows = [figures[row] for figures in self.recording.figures]
        return np.array(rows).reshape(-1, recorded.SLOTS, recorded.MOST + 1)


def _series(name: str, fields: Floats) -> Series:
    count, tested = (
        np.where(fields[:, at] > 0, fields[:, at], np.nan) for at in (recorded.COUNT, recorded.TESTED)
    )
    low, high = (fields[:, at] / tested for at in (recorded.LOW, recorded.HIGH))
    least, most = (np.where(count > 0, fields[:, at], np.nan) for at in (recorded.LEAST, recorded.MOST))
    return Series(name, fields[:, recorded.VALUE] / count, low, high, least, most)


def _is_normal(window: WindowSummary, incident: Incident) -> bool:
    """A change that stays makes the time before it unusual. Any other makes its own time so."""
    if incident.state in ("accepted", "settled"):
        return window.start.row >= incident.onset_row
    return window.end.row <= incident.onset_row or window.start.row >= (incident.closed_at_row or np.inf)
