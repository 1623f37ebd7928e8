"""How a stream's prediction relates to its target, and the reading of both as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from driftkeel.core.arrays import Floats
from driftkeel.core.columns.values import Column, as_finite, as_text, one_array
from driftkeel.core.performance.reading import TRUTHS, list_numbers, places, spellings
from driftkeel.core.performance.scales import PROBABILITY, Scale
from driftkeel.core.performance.task import Task
from driftkeel.core.wording import quoted

CHANCES = {"percentage": "the chance, in percent,", "logit": "the log-odds"}  # by scale


@dataclass(frozen=True)
class Relation:
    """Of two classes, the second is the positive one. Beyond the named `classes`, the task may count
    one for any other label and one for any other wrong guess.
    """

    task: Task
    columns: tuple[str, ...]  # of the prediction
    classes: tuple[str, ...] = ()
    scale: Scale = PROBABILITY
    width: int = 0  # of the prediction's list, if it is one
    order: tuple[int, ...] = ()  # for each class, the place of its probability
    guesses: tuple[str, ...] = ()  # for each class, how a predicted label spells it
    reversed: bool = False  # a single score is that of the negative class

    def read(self, columns: Mapping[str, Column], target: Column) -> tuple[Floats, Floats]:
        """The predictions and targets, as `Task` describes them. What cannot be read is NaN."""
        labels = self._target(target)
        if self.task.kind == "labels":
            return self._guesses(columns[self.columns[0]], target, labels), labels
        values = self.scale.convert(numbers(columns, self.columns, self.width))
        if self.task.kind == "multiclass":
            values = values[:, self.order]
            return np.pad(values, [(0, 0), (0, self.task.classes - len(self.order))]), labels
        if self.order:
            return values[:, self.order[1]], labels
        return (1 - values if self.reversed else np.where(np.isinf(values), np.nan, values)), labels

    def _target(self, target: Column) -> Floats:
        return as_finite(target) if self.task.kind == "regression" else self._numbered(target, self.classes)

    def _numbered(self, column: Column, levels: tuple[str, ...]) -> Floats:
        plain = pa.types.is_primitive(column.type) and not pa.types.is_null(column.type)
        distinct = (one_array(column) if plain else as_text(column)).dictionary_encode(null_encoding="encode")
        text = spellings(distinct.dictionary)
        found = places(text, levels)
        if [TRUTHS.get(level) for level in levels] == [False, True]:  # late labels may spell them otherwise
            found = np.array([TRUTHS.get(each, np.nan) for each in text.to_pylist()], np.float64)
        if self.task.classes > len(levels):
            found[np.isnan(found) & text.is_valid().to_numpy(zero_copy_only=False)] = len(levels)
        return np.asarray(found[distinct.indices.to_numpy()])

    def _guesses(self, column: Column, target: Column, labels: Floats) -> Floats:
        guesses = self._numbered(column, self.guesses)
        others = np.flatnonzero((guesses == len(self.classes)) & (labels == len(self.classes)))
        sides = (spellings(side.take(others)).to_numpy(zero_copy_only=False) for side in (column, target))
        guesses[others] += np.not_equal(*sides)
        return guesses

    def describe(self, target: str) -> str:
        """A sentence for the user, who can then see a wrong guess."""
        subject, scale = ", ".join(self.columns), self.scale.name
        if self.task.kind == "regression":
            unit = f"{1 / self.scale.factor:g} times " if self.scale.factor != 1 else ""
            return f"{subject} predicts {unit if scale == 'value' else 'the logarithm of '}{target}."
        if self.task.kind == "labels":
            pairs = zip(self.guesses, self.classes, strict=True)
            meanings = ", ".join(f"{quoted(a)} means {quoted(b)}" for a, b in pairs if a != b)
            return f"{subject} is the predicted class of {target}{': ' if meanings else ''}{meanings}."
        chance = CHANCES.get(scale, "the probability")
        if self.order:
            classes = ", ".join(quoted(self.classes[index]) for index in np.argsort(self.order))
            verb = "holds" if self.width else "hold"
            return f"{subject} {verb} {chance} that {target} is {classes}, in that order."
        event = f"{target} is {quoted(self.classes[not self.reversed])}"
        if scale == "score":
            return f"{subject} rises with the chance that {event}. The first labels set its scale."
        return f"{subject} is {chance} that {event}."


def numbers(columns: Mapping[str, Column], names: tuple[str, ...], width: int) -> Floats:
    """One number for each row, or rows by several."""
    if width:
        values = list_numbers(columns[names[0]], width)
    else:
        values = np.column_stack([as_finite(columns[name]) for name in names])
    return values[:, 0] if values.shape[1] == 1 else values
