"""Keeps one incident open for each rule that is being broken."""

from dataclasses import dataclass, field, replace

import pyarrow as pa

from driftkeel.core.checks.model_reader import ModelReader
from driftkeel.core.incident import Incident, RowRange, State
from driftkeel.core.names import find, fold
from driftkeel.core.window import Moment, Window
from driftkeel.monitor.analysis.performance_rules import LabelledWindow
from driftkeel.monitor.analysis.roles import Roles
from driftkeel.monitor.analysis.rules import Rule, column_breaches, rows_breaches
from driftkeel.monitor.settings import StreamSettings

KEPT_WINDOWS = 3  # in a row, before a rule's incident is resolved


@dataclass
class Breach:
    incident: int
    kept: int = 0  # windows since the rule was last broken


@dataclass
class RulesState:
    breaches: dict[int, Breach] = field(default_factory=dict)  # by the rule's place
    seen: set[int] = field(default_factory=set)  # the rules whose column has been there
    end: float | None = None  # of the last window


@dataclass(frozen=True)
class RuleTracker:
    settings: StreamSettings
    state: RulesState
    incidents: list[Incident]  # all of the stream's
    reader: ModelReader

    def check(self, window: Window, now: Moment, sides: tuple[bool, ...] = (False, True)) -> None:
        """`sides` says which rules: those that need no labels, those that do, or both."""
        for place, rule in enumerate(self.settings.rules if not window.muted else ()):
            if rule.has_limits and self._needs_labels(rule) in sides:
                if (breaches := self._breaches(place, rule, window)) is None:
                    continue
                if breaches:
                    self._broken(place, rule, "; ".join(breaches), window, now)
                else:
                    self._kept(place, now)
        if False in sides:
            self.state.end = window.end

    def accept(self, incident_id: int | None, now: Moment) -> list[Incident]:
        """An accepted rule opens no incident until it has been kept again."""
        ids = [each.incident for each in self.state.breaches.values() if incident_id in (None, each.incident)]
        return [
            self._close(each, "accepted", now) for each in ids if self.incidents[each - 1].state == "open"
        ]

    def _needs_labels(self, rule: Rule) -> bool:
        return rule.of_performance or (
            rule.column is not None and fold(rule.column) == fold(self.settings.target or "")
        )

    def _breaches(self, place: int, rule: Rule, window: Window) -> list[str] | None:
        """None if the window says nothing about the rule."""
        table = window.table
        if rule.column is not None:
            return None if window.is_muted(rule.column) else self._of_column(place, rule, rule.column, table)
        if not rule.of_performance:
            return self._of_rows(rule, window)
        reader, settings = self.reader, self.settings
        target = reader.column(table, reader.target)
        if target is None or any(map(window.is_muted, (str(reader.target), *reader.predictions))):
            return None
        learnt = reader.layout.model.relation if reader.layout.model else None
        kind = Roles(settings).kind(str(reader.target))
        return LabelledWindow(reader.outputs(table), target, learnt, kind, settings.threshold).breaches(rule)

    def _of_column(self, place: int, rule: Rule, column: str, table: pa.Table) -> list[str] | None:
        if name := find(column, table.column_names):
            self.state.seen.add(place)
            return [f"{name} {breach}" for breach in column_breaches(rule, table[name])]
        if self._needs_labels(rule):
            return None
        if place not in self.state.seen:
            return [f"there is no column {column} to check its rule on"]
        return [f"{column} {breach}" for breach in column_breaches(rule, pa.nulls(len(table)))]

    def _of_rows(self, rule: Rule, window: Window) -> list[str] | None:
        """A time window without rows is never sealed, so it shows as a gap before the next."""
        start, end = window.start, self.state.end
        gap = (
            not isinstance(self.settings.window, int)
            and start is not None
            and end is not None
            and start > end
        )
        if gap and (empty := rows_breaches(rule, 0)):
            return [f"in the time before this window, {empty[0]}"]
        too_many = rule.max is not None and len(window.table) > rule.max
        return rows_breaches(rule, len(window.table)) if too_many or not window.unfinished else None

    def _broken(self, place: int, rule: Rule, summary: str, window: Window, now: Moment) -> None:
        if breach := self.state.breaches.get(place):
            breach.kept = 0
            return
        column = rule.column or (self.settings.main_prediction if rule.of_performance else None)
        incident = Incident(
            id=len(self.incidents) + 1,
            kind="rule",
            severity=rule.severity,
            features=[find(column, window.table.column_names) or column] if column else [],
            summary=summary,
            opened_at_row=now.row,
            opened_at_window=now.window,
            opened_at_time=now.time,
            onset_row=window.first_row,
            onset_window=window.number,
            onset_time=window.start,
            impact="A rule in the settings is broken.",
            after=RowRange(window.first_row, window.first_row + len(window.table), window.start, window.end),
        )
        self.incidents.append(incident)
        self.state.breaches[place] = Breach(incident.id)

    def _kept(self, place: int, now: Moment) -> None:
        if breach := self.state.breaches.get(place):
            breach.kept += 1
            if breach.kept == KEPT_WINDOWS:
                del self.state.breaches[place]
                if self.incidents[breach.incident - 1].state == "open":
                    self._close(breach.incident, "resolved", now)

    def _close(self, number: int, state: State, now: Moment) -> Incident:
        self.incidents[number - 1] = closed = replace(
            self.incidents[number - 1],
            state=state,
            closed_at_row=now.row,
            closed_at_window=now.window,
            closed_at_time=now.time,
        )
        return closed
