"""Compares each new version of the model with the one before it, on the windows in which both ran."""

from dataclasses import dataclass, field, replace

from driftkeel.core.checks.check import Precedence
from driftkeel.core.columns.window_summary import WindowSummary
from driftkeel.core.incident import IncidentSegment
from driftkeel.core.incidents.finding import Finding
from driftkeel.core.performance.impact import Cost, cost
from driftkeel.core.performance.metrics import METRICS
from driftkeel.core.performance.summary import PerformanceSummary, total
from driftkeel.core.performance.task import Task
from driftkeel.core.window import Moment
from driftkeel.core.wording import numbers, quoted

MOST_VERSIONS = 8
KEPT_WINDOWS = 24
FEWEST_ROWS = 50
CLEARLY = 4.0  # standard errors. It is tested at every window, on two metrics
ABSENT_WINDOWS = 3  # labelled ones, after which a version has been withdrawn
TAKEN_OVER = 1 / 3  # the share of rows below which the baseline's version gives way


@dataclass
class Version:
    first: Moment
    last: int  # window
    share: float = 0.0  # of the newest window's rows
    absent: int = 0  # labelled windows
    reported: bool = False
    scored: dict[int, PerformanceSummary] = field(default_factory=dict)  # by window


def is_taken_over(window: WindowSummary, version: str | None) -> bool:
    rows = window.model.versions if window.model else {}
    if version is None or not rows:
        return False
    return rows.get(version, 0) < min(TAKEN_OVER * sum(rows.values()), max(rows.values()) / 2)


@dataclass
class Versions:
    known: dict[str, Version] = field(default_factory=dict)  # in the order of their coming

    def add(self, window: WindowSummary) -> None:
        if window.model is None:
            return
        number, rows = window.start.window, window.model.versions
        if False in window.tables:
            for name in rows:
                self.known.setdefault(name, Version(window.start, number)).last = number
            for name, version in self.known.items():
                version.share = rows.get(name, 0) / window.rows
            while len(self.known) > MOST_VERSIONS:
                del self.known[min(self.known, key=lambda name: self.known[name].last)]
        if scored := window.model.scored:
            for name, version in self.known.items():
                version.absent = 0 if name in rows else version.absent + 1
                if name in scored.versions:
                    kept = list(version.scored.items())[1 - KEPT_WINDOWS :]
                    version.scored = dict(kept) | {number: scored.versions[name]}

    def forget_scores(self) -> None:
        for version in self.known.values():
            version.scored = {}

    def step(self, window: WindowSummary, task: Task, column: str, active: list[Finding]) -> list[Finding]:
        """Take a labelled window that has been added. `column` holds the version."""
        standing, found = {f.segment.value: f for f in active if f.source == "version" and f.segment}, []
        for name in standing.keys() - self.known.keys():
            standing[name].active = False
        for name, version in self.known.items():
            compared = self._compare(name, task) if window.start.window in version.scored else None
            if version.absent >= ABSENT_WINDOWS or (compared and not compared.material):
                version.reported = False
                if name in standing:
                    standing[name].active = False
            elif compared and (metric := compared.clearly_worse):
                finding = compared.finding(metric, column, version.first, window.start.window)
                if name in standing:
                    standing[name].summary = finding.summary
                elif not version.reported:
                    version.reported = True
                    found.append(finding)
        return found

    def _compare(self, name: str, task: Task) -> "VersionCosts | None":
        """With the earlier version that has most rows beside it or, if none has any, with the last one."""
        names, own = list(self.known), self.known[name].scored
        earlier = {other: self.known[other].scored for other in names[: names.index(name)]}
        beside = {
            o: sum(float(s.rows) for w, s in scored.items() if w in own) for o, scored in earlier.items()
        }
        rivals = [other for other, scored in earlier.items() if scored]
        if not rivals:
            return None
        rival = max(rivals, key=lambda other: (beside[other], max(earlier[other])))
        common = [number for number in own if number in earlier[rival]]
        sides = [[scored[number] for number in common] for scored in (earlier[rival], own)]
        if together := bool(common and min(total(side).rows for side in sides) >= FEWEST_ROWS):
            sides = [[total(side)] for side in sides]  # what both wander by cancels
        else:
            sides = [list(earlier[rival].values()), list(own.values())]
            if min(total(side).rows for side in sides) < FEWEST_ROWS:
                return None
        costs = cost(task, *sides)
        deciding = {metric: costs[metric] for metric in (task.main_metric, task.loss) if metric in costs}
        if task.main_metric in costs and costs[task.main_metric].share < -0.1:
            deciding = {}  # it ranks better, and its probabilities may be meant for another threshold
        return VersionCosts(name, rival, together, deciding)


@dataclass(frozen=True)
class VersionCosts:
    version: str
    rival: str
    together: bool
    costs: dict[str, Cost]

    @property
    def material(self) -> bool:
        return any(each.share > 0.05 for each in self.costs.values())

    @property
    def clearly_worse(self) -> str | None:
        """The metric by which it is."""
        clear = (
            n for n, c in self.costs.items() if c.material and abs(c.change.value) > CLEARLY * c.change.error
        )
        return next(clear, None)

    def finding(self, metric: str, column: str, first: Moment, now: int) -> Finding:
        worse, when = self.costs[metric], "over the same windows" if self.together else "before it"
        text = (
            f"{column} {quoted(self.version)} is worse than {quoted(self.rival)} {when} "
            f"({METRICS[metric].label} {numbers(worse.before, worse.after)})"
        )
        onset = first if first.window >= 0 else Moment(0, 0, None)
        finding = Finding("performance", [], [column], onset, onset.window, now, True, 1.0, "version", text)
        segment = IncidentSegment(column, self.version)
        return replace(finding, precedence=Precedence.MODEL, labelled=True, segment=segment)
