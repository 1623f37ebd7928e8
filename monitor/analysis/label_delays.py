"""Tells when labels have stopped, or are coming much later than usual.

Labels that match no row never reach a window, so they show as labels that have stopped.
"""

from dataclasses import dataclass, field
from statistics import median

from driftkeel.core.columns.window_summary import WindowSummary
from driftkeel.core.incidents.finding import Finding
from driftkeel.core.window import Moment
from driftkeel.core.wording import count

KEPT, FEWEST_DELAYS = 100, 4
USUAL = 0.9  # the quantile of the delays
SPARSE = 0.25  # of the usual share of rows with a label, below which a window counts as having none
CURRENT_WINDOWS = HELD_WINDOWS = 8
# Where no label has come apart from its row, the newest rows of an export may simply not have theirs yet.
PATIENT_WINDOWS, PATIENT_SECONDS = 40, 35 * 86_400


@dataclass
class LabelDelays:
    newest: Moment | None = None  # the end of the newest window that has its labels
    shares: list[float] = field(default_factory=list)  # of rows with a label, in the last such windows
    delays: list[int] = field(
        default_factory=list
    )  # windows from rows to their labels, where they came apart
    usual: float | None = None  # delay
    reported: bool = False

    def add(self, window: WindowSummary, now: Moment, late: bool) -> None:
        """`late` says that its labels came apart from its rows."""
        share = window.model.labels / window.rows if window.model else 0.0
        if window.start.window < 0 or share <= SPARSE * median(self.shares or [0]):
            return
        self.newest, self.shares = window.end, [*self.shares[1 - KEPT :], share]
        if late and not self.reported:  # an outage is not what is usual
            self.delays = [*self.delays[1 - KEPT - HELD_WINDOWS :], now.window - window.end.window]
            # The first windows also waited for the baseline, so they count only until others have come.
            delays = self.delays[HELD_WINDOWS * (len(self.delays) >= HELD_WINDOWS + FEWEST_DELAYS) :]
            self.usual = _usual(delays) if len(delays) >= FEWEST_DELAYS else None

    def is_current(self, now: Moment) -> bool:
        """Whether the newest labelled window is as recent as it usually is."""
        limit = CURRENT_WINDOWS if self.usual is None else 1.5 * self.usual + 3
        return self.newest is None or now.window - self.newest.window <= limit

    def step(self, now: Moment, target: str, active: list[Finding]) -> list[Finding]:
        if self.newest is None or not self._is_overdue(self.newest, now):
            self.reported = False
            for finding in active:
                finding.active &= finding.kind != "labels"
            return []
        text = self._sentence(now.window - self.newest.window, target)
        if self.reported:
            for finding in active:
                if finding.kind == "labels":
                    finding.summary = text
            return []
        self.reported = True
        return [
            Finding(
                "labels", [], [target], self.newest, self.newest.window, now.window, True, 1.0, "labels", text
            )
        ]

    def accept(self) -> None:
        """Learn the usual delay and share anew, from the next labels on."""
        self.shares, self.delays, self.usual = [], [], None

    def _sentence(self, windows: int, target: str) -> str:
        age = count(windows, "window")
        if self.usual is None:
            return f"no {target} has come for the last {age}"
        return (
            f"labels have stopped, are late or match no row: some rows have waited {age} for {target}, "
            f"which usually takes at most {round(self.usual):,}"
        )

    def _is_overdue(self, newest: Moment, now: Moment) -> bool:
        if self.is_current(now) or self.usual is not None:
            return not self.is_current(now)
        if now.time is None or newest.time is None:
            return now.window - newest.window >= PATIENT_WINDOWS
        return now.time - newest.time >= PATIENT_SECONDS


def _usual(delays: list[int]) -> float | None:
    from river.stats import RollingQuantile  # slow to import, and needed only with late labels

    quantile = RollingQuantile(USUAL, KEPT)
    for delay in delays:
        quantile.update(delay)
    return quantile.get()
