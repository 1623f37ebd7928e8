"""What an open fault means for the other statistics of its columns."""

from dataclasses import dataclass

import numpy as np

from driftkeel.core.checks.check import Precedence
from driftkeel.core.checks.panel import Panel
from driftkeel.core.detection.detector import Alarm, Detector
from driftkeel.core.incidents.finding import Finding

DISTURBED, PRECEDENT = 0.25, 0.6  # of a new step: how far a statistic had gone already, on average or once


@dataclass(frozen=True)
class Faults:
    """What some findings show to be wrong with the data."""

    broken: dict[int, int]  # the columns whose values are, each with the window in which that began
    whole: list[int]  # of those, the ones that have had a whole broken window
    disturbed: list[int]  # all that have a finding of a fault, or one that it has caused
    any: bool

    @classmethod
    def among(cls, findings: list[Finding], now: int) -> "Faults":
        """Before window `now` is judged."""
        faults = sorted((f for f in findings if f.is_fault), key=lambda finding: -finding.onset.window)
        broken = {c: f.onset.window for f in faults if f.precedence >= Precedence.VALUES for c in f.columns}
        return cls(
            broken,
            sorted(column for column, since in broken.items() if now > since + 1),
            sorted({column for f in findings if f.is_fault or f.held for column in f.columns}),
            bool(faults),
        )


class Contamination:
    def __init__(self, panel: Panel, detector: Detector) -> None:
        self._panel, self._detector = panel, detector
        self._performance = panel.of_check("performance")
        self._faults: Faults | None = None

    def mark(self, faults: Faults) -> None:
        """Nothing is learnt from a broken column, or mending it would be the next change. Nor is how a model
        does on broken inputs, not even where it seems to do better."""
        if faults == self._faults:
            return
        panel, detector, self._faults = self._panel, self._detector, faults
        touched = np.isin(panel.involved[:, :2], list(faults.broken)).any(axis=1)
        detector.resume(panel.specs, detector.states["contaminated"] & ~touched & ~self._performance)
        # Any sooner, a step that began within a window would pass for the broken rows' noise.
        whole = np.isin(panel.involved[:, :2], faults.whole).any(axis=1)
        detector.mark_contaminated(whole & (panel.specs["gross"][:, 1] > 0))
        # A fall in these raises no alarm, which would keep it from the baseline.
        one_sided = np.isin(panel.columns, faults.disturbed) & np.isinf(panel.specs["least"][:, 0])
        detector.pause(touched | one_sided | self._performance & faults.any)

    def explains(self, alarm: Alarm, onset: int, now: int) -> bool:
        """A fault disturbs more statistics than it alarms, and any of those may cross the line later. A
        second fault is a step in one that had stayed level since the first began."""
        column = self._panel.statistics[alarm.series].column
        since = self._faults.broken.get(column) if self._faults else None
        if since is None or onset <= since + 1:
            return False
        earlier = self._detector.values(alarm.series, now - since, now - onset + 1)
        ways = (earlier - alarm.before) / (alarm.after - alarm.before)
        return bool(len(ways) and (ways.mean() >= DISTURBED or ways.max() >= PRECEDENT))
