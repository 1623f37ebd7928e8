"""What each open incident costs the model: measured where labels have come, and estimated until then."""

from dataclasses import dataclass, replace

from driftkeel.core.columns.layout import Layout
from driftkeel.core.columns.window_summary import WindowSummary
from driftkeel.core.incident import Incident, IncidentCost, LossParts, MetricChange
from driftkeel.core.incidents.grouping import Group
from driftkeel.core.incidents.tracker import SETTLING
from driftkeel.core.performance.impact import Cost, cost, split_loss
from driftkeel.core.performance.model import Model
from driftkeel.monitor.analysis.model_estimates import Estimates
from driftkeel.monitor.analysis.model_history import Evidence, ModelHistory

BEFORE_WINDOWS = 16
LARGE = 1.4  # the factor by which a loss rises, or AUC's lead over one half falls
ESTIMATED_AT = (0, 1, 7)  # windows after an incident's opening. The last only while its cost is unclear


@dataclass
class Assessment:
    """What an incident's cost rests on so far."""

    measured: int = 0  # labelled windows
    estimates: int = 0


def broken_inputs(groups: list[Group], evidence: Evidence) -> list[int]:
    """The places in the samples of the columns that open incidents find broken. One that only labels show
    to have changed reached the model as it was meant to."""
    faults = (group for group in groups if any(not finding.labelled for finding in group.breaks))
    blamed = {column for group in faults for column in group.culprits}
    return [at for at, column in enumerate(evidence.inputs) if column in blamed]


@dataclass(frozen=True)
class Costs:
    layout: Layout
    model: Model
    history: ModelHistory
    recent: list[WindowSummary]  # the labelled ones
    groups: list[Group]  # the open ones
    assessments: dict[int, Assessment]  # by incident
    estimates: Estimates
    incidents: list[Incident]

    def assess(self, group: Group, age: int, known: IncidentCost | None) -> IncidentCost | None:
        """`known`, unless enough has come since it was worked out. `age` counts windows since the opening."""
        own = self.assessments.setdefault(group.id, Assessment())
        onset = min(finding.onset.window for finding in group.causes)
        if own.measured > SETTLING / 2:
            return known
        scored = {
            w.start.window: w.model.scored.whole
            for w in self.recent
            if w.model and w.model.scored and w.model.scored.is_like(self.model)
        }
        earlier = [number for number in scored if number < onset]
        before = [scored[number] for number in self._unharmed(earlier, group)]
        before = before[-BEFORE_WINDOWS:] if onset > 0 else before  # all of a reference
        after = [summary for number, summary in scored.items() if number >= onset]
        if not before:
            return known
        if after:
            if len(after) < own.measured * (4 if known and known.parts else 2):
                return known
            own.measured = len(after)
            return self._explained(cost(self.model.task, before, after), group, onset) or known
        unclear = known is None or known.verdict == "unclear"
        due = sum(age >= at for at in ESTIMATED_AT[: 2 + unclear])
        if due <= own.estimates:
            return known
        own.estimates, evidence = due, self.history.evidence(self.layout, self.model.relation)
        expected = self.estimates.of(self.model.task, evidence, broken_inputs(self.groups, evidence), onset)
        return _judged(cost(self.model.task, before, expected), self.model, group) or known

    def _unharmed(self, windows: list[int], group: Group) -> list[int]:
        """A harm that has been mended is no measure of how the model does. But where a stream moves by itself
        it shows how far the model wanders, until the detector finds that it has gone further."""
        if not any(f.steady or (f.is_break and f.kind == "performance") for f in group.findings):
            return windows
        harms = [
            range(each.onset_window, each.closed_at_window or 0)
            for each in self.incidents
            if each.state == "resolved" and each.cost and each.cost.verdict == "harmful"
        ]
        return [number for number in windows if not any(number in harm for harm in harms)] or windows

    def _explained(self, costs: dict[str, Cost], group: Group, onset: int) -> IncidentCost | None:
        found, task = _judged(costs, self.model, group), self.model.task
        if (
            found is None
            or found.verdict != "harmful"
            or task.loss not in costs
            or not costs[task.loss].harmful
        ):
            return found
        loss, evidence = costs[task.loss], self.history.evidence(self.layout, self.model.relation)
        earlier = {w.start.window: sample for w, sample in evidence.labelled if w.start.window < onset}
        split = split_loss(
            task,
            [earlier[number] for number in self._unharmed(list(earlier), group)],
            [sample for window, sample in evidence.labelled if window.start.window >= onset],
            evidence.categorical,
            broken_inputs(self.groups, evidence),
        )
        if split is None:
            return found
        # The split is of samples. Its two ends give way to the exact figures, so that the parts add up.
        harder = split.before + split.harder_rows - loss.before
        relation = loss.after - loss.before - harder - split.broken_inputs
        return replace(found, parts=LossParts(task.loss, harder, split.broken_inputs, relation))


def _is_unusual(group: Group, metric: str, found: Cost) -> bool:
    """Where a stream moves by itself, so does the model, and a few windows cannot show how far. The detector
    knows that from the whole past, so until it finds a harm only a large estimated one counts."""
    if group.breaks or any(finding.steady for finding in group.findings):
        return True
    was, now = (value - 0.5 * (metric == "auc") for value in (found.before, found.after))
    return found.estimated and max(was, now) >= LARGE * min(was, now)


def _judged(costs: dict[str, Cost], model: Model, group: Group) -> IncidentCost | None:
    """By the ranking and the loss. Accuracy and the like are only listed."""
    deciding = [name for name in dict.fromkeys([model.task.main_metric, model.task.loss]) if name in costs]
    if not deciding:
        return None
    first = max(deciding, key=lambda name: (costs[name].harmful, costs[name].material))
    changes = [
        MetricChange(name, *map(float, (c.before, c.after, c.change.low, c.change.high)))
        for name, c in ({first: costs[first]} | costs).items()
    ]
    lead = costs[first]
    if lead.harmful and _is_unusual(group, first, lead):
        return IncidentCost("harmful", lead.estimated, changes)
    return IncidentCost("unclear" if lead.material else "harmless", lead.estimated, changes)
