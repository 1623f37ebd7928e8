"""How much an incident matters, and why."""

from dataclasses import dataclass

from driftkeel.core.incident import Severity
from driftkeel.core.incidents.grouping import Group

RELEVANT = 0.1  # association with the outcome, on the scale of a correlation
CLEAR, LARGE = 2.0, 4.0  # times the least change that is reported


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


def weigh(group: Group, importances: list[Importance], of_outcome: bool) -> tuple[Severity, str]:
    """`importances` are those of the culprits, and empty if there is no outcome that varies to tell them
    by."""
    if any(finding.kind == "performance" for finding in group.findings):
        return "critical", "The model's realised loss has risen."
    importance = max(importances, key=lambda each: (each.matters, each.association), default=None)
    if group.breaks:
        if of_outcome:
            return "critical", "What the model predicts, or is meant to, has broken."
        if importance and importance.matters:
            return "critical", str(importance)
        return (
            "warning",
            f"This looks like a fault in the data, not a change in the world. {importance or ''}".strip(),
        )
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
        return "warning", "There are no varied labels or predictions to tell how much this column matters."
    if not importance.matters:
        return "info", str(importance)
    return "critical" if group.causes[0].effect >= LARGE else "warning", str(importance)
