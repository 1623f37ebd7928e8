"""Follows which columns a stream has, and records each change."""

from dataclasses import dataclass, field, replace

from driftkeel.core.columns.layout import Layout
from driftkeel.core.columns.window_summary import WindowSummary
from driftkeel.core.incidents.finding import Finding
from driftkeel.core.names import fold
from driftkeel.core.report import ChangeKind, SchemaChange
from driftkeel.core.window import Moment
from driftkeel.monitor.analysis.renames import Matcher

MOST_CHANGES = 1000
NOTABLE_SHARE = 0.05  # a column that is filled in fewer rows may have been there all along


@dataclass
class Schema:
    order: list[str] = field(default_factory=list)
    places: dict[str, int] = field(default_factory=dict)  # of the columns in the last few headers
    away: dict[int, Moment] = field(default_factory=dict)  # dropped or retyped columns, and since when
    arrived: dict[str, Moment] = field(default_factory=dict)  # columns that are still being learnt
    changes: list[SchemaChange] = field(default_factory=list)

    def step(
        self, summary: WindowSummary, layout: Layout, awaited: int | None, active: list[Finding]
    ) -> list[Finding]:
        """`awaited` is the target, where labels come apart from the rows."""
        away = [column for column in summary.dropped + summary.retyped if column != awaited]
        if summary.names == self.order and not summary.unknown_columns and away == list(self.away):
            return []
        self._note_order(summary)
        for column in [column for column in self.away if column not in away]:
            del self.away[column]
            self._record("added", layout.codings[column].column, "is back as it was", summary.start)
            end_findings(active, ("dropped", "retyped"), layout.codings[column].column)
        findings = [self._lose(column, layout, summary) for column in away if column not in self.away]
        for finding in active:
            if finding.source == "renamed" and finding.names[1] in summary.names:
                finding.active = False
        for name in summary.unknown_columns:
            if name not in self.arrived:
                self.arrived[name] = summary.start
                text = self._record("added", name, "was added", summary.start)
                if summary.unknown_columns[name] >= NOTABLE_SHARE:
                    findings.append(_finding("added", [], [name], summary.start, text, False))
        return findings

    def _note_order(self, summary: WindowSummary) -> None:
        was, now = [fold(name) for name in self.order], [fold(name) for name in summary.names]
        common = set(was) & set(now)
        pairs = zip((n for n in was if n in common), (n for n in now if n in common), strict=False)
        if (moved := next((new for old, new in pairs if old != new), None)) is not None:
            self._record(
                "reordered", summary.names[now.index(moved)], "and others changed places", summary.start
            )
        gone = self.places if self.away or self.arrived else {}
        self.places = gone | {
            name: at for names in (self.order, summary.names) for at, name in enumerate(names)
        }
        self.order = summary.names

    def _lose(self, column: int, layout: Layout, summary: WindowSummary) -> Finding:
        coding = layout.codings[column]
        self.away[column] = summary.start
        change: ChangeKind = "dropped" if column in summary.dropped else "retyped"
        what = "numbers, not text" if coding.categorical else "text, not numbers"
        predicate = "was dropped" if change == "dropped" else f"now holds {what}"
        text = self._record(change, coding.column, predicate, summary.start)
        return _finding(change, [column], [coding.column], summary.start, text, True)

    def _record(self, change: ChangeKind, name: str, predicate: str, when: Moment) -> str:
        summary = f"{name} {predicate}"
        self.changes.append(SchemaChange(change, name, summary, when.row, when.window, when.time))
        del self.changes[:-MOST_CHANGES]
        return summary

    def recognise_renames(
        self, matcher: Matcher, present: list[str], active: list[Finding]
    ) -> tuple[Layout, list[Finding]]:
        """A column that came as another went, and looks the same, takes its place and its baseline."""
        layout, here, known = matcher.layout, matcher.layout.locate(present), set(matcher.table.column_names)
        candidates = {
            column: [
                n for n, came in self.arrived.items() if abs(came.window - left.window) <= 2 and n in known
            ]
            for column, left in self.away.items()
            if column not in here and column not in layout.parts
        }
        findings, codings, aliases = [], list(layout.codings), dict(layout.aliases)
        for column, name in sorted(matcher.match(candidates).items()):
            findings.append(self._rename(column, codings[column].name, name, active))
            aliases[codings[column].name] = column
            codings[column] = replace(codings[column], name=name)
        return replace(layout, codings=codings, aliases=aliases), findings

    def _rename(self, column: int, old: str, new: str, active: list[Finding]) -> Finding:
        """Replaces the record of a drop and an addition."""
        came = self.arrived.pop(new)
        del self.away[column]
        self.changes = [c for c in self.changes if c.window < came.window - 2 or c.column not in (old, new)]
        for finding in active:
            if finding.kind == "schema" and finding.names[0] in (old, new):
                finding.active, finding.summary = False, ""
        text = self._record("renamed", old, f"seems to have been renamed to {new}", came)
        return _finding("renamed", [column], [new, old], came, text, True)


def end_findings(active: list[Finding], sources: tuple[str, ...], name: str) -> None:
    for finding in active:
        if finding.source in sources and finding.names[0] == name:
            finding.active = False


def _finding(
    source: str, columns: list[int], names: list[str], when: Moment, text: str, is_break: bool
) -> Finding:
    return Finding("schema", columns, names, when, when.window - 1, when.window, is_break, 1.0, source, text)
