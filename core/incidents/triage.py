"""Tells which breaks are only shifts, given what the rest of the stream does.

The detector sees each series by itself. A fault hits a few columns, so many that move at once are a new
population; and where the inputs wander, the model's figures do too.
"""

from functools import cached_property
from statistics import median

import numpy as np

from driftkeel.core.arrays import Ints, Mask
from driftkeel.core.checks.panel import Panel
from driftkeel.core.checks.performance import is_slight
from driftkeel.core.detection.breaks import SUDDEN
from driftkeel.core.detection.detector import Alarm, Detector
from driftkeel.core.detection.state import STEADY
from driftkeel.core.incidents.screening_state import Variability

WIDESPREAD, FEWEST_WIDESPREAD = 0.25, 4  # of the numeric columns
MOVING = 0.6  # of the threshold


class Triage:
    def __init__(self, panel: Panel, detector: Detector) -> None:
        self._panel, self._detector = panel, detector
        self._numbers = np.flatnonzero(panel.of_check("distribution"))
        self._distributions = np.flatnonzero(panel.of_check("distribution", "categories"))

    def variability(self) -> Variability | None:
        """None while no column has a baseline."""
        judged = self._distributions[self._detector.judged[self._distributions]]
        ordered = np.sort(self._detector.states["overdispersion"][judged]).tolist()
        return (
            Variability(median(ordered), ordered[(len(ordered) - 1) * 3 // 4] < STEADY) if ordered else None
        )

    def is_steady(self, column: int | None) -> bool:
        """Going by the first statistic of the column's distribution, if this panel has one."""
        first = self._distributions[self._panel.columns[self._distributions] == column][:1]
        return bool((self._detector.states["overdispersion"][first] < STEADY).all())

    def is_widespread(self) -> bool:
        """Whether so many columns are shifting at once that the population has changed."""
        states, own = self._detector.states, self._numbers
        moving = np.abs(states["evidence"][own]) > self._panel.specs["threshold"][own] * MOVING
        return self._in_many_columns(moving | (states["alarm"][own] > 0))

    def _in_many_columns(self, chosen: Mask) -> bool:
        by_column = np.bincount(self._sources, chosen)
        return bool(np.count_nonzero(by_column) >= max(WIDESPREAD * len(by_column), FEWEST_WIDESPREAD))

    def _jumps_alone(self, alarm: Alarm) -> bool:
        """A population that has been moving for a while does not explain a sudden step that few columns
        take."""
        if self._panel.scope.labelled or alarm.span > SUDDEN:
            return False
        return not self._in_many_columns(self._detector.surprised(SUDDEN + 1)[self._numbers])

    def is_only_shift(self, alarm: Alarm, stream: Variability, widespread: bool) -> bool:
        """Of an alarm that the detector took for a break."""
        if widespread and self._follows_population[alarm.series] and not self._jumps_alone(alarm):
            return True
        if not stream.steady and self._follows_inputs[alarm.series]:
            return True
        wanders = max(alarm.overdispersion, stream.overdispersion) >= STEADY
        return wanders and is_slight(self._panel.statistics[alarm.series], alarm.after - alarm.before)

    @cached_property
    def _follows_population(self) -> Mask:
        panel = self._panel
        moving = panel.of_check("distribution", "relevance", "dependence", "segments", "serial")
        of_outcome = panel.touching(panel.scope.layout.predictions) | panel.scope.labelled
        return np.asarray(moving | panel.of_check("categories") & of_outcome)

    @cached_property
    def _follows_inputs(self) -> Mask:
        """How predictions lie across segments and features."""
        of_predictions = self._panel.touching(self._panel.scope.layout.predictions)
        return np.asarray(self._panel.of_check("segments", "relevance") & of_predictions)

    @cached_property
    def _sources(self) -> Ints:
        """For each statistic of a number's distribution, a code for its column or that column's source."""
        codings = self._panel.scope.layout.codings
        names = [codings[column].column for column in self._panel.columns[self._numbers]]
        return np.unique(names, return_inverse=True)[1]
