"""Checks a window against limits on the model's performance, reading the prediction as the monitor does."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftkeel.core.arrays import Floats
from driftkeel.core.columns.kinds import understand_target
from driftkeel.core.columns.values import Column, as_finite
from driftkeel.core.performance.metrics import measure
from driftkeel.core.performance.ranking import auc
from driftkeel.core.performance.reading import TRUTHS, filled, spellings
from driftkeel.core.performance.relate import Incomparable, relate
from driftkeel.core.performance.relation import Relation
from driftkeel.core.performance.summary import summarise
from driftkeel.core.performance.task import Task, present
from driftkeel.core.report import ColumnKind
from driftkeel.core.wording import number
from driftkeel.monitor.analysis.rules import FIGURE_NAMES, Rule

FEWEST_LABELS = 30
UNUSABLE = "most rows with a label have no usable prediction"


@dataclass(frozen=True)
class LabelledWindow:
    outputs: Mapping[str, Column]  # the prediction's columns
    target: Column
    learnt: Relation | None  # until there is one, the window's own rows show how to read them
    target_kind: ColumnKind | None
    threshold: float | None

    def breaches(self, rule: Rule) -> list[str] | None:
        """None if too few rows have a label, or the figure is undefined, as AUC is for one class."""
        if self._labels < FEWEST_LABELS:
            return None
        name, value = FIGURE_NAMES[str(rule.figure)], self._for_class(rule)._figure(str(rule.figure))
        if isinstance(value, str):
            return [f"the {name} cannot be checked: {value}"]
        if math.isnan(value):
            return None
        return [f"the model's {name} is {number(value)}, {limit}"] if (limit := rule.passed(value)) else []

    @cached_property
    def _labels(self) -> int:
        return filled(self.target)

    def _for_class(self, rule: Rule) -> "LabelledWindow":
        """A rule's `positive` overrules what the rows suggest of the class that a single score is for."""
        if rule.positive is None:
            return self
        positive = spellings(pa.array([rule.positive]))[0]
        if isinstance(self._relation, Relation) and _agrees(self._relation, positive.as_py()):
            return self
        own = replace(self, target=pc.equal(spellings(self.target), positive), learnt=None, target_kind=None)
        if isinstance(found := own._relation, Relation) and found.reversed:
            task = replace(found.task, threshold=1 - found.task.threshold)
            return replace(own, learnt=replace(found, task=task, reversed=False))
        return own

    @cached_property
    def _relation(self) -> Relation | Incomparable:
        if self.learnt:
            return self.learnt
        numeric = understand_target(self.target, self.target_kind) == "numeric"
        found = relate(self.outputs, self.target, numeric=numeric, threshold=self.threshold)
        if isinstance(found, Incomparable) and found.wait and self._is_plain_probability():
            task = Task("binary", 2, 0.5 if self.threshold is None else self.threshold)
            return Relation(task, tuple(self.outputs), ("0", "1"))
        return found

    def _is_plain_probability(self) -> bool:
        """Of a yes. That can be read before a rare class has come."""
        first, *others = map(as_finite, self.outputs.values())
        first, labels = first[present(first)], spellings(self.target).drop_null().unique().to_pylist()
        return (
            not others
            and len(first) > 0
            and 0 <= first.min() <= first.max() <= 1
            and set(labels) <= set(TRUTHS)
        )

    def _figure(self, figure: str) -> float | str:
        """Its value, or why it has none."""
        if min(map(filled, self.outputs.values())) < self._labels / 2:
            return UNUSABLE
        if isinstance(relation := self._relation, Incomparable):
            return math.nan if relation.wait else relation.reason.removesuffix(".")
        task, (prediction, target) = relation.task, relation.read(self.outputs, self.target)
        if task.kind == "labels" and task.two_classes:
            task = Task("binary", 2)
        elif task.kind == "labels" and figure == "mae":  # classes that are numbers, such as grades
            task = Task("regression")
            prediction, target = as_finite(self.outputs[relation.columns[0]]), as_finite(self.target)
        if (known := present(prediction) & present(target)).sum() < self._labels / 2:
            return UNUSABLE
        value = _measured(figure, task, prediction[known], target[known])
        return relation.describe("the target").removesuffix(".") if value is None else value


def _agrees(relation: Relation, positive: str) -> bool:
    if relation.order or relation.task.kind == "labels":
        return True
    return relation.task.kind == "binary" and relation.classes[not relation.reversed] == positive


def _measured(figure: str, task: Task, prediction: Floats, target: Floats) -> float | None:
    """None if such a prediction has no such figure."""
    match figure, task.kind:
        case "auc", "binary":
            return auc(target == 1, prediction) if np.ptp(target) else math.nan
        case "mae", "binary" | "regression":
            return float(np.abs(prediction - target).mean())
        case "error_rate", "regression":
            return float((prediction != target).mean())
        case ("brier", "binary" | "multiclass") | ("error_rate", _):
            return float(measure(task, summarise(task, prediction, target), [figure])[figure].value)
    return None
