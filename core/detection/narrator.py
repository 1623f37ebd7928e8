"""Puts a case into words: its culprit, sentence, symptoms, distances and severity."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from driftkeel.core.arrays import Floats
from driftkeel.core.detection.blame import (
    ROOT_FIRST,
    lead_finding,
    model_changed,
    outcome_broke,
    rank_culprits,
    suspicion,
    without_echoes,
)
from driftkeel.core.detection.casebook import Case, Casebook
from driftkeel.core.detection.comparison import compare, distances
from driftkeel.core.detection.finding import LARGE, Finding
from driftkeel.core.detection.lane import Lane
from driftkeel.core.detection.layout import Layout
from driftkeel.core.detection.phrases import listed, number, percent
from driftkeel.core.detection.sentinels import find_sentinel
from driftkeel.core.detection.severity import RELEVANT, Standing, weigh
from driftkeel.core.incident import SEVERITIES, Symptom

MOST_SYMPTOMS = 8
MOST_FEATURES = 50
BLAME_WINDOWS = 16  # after these, an incident keeps its culprit
LONGEST_SILENCE = 64


@dataclass
class Narrator:
    casebook: Casebook
    layout: Layout
    lanes: dict[bool, Lane]
    standings: Callable[[list[int]], list[Standing]]
    relevance: Callable[[int], float]
    sampled: Callable[[int], tuple[Floats, Floats]]  # a column's values: over its history, and lately

    def update(self, window: int) -> None:
        """Retell the cases that have news, and the others at doubling intervals."""
        for case in self.casebook.open:
            age = window - self.casebook.incident(case).opened_at_window
            if case.told_at < 0 or (
                (age & (age - 1) == 0 or age % LONGEST_SILENCE == 0) and case.told_at < window
            ):
                self._tell(case, age, window)

    def _tell(self, case: Case, age: int, window: int) -> None:
        self._reword([finding for finding in case.findings if not finding.summary][:MOST_SYMPTOMS])
        self._blame(case, age)
        findings = sorted(without_echoes(case.findings, self.layout), key=lambda f: self._prominence(case, f))
        self._reword(findings[: 3 * MOST_SYMPTOMS])
        told, broken = [finding for finding in findings if finding.summary] or case.findings[:1], case.broken
        lead = lead_finding(told, next((c for c in case.culprits if c != broken), None))
        case.hint = (age <= BLAME_WINDOWS and self._hint(case)) or case.hint
        names = [self.layout.codings[column].name for column in case.culprits]
        names += [
            name for finding in told if finding.kind in ("schema", "stability") for name in finding.names
        ]
        if not names and self.layout.prediction is not None:
            names = [self.layout.codings[self.layout.prediction].name]
        loss = next((finding for finding in told if finding.kind == "performance"), None)
        self._add_labels(lead)
        self.casebook.amend(
            case,
            kind="performance" if loss else lead.kind,
            features=list(dict.fromkeys(names))[:MOST_FEATURES],
            summary=self._sentence(case, lead, loss, broken),
            symptoms=_symptoms(told, lead, loss),
            **self._pictures(lead),
        )
        self._weigh(case, lead, age, window)
        case.told_at = window

    def _reword(self, findings: list[Finding]) -> None:
        for finding in findings:
            if finding.active and finding.source == "statistics":
                self.lanes[finding.labelled].reword(finding)

    def _blame(self, case: Case, age: int) -> None:
        lanes = {
            labelled: lane for labelled, lane in sorted(self.lanes.items(), reverse=True) if lane.glimpses
        }
        deviates = {labelled: lane.deviates(case.first.onset.window) for labelled, lane in lanes.items()}
        others = [
            key for other in self.casebook.open if other is not case for f in other.findings for key in f.keys
        ]
        suspicions = {
            labelled: suspicion(lanes[labelled], deviates[labelled][0], others) for labelled in lanes
        }
        ranked = rank_culprits(
            case, self.layout, sum(suspicions.values(), np.zeros(len(self.layout.codings)))
        )
        if age <= BLAME_WINDOWS and any(finding.active for finding in case.findings):
            case.broken = self._broken_outcome(case, lanes, suspicions)
            case.culprits = self._what_matters(case, ranked) if case.broken is None else [case.broken]
            if ranked and True in lanes and case.first.kind == "dependence":
                found = lanes[True].supporting(ranked[0], case.first, *deviates[True])
                case.findings += [found] if found else []
        case.culprits = list(dict.fromkeys(case.culprits + ranked))

    def _broken_outcome(
        self, case: Case, lanes: dict[bool, Lane], suspicions: dict[bool, Floats]
    ) -> int | None:
        """The target's or the prediction's column, if that is the cause."""
        if True in lanes and outcome_broke(lanes[True], case):
            return self.layout.target
        changed = True in lanes and model_changed(case, lanes[True], suspicions[True])
        return (
            self.layout.prediction
            if changed or (False in lanes and outcome_broke(lanes[False], case))
            else None
        )

    def _what_matters(self, case: Case, ranked: list[int]) -> list[int]:
        """Of two faults at once, one in a feature that matters leads one in a feature that does not."""
        faulty = {f.columns[0] for f in case.findings if len(f.columns) == 1 and f.effect >= LARGE}
        rivals = [column for column in ranked[1:4] if column in faulty and column in self.layout.features]
        if not rivals or ranked[0] not in self.layout.features or self.relevance(ranked[0]) >= RELEVANT / 2:
            return []
        return [column for column in rivals if self.relevance(column) >= RELEVANT][:1]

    def _prominence(self, case: Case, finding: Finding) -> tuple[int, bool, int]:
        ranks = (case.culprits.index(column) for column in finding.columns if column in case.culprits[:32])
        rank = -1 if finding.kind == "performance" else min(ranks, default=32)
        return (
            rank * (finding.kind != "dependence") + 32 * (finding.kind == "dependence" and rank > 0),
            not finding.active,
            ROOT_FIRST.index(finding.kind),
        )

    def _sentence(self, case: Case, lead: Finding, loss: Finding | None, broken: int | None) -> str:
        sentence = lead.summary
        if broken is not None:
            name = self.layout.codings[broken].name
            sentence = f"{name} no longer follows the features as it did; for one, {sentence}"
        elif lead.kind not in ("schema", "stability"):
            others = [self.layout.codings[c].name for c in case.culprits if c not in lead.columns]
            sentence += f"; {listed(others)} changed too" if others else ""
        sentence = f"{sentence}; {loss.summary}" if loss and loss is not lead else sentence
        return sentence + case.hint

    def _hint(self, case: Case) -> str:
        """An undeclared code for "no value" bends every statistic, so it is the likeliest cause."""
        for column in [*case.culprits[:3], self.layout.target]:
            if column is None or self.layout.codings[column].categorical:
                continue
            if found := find_sentinel(*self.sampled(column)):
                name, (code, share) = self.layout.codings[column].name, found
                seen = f"{name} is {number(code)} in {percent(share)} of recent rows"
                return f"; {seen}, which the 'missing' setting can declare a code for no value"
        return ""

    def _pictures(self, lead: Finding) -> dict[str, object]:
        if lead.before is None or lead.after is None:
            return {}
        coding, panel = self.layout.codings[lead.columns[0]], self.lanes[lead.labelled].panel
        contrast = max(
            (panel.statistics[panel.index[key]].contrast for key in lead.keys[:1] if key in panel.index),
            default=0,
        )
        before, after, outcome = lead.before, lead.after, self.layout.outcome(lead.labelled)
        if lead.before_labelled is not None and lead.after_labelled is not None:
            before, after, outcome, contrast = (
                lead.before_labelled,
                lead.after_labelled,
                self.layout.outcome(True),
                0,
            )
        comparison = compare(coding, before, after, outcome, max(contrast, 0))
        return {"distances": distances(coding, before, after), "comparison": comparison}

    def _add_labels(self, lead: Finding) -> None:
        """A change that was found without labels is drawn against the target too, once they are in."""
        lane, onset = self.lanes.get(True), lead.onset.window
        if (
            lane is None
            or lead.labelled
            or lead.kind == "relevance"
            or lead.after is None
            or not lane.glimpses
        ):
            return
        if lead.before_labelled is None and lane.glimpses.windows[0] < onset <= lane.watch.newest:
            lead.before_labelled = lane.before(lead.columns[0], onset)
        after = lane.after(lead.columns[0], onset)
        if np.array_equal(after.counts, lead.after.counts) or (
            lead.after_labelled is None and lane.watch.newest >= onset
        ):
            lead.after_labelled = after

    def _weigh(self, case: Case, lead: Finding, age: int, window: int) -> None:
        """Severity can rise while an incident is open, and never falls."""
        incident = self.casebook.incident(case)
        # Resampling costs milliseconds, so a long incident is weighed again only now and then.
        if case.weighed_at >= 0 and (window - case.weighed_at) * 4 < age - 8:
            return
        case.weighed_at = window
        features = [] if case.broken is not None or lead.kind == "target" else case.culprits[:MOST_FEATURES]
        severity, impact = weigh(lead, case.findings, self.standings(features), self._role(case.broken))
        rise = SEVERITIES.index(severity) - SEVERITIES.index(incident.severity)
        # Later on, the sample of the history holds so much of the change that it no longer shows the before.
        if rise > 0 or (rise == 0 and age <= 8):
            self.casebook.amend(case, severity=severity, impact=impact)

    def _role(self, column: int | None) -> Literal["target", "prediction"] | None:
        return None if column is None else "target" if column == self.layout.target else "prediction"


def _symptoms(findings: list[Finding], lead: Finding, loss: Finding | None) -> list[Symptom]:
    """The other findings, less those that a change of schema explains and those that say the same."""
    reshaped = {column for finding in findings if finding.kind == "schema" for column in finding.columns}
    symptoms: dict[tuple[str, ...], Symptom] = {}
    for finding in findings:
        explained = finding.kind != "schema" and not reshaped.isdisjoint(finding.columns)
        repeats = finding.kind == lead.kind != "schema" and finding.columns == lead.columns
        if not (explained or repeats or finding is lead or finding is loss):
            key = (finding.kind, *finding.names)
            symptoms.setdefault(key, Symptom(finding.kind, finding.names, finding.summary))
    return list(symptoms.values())[:MOST_SYMPTOMS]
