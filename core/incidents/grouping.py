"""Which findings are one incident. They merge only on evidence of a common cause: one onset, and a link."""

from collections.abc import Callable
from dataclasses import dataclass, field

from driftkeel.core.checks.check import Precedence
from driftkeel.core.incidents.finding import Finding
from driftkeel.core.layout import Layout

Linked = Callable[[int], set[int]]  # a column's closely related ones


@dataclass
class Group:
    """The findings of one incident."""

    id: int
    findings: list[Finding]
    opened: int  # the window in which the first was found
    described: int | None = None  # the stream's window count when its incident was last written
    culprits: list[int] = field(default_factory=list)
    pages: bool = False

    @property
    def breaks(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_break]

    @property
    def active(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.active]

    @property
    def causes(self) -> list[Finding]:
        """The findings that the others can be put down to: breaks before shifts, and then by precedence."""
        findings = [f for f in self.breaks if f.precedence > Precedence.MODEL] or self.findings
        findings = [finding for finding in findings if finding.summary or finding.key] or findings
        if schema := [finding for finding in findings if finding.kind == "schema" and finding.is_break]:
            return schema
        first = max(finding.precedence for finding in findings)
        return sorted((f for f in findings if f.precedence == first), key=lambda finding: -finding.effect)

    @property
    def stands_alone(self) -> bool:
        return self.findings[0].stands_alone

    @property
    def over(self) -> bool:
        """A harm that no fault explains is over when the model recovers."""
        faulty = any(finding.precedence > Precedence.MODEL for finding in self.breaks)
        return not any(
            finding.active for finding in (self.causes if faulty else self.breaks or self.findings)
        )

    @property
    def onset(self) -> int:
        return min(finding.earliest for finding in self.breaks or self.findings)


def same_column(finding: Finding, group: Group) -> bool:
    names = {
        name
        for other in group.findings
        if not other.held or other.precedence > Precedence.LINKS
        for name in other.names
    }
    return not names.isdisjoint(finding.names) or (
        not finding.names and any(not f.names for f in group.findings)
    )


def same_onset(finding: Finding, group: Group) -> bool:
    """A fault may start at the end of a window, so that a slower statistic first sees it in the next."""
    slack = 1 if group.pages or not finding.is_break or finding.kind == "schema" else 0
    begun = finding.onset.window if finding.is_break and finding.sudden and finding.key else finding.earliest
    if finding.kind == "performance":  # its earliest onset can be weeks back, among unrelated incidents
        begun = finding.onset.window - (finding.found - finding.onset.window) // 3
    return begun <= group.opened + slack and finding.onset.window >= group.onset - 2 - (
        finding.found - finding.onset.window
    )


def common_cause(finding: Finding, group: Group, layout: Layout, linked: Linked) -> bool:
    if finding.stands_alone or group.stands_alone or not same_onset(finding, group):
        return False
    if same_column(finding, group):
        return True
    outcomes = {layout.target, *layout.predictions}
    neighbours = {other for column in finding.columns for other in linked(column)}
    for other in group.findings:
        everywhere = any(
            f.precedence in (Precedence.VOLUME, Precedence.DUPLICATES)
            or (f.precedence == Precedence.MIX and f.is_break)
            or not outcomes.isdisjoint(f.columns)
            or (f.kind == "relevance" and not f.labelled)
            for f in (finding, other)
        )
        if (
            everywhere
            or {other.kind, finding.kind} in ({finding.kind}, {"schema", "missing"})
            or not neighbours.isdisjoint(other.columns)
        ):
            return True
    return False
