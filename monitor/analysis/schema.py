"""Follows which columns a stream has, and records each change."""

import math
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher

import pyarrow as pa

from driftkeel.core.coding import Coding
from driftkeel.core.detection.comparison import jensen_shannon
from driftkeel.core.detection.digest import Digest, Moment
from driftkeel.core.detection.finding import GROSS, Finding
from driftkeel.core.detection.layout import Layout
from driftkeel.core.names import fold
from driftkeel.core.report import ChangeKind, SchemaChange
from driftkeel.core.summary import BINS
from driftkeel.core.values import Column

MOST_CHANGES = 1000
NOTABLE_SHARE = 0.05  # a column that is filled in fewer rows may have been there all along
ALIKE = 0.35  # the Jensen-Shannon distance within which two columns may be one


@dataclass
class Schema:
    order: list[str] = field(default_factory=list)
    away: dict[int, Moment] = field(default_factory=dict)  # dropped or retyped columns, and since when
    arrived: dict[str, Moment] = field(default_factory=dict)  # columns that are still being learnt
    changes: list[SchemaChange] = field(default_factory=list)

    def step(
        self, digest: Digest, layout: Layout, excused: int | None, active: list[Finding]
    ) -> list[Finding]:
        """`excused` is the target, where labels come apart from the rows."""
        away = [column for column in digest.dropped + digest.retyped if column != excused]
        if digest.names == self.order and not digest.strangers and away == list(self.away):
            return []
        self._note_order(digest)
        for column in [column for column in self.away if column not in away]:
            del self.away[column]
            self._record("added", layout.codings[column].name, "is back as it was", digest.start)
            end_findings(active, ("dropped", "retyped"), layout.codings[column].name)
        findings = [self._lose(column, layout, digest) for column in away if column not in self.away]
        for finding in active:
            if finding.source == "renamed" and finding.names[1] in digest.names:
                finding.active = False
        for name in digest.strangers:
            if name not in self.arrived:
                self.arrived[name] = digest.start
                summary = self._record("added", name, "was added", digest.start)
                if digest.strangers[name] >= NOTABLE_SHARE:
                    findings.append(_finding("added", [], [name], digest.start, summary, 0.0))
        return findings

    def _note_order(self, digest: Digest) -> None:
        was, now = [fold(name) for name in self.order], [fold(name) for name in digest.names]
        common = set(was) & set(now)
        pairs = zip((n for n in was if n in common), (n for n in now if n in common), strict=False)
        if (moved := next((new for old, new in pairs if old != new), None)) is not None:
            self._record(
                "reordered", digest.names[now.index(moved)], "and others changed places", digest.start
            )
        self.order = digest.names

    def _lose(self, column: int, layout: Layout, digest: Digest) -> Finding:
        coding = layout.codings[column]
        self.away[column] = digest.start
        change: ChangeKind = "dropped" if column in digest.dropped else "retyped"
        what = "numbers, not text" if coding.categorical else "text, not numbers"
        predicate = "was dropped" if change == "dropped" else f"now holds {what}"
        summary = self._record(change, coding.name, predicate, digest.start)
        return _finding(change, [column], [coding.name], digest.start, summary, GROSS)

    def _record(self, change: ChangeKind, name: str, predicate: str, when: Moment) -> str:
        summary = f"{name} {predicate}"
        self.changes.append(SchemaChange(change, name, summary, when.row, when.window, when.time))
        del self.changes[:-MOST_CHANGES]
        return summary

    def recognise_renames(
        self, layout: Layout, table: pa.Table, present: list[str], active: list[Finding]
    ) -> tuple[Layout, list[Finding]]:
        """A column that came as another went, and looks the same, takes its place and its baseline."""
        findings, here = [], layout.locate(present)
        for column, left in [(column, left) for column, left in self.away.items() if column not in here]:
            coding = layout.codings[column]
            names = [n for n, came in self.arrived.items() if abs(came.window - left.window) <= 2]
            likeness = {
                name: _likeness(coding, name, table[name])
                for name in names[:32]
                if name in table.schema.names
            }
            if not likeness or likeness[name := max(likeness, key=likeness.__getitem__)] <= 0:
                continue
            came = self.arrived.pop(name)
            del self.away[column]
            self.changes = [
                c for c in self.changes if c.window < came.window - 2 or c.column not in (name, coding.name)
            ]
            summary = self._record("renamed", coding.name, f"seems to have been renamed to {name}", came)
            for finding in active:
                if finding.kind == "schema" and finding.names[0] in (name, coding.name):
                    finding.active, finding.summary = False, ""
            findings.append(_finding("renamed", [column], [name, coding.name], came, summary, GROSS))
            codings = [replace(coding, name=name) if each is coding else each for each in layout.codings]
            layout = replace(layout, codings=codings, aliases=layout.aliases | {coding.name: column})
        return layout, findings


def end_findings(active: list[Finding], sources: tuple[str, ...], name: str) -> None:
    for finding in active:
        if finding.source in sources and finding.names[0] == name:
            finding.active = False


def _finding(
    source: str, columns: list[int], names: list[str], when: Moment, summary: str, effect: float
) -> Finding:
    return Finding(
        "schema",
        columns,
        names,
        when,
        when.window - 1,
        when.window,
        summary,
        10 * effect,
        effect,
        source=source,
    )


def _likeness(coding: Coding, name: str, column: Column) -> float:
    """Above 0 if the column's values, with some help from its name, pass for those of `coding`."""
    counts = coding.count(column)[:BINS]
    if not counts.any():
        return 0.0
    spelling = SequenceMatcher(None, fold(coding.name), fold(name)).ratio()
    allowed = ALIKE * (0.5 + spelling) + 2 / math.sqrt(counts.sum())
    return allowed - jensen_shannon(coding.shares, counts / counts.sum())
