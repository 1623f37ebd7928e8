"""What a screening keeps from one window to the next."""

from dataclasses import dataclass, field, replace

import numpy as np

from driftkeel.core.checks.check import KnownValues
from driftkeel.core.columns.window_summary import WindowSummary
from driftkeel.core.detection.detector import Detector


@dataclass(frozen=True)
class Variability:
    """How much a stream moves by itself, going by the statistics of its columns' distributions."""

    overdispersion: float = 0.0  # their median
    steady: bool = True  # whether three in four of them are


@dataclass
class ScreeningState:
    detector: Detector = field(default_factory=Detector)
    memory: KnownValues = field(default_factory=KnownValues)
    recent: list[WindowSummary] = field(default_factory=list)
    unremembered: int = 0  # of the recent windows
    binned_from: dict[int, int] = field(default_factory=dict)  # by column: the window since its bins stand
    variability: Variability = Variability()
    widespread: bool = False

    def forget_windows(self) -> None:
        self.recent, self.unremembered = [], 0

    def without_samples_of(self, other: "ScreeningState") -> "ScreeningState":
        """For storing both: a sample that the two share is left empty here."""
        samples = {window.start.window: window.sample for window in other.recent}
        recent = [
            replace(w, sample=np.empty((0, 0))) if w.sample is samples.get(w.start.window) else w
            for w in self.recent
        ]
        return replace(self, recent=recent)

    def with_samples_of(self, other: "ScreeningState") -> "ScreeningState":
        """The inverse of `without_samples_of`."""
        samples = {window.start.window: window.sample for window in other.recent}
        recent = [w if len(w.sample) else replace(w, sample=samples[w.start.window]) for w in self.recent]
        return replace(self, recent=recent)
