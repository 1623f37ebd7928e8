"""Notices a column that has stopped varying, as a dead sensor does, even if it has dropped out before."""

from dataclasses import dataclass, field

import numpy as np

from driftkeel.core.coding import MISSING, RARE, Coding
from driftkeel.core.detection.checks.distribution import describe_stuck
from driftkeel.core.detection.digest import Digest, Moment
from driftkeel.core.detection.finding import GROSS, Finding
from driftkeel.core.detection.lane import Lane
from driftkeel.core.detection.phrases import quoted

FEWEST_WINDOWS, FEWEST_ROWS = 3, 200


@dataclass
class Run:
    value: float  # infinite for an empty column
    start: Moment
    rows: int = 0
    reported: bool = False


@dataclass
class Stuck:
    runs: dict[int, Run] = field(default_factory=dict)
    longest: dict[int, int] = field(default_factory=dict)  # of the runs that have ended, in rows

    def step(self, digest: Digest, lane: Lane, active: list[Finding], judging: bool) -> list[Finding]:
        away = digest.dropped + digest.retyped
        constant = np.flatnonzero(~np.isnan(digest.constants)).tolist()
        for column in [
            c for c, run in self.runs.items() if digest.constants[c] != run.value and c not in away
        ]:
            self.longest[column] = max(self.longest.get(column, 0), self.runs.pop(column).rows)
            for finding in active:
                finding.active &= not (finding.source == "stuck" and finding.columns == [column])
        layout, findings = lane.panel.layout, []
        for column in constant:
            if layout.codings[column].categorical and RARE <= digest.constants[column] < np.inf:
                continue  # many values share these bins
            if (
                column in away
                or column in (layout.target, layout.loss)
                or not _lively(layout.codings[column])
            ):
                continue
            run = self.runs.setdefault(column, Run(float(digest.constants[column]), digest.start))
            run.rows += digest.end.row - digest.start.row
            if judging and not run.reported and self._too_long(column, run, digest.end):
                run.reported = True
                findings.append(_finding(column, run, lane))
        return findings

    def _too_long(self, column: int, run: Run, now: Moment) -> bool:
        rows = max(FEWEST_ROWS, 2 * self.longest.get(column, 0))
        return now.window - run.start.window >= FEWEST_WINDOWS and run.rows >= rows and run.start.row > 0


def _lively(coding: Coding) -> bool:
    """Whether a long run of one value could not come by chance."""
    varied = np.count_nonzero(coding.shares) >= 6 and coding.shares.max() < 0.9
    return bool(varied and coding.counts[MISSING] < 0.9 * coding.counts.sum())


def _finding(column: int, run: Run, lane: Lane) -> Finding:
    coding, onset = lane.panel.layout.codings[column], run.start.window
    before, after = lane.before(column, onset), lane.after(column, onset)
    if run.value == np.inf:
        summary = f"{coding.name} has had no value for {run.rows:,} rows"
    elif coding.categorical:
        summary = f"{coding.name} has been {quoted(coding.levels[int(run.value)])} for {run.rows:,} rows"
    else:
        summary = describe_stuck(coding, before, after)
    finding = Finding(
        "missing" if run.value == np.inf else "distribution",
        [column],
        [coding.name],
        run.start,
        onset - 1,
        onset,
    )
    finding.summary, finding.source, finding.before, finding.after = summary, "stuck", before, after
    finding.strength, finding.effect, finding.sudden, finding.leap = 50.0, GROSS, True, True
    return finding
