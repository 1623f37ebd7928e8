"""All the statistics that one lane of a stream is watched on."""

from statistics import NormalDist

import numpy as np

from driftkeel.core.arrays import Floats
from driftkeel.core.detection.checks import CHECKS
from driftkeel.core.detection.layout import Layout
from driftkeel.core.detection.statistic import Binned, Check, Plan, Statistic

# The spans overlap, and a departure that is held cannot alarm again, so the ten count for about this many.
DISTINCT_SPANS = 4


class Panel:
    """The labelled lane holds the statistics that need the target; the other lane holds the rest."""

    def __init__(self, layout: Layout, labelled: bool, false_alarms: float, min_effect: float) -> None:
        self.layout, self.labelled, self.min_effect = layout, labelled, min_effect
        self.statistics: list[Statistic] = []
        self.checks: list[Check] = []
        self._plans: list[tuple[Check, Plan]] = []
        thresholds: list[float] = []
        for check in CHECKS:
            if planned := list(check.plan(layout, labelled)):
                self.statistics += planned
                self.checks += [check] * len(planned)
                self._plans.append((check, Plan.of(planned)))
                thresholds += [self._threshold(check, len(planned), false_alarms)] * len(planned)
        self.thresholds = np.array(thresholds)
        outcomes = (layout.target, layout.prediction)
        kinds = zip(self.checks, self.statistics, strict=True)
        self.kinds = np.array(
            ["target" if c.kind == "distribution" and s.column in outcomes else c.kind for c, s in kinds], str
        )
        self.keys = [f"{s.aspect} {s.column} {s.partner} {s.level} {s.contrast}" for s in self.statistics]
        self.index = {key: index for index, key in enumerate(self.keys)}
        self.columns, self.partners = self._gather("column", np.int64), self._gather("partner", np.int64)
        self.forms, self.floors = self._gather("form", np.int64), self._gather("floor", np.float64)
        self.variances, self.jumps = self._gather("variance", np.float64), self._gather("jump", np.float64)
        self.clumps, self.clump = self._gather("clumps", np.bool_), self._gather("clump", np.float64)
        self.locations = np.flatnonzero(
            [s.aspect == "location" and not layout.codings[s.column].discrete for s in self.statistics]
        )
        self.location_of = {
            s.column: index for index, s in enumerate(self.statistics) if s.aspect == "location"
        }
        self.fitted, self.rises_only = self._gather("fitted", np.bool_), self._gather("rises_only", np.bool_)

    def _gather(self, field: str, dtype: type) -> np.ndarray:
        return np.array([getattr(statistic, field) for statistic in self.statistics], dtype)

    def _threshold(self, check: Check, count: int, false_alarms: float) -> float:
        """The normal deviate at which all of a check's statistics and spans together stay in its budget."""
        shared = next(iter(check.plan(self.layout, not self.labelled)), None) is not None
        chance = false_alarms / 1000 * check.budget / (1 + shared) / (count * DISTINCT_SPANS)
        return -NormalDist().inv_cdf(chance / 2)

    def measure(self, window: Binned) -> Floats:
        """Two rows: each statistic's value, and the number of rows behind it."""
        parts = [check.measure(plan, window) for check, plan in self._plans]
        return np.concatenate(parts, axis=1) if parts else np.empty((2, 0))

    def touching(self, columns: list[int]) -> np.ndarray:
        """Which statistics involve any of these columns."""
        return np.isin(self.columns, columns) | np.isin(self.partners, columns)
