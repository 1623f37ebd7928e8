"""Matches columns that went with columns that came at the same time and look the same."""

import math
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

import numpy as np
import pyarrow as pa

from driftkeel.core.arrays import Floats
from driftkeel.core.columns.coding import MISSING, Coding
from driftkeel.core.columns.layout import Layout
from driftkeel.core.columns.summary import BINS
from driftkeel.core.incidents.comparison import jensen_shannon
from driftkeel.core.incidents.screening import Screening
from driftkeel.core.names import fold

ALIKE = 0.35  # the Jensen-Shannon distance within which two columns may be one
CANDIDATES = 8  # for each column that went: the newcomers nearest to its place


@dataclass
class Matcher:
    layout: Layout
    table: pa.Table  # the rows since the change
    places: dict[str, int]  # in the header, when each column was last seen
    labelled: Screening | None

    def match(self, candidates: dict[int, list[str]]) -> dict[int, str]:
        """For as many columns as can be matched, the new name: the likeliest pairs first."""
        scored = [
            (self._likeness(c, name), c, name) for c in candidates for name in self._nearest(c, candidates[c])
        ]
        matches: dict[int, str] = {}
        taken = set()
        for likeness, column, name in sorted(scored, reverse=True):
            if likeness > 0 and column not in matches and name not in taken:
                matches[column] = name
                taken.add(name)
        return matches

    def _nearest(self, column: int, names: list[str]) -> list[str]:
        return sorted(names, key=lambda name: self._moved(column, name))[:CANDIDATES]

    def _moved(self, column: int, name: str) -> int:
        return abs(self.places.get(self.layout.codings[column].name, -9) - self.places.get(name, -99))

    def _likeness(self, column: int, name: str) -> float:
        """Above 0 if the values, with some help from the name and the place, pass for the old column's."""
        coding = self.layout.codings[column]
        codes = coding.bins(self.table[name])
        counts = np.bincount(codes, minlength=BINS + 1)[:BINS]
        if not counts.any() or self._link_differs(column, codes):
            return 0.0
        resemblance = (
            SequenceMatcher(None, fold(coding.name), fold(name)).ratio() + (not self._moved(column, name)) / 2
        )
        allowed = ALIKE * (0.5 + min(resemblance, 1)) + 2 / math.sqrt(counts.sum())
        return allowed - jensen_shannon(coding.shares, counts / counts.sum())

    def _link_differs(self, column: int, codes: np.ndarray) -> bool:
        """Whether the newcomer goes with the target in another way than the old column did."""
        outcome, screening = self.layout.outcome(labelled=True), self.labelled
        if outcome is None or screening is None or not screening.state.recent or self._classes is None:
            return False
        tables = [window.tables[True].counts for window in screening.state.recent]
        was = np.sum([table[column] for table in tables if column < len(table)], axis=0)
        now = np.zeros_like(was)
        np.add.at(now, (codes, self._classes), 1)
        rows = max(min(was[:MISSING, :-1].sum(), now[:MISSING, :-1].sum()), 1)
        coding, contrast = self.layout.codings[column], outcome.contrasts[0].weights
        return abs(_link(was, coding, contrast) - _link(now, coding, contrast)) > max(
            0.1, 4 / math.sqrt(rows)
        )

    @cached_property
    def _classes(self) -> np.ndarray | None:
        outcome = self.layout.outcome(labelled=True)
        at = self.layout.locate(self.table.column_names).get(outcome.index) if outcome else None
        return (
            None
            if outcome is None or at is None
            else outcome.class_of_bin[outcome.coding.bins(self.table[at])]
        )


def _link(table: Floats, coding: Coding, contrast: Floats) -> float:
    """The correlation between a column's scores and a contrast, from their table."""
    joint = table[:MISSING, :-1] / max(table[:MISSING, :-1].sum(), 1)
    a, b = coding.scores - coding.scores @ joint.sum(axis=1), contrast - contrast @ joint.sum(axis=0)
    return float(a @ joint @ b) / (
        math.sqrt((a * a @ joint.sum(axis=1)) * (b * b @ joint.sum(axis=0))) or 1.0
    )
