"""How much an incident matters, and why."""

from dataclasses import dataclass
from typing import Literal

from driftkeel.core.detection.finding import GROSS, LARGE, Finding
from driftkeel.core.incident import Severity

RECURRENT = 0.6
RELEVANT = 0.1


@dataclass(frozen=True)
class Standing:
    """How much a feature matters: its association with the outcome, and how often it is selected."""

    name: str
    outcome: str
    relevance: float
    frequency: float  # over resamples of the history
    recent_frequency: float

    @property
    def recurrent(self) -> bool:
        return max(self.frequency, self.recent_frequency) >= RECURRENT and self.relevance >= RELEVANT


def weigh(
    lead: Finding,
    findings: list[Finding],
    standings: list[Standing],
    broken: Literal["target", "prediction"] | None,
) -> tuple[Severity, str]:
    """`standings` are those of the culprits that are features, if there is an outcome to matter to."""
    effect = max(finding.effect for finding in findings)
    if any(finding.kind == "performance" for finding in findings):
        return "critical", "The model's realised loss has risen."
    if broken == "prediction":
        return "warning", "The model has changed, and its loss has not been seen to rise."
    if broken:
        return "critical", "Nearly every relevant feature is affected."
    if lead.kind == "schema" and not effect:
        return "info", "Nothing that was being watched has changed."
    if not standings:
        if lead.kind == "target" or lead.labelled:
            return (
                "critical" if effect >= GROSS else "warning",
                "What the model is meant to predict has changed.",
            )
        return "warning", "There are no labels or predictions to tell how much this column matters."
    standing = max(standings, key=lambda each: (each.recurrent, each.relevance >= RELEVANT))
    if standing.recurrent:
        return "critical" if effect >= LARGE and lead.kind != "stability" else "warning", _recurrence(
            standing
        )
    if standing.relevance >= RELEVANT or lead.kind in ("relevance", "target"):
        return "warning", f"{standing.name} is linked to {standing.outcome}, but is seldom selected for it."
    return "info", f"{standing.name} has little bearing on {standing.outcome}."


def _recurrence(standing: Standing) -> str:
    was, now = standing.frequency, standing.recent_frequency
    subject = f"one of the best predictors of {standing.outcome}"
    if min(was, now) >= RECURRENT:
        return f"{standing.name} is {subject} (selected in {was:.0%} of resamples)."
    verb = "is no longer" if was >= RECURRENT else "has become"
    return f"{standing.name} {verb} {subject} (selected in {was:.0%} -> {now:.0%} of resamples)."
