"""Which findings are one incident. They merge only on evidence of a common cause: one onset, and a link."""

from collections.abc import Callable
from dataclasses import dataclass, field

from driftkeel.core.checks.check import Precedence
from driftkeel.core.columns.layout import Layout
from driftkeel.core.incidents.finding import Finding

OF_ALL_ROWS = (Precedence.VOLUME, Precedence.DUPLICATES, Precedence.MIX)
Linked = Callable[[int], set[int]]  # a column's closely related ones


@dataclass
class Group:
    """The findings of one incident."""

    id: int
    findings: list[Finding]
    opened: int  # the window in which the first was found
    described: int | None = None  # the stream's window count when its incident was last written
    outdated: bool = False  # whether shifts have joined since
    culprits: list[int] = field(default_factory=list)
    pages: bool = False

    @property
    def breaks(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_break]

    @property
    def settles(self) -> bool:
        return all(finding.is_regime_change for finding in self._lasting(self.breaks))

    def _lasting(self, findings: list[Finding]) -> list[Finding]:
        """A step within a window mixes two levels, which other statistics take for a break of that window."""
        if not any(finding.is_regime_change for finding in findings):
            return findings
        return [f for f in findings if f.active or f.is_regime_change or f.lasted > self.opened]

    @property
    def active(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.active]

    @property
    def causes(self) -> list[Finding]:
        """The findings that the others can be put down to: breaks before shifts, and then by precedence."""
        findings = _surest(self._lasting([f for f in self.findings if f.is_fault])) or self.findings
        findings = [finding for finding in findings if finding.summary or finding.key] or findings
        if any(not (f.of_prediction or f.labelled or f.kind == "relevance") for f in findings):
            findings = [finding for finding in findings if not finding.of_prediction]
        if schema := [finding for finding in findings if finding.kind == "schema" and finding.is_break]:
            return schema
        first = max(finding.precedence for finding in findings)
        findings = [finding for finding in findings if finding.precedence == first]
        return sorted(findings, key=lambda f: (f.is_break and f.onset.window > self.opened, -f.effect))

    @property
    def stands_alone(self) -> bool:
        return self.findings[0].stands_alone

    @property
    def over(self) -> bool:
        """A harm that no fault explains is over when the model recovers."""
        if all(finding.active for finding in self.findings):
            return False
        faulty = any(finding.is_fault for finding in self.findings)
        return not any(
            finding.active for finding in (self.causes if faulty else self.breaks or self.findings)
        )

    @property
    def onset(self) -> int:
        return min(finding.earliest for finding in self.breaks or self.findings)


def _surest(faults: list[Finding]) -> list[Finding]:
    """A regime change may be natural, so it gives way to other breaks: unless they are only links that its
    column can have broken."""
    sure = [f for f in faults if not f.is_regime_change or f.precedence in OF_ALL_ROWS]
    if any(finding.precedence > Precedence.LINKS for finding in sure):
        return sure
    columns = {column for finding in sure for column in finding.columns}
    others = [f for f in faults if f.precedence > Precedence.LINKS and columns.isdisjoint(f.columns)]
    return sure + others or faults


def same_column(finding: Finding, group: Group) -> bool:
    """Not counting the columns that were only dragged along through a link."""
    own = [other for other in group.findings if not other.held or other.precedence > Precedence.LINKS]
    return any({*other.names} & {*finding.names} or not (other.names or finding.names) for other in own)


def same_link(finding: Finding, group: Group) -> bool:
    """Whether an incident that pages is already about this column's link to the target."""
    links = [other.columns[:1] for other in group.active if other.labelled and other.kind == "relevance"]
    return group.pages and finding.labelled and finding.columns[:1] in links


def within_lost_link(finding: Finding, group: Group) -> bool:
    """A link that is gone from all rows goes on showing in segments, which have fewer rows, and far less."""
    return finding.precedence == Precedence.LINKS and any(
        (other.is_break, other.precedence, other.columns, other.labelled)
        == (True, Precedence.LINKS, finding.columns, finding.labelled)
        and other.effect > 2 * finding.effect
        for other in group.active
    )


def same_onset(finding: Finding, group: Group) -> bool:
    """The slower a finding was, the less sure its onset. And a fault may start at the very end of a
    window."""
    onset, slowness = finding.onset.window, finding.found - finding.onset.window
    if not finding.key or not (finding.is_break or finding.kind == "performance"):
        return finding.earliest <= group.opened + 1 and onset + slowness >= group.onset - 2
    if any(other.found == finding.found and other.kind == finding.kind for other in group.breaks):
        return True
    if not group.pages and not same_column(finding, group):
        return finding.found <= group.opened + 1  # or a page would be dated back to some harmless shift
    slack = group.pages or any(
        other.precedence == finding.precedence == Precedence.LINKS for other in group.findings
    )
    return onset - slowness // 2 <= group.opened + slack and onset + slowness // 2 >= group.onset - 2


def common_cause(finding: Finding, group: Group, layout: Layout, linked: Linked) -> bool:
    if finding.stands_alone or group.stands_alone:
        return False
    if _spreading_harm(finding, group):
        return True
    if not same_onset(finding, group):
        return False
    if _began_later(finding, group, layout):
        return False
    neighbours = {other for column in finding.columns for other in linked(column)}
    return (
        same_column(finding, group)
        or any(_touches_all(each, layout) for each in (finding, *group.findings))
        or any(not neighbours.isdisjoint(other.columns) for other in group.findings)
        or any(
            {other.kind, finding.kind} in ({finding.kind}, {"schema", "missing"}) for other in group.findings
        )
    )


def _began_later(finding: Finding, group: Group, layout: Layout) -> bool:
    """A cause does not follow its effects. So if the rows or a feature's values break after an incident has
    opened, only a fault of that column, of the same kind or of the rows can be behind both."""
    if finding.onset.window <= group.opened:
        return False
    if finding.precedence < Precedence.VOLUME:  # a link's onset is less sure, but it caused no earlier harm
        only_harm = bool(group.breaks) and not any(other.is_fault for other in group.breaks)
        return only_harm and finding.is_break and finding.kind == "dependence" and not finding.labelled
    if finding.precedence < Precedence.VALUES:  # rows look alike once a column is stuck
        return not (any(other.is_fault for other in group.findings) or same_column(finding, group))
    if not finding.is_break:
        return False
    related = (f.kind in (finding.kind, "schema") or f.precedence in OF_ALL_ROWS for f in group.breaks)
    return not (_of_outcome(finding, layout) or same_column(finding, group) or any(related))


def _of_outcome(finding: Finding, layout: Layout) -> bool:
    return not {layout.target, *layout.predictions}.isdisjoint(finding.columns)


def _spreading_harm(finding: Finding, group: Group) -> bool:
    """A fault that is known to hurt the model shows later in other figures, and in segments with fewer
    labels. Without a fault, only a sudden fall is news while the model is hurt already."""
    harms = [other for other in group.active if other.kind == "performance"]
    faulty = any(other.is_fault for other in group.active)
    decaying = not finding.sudden and any(harm.is_break for harm in harms)
    return finding.kind == "performance" and bool(harms) and (faulty or decaying)


def _touches_all(finding: Finding, layout: Layout) -> bool:
    """Whether a change of any column could cause this one, or be caused by it."""
    of_rows = finding.precedence in OF_ALL_ROWS and (finding.is_break or not finding.columns)
    of_model = finding.kind == "performance" or (finding.kind == "relevance" and not finding.labelled)
    return of_rows or of_model or _of_outcome(finding, layout)
