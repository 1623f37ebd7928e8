"""Works out, from the first labelled rows, how a prediction relates to the target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import scipy

from driftkeel.core.arrays import Floats, Ints
from driftkeel.core.columns.kinds import sort_levels
from driftkeel.core.columns.values import Column, as_finite
from driftkeel.core.performance.reading import (
    TRUTHS,
    commonest_first,
    filled,
    list_width,
    places,
    spellings,
    words,
)
from driftkeel.core.performance.relation import Relation, numbers
from driftkeel.core.performance.scales import rises_with, score_scale, value_scale, vector_scale
from driftkeel.core.performance.task import Task, present
from driftkeel.core.wording import count, first_few

FEWEST_ROWS = 20
FEWEST_OF_A_CLASS = 5
MOST_CLASSES = 100
MOSTLY = 0.95
CUTS = 127
EVIDENCE = 10.0  # the log likelihood ratio from which probabilities are not in the classes' sorted order


@dataclass(frozen=True)
class Incomparable:
    reason: str
    wait: bool = False  # more labelled rows may settle it


def relate(
    columns: Mapping[str, Column], target: Column, *, numeric: bool, threshold: float | None = None
) -> Relation | Incomparable:
    """`columns` are the prediction's, and `numeric` says that the target is a number and not a class.

    `threshold` is on the prediction's own scale. Without it, it is a probability of one half.
    """
    labelled = spellings(target).is_valid()
    columns, target = {name: each.filter(labelled) for name, each in columns.items()}, target.filter(labelled)
    rows = min(filled(each) for each in columns.values())
    if rows < FEWEST_ROWS:
        return Incomparable(f"Fewer than {FEWEST_ROWS} rows have both a prediction and a label.", wait=True)
    names, first = tuple(columns), next(iter(columns.values()))
    width = list_width(first) if len(names) == 1 else 0
    raw, labels = numbers(columns, names, width), spellings(target)
    known, levels = present(raw), commonest_first(labels)
    is_number = known.sum() >= MOSTLY * rows
    if not numeric and len(names) == 1 and not width and (not is_number or _are_codes(raw[known], levels)):
        return _labels(names, spellings(first), labels, levels)
    if not is_number:
        return Incomparable(f"The prediction ({first_few(names, 3)}) does not hold numbers.")
    start, raw, labels = Relation(Task("regression"), names, width=width), raw[known], labels.filter(known)
    if raw.ndim == 2:
        if numeric:
            return Incomparable(f"The target is one number, but the prediction is {raw.shape[1]} of them.")
        return _probabilities(start, raw, labels, levels, threshold)
    if not numeric and len(levels) <= 2:
        return _score(start, raw, labels, levels, threshold)
    return _value(start, raw, as_finite(labels), None if numeric else len(levels))


def _are_codes(raw: Floats, levels: Sequence[str]) -> bool:
    """Whether these numbers name classes. Five grades against two classes are a score."""
    most = 2 if len(levels) <= 2 else 2 * len(levels)
    return bool((raw == np.floor(raw)).all()) and len(np.unique(raw)) <= most


def _value(start: Relation, raw: Floats, target: Floats, classes: int | None) -> Relation | Incomparable:
    """Classes that are numbers, such as grades, can be predicted by a number too."""
    known, name = present(target), start.columns[0]
    is_probability = classes and raw.min() >= 0 and raw.max() <= 1 and np.nanmax(target, initial=0) > 1
    if known.mean() < MOSTLY or is_probability:
        kind = f"has {classes} classes" if classes else "does not hold numbers"
        return Incomparable(
            f"{name} is one number, but the target {kind}. Give a label, or a probability for each."
        )
    if scale := value_scale(raw[known], target[known]):
        return replace(start, scale=scale)
    return Incomparable(f"{name} rises with the target, but on another scale. Give it in the target's unit.")


def _negative_first(levels: Sequence[str]) -> tuple[str, ...]:
    """The positive class is the one spelt like a yes, or else the rarer."""
    return tuple(sorted(levels, key=lambda level: TRUTHS.get(level, 0.5)))


def _one_class(labels: pa.Array, levels: Sequence[str]) -> Incomparable | None:
    if len(levels) < 2 or (places(labels, levels) > 0).sum() < FEWEST_OF_A_CLASS:
        return Incomparable(f"Fewer than {FEWEST_OF_A_CLASS} labels are other than {levels[0]}.", wait=True)
    return None


def _score(
    start: Relation, raw: Floats, labels: pa.Array, levels: Sequence[str], threshold: float | None
) -> Relation | Incomparable:
    if waiting := _one_class(labels, levels):
        return waiting
    classes = _negative_first(levels)
    positive = places(labels, classes)
    rises = rises_with(raw, positive)
    scale = score_scale(raw, positive if rises else 1 - positive)
    converted = scale.convert(np.append(raw, np.nan if threshold is None else threshold))
    converted = converted if rises else 1 - converted
    task = _binary(converted[:-1], 0.5 if threshold is None else float(converted[-1]))
    return replace(start, task=task, classes=classes, scale=scale, reversed=not rises)


def _binary(probabilities: Floats, threshold: float) -> Task:
    """Cuts are even in rank, and then finer among the highest scores, which decide average precision."""
    shares = np.append(np.arange(1, CUTS + 1) / (CUTS + 1), 1 - 0.1 * np.linspace(0, 1, 64) ** 2)
    cuts = np.unique(np.quantile(probabilities, shares, method="nearest"))
    return Task("binary", 2, threshold, tuple(cuts.tolist()))


def _probabilities(
    start: Relation, raw: Floats, labels: pa.Array, levels: Sequence[str], threshold: float | None
) -> Relation | Incomparable:
    width, scale = raw.shape[1], vector_scale(raw)
    if width > MOST_CLASSES or len(levels) > width:
        most = (
            f"at most {MOST_CLASSES} are supported"
            if width > MOST_CLASSES
            else f"the target has {len(levels)}"
        )
        return Incomparable(f"The prediction has probabilities for {width} classes, but {most}.")
    if waiting := _one_class(labels, levels):
        return waiting
    if np.mean(present(converted := scale.convert(raw))) < MOSTLY:
        return Incomparable("The prediction's probabilities are all 0 on many rows.")
    by_place = _named(start.columns, levels) or _fitted(converted, labels, levels)
    if by_place is None:
        seen = count(len(levels), "label")
        return Incomparable(f"The prediction has {width} classes, and only {seen} occurred.", wait=True)
    classes = _negative_first(levels) if width == 2 else tuple(sort_levels(by_place))
    order, task = tuple(map(by_place.index, classes)), Task("multiclass", width + 1)
    if width == 2:
        cut = 0.5 if threshold is None else float(scale.convert(np.array([threshold]))[0])
        task = _binary(converted[present(converted), order[1]], cut)
    return replace(start, task=task, classes=classes, scale=scale, order=order)


def _named(names: Sequence[str], levels: Sequence[str]) -> list[str] | None:
    """Each column's class, if the names differ by just that, as p_cat and p_dog do."""
    parts = [words(name) for name in names]
    while len(names) > 1 and min(map(len, parts)) > 1:
        ends = [end for end in (0, -1) if len({part[end] for part in parts}) == 1]
        if not ends:
            break
        for part in parts:
            del part[ends[0]]
    spelt = {" ".join(words(level)): level for level in levels}
    found = [spelt.get(" ".join(part), " ".join(part)) for part in parts]
    return found if len(set(found)) == len(found) and set(levels) <= set(found) else None


def _fitted(probabilities: Floats, labels: pa.Array, levels: Sequence[str]) -> list[str] | None:
    """Each place's class: in sorted order, as libraries have them, unless the labels show another."""
    width, classes = probabilities.shape[1], sort_levels(list(levels))
    for first in (0, 1):  # numbered classes need not all have occurred
        if len(classes) < width and set(classes) <= set(numbered := [str(first + i) for i in range(width)]):
            classes = numbered
    if len(classes) < width:
        return None
    logs = np.log(np.maximum(np.nan_to_num(probabilities), 1e-3))
    fit = np.array([logs[places(labels, classes) == index].sum(axis=0) for index in range(width)])
    best = scipy.optimize.linear_sum_assignment(fit.T, maximize=True)[1]
    return (
        [classes[index] for index in best]
        if fit[best, range(width)].sum() > fit.trace() + EVIDENCE
        else classes
    )


def _labels(
    names: tuple[str, ...], guesses: pa.Array, labels: pa.Array, levels: Sequence[str]
) -> Relation | Incomparable:
    spelt = commonest_first(guesses)
    if waiting := _one_class(labels, levels):
        return waiting
    classes = _negative_first(levels) if len(levels) == 2 else tuple(sort_levels(list(levels[:MOST_CLASSES])))
    matched = _matched(guesses, spelt, labels, classes) if len(spelt) <= len(classes) == len(levels) else None
    if matched is None and np.isfinite(places(guesses.drop_null(), levels)).mean() > 0.5:
        matched = classes
    if matched is None:
        reason = f"{names[0]} ({first_few(spelt, 3)}) does not go with the labels ({first_few(levels, 3)})."
        return Incomparable(reason, wait=len(spelt) <= 2 * len(levels))
    closed = len(classes) == 2 and set(spelt) <= set(matched)
    return Relation(Task("labels", len(classes) + (0 if closed else 2)), names, classes, guesses=matched)


def _matched(
    guesses: pa.Array, spelt: Sequence[str], labels: pa.Array, classes: tuple[str, ...]
) -> tuple[str, ...] | None:
    """How the guesses spell each class: alike, as another yes and no, or as the rows show."""
    if set(spelt) <= set(classes):
        return classes
    if len(spelt) < len(classes):
        spelt = _completed(spelt, len(classes))
    if len(spelt) < len(classes):
        return None
    if all(
        [TRUTHS.get(each) for each in _negative_first(side)] == [False, True] for side in (spelt, classes)
    ):
        return _negative_first(spelt)
    spelt = sort_levels(list(spelt))
    sides = places(labels, classes), places(guesses, spelt)
    table = np.histogram2d(*sides, bins=[np.arange(len(classes) + 1) - 0.5] * 2)[0]
    seen = table[table.any(axis=1)][:, table.any(axis=0)]
    if not seen.size or scipy.stats.chi2_contingency(seen).pvalue > 1e-3:
        return None
    encoded = np.array([sort_levels(list(classes)).index(each) for each in classes])  # as an encoder would
    return tuple(spelt[index] for index in _assignment(table, encoded))


def _completed(spelt: Sequence[str], classes: int) -> Sequence[str]:
    """A model need not have predicted every one of its numbered classes yet."""
    options = [
        [str(index) for index in range(classes)],
        *([["false", "true"], ["no", "yes"]] * (classes == 2)),
    ]
    return next((option for option in options if set(spelt) <= set(option)), spelt)


def _assignment(table: Floats, usual: Ints) -> Ints:
    """Each class's guess: the one most beyond chance, unless the `usual` do about as well."""
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    surplus = (table - expected) / np.sqrt(expected + 1)
    rows, best = scipy.optimize.linear_sum_assignment(surplus, maximize=True)
    return np.asarray(best if (surplus[rows, best] - surplus[rows, usual]).sum() > 3 else usual)
