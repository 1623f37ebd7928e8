"""Groups findings by cause, and follows each group from its opening to its end."""

from dataclasses import dataclass, field, replace

from driftkeel.core.detection.digest import Moment
from driftkeel.core.detection.finding import GROSS, Finding
from driftkeel.core.errors import InputError
from driftkeel.core.incident import Incident, State

# A change that is back within this many windows of its end had not ended.
RELAPSE = 8
REMEMBERED = 64
DRAGGED = 48  # for how many windows a slow change in a correlated column is put down to an open incident


@dataclass
class Case:
    id: int
    findings: list[Finding]
    culprits: list[int] = field(default_factory=list)
    broken: int | None = None  # the target or the prediction, if that is the cause
    hint: str = ""
    told_at: int = -1  # the window at which its incident was last put into words
    weighed_at: int = -1

    @property
    def first(self) -> Finding:
        return self.findings[0]

    @property
    def lasts(self) -> bool:
        return any(finding.active and not finding.passive for finding in self.findings)

    @property
    def columns(self) -> set[int]:
        return {*self.culprits, *(f.columns[0] for f in self.findings if len(f.columns) == 1)}


@dataclass
class Casebook:
    incidents: list[Incident] = field(default_factory=list)
    open: list[Case] = field(default_factory=list)
    lately_resolved: list[Case] = field(default_factory=list)

    @property
    def active(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.active]

    @property
    def findings(self) -> list[Finding]:
        return [finding for case in self.open + self.lately_resolved for finding in case.findings]

    def incident(self, case: Case) -> Incident:
        return self.incidents[case.id - 1]

    def amend(self, case: Case, **changes: object) -> None:
        self.incidents[case.id - 1] = replace(self.incident(case), **changes)  # type: ignore[arg-type]

    def file(self, finding: Finding, now: Moment, neighbours: set[int]) -> None:
        """Add a finding to the case that explains it, or open one. `neighbours` correlate with its column."""
        related = {*finding.columns, *neighbours}
        case = next(
            (case for case in reversed(self.open) if self._explains(case, finding, related, now)), None
        )
        case = case or self._belated(finding) or self._relapse(finding)
        if case is None:
            case = self._open(finding, now)
        # A symptom that comes and goes is kept twice at most: as it first was, and as it is now.
        subject = (finding.kind, finding.columns, finding.source)
        earlier = [f for f in case.findings if not f.active and (f.kind, f.columns, f.source) == subject]
        case.findings = [f for f in case.findings if not any(f is stale for stale in earlier[1:])]
        case.findings.append(finding)
        case.told_at = -1

    def file_slow(self, finding: Finding, now: Moment, causes: set[str]) -> None:
        """File a change that took long to show. An incident on any of `causes` since then explains it: an
        open one gains a symptom, and after a closed one there is nothing left to say."""
        since = finding.earliest - (now.window - finding.earliest)
        known = [
            incident.id
            for incident in self.incidents
            if not causes.isdisjoint(incident.features) and (incident.closed_at_window or now.window) >= since
        ]
        case = next((case for case in reversed(self.open) if case.id in known), None)
        if case is None and known:
            return
        finding.passive = case is not None
        case = case or self._open(finding, now)
        case.findings.append(finding)
        case.told_at = -1

    def _explains(self, case: Case, finding: Finding, related: set[int], now: Moment) -> bool:
        opened, first = self.incident(case).opened_at_window, case.first
        kinds_before = {other.kind for other in case.findings}
        kinds = kinds_before | {finding.kind}
        shared = case.columns.intersection(finding.columns)
        # A change of schema first shows as missing values. It says nothing about other columns' values.
        if "schema" in kinds and not (shared or kinds <= {"schema", "missing"}):
            return False
        together = finding.earliest <= first.latest + 1 and finding.latest >= first.earliest - 1
        if together or opened == now.window:
            return True
        # When one feature's relevance shifts the others' follow, and weaker shifts take longer to show.
        trailing = finding.kind in ("relevance", "performance") and not finding.sudden
        about_target = (
            finding.kind == "performance"
            or not related.isdisjoint(case.columns)
            or not kinds_before.isdisjoint(("relevance", "performance", "target"))
        )
        if trailing and about_target and finding.earliest <= opened + 4:
            return True
        if finding.leap or related.isdisjoint(case.columns):
            return False
        if "schema" in (finding.kind, first.kind):
            return finding.earliest <= opened + 2
        if not shared:
            return not finding.sudden and finding.earliest <= opened + DRAGGED
        return _follows(finding, [other for other in case.findings if shared.intersection(other.columns)])

    def _belated(self, finding: Finding) -> Case | None:
        """Late labels can show a symptom of an incident that is already over."""
        spans = (
            (case, case.first.earliest - 1, self._closed_at(case) - 4)
            for case in reversed(self.lately_resolved)
        )
        return next(
            (
                case
                for case, first, last in spans
                if finding.labelled and not case.first.labelled and first <= finding.onset.window <= last
            ),
            None,
        )

    def _relapse(self, finding: Finding) -> Case | None:
        for case in reversed(self.lately_resolved):
            same = any(o.kind == finding.kind and {*o.columns} & {*finding.columns} for o in case.findings)
            if same and finding.earliest <= (self.incident(case).closed_at_window or 0) + RELAPSE:
                self._reopen(case)
                return case
        return None

    def _reopen(self, case: Case) -> None:
        self.lately_resolved = [other for other in self.lately_resolved if other is not case]
        self.open.append(case)
        self.amend(case, state="open", closed_at_row=None, closed_at_window=None, closed_at_time=None)

    def _open(self, finding: Finding, now: Moment) -> Case:
        case, onset = Case(len(self.incidents) + 1, []), finding.onset
        self.open.append(case)
        self.incidents.append(
            Incident(
                id=case.id,
                kind=finding.kind,
                severity="info",
                features=finding.names,
                summary=finding.summary,
                opened_at_row=now.row,
                opened_at_window=now.window,
                opened_at_time=now.time,
                onset_row=onset.row,
                onset_window=onset.window,
                onset_time=onset.time,
            )
        )
        return case

    def reopen_unfinished(self, labelled: int) -> None:
        """Reopen those whose belated symptoms outlast them. `labelled` windows have had their labels."""
        for case in [
            case for case in self.lately_resolved if case.lasts and labelled > self._closed_at(case) + RELAPSE
        ]:
            self._reopen(case)
        self.lately_resolved = [
            case for case in self.lately_resolved if self._closed_at(case) >= labelled - REMEMBERED
        ]

    def resolve_finished(self, now: Moment) -> None:
        for case in [case for case in self.open if not case.lasts]:
            self.close(case, "resolved", now)
            self.lately_resolved = [*self.lately_resolved[-REMEMBERED:], case]

    def _closed_at(self, case: Case) -> int:
        return self.incident(case).closed_at_window or 0

    def close(self, case: Case, state: State, now: Moment) -> None:
        self.open = [other for other in self.open if other is not case]
        self.amend(
            case, state=state, closed_at_row=now.row, closed_at_window=now.window, closed_at_time=now.time
        )

    def choose(self, incident_id: int | None) -> list[Case]:
        """The open case with this number or, without one, all that are open."""
        chosen = [case for case in self.open if incident_id in (None, case.id)]
        if incident_id is not None and not chosen:
            known = 1 <= incident_id <= len(self.incidents)
            status = f"is already {self.incidents[incident_id - 1].state}" if known else "does not exist"
            others = ", ".join(str(case.id) for case in self.open) or "none"
            raise InputError(f"Incident {incident_id} {status}. Open incidents: {others}.")
        return chosen


def _follows(finding: Finding, earlier: list[Finding]) -> bool:
    """Whether a finding is an after-effect of the earlier ones in its column, rather than a new fault."""
    if finding.kind == "dependence" or not finding.sudden:
        return True
    distorted = finding.kind == "relevance" and any(
        other.effect > GROSS and finding.earliest <= other.latest + RELAPSE for other in earlier
    )
    return distorted or any(other.kind == finding.kind for other in earlier)
