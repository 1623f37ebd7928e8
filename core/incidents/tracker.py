"""The life of incidents: each opens once, gathers the findings of its cause, and closes for good."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from driftkeel.core.errors import InputError
from driftkeel.core.incident import Incident, State
from driftkeel.core.incidents.finding import Finding
from driftkeel.core.incidents.grouping import Group, same_column, same_link, within_lost_link
from driftkeel.core.incidents.severity import may_page
from driftkeel.core.window import Moment

SETTLING = (
    24  # windows after which a shift is the baseline. A regime change, which is plain at once, takes half
)
REWRITTEN_AT = (1, 3, 7)  # windows after its opening at which an incident's figures take in the newer rows
ONSET_SLACK = 4  # windows after an opening in which a slow break may have begun as part of it
LABEL_LAG = 8  # windows after an incident's end in which late labels may still show it

CommonCause = Callable[[Finding, Group], bool]


@dataclass
class Closed:
    group: Group
    window: int


@dataclass
class IncidentTracker:
    incidents: list[Incident] = field(default_factory=list)  # in the order of their ids
    open: list[Group] = field(default_factory=list)
    closed: list[Closed] = field(default_factory=list)  # those whose windows still wait for labels
    late_findings: list[tuple[Finding, int]] = field(
        default_factory=list
    )  # of those, each with the window of its end

    @property
    def active(self) -> list[Finding]:
        findings = [finding for group in self.open for finding in group.findings if finding.active]
        return findings + [finding for finding, _ in self.late_findings]

    def file(self, findings: list[Finding], now: Moment, common_cause: CommonCause) -> None:
        """Add each finding to the open incident of its cause, or open one."""
        for finding in sorted(findings, key=lambda f: (not f.is_break, -f.precedence, -f.effect)):
            ended = next(
                (each for each in self.closed if finding.labelled and common_cause(finding, each.group)), None
            )
            if ended and finding.onset.window < ended.window:
                self.late_findings.append((finding, ended.window))
            else:
                self._join(finding, now, common_cause)

    def _join(self, finding: Finding, now: Moment, common_cause: CommonCause) -> None:
        joinable = [group for group in self.open if not (finding.stands_alone or group.stands_alone)]
        candidates = sorted(joinable, key=lambda group: (not same_column(finding, group), not group.breaks))
        group = next((group for group in candidates if common_cause(finding, group)), None)
        finding.held |= group is not None and bool(group.breaks)
        # A slow change in a column that has an open incident is more of the same, and so is any that would
        # not page.
        broken = any(group.breaks and same_column(finding, group) for group in candidates)
        news = finding.sudden and (finding.is_break or (finding.steady and not broken))
        news = news and not any(within_lost_link(finding, group) for group in candidates)
        if group is None and not news and finding.kind != "performance":
            group = next(
                (
                    g
                    for g in candidates
                    if same_link(finding, g)
                    or (
                        same_column(finding, g)
                        and (
                            not finding.is_break or (g.breaks and finding.earliest <= g.opened + ONSET_SLACK)
                        )
                    )
                ),
                None,
            )
        if group is None:
            group = Group(len(self.incidents) + 1, [], finding.found)
            self.open.append(group)
            opening = (
                now.row,
                now.window,
                finding.onset.row,
                finding.onset.window,
                now.time,
                finding.onset.time,
            )
            self.incidents.append(
                Incident(
                    group.id,
                    finding.kind,
                    "info",
                    finding.names,
                    f"{' and '.join(finding.names) or 'the stream'} changed",
                    *opening,
                )
            )
        if finding.is_break or finding.kind == "stability" or (not group.breaks and may_page(finding)):
            group.described = None
        group.outdated |= not group.breaks
        if finding.is_break and not group.breaks:
            for other in group.findings:
                other.held = True
        # A statistic's newer finding replaces its older shift.
        same = [
            f
            for f in group.findings
            if f.key and (f.key, f.labelled, f.is_break) == (finding.key, finding.labelled, False)
        ]
        group.findings = [f for f in group.findings if not any(f is other for other in same)] + [finding]

    def due(self, now: Moment) -> list[Group]:
        """The open groups whose incident is to be written again."""
        return [group for group in self.open if self._is_due(group, now.window)]

    def _is_due(self, group: Group, now: int) -> bool:
        """Writing costs as much as judging several windows, so what pages nobody is written less often."""
        if group.described is None or group.described >= now:
            return group.described is None
        age = now - self.incidents[group.id - 1].opened_at_window
        if group.pages:
            return age in REWRITTEN_AT or group.outdated
        return age == REWRITTEN_AT[1] or (group.outdated and now - group.described >= REWRITTEN_AT[-1])

    def settle(self, now: Moment, labelled_windows: int) -> list[Finding]:
        """End the shifts that have lasted long enough to be the baseline, and return them."""
        settled = [
            finding
            for group in self.open
            for finding in group.active
            if (group.settles or not (finding.is_break or finding.held))
            and finding.kind != "schema"
            and (labelled_windows if finding.labelled else now.window)
            - (group.opened if group.settles else finding.found)
            > SETTLING // (1 + bool(group.breaks and group.settles))
        ]
        for finding in settled:
            finding.active, finding.settled = False, True
        return settled

    def close_finished(self, now: Moment, labelled_windows: int, common_cause: CommonCause) -> list[Finding]:
        """Close the incidents that are over. Returns their findings that are to be tested afresh."""
        self.closed = [each for each in self.closed if labelled_windows < each.window + LABEL_LAG]
        outlasting = [f for f, end in self.late_findings if f.active and labelled_windows > end + LABEL_LAG]
        self.late_findings = [
            (f, end) for f, end in self.late_findings if f.active and labelled_windows <= end + LABEL_LAG
        ]
        remaining = []
        for group in [group for group in self.open if group.over]:
            # Late labels still show windows that the fault reached. Tested afresh, those would page again.
            behind = labelled_windows < now.window
            self.late_findings += [(f, now.window) for f in group.active if f.labelled and behind]
            remaining += [f for f in group.active if not (f.labelled and behind)]
            settled = group.settles and any(finding.settled for finding in group.findings)
            self.close(group, "settled" if settled else "resolved", now, labelled_windows)
        for finding in outlasting:
            self._join(finding, now, common_cause)
        return remaining

    def close(self, group: Group, state: State, now: Moment, labelled_windows: int) -> None:
        self.open.remove(group)
        if labelled_windows < now.window:
            self.closed.append(Closed(group, now.window))
        self.incidents[group.id - 1] = replace(
            self.incidents[group.id - 1],
            state=state,
            closed_at_time=now.time,
            closed_at_row=now.row,
            closed_at_window=now.window,
        )

    def choose(self, incident_id: int | None) -> Collection[Group]:
        """The open group with this number or, without one, all that are open."""
        chosen = [group for group in self.open if incident_id in (None, group.id)]
        if incident_id is not None and not chosen:
            known = 1 <= incident_id <= len(self.incidents)
            status = f"is already {self.incidents[incident_id - 1].state}" if known else "does not exist"
            others = ", ".join(str(group.id) for group in self.open) or "none"
            raise InputError(f"Incident {incident_id} {status}. Open incidents: {others}.")
        return chosen
