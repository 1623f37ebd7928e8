"""Records a few series of every column, with their expected bands, in a bounded number of stretches."""

import math
from bisect import bisect_right
from dataclasses import dataclass, field

import numpy as np

from driftkeel.core.arrays import Floats, Ints, Records, kernel
from driftkeel.core.checks.categories import level_text
from driftkeel.core.columns.coding import MISSING, RARE, Coding
from driftkeel.core.columns.layout import Layout
from driftkeel.core.columns.window_summary import WindowSummary
from driftkeel.core.incidents.screening import Screening
from driftkeel.core.incidents.trace import decompress, observation
from driftkeel.core.window import Moment

MOST_STRETCHES, MOST_IF_WIDE, WIDE = 96, 48, 250  # a stream of more columns than WIDE keeps fewer
MOST_RUNS, MOST_GAPS = 100, 20
LONG = 8  # times the usual length of a window, from which a pause in event time is a gap
QUANTILES = (0.1, 0.5, 0.9)
SORTED_WINDOWS = 4  # of a stretch, whose samples give its quantiles

# A column's series: a number's location and quantiles, or the shares of four levels; then the missing share.
# The stream's own come before the first column's: the rate of its rows, and the share that has labels.
SLOTS, LOCATION, MISSING_SLOT, RATE, LABELLED = 5, 0, 4, 0, 1
# What is kept of a series in a stretch. The first five are sums over its windows.
COUNT, VALUE, TESTED, LOW, HIGH, LEAST, MOST = range(7)
AS_MEASURED, COMPRESSED, LOGARITHM = range(3)


@dataclass
class Recording:
    """When the stretches run out, neighbours merge. An array is never changed in place, since other threads
    may be reading it."""

    bounds: list[Moment] = field(default_factory=list)  # the start of each stretch, and the end of the last
    figures: list[Floats] = field(default_factory=list)  # by stretch: the stream and columns, slots, fields
    span: int = 1  # windows in a stretch
    # The latest runs of windows that were judged, and how many were: without labels, and with them.
    judged: tuple[list[tuple[Moment, Moment]], ...] = field(default_factory=lambda: ([], []))
    judged_windows: list[int] = field(default_factory=lambda: [0, 0])
    labelled_until: int = 0  # the window after the last that had a label
    gaps: list[tuple[float, float]] = field(default_factory=list)  # the longest, in event time
    usual_seconds: float = 0.0  # from the end of one window to the end of the next

    def advance(self, window: WindowSummary, width: int) -> None:
        """Make room for the next window."""
        if not self.bounds:
            self.bounds = [window.start]
        self._note_gap(self.bounds[-1].time, window)
        if self.figures and self.bounds[-1].window - self.bounds[-2].window < self.span:
            self.bounds[-1] = window.end
            return
        if (
            len(self.figures) >= (MOST_IF_WIDE if width > WIDE else MOST_STRETCHES)
            and not len(self.figures) % 2
        ):
            self.figures = list(map(_merged, self.figures[::2], self.figures[1::2]))
            self.bounds, self.span = self.bounds[::2], self.span * 2
        self.bounds.append(window.end)
        self.figures.append(np.zeros((width + 1, SLOTS, MOST + 1)))

    def note_judged(self, window: WindowSummary, labelled: bool) -> None:
        runs = self.judged[labelled]
        follows = runs and runs[-1][1].window == window.start.window
        runs.append((runs.pop()[0] if follows else window.start, window.end))
        if len(runs) > MOST_RUNS:
            runs[:2] = [(runs[0][0], runs[1][1])]
        self.judged_windows[labelled] += 1

    def recode(self, was: Layout, now: Layout, learnt: list[int]) -> None:
        """Follow a new layout. A column with new bins keeps the series that still mean the same."""
        moves = {
            column + 1: _slots_in(was.codings[column], now.codings[column])
            for column in learnt
            if column < len(was.codings)
        }
        for at, figures in enumerate(self.figures):
            figures = np.pad(figures, ((0, len(now.codings) + 1 - len(figures)), (0, 0), (0, 0)))
            for row, slots in moves.items():
                figures[row] = figures[row, slots] * (slots >= 0)[:, None]
            self.figures[at] = figures

    def forget(self, column: int) -> None:
        self.figures = [each * (np.arange(len(each)) != column + 1)[:, None, None] for each in self.figures]

    def _note_gap(self, since: float | None, window: WindowSummary) -> None:
        start, end, usual = window.start.time, window.end.time, self.usual_seconds
        if since is None or start is None or end is None or end <= since:
            return
        if usual and end - since > LONG * usual:  # a counted window may hold the gap itself
            gap = since, start if start - since > end - start else end
            self.gaps = sorted([*self.gaps, gap], key=lambda each: each[0] - each[1])[:MOST_GAPS]
        self.usual_seconds = usual + (min(end - since, LONG * usual) - usual) / 8 if usual else end - since


def shown_levels(coding: Coding) -> list[int]:
    """The bins whose shares are recorded."""
    shares = coding.shares[:RARE] if coding.categorical else coding.shares
    order = np.argsort(-shares, kind="stable")[:MISSING_SLOT].tolist()
    return [] if coding.kind == "numeric" else [level for level in order if shares[level]]


def slot_names(coding: Coding) -> list[str | int]:
    if coding.kind == "numeric":
        return list(range(MISSING_SLOT))
    return [level_text(coding, level) for level in shown_levels(coding)]


def _slots_in(was: Coding, now: Coding) -> Ints:
    """For each slot under the new coding, the old one that holds its series, or -1."""
    old, slots = slot_names(was), np.array([-1] * MISSING_SLOT + [MISSING_SLOT])
    for slot, name in enumerate(slot_names(now)):
        slots[slot] = old.index(name) if name in old else -1
    return slots


def _merged(first: Floats, second: Floats) -> Floats:
    merged, both = first + second, (first[..., COUNT] > 0) & (second[..., COUNT] > 0)
    merged[both, LEAST] = np.minimum(first[both, LEAST], second[both, LEAST])
    merged[both, MOST] = np.maximum(first[both, MOST], second[both, MOST])
    return merged


class Recorder:
    """Copies one screening's newest results into a recording."""

    def __init__(self, screening: Screening) -> None:
        self._screening, self._layout = screening, screening.panel.scope.layout
        layout, panel = self._layout, screening.panel
        places = [
            (index, *place)
            for index, check in enumerate(panel.checks)
            if (place := self._place(check.name, index)) is not None
        ]
        self._places = np.array(places, np.int64).reshape(-1, 4)
        self._numbers = np.array(layout.numeric(screening.labelled), np.int64)
        self._scales = np.column_stack([layout.origins, layout.compression])

    def add(self, recording: Recording, window: WindowSummary) -> None:
        """Call it once the screening has taken the window."""
        layout, screening, detector = self._layout, self._screening, self._screening.detector
        if not screening.labelled:
            recording.advance(window, len(layout.codings))
        at = bisect_right(recording.bounds, window.start.window, key=lambda bound: bound.window) - 1
        if not 0 <= at < len(recording.figures):
            return
        figures, specs = recording.figures[at].copy(), screening.panel.specs
        if _add_series(figures, detector.states, specs, self._places, self._scales, detector.step):
            recording.note_judged(window, screening.labelled)
        if window.start.window % max(recording.span // SORTED_WINDOWS, 1) == 0:
            _add_quantiles(figures, np.sort(window.sample[self._numbers], axis=1), self._numbers)
        if screening.labelled:
            labels = window.tables[True].counts[layout.target, :MISSING].sum()
            figures[0, LABELLED, VALUE] += labels
            recording.labelled_until = window.end.window if labels else recording.labelled_until
        recording.figures[at] = figures

    def _place(self, check: str, index: int) -> tuple[int, int, int] | None:
        """A statistic's row and slot, and its scale. None if it is not recorded."""
        statistic = self._screening.panel.statistics[index]
        row = statistic.column + 1
        if check == "categories":
            levels = shown_levels(self._layout.codings[statistic.column])
            return (row, levels.index(statistic.level), AS_MEASURED) if statistic.level in levels else None
        return {
            ("volume", "rate"): (row, RATE, LOGARITHM),
            ("missing", "missing"): (row, MISSING_SLOT, AS_MEASURED),
            ("distribution", "location"): (row, LOCATION, COMPRESSED),
        }.get((check, statistic.aspect))


@kernel
def _add_value(fields: Floats, value: float) -> None:
    fields[LEAST] = min(fields[LEAST], value) if fields[COUNT] else value
    fields[MOST] = max(fields[MOST], value) if fields[COUNT] else value
    fields[COUNT] += 1
    fields[VALUE] += value


@kernel
def _readable(value: float, form: int, scales: Floats) -> float:
    if form == COMPRESSED:
        return float(decompress(value, scales[0], scales[1], scales[2]))
    return math.exp(min(value, 300.0)) if form == LOGARITHM else value


@kernel
def _add_series(
    figures: Floats, states: Records, specs: Records, places: Ints, scales: Floats, step: int
) -> int:
    """Returns how many of the series were tested."""
    tested = 0
    for index, row, slot, form in places:
        value, low, high = observation(states[index], specs[index], step)
        fields, own = figures[row, slot], scales[row - 1]
        if not math.isnan(value):
            _add_value(fields, _readable(value, form, own))
        if not math.isnan(low):
            tested += 1
            fields[TESTED] += 1
            fields[LOW] += _readable(low, form, own)
            fields[HIGH] += _readable(high, form, own)
    return tested


@kernel
def _add_quantiles(figures: Floats, ordered: Floats, columns: Ints) -> None:
    for at, column in enumerate(columns):
        present = np.searchsorted(ordered[at], math.inf)
        for rank in range(len(QUANTILES) if present else 0):
            _add_value(figures[column + 1, LOCATION + 1 + rank], ordered[at, int(QUANTILES[rank] * present)])
