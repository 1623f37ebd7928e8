"""How much an incident matters, and why."""

import math
from dataclasses import dataclass

from driftkeel.core.incident import IncidentCost, LossParts, Severity
from driftkeel.core.incidents.finding import Finding
from driftkeel.core.incidents.grouping import Group
from driftkeel.core.performance.metrics import METRICS
from driftkeel.core.wording import listed, number, numbers

RELEVANT = 0.1  # association with the outcome, on the scale of a correlation
CLEAR, LARGE = 2.0, 4.0  # times the least change that is reported
FAULT = "This looks like a fault in the data, not a change in the world."


@dataclass(frozen=True)
class Importance:
    """How much a feature says about the target or, until labels come, about the prediction."""

    name: str
    outcome: str
    association: float
    selected: bool  # whether it is among the top k by association

    @property
    def matters(self) -> bool:
        return self.selected and self.association >= RELEVANT

    def __str__(self) -> str:
        if self.matters:
            return f"{self.name} is one of the best predictors of {self.outcome}."
        if self.association >= RELEVANT:
            return f"{self.name} is linked to {self.outcome}, but is not among its best predictors."
        return f"{self.name} has little bearing on {self.outcome}."


def weigh(
    group: Group, importances: list[Importance], of_outcome: bool, cost: IncidentCost | None
) -> tuple[Severity, str]:
    """By what the incident costs the model, and where that is not known, by how much its columns matter.

    `importances` are those of the culprits, and empty if there is no outcome that varies to tell them by.
    """
    if group.findings[0].kind == "labels":
        return "warning", "The model's performance cannot be measured without its labels."
    if group.findings[0].source == "version":
        return "critical", "A new version of the model does clearly worse."
    said = "" if cost is None else describe_cost(cost)
    if cost and cost.verdict == "harmful":
        return "critical", said
    if any(finding.kind == "performance" for finding in group.breaks):
        return "critical", "The model has got worse on rows whose labels have come."
    if cost is None and all(finding.kind == "performance" for finding in group.findings):
        return "info", "The model has done this badly before, and recovered by itself."
    if cost is None:
        return _by_importance(group, importances, of_outcome)
    if not group.breaks:
        return "info", said
    if cost.verdict == "harmless" and not (of_outcome and cost.estimated):
        return "warning", f"{FAULT} {said}"
    severity, reason = _by_importance(group, importances, of_outcome)
    return severity, f"{reason} {said}"


def may_page(shift: Finding) -> bool:
    """Whether a shift can by itself make its incident more than `info`, or tell more than a statistic
    does."""
    return (shift.steady and shift.effect >= CLEAR) or shift.kind == "performance" or not shift.key


def describe_cost(cost: IncidentCost) -> str:
    lead = cost.changes[0]
    verdict = {
        "harmful": "The model is hurt",
        "unclear": "The model may be hurt",
        "harmless": "No harm to the model shows so far",
    }[cost.verdict]
    how = "estimated without labels" if cost.estimated else "measured"
    text = f"{verdict}: {METRICS[lead.metric].label} {numbers(lead.before, lead.after)} ({how})."
    return text if cost.parts is None else f"{text} {_describe_parts(cost.parts)}"


def _describe_parts(parts: LossParts) -> str:
    sizes = {
        "harder rows": parts.harder_rows,
        "broken inputs": parts.broken_inputs,
        "a changed relation": parts.changed_relation,
    }
    rise = sum(sizes.values())
    places = 2 - math.floor(math.log10(rise))
    named = [
        f"{round(size, places) + 0.0:,.{max(places, 0)}f} to {cause}"
        for cause, size in sorted(sizes.items(), key=lambda item: -item[1])
        if size
    ]
    return f"The {METRICS[parts.metric].label} rose by {number(rise)}, owing {listed(named)}."


def _by_importance(group: Group, importances: list[Importance], of_outcome: bool) -> tuple[Severity, str]:
    importance = max(importances, key=lambda each: (each.matters, each.association), default=None)
    if group.breaks:
        if of_outcome:
            return "critical", "What the model predicts, or is meant to, has broken."
        if importance and importance.matters:
            return "critical", str(importance)
        return "warning", f"{FAULT} {importance or ''}".strip()
    if all(finding.kind == "schema" for finding in group.findings):
        return "info", "Nothing that was being watched has changed."
    if not any(finding.steady and finding.effect >= CLEAR for finding in group.findings):
        steady = any(finding.steady for finding in group.findings)
        return (
            "info",
            "The change is slight."
            if steady
            else "This stream moves by itself, and nothing in it looks broken.",
        )
    if of_outcome:
        return "warning", "What the model predicts, or is meant to, has changed."
    if not group.culprits:
        return "warning", "The stream had been steady."
    if importance is None:
        return "warning", "No labels or predictions tell how much this column matters."
    if not importance.matters:
        return "info", str(importance)
    return "critical" if group.causes[0].effect >= LARGE else "warning", str(importance)
