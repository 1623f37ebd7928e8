"""Writes an incident from its findings: the sentence, the rows behind its figures, the segment and the
severity."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from driftkeel.core.arrays import Floats
from driftkeel.core.checks.categories import level_text
from driftkeel.core.checks.check import Change, Check, Precedence, Sentence
from driftkeel.core.checks.registry import CHECKS
from driftkeel.core.checks.segments import describe_within
from driftkeel.core.incident import (
    Condition,
    Incident,
    IncidentCost,
    IncidentSegment,
    RowRange,
    Symptom,
    is_at_least,
)
from driftkeel.core.incidents import attribution, evidence, segmentation
from driftkeel.core.incidents.finding import Finding
from driftkeel.core.incidents.grouping import Group
from driftkeel.core.incidents.screening import Screening
from driftkeel.core.incidents.severity import Importance, weigh
from driftkeel.core.layout import Layout, Segment
from driftkeel.core.phrases import listed, percent
from driftkeel.core.window import Moment
from driftkeel.core.window_summary import Period

MOST_SYMPTOMS = 5
MOST_TRIED = 8  # of a culprit's findings, for the most telling sentence


@dataclass(frozen=True)
class Told:
    """A finding in words."""

    finding: Finding
    sentence: Sentence
    change: Change | None = None
    check: Check | None = None

    @property
    def ranges(self) -> tuple[RowRange | None, RowRange | None]:
        return (row_range(self.change.before), row_range(self.change.after)) if self.change else (None, None)


def row_range(period: Period) -> RowRange:
    first, last = period.windows[0].start, period.windows[-1].end
    return RowRange(first.row, last.row, first.time, last.time, reference=first.window < 0)


@dataclass(frozen=True)
class Describer:
    layout: Layout
    screenings: dict[bool, Screening]
    relevance: Callable[[], Floats]  # by column: its association with the outcome, or NaN if none is known
    k: int
    segment_columns: list[int]
    cost: Callable[[Group, Incident], IncidentCost | None]

    def describe(self, group: Group, incident: Incident) -> Incident:
        relevance = self.relevance()
        first = min(finding.onset.window for finding in group.causes)

        def departures() -> Floats:
            return np.asarray(sum(each.departures(first) for each in self.screenings.values()))

        group.culprits = attribution.blame(group, self.layout, departures, np.nan_to_num(relevance))
        of_outcome = bool(group.culprits) and group.culprits[0] in (
            self.layout.target,
            self.layout.prediction,
        )
        incident = replace(incident, cost=self.cost(group, incident))
        severity, impact = weigh(
            group, self._importances(group.culprits, relevance), of_outcome, incident.cost
        )
        if is_at_least(severity, incident.severity):
            incident = replace(incident, severity=severity, impact=impact)
        group.pages = incident.severity != "info"
        lead = self._lead(group)
        return incident if lead is None else self._written(group, incident, lead)

    def _written(self, group: Group, incident: Incident, lead: Told) -> Incident:
        names = [self.layout.codings[column].column for column in group.culprits]
        if lead.finding.kind == "schema":
            names = list(dict.fromkeys(name for f in group.causes for name in f.names)) + names
        names = list(dict.fromkeys(names))
        sentence, segment = self._in_segment(group, lead)
        text, symptoms = sentence.text, self._symptoms(group, lead)
        outcomes = {self.layout.target, self.layout.prediction} - {*lead.finding.columns}
        if group.culprits and group.culprits[0] in outcomes and lead.finding.kind != "performance":
            text = f"{names[0]} no longer follows the features: {text}"
        elif others := [name for name in names[1:] if name not in lead.finding.names]:
            text += f"; {listed(others)} changed too"
        onset, (before, after) = lead.finding.onset, lead.ranges
        if onset.row >= incident.opened_at_row:  # a finding that joined later
            onset = Moment(incident.onset_window, incident.onset_row, incident.onset_time)
        harmed = any(
            finding.kind == "performance" and finding.found <= group.opened for finding in group.breaks
        )
        incident = replace(
            incident,
            kind="performance" if harmed else sentence.kind,
            features=names,
            summary=text,
            onset_row=onset.row,
            onset_window=onset.window,
            onset_time=onset.time,
            symptoms=symptoms,
            segment=segment,
            before=before,
            after=after,
        )
        if lead.change is None:
            return incident
        return evidence.with_evidence(incident, lead.change, self.screenings[lead.finding.labelled])

    def _importances(self, columns: list[int], relevance: Floats) -> list[Importance]:
        outcome = self.layout.outcome(self.layout.target is not None)
        if outcome is None or np.isnan(relevance).all():
            return []
        known = np.nan_to_num(relevance)
        return [
            Importance(
                self.layout.codings[c].name, outcome.coding.name, known[c], (known > known[c]).sum() < self.k
            )
            for c in columns
            if c in self.layout.features
        ]

    def _tell(self, finding: Finding, like: Finding | None = None) -> Told | None:
        """`like` is a finding whose windows to take."""
        if not finding.key:
            return Told(finding, Sentence(finding.kind, finding.summary)) if finding.summary else None
        screening = self.screenings.get(finding.labelled)
        if screening is None or not (
            change := screening.change(finding, (like or finding).onset.window, finding.lasted)
        ):
            return None
        check = screening.panel.checks[change.index]
        return Told(finding, check.describe(change), change, check)

    def _lead(self, group: Group) -> Told | None:
        """The most telling sentence on the culprit. Its other findings may put the same change better."""
        leading = group.causes
        own = [f for f in leading if group.culprits[:1] == f.columns[:1]]
        own = own or [f for f in leading if not set(group.culprits[:1]).isdisjoint(f.columns)] or leading
        if own[0].key and own[0].columns:
            alike = (
                f
                for f in group.findings
                if f.columns[:1] == own[0].columns[:1]
                and f.precedence >= min(own[0].precedence, Precedence.VALUES)
            )
            own = own[:1] + sorted(
                (f for f in alike if f is not own[0]), key=lambda f: (not f.is_break, -f.effect)
            )
        told = [each for finding in own[:MOST_TRIED] if (each := self._tell(finding))]
        return max(told, key=_preference, default=None)

    def _symptoms(self, group: Group, lead: Told) -> list[Symptom]:
        """The strongest finding in each other column or kind."""
        seen = {(lead.finding.kind, *lead.finding.names[:1])}
        symptoms: list[Symptom] = []
        for finding in sorted(
            group.findings, key=lambda f: (f.kind != "performance", not f.is_break, -f.precedence, -f.effect)
        ):
            same = finding.names[:1] == lead.finding.names[:1] and finding.kind not in (
                "relevance",
                "stability",
                "schema",
            )
            if (
                len(symptoms) == MOST_SYMPTOMS
                or same
                or (subject := (finding.kind, *finding.names[:1])) in seen
            ):
                continue
            seen.add(subject)
            if (
                (told := self._tell(finding))
                and (told.change is None or told.change.statistic.segment < 0)
                and told.sentence.text not in [s.summary for s in symptoms]
            ):
                names = [] if finding.kind == "performance" else finding.names
                symptoms.append(Symptom(told.sentence.kind, names, told.sentence.text, *told.ranges))
        return symptoms

    def _in_segment(self, group: Group, lead: Told) -> tuple[Sentence, IncidentSegment | None]:
        change, layout = lead.change, self.layout
        if change is None or lead.check is None or change.statistic.column < 0:
            return lead.sentence, lead.finding.segment
        own = [f for f in group.breaks or group.findings if f.columns[:1] == [change.statistic.column]]
        statistics = [s.panel.statistics[at] for s in self.screenings.values() for _, at in s.own(own)]
        segmented = change.statistic.segment >= 0 and all(each.segment >= 0 for each in statistics)
        suspects = [layout.segments[each.segment] for each in statistics if segmented]
        told = [t for f in own[:MOST_TRIED] if (t := self._tell(f, lead.finding))]
        changes = [(t.change, t.check) for t in [*told, lead] if t.change and t.check]
        lost = (
            lead.finding.precedence == Precedence.MIX and not lead.finding.rose
        )  # rows that are gone are nowhere
        found = None if lost else segmentation.locate(change, changes, suspects, self.segment_columns)
        if found is None:
            whole = [t for t in told if t.change and t.change.statistic.segment < 0]
            return (
                max(whole, key=_preference) if whole and change.statistic.segment >= 0 else lead
            ).sentence, None
        first, sentence = found.conditions[0], lead.sentence
        within = describe_within(change, layout.segments.index(first)) if first in layout.segments else None
        conditions = [self._condition(each) for each in found.conditions]
        where = " and ".join(f"{each.column} is {each.value}" for each in conditions)
        if len(conditions) == 1:
            figures = change.after.column(first.column, layout.codings[first.column])
            where += f" ({percent(figures.counts[first.code] / figures.rows)} of rows)"
        if (
            within
            and len(conditions) == 1
            and (within.telling >= sentence.telling or change.statistic.segment >= 0)
        ):
            claim, _, figure = within.text.partition(" (")
            sentence = replace(within, text=f"{claim} where {where[:-1]}, {figure}")
        elif change.statistic.segment >= 0:
            sentence = replace(sentence, text=f"{sentence.text.partition(' (')[0]} where {where}")
        else:
            sentence = replace(sentence, text=f"{sentence.text}; the change is where {where}")
        if found.confined:
            sentence = replace(sentence, text=f"{sentence.text}; elsewhere it is unchanged")
        return sentence, IncidentSegment(conditions[0].column, conditions[0].value, *conditions[1:])

    def _condition(self, segment: Segment) -> Condition:
        coding = self.layout.codings[segment.column]
        return Condition(coding.name, level_text(coding, segment.code))


def _preference(told: Told) -> tuple[bool, int, int]:
    whole = told.change is None or told.change.statistic.segment < 0
    return (
        told.finding.is_break or whole,
        told.sentence.telling,
        -CHECKS.index(told.check) if told.check else 0,
    )
