"""Writes an incident from its findings."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from driftkeel.core.arrays import Floats
from driftkeel.core.columns.layout import Layout
from driftkeel.core.incident import Incident, IncidentCost, is_at_least
from driftkeel.core.incidents import attribution, evidence
from driftkeel.core.incidents.finding_text import FindingText, FindingWriter
from driftkeel.core.incidents.grouping import Group
from driftkeel.core.incidents.localisation import Localiser
from driftkeel.core.incidents.screening import Screening
from driftkeel.core.incidents.severity import Importance, weigh
from driftkeel.core.wording import listed


@dataclass(frozen=True)
class Describer:
    layout: Layout
    screenings: dict[bool, Screening]
    relevance: Callable[[], Floats]  # by column: its association with the outcome, or NaN if none is known
    k: int
    segment_columns: list[int]
    cost: Callable[[Group, Incident], IncidentCost | None]

    def describe(self, group: Group, incident: Incident) -> Incident:
        """Also sets the group's culprits."""
        relevance, writer = self.relevance(), FindingWriter(self.screenings)
        first = min(finding.onset.window for finding in group.causes)

        def departures() -> Floats:
            return np.asarray(sum(each.departures(first) for each in self.screenings.values()))

        group.culprits = attribution.attribute(group, self.layout, departures, np.nan_to_num(relevance))
        incident = replace(incident, cost=self.cost(group, incident))
        if lead := writer.lead(group):
            lead, segment = Localiser(self.layout, writer, self.segment_columns).localise(group, lead)
            incident = replace(
                self._written(group, incident, lead), segment=segment, symptoms=writer.symptoms(group, lead)
            )
            if lead.change:
                incident = evidence.with_evidence(
                    incident, lead.change, self.screenings[lead.finding.labelled]
                )
        of_outcome = not {self.layout.target, self.layout.prediction}.isdisjoint(group.culprits[:1])
        severity, impact = weigh(
            group, self._importances(group.culprits, relevance), of_outcome, incident.cost
        )
        if is_at_least(severity, incident.severity):
            incident = replace(incident, severity=severity, impact=impact)
        group.pages = incident.severity != "info"
        return incident

    def _written(self, group: Group, incident: Incident, lead: FindingText) -> Incident:
        finding, text, (before, after) = lead.finding, lead.sentence.text, lead.ranges
        changed = [name for each in group.causes for name in each.names if finding.kind == "schema"]
        names = list(
            dict.fromkeys(changed + [self.layout.codings[column].column for column in group.culprits])
        )
        outcomes = {self.layout.target, self.layout.prediction} - {*finding.columns}
        if not outcomes.isdisjoint(group.culprits[:1]) and finding.kind != "performance":
            text = f"{names[0]} no longer follows the features: {text}"
        elif others := [name for name in names[1:] if name not in finding.names]:
            text += f"; {listed(others)} changed too"
        harmed = any(each.kind == "performance" and each.found <= group.opened for each in group.breaks)
        kind = "performance" if harmed else lead.sentence.kind
        incident = replace(incident, kind=kind, features=names, summary=text, before=before, after=after)
        if (onset := finding.onset).row < incident.opened_at_row:  # or else the finding joined later
            incident = replace(
                incident, onset_row=onset.row, onset_window=onset.window, onset_time=onset.time
            )
        return incident

    def _importances(self, columns: list[int], relevance: Floats) -> list[Importance]:
        outcome = self.layout.outcome(self.layout.target is not None)
        if outcome is None or np.isnan(relevance).all():
            return []
        known, codings = np.nan_to_num(relevance), self.layout.codings
        return [
            Importance(codings[c].name, outcome.coding.name, known[c], (known > known[c]).sum() < self.k)
            for c in columns
            if c in self.layout.features
        ]
