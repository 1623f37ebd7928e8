"""Estimates from a stream's samples. One fault often opens several incidents, which then share one."""

from collections.abc import Collection
from dataclasses import dataclass, field

from driftkeel.core.performance.estimate import Estimate, estimate
from driftkeel.core.performance.task import Task
from driftkeel.monitor.analysis.model_history import Evidence

KEPT = 8


@dataclass
class Estimates:
    """For one layout."""

    _known: dict[object, Estimate] = field(default_factory=dict)

    def of(
        self, task: Task, evidence: Evidence, broken: Collection[int], since: int | None = None
    ) -> Estimate:
        """For the unlabelled windows, from the one numbered `since`."""
        later = [pair for pair in evidence.unlabelled if since is None or pair[0].start.window >= since]
        sides = evidence.labelled, later
        key = (
            *(tuple((window.start.window, len(sample)) for window, sample in side) for side in sides),
            *broken,
        )
        if key not in self._known:
            past, present = ([sample for _, sample in side] for side in sides)
            self._known = dict(list(self._known.items())[1 - KEPT :])
            self._known[key] = estimate(task, past, present, evidence.categorical, broken)
        return self._known[key]
